"""`u8u16` and `base64` in memory against simdutf, and as processes against iconv and GNU's."""

import ctypes
import functools
import subprocess

import numpy as np

import polyopt
from benchmarks.figures import Figures
from benchmarks.needs import prose, scratch_file
from benchmarks.timing import OURS, POLYOPT, Tool, compare, compare_commands, ours

SIMDUTF = Tool("simdutf")
COMMANDS = {
    "u8u16": (Tool("iconv"), ["iconv", "-f", "UTF-8", "-t", "UTF-16LE"]),
    "base64": (Tool("GNU base64"), ["base64"]),
    "base64 -d": (Tool("GNU base64"), ["base64", "-d"]),
}


class Result(ctypes.Structure):
    _fields_ = (("error", ctypes.c_int), ("count", ctypes.c_size_t))


def simdutf(name, growth, unit=1, returns=ctypes.c_size_t):
    """One of its functions, which writes at most `growth` bytes for a byte, in units of `unit`."""
    folder = subprocess.check_output(["pkg-config", "--variable=libdir", "simdutf"], text=True)
    function = ctypes.CDLL(f"{folder.strip()}/libsimdutf.so")[f"simdutf_{name}"]
    function.restype = returns

    def convert(source):
        out = np.empty(int(growth * len(source)) + 4, np.uint8)
        # The zeros are the default options, for the functions that take any.
        done = function(source, ctypes.c_size_t(len(source)), out.ctypes, 0, 0)
        return out[: unit * (done.count if returns is Result else done)]

    return convert


def in_memory(function, peer, source):
    contenders = ours(function) | {SIMDUTF: peer}
    return compare(contenders, lambda: [source], answers={SIMDUTF: bytes})


def as_commands(name, source):
    path = scratch_file("input", source)
    commands = {by: [*POLYOPT, *name.split(), f"--threads={by.threads}", path] for by in OURS}
    peer, command = COMMANDS[name]
    return compare_commands(commands | {peer: [*command, path]})


def run(small):
    size = 4 if small else 500
    text = prose(size * 10**6)
    wrapped = subprocess.check_output(["base64"], input=text)
    encode = functools.partial(polyopt.base64, wrap=0)
    decode = functools.partial(polyopt.base64, decode=True)
    rows = {
        "`u8u16`": in_memory(polyopt.u8u16, simdutf("convert_utf8_to_utf16le", 2, unit=2), text),
        "`base64`": in_memory(encode, simdutf("binary_to_base64", 4 / 3), text),
        "`base64`, decoding": in_memory(
            decode, simdutf("base64_to_binary", 3 / 4, returns=Result), wrapped
        ),
    }
    yield Figures(f"Functions, on {size} MB", rows, "`u8u16` and `base64`")
    rows = {f"`{x}`": as_commands(x, wrapped if x.endswith("-d") else text) for x in COMMANDS}
    yield Figures("Commands, on the same", rows)
