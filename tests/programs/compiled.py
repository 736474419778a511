"""Holds compiled code against Python, on each target and on arguments that lie awkwardly."""

import builtins
import random
import re
import tempfile
from pathlib import Path

import numpy as np

import polyopt
from polyopt.base.errors import InternalError
from tests.codegen.c import c_harness
from tests.partitions.hardware.tools import simulate
from tests.partitions.harness import runnable
from tests.programs.trials import (
    Mismatch,
    Unfit,
    difference,
    is_exact,
    is_excused,
    kernel_of,
    oracle,
    outcome,
    passed,
    settings,
)

TARGETS = {"cpu": 72, "cuda-sim": 10, "c": 5, "parabix": 8, "verilog": 5}
_PADDING = 3


def check_compiled(program, target=None):
    """A target that refuses the program gives way to the CPU. Says which one ran."""
    rng = random.Random(program.seed)
    target = target or rng.choices(list(TARGETS), TARGETS.values())[0]
    with settings(program):
        try:
            if target != "cpu" and not (program.arrays and target == "c"):
                try:
                    return _check(program, target, rng)
                except Unfit:
                    pass
            return _check(program, "cpu", rng)
        except InternalError as error:
            raise Mismatch("the compiler's own checks", error) from None


def _check(program, target, rng):
    cpu = runnable(rng.choice([None, None, "haswell", "x86-64"]))
    device = target if target in ("cuda-sim", "parabix") else "cpu"
    manners = _manners(program, rng, is_plain=target in ("c", "verilog"))
    try:
        kernel = kernel_of(program, target=device, cpu=cpu, threads=rng.choice([2, 3]))
        sample = passed(program, _placed(program.arguments(5, 4), manners)[0])
        if target == "verilog":
            return _check_hardware(program, kernel, sample)
        if target != "c":
            return _compare(program, target, lambda *args: kernel(*passed(program, args)), manners)
        with tempfile.TemporaryDirectory() as folder:
            return _compare(program, target, _from_c(kernel, sample, Path(folder)), manners)
    except (polyopt.SpecError, polyopt.ScheduleError) as error:
        if isinstance(error, polyopt.ScheduleError) and target == "cpu":
            if "time" not in program.options:
                raise
            raise Unfit("the imposed partition is illegal") from None
        raise Unfit(error.message) from None


def _compare(program, target, run, manners):
    rng, most = random.Random(program.seed), {1: 300, 2: 40}.get(program.depth, 18)
    ranges = ((0, 2), (2, 9), (most // 2, most))
    python, tried = oracle(program), 0
    for at, (n, m) in enumerate((rng.randint(*r), rng.randint(*r)) for r in (*ranges, ranges[1])):
        args, overlap = program.arguments(n, m), at == 3 and target != "c"
        if overlap and rng.random() < 0.7:
            continue  # it takes a second compile
        expected = outcome(python, *_placed(args, manners, overlap))
        if target == "cpu" and (at + program.seed) % 2:
            outcome(run, *_placed(args, manners, overlap))  # the next call enters natively
        found = outcome(run, *_placed(args, manners, overlap))
        if is_excused(found, python, _placed(args, manners, overlap)[0]):
            continue
        # Of several faults any may be reported, and the checks at entry come first.
        both_raise = isinstance(expected, Exception) and isinstance(found, Exception)
        if not both_raise and is_exact(program, expected):
            if detail := difference(expected, found):
                where = f"n, m = {n, m}, {manners}{', overlapping' * overlap}"
                raise Mismatch(f"the code for {target}", f"{detail}, for {where}")
            tried += 1
    if not tried:
        raise Unfit("no size ran")
    return f"on {target}"


def _manners(program, rng, is_plain):
    choices = ["rows"] * 5 + ["columns", "padded", "strided", "reversed"]
    is_plain = is_plain or program.arrays == "flat" or rng.random() < 0.5
    return ["rows" if is_plain else rng.choice(choices) for _ in program.parameters[:-2]]


def _placed(args, manners, overlap=False):
    """Copies of the arguments, and the memory that they lie in, which has a margin to spare."""
    placed, memory = [], []
    for array, manner in zip(args, manners, strict=False):
        shape = array.shape[::-1] if manner == "columns" else array.shape
        width = shape[-1] * (2 if manner == "strided" else 1) + _PADDING * (manner == "padded")
        size = int(np.prod(shape[:-1])) * width
        memory.append(np.full(size + 2 * _PADDING, 3, array.dtype))
        view = memory[-1][_PADDING : _PADDING + size].reshape(*shape[:-1], width)
        view = view[..., :: {"strided": 2, "reversed": -1}.get(manner, 1)][..., : shape[-1]]
        placed.append(view.T if manner == "columns" else view)
        placed[-1][...] = array
    if overlap:
        _entangle(placed, args)
    return [*placed, *args[-2:]], memory


def _entangle(placed, args):
    """Makes two arrays of one kind into overlapping views. Indices must stay in range."""
    kinds = {}
    for at, array in enumerate(placed):
        if array.dtype.kind == "f" or args[at].min(initial=0) < 0:
            first = kinds.setdefault((array.dtype, array.shape), at)
            if first != at:
                placed[at] = placed[first][1:]
                return


def _from_c(kernel, sample, folder):
    text = kernel.emit("c", *sample)
    function = c_harness.load(text, folder, "gcc", ("-O1", "-march=native", "-fopenmp", "-w"))
    kinds = [kind for kind, _ in c_harness.signature(text)[1]]
    results = kinds[[name for _, name in c_harness.signature(text)[1]].index("m") + 1 :]
    if any(kind not in ("int64_t", "double") for kind in results):
        raise Unfit("its results are of other types")

    def run(*args):
        outlets = [np.zeros(1, kind.removesuffix("_t")) for kind in results]
        if status := function(*args, *outlets):
            said = next(line for line in text.splitlines() if line.split()[1:2] == [f"{status}"])
            name = re.search(r"\w+Error", said)[0]
            raise getattr(builtins, name, polyopt.SpecError)(said)
        return tuple(each[0] for each in outlets)

    return run


def _check_hardware(program, kernel, sample):
    """The bench holds the design against the plain function."""
    if isinstance(outcome(oracle(program), program.arguments(5, 4)), Exception):
        raise Unfit("no size ran")
    try:
        text = kernel.emit("verilog", *sample, testbench=True)
    except polyopt.PolyoptError as error:
        raise Unfit(error.message) from None
    except OverflowError as error:
        if not is_excused(error, oracle(program), program.arguments(5, 4)):
            raise
        raise Unfit("its sample wraps round") from None
    if (verdict := simulate(text)[0]) != "PASS":
        raise Mismatch("the Verilog", verdict)
    return "in Verilog"
