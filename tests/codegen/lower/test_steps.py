"""Elements a few apart are reached by whole vectors, which touch nothing else."""

import ctypes
import mmap

import numpy as np
import pytest

import polyopt
from tests.frontend.python.harness import define
from tests.partitions.harness import assert_agrees, runnable


def between_guards(count):
    """Bytes that start or end at a page that cannot be touched, and both if they fill a page."""
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
    for at in 0, 2 * page:
        assert not ctypes.CDLL(None).mprotect(ctypes.c_size_t(memory.ctypes.data + at), page, 0)
    return memory[page : page + count], memory[2 * page - count : 2 * page]


@pytest.mark.parametrize("cpu", [None, "haswell"])
@pytest.mark.parametrize(
    ("step", "dtype"), [(2, "f4"), (3, "u1"), (4, "i2"), (-2, "f8"), (-3, "i4")]
)
def test_loads_and_stores(step, dtype, cpu):
    place = f"{step} * i" if step > 0 else f"len(x) - 1 - {-step} * i"
    function = define(
        f"def f(x, y):\n    for i in range(len(y)):\n        old = x[{place}]\n"
        f"        if y[i] > 2:\n            x[{place}] = y[i]\n        y[i] = old"
    )
    kernel, rng = polyopt.kernel(function, cpu=runnable(cpu)), np.random.default_rng(0)
    for n in 1, 7, 64, 129:
        x, y = (rng.integers(0, 9, size).astype(dtype) for size in ((n - 1) * abs(step) + 1, n))
        assert_agrees(function, kernel, (x, y))
        for memory in between_guards(x.nbytes):
            memory.view(dtype)[:] = x
            kernel(memory.view(dtype), y.copy())
