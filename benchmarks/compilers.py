"""The peers that compile a nest: Numba, gcc, clang with Polly, and clang for hand-written C."""

import functools
from pathlib import Path

import numba
import numpy as np

from benchmarks import kernels
from benchmarks.needs import CLANG
from benchmarks.timing import THREADS, Tool

NUMBA, GCC, POLLY, BY_HAND = (
    Tool("Numba"),
    Tool("gcc"),
    Tool("Polly", THREADS),
    Tool("By hand", THREADS),
)
_FAST = ["-O3", "-march=native", "-ffast-math"]
_POLLY = [*_FAST, "-mllvm", "-polly", "-mllvm", "-polly-parallel", "-lgomp", "-Qunused-arguments"]


def jitted(function, arguments, cache=False):
    """Compiled already, and as free to reorder float arithmetic as polyopt is."""
    compiled = numba.njit(function, fastmath={"reassoc", "contract", "nsz"}, cache=cache)
    compiled.compile(tuple(map(numba.typeof, arguments)))
    return compiled


def c_compilers(build):
    """Both builds of a C function, from a `build` that takes the compiler and its flags."""
    return {GCC: build("gcc", _FAST), POLLY: build(CLANG, _POLLY)}


@functools.cache
def yardstick(file, name, *flags, returns=None):
    """A hand-written kernel, built as its file says. Its sizes are `long`."""
    path = Path(__file__).parent / "yardstick" / file
    flags = ["-O3", "-march=native", "-mprefer-vector-width=512", "-fopenmp", *flags]
    function = kernels.build(path, name, CLANG, flags, returns)
    return lambda *given: function(*(np.int64(x) if isinstance(x, int) else x for x in given))
