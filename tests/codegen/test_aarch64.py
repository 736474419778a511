"""Whole kernels for AArch64, through LLVM and through C, run under emulation."""

import subprocess

import numpy as np
import pytest

import polyopt
from polyopt.api.kernel import dispatcher_of
from polyopt.passes.cpu import compile_nest
from polyopt.runtime import host
from polyopt.runtime.jit.loading import support_code
from tests.codegen.c import c_harness
from tests.programs import intervals

CPU, COMPILER = "neoverse-n1", "aarch64-linux-gnu-gcc"
CASES = ["sum_product", "recognise", "nussinov"]
SIZE = 45

# What the runtime needs of Python, for a call that nothing interrupts.
RUNTIME = """
void *PyEval_SaveThread(void) { return 0; }
void PyEval_RestoreThread(void *state) { (void)state; }
int PyErr_CheckSignals(void) { return 0; }
void *PyErr_Occurred(void) { return 0; }
void *PyBytes_FromStringAndSize(void *report, long size) { (void)report; return (void *)size; }
void *run(void (*)(void), long *, int) __asm__("polyopt.run");
"""


def emulate(folder, main, given, *others):
    emulator = c_harness.find("qemu-aarch64")
    (folder / "main.c").write_text(main)
    flags = ("-O1", "-static", "-pthread", *others, "-lm")
    c_harness.compile_quietly(COMPILER, folder / "main.c", folder / "main", *flags)
    c_harness.read_back(subprocess.check_output([emulator, folder / "main"], timeout=60), given)


@pytest.fixture(params=CASES)
def case(request):
    """A kernel and its arguments, which must end up as Python leaves them."""
    c_harness.find(COMPILER)
    function, make = intervals.CASES[request.param]
    expected = make(SIZE)
    function(*expected)
    return polyopt.kernel(function, cpu=CPU, tile=[16]), make(SIZE), expected


def test_through_llvm(case, tmp_path):
    kernel, values, expected = case
    dispatcher, machine = dispatcher_of(kernel), host.machine(CPU)
    nest = dispatcher.nest(dispatcher.describe(values))
    binary = compile_nest(nest, dispatcher.options, machine, careful=False).code
    objects = {tmp_path / "kernel.o": binary.code, tmp_path / "rt.o": support_code(machine)}
    for path, code in objects.items():
        path.write_bytes(code)
    frame = []
    for value in values:
        if isinstance(value, np.ndarray):
            strides = (stride // value.itemsize for stride in value.strides)
            frame += [value, *map(np.int64, (*value.shape, *strides))]
        else:
            frame.append(np.int64(value))

    def call(slots):
        return f"run({binary.symbol}, (long[]){{{', '.join(f'(long){s}' for s in slots)}}}, 2) != 0"

    main = c_harness.program(call, frame, f"{RUNTIME}void {binary.symbol}(void);")
    emulate(tmp_path, main, frame, *objects)
    c_harness.assert_close(values, expected)


def test_through_c(case, tmp_path):
    kernel, values, expected = case
    text = kernel.emit("c", *values)
    name, given = c_harness.signature(text)[0], list(c_harness.arguments(text, values))
    emulate(tmp_path, c_harness.program(lambda x: f"{name}({', '.join(x)})", given, text), given)
    c_harness.assert_close(values, expected)
