"""One job for each back end, in a process that Numba shares. CI also runs the oldest llvmlite."""

import re

import numpy as np
import pytest

import polyopt
from polyopt import stream

numba = pytest.importorskip("numba")


def product(a, b, c):
    for i in range(len(a)):
        for j in range(len(a)):
            for k in range(len(a)):
                c[i, j] += a[i, k] * b[k, j]


def difference(src, dst):
    dst.push(src.peek(1) - src.peek(0))
    src.pop()


@pytest.fixture(autouse=True)
def _between_compiles_by_numba():
    assert numba.njit(lambda x: x + 1)(1) == 2
    yield
    assert numba.njit(lambda x: x + 2)(1) == 3


@pytest.mark.parametrize("target", ["cpu", "cuda-sim"])
def test_a_nest(target):
    a = np.arange(37.0 * 37).reshape(37, 37)
    polyopt.kernel(product, target=target)(a, a, c := np.zeros_like(a))
    assert np.array_equal(c, a @ a)


def test_ptx_keeps_the_size_of_each_block_and_gives_small_ones_all_the_registers():
    entries = polyopt.kernel(product).emit("ptx").split(".entry")[1:]
    small = [int(re.search(r"\.maxntid (\d+)", entry)[1]) < 256 for entry in entries]
    assert set(small) == {False, True}
    assert [".minnctapersm 1" in entry for entry in entries] == small


def test_a_stream_program():
    items = np.arange(99) ** 2
    assert np.array_equal(stream.kernel(difference).run(items), np.diff(items))


def test_a_search():
    text = b"an ab\nno\nabbc\n"
    assert polyopt.Pattern("ab+c?$").count(text) == len(re.findall(rb"(?m)ab+c?$", text))
