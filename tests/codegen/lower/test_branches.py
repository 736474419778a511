"""Scalar branches that run both sides: nothing of the side not taken may show."""

import numpy as np
import pytest

import polyopt
from tests.codegen.c import c_harness
from tests.programs.test_fences import fenced, uniform


def three_ways(x, out):
    a, b, n = np.float64(0), np.float64(1), np.int64(0)
    for i in range(len(x)):
        if x[i] < 0.3:
            a, b = b, a * 0.5 + x[i]
        elif x[i] < 0.6:
            b = b * 0.5 - a
            n += 3
        else:
            n >>= 1
        out[i] = a + b + n


def flag_that_its_side_sets(x, out):
    on, n = False, 0
    for i in range(len(x)):
        if on:
            on = x[i] > 0.4
            n += 1
        else:
            on = x[i] > 0.7
            n -= 2
        out[i] = n


def compaction(x, least, out):
    k = 0
    for i in range(len(x)):
        if x[i] > least:
            out[k] = x[i]
            k += 1


def partition(x, below, above):
    k, m = 0, 0
    for i in range(len(x)):
        if x[i] > 0.5:
            above[k] = x[i]
            k += 1
        else:
            below[m] = x[i]
            m += 1


def chase(steps, table, out):
    at = np.int64(0)
    for i in range(len(steps)):
        wanted = at + steps[i]
        if np.uint64(wanted) < np.uint64(len(table)):
            at = table[wanted]
            table[wanted] = steps[i] & 3
        out[i] = at


def stored_on_every_path(x, level, way):
    for i in range(1, len(x)):
        if x[i] > level[i - 1]:
            level[i] = level[i - 1] + 0.125
            way[i] = 1
        else:
            way[i] = way[i - 1] - 1
            level[i] = level[i - 1] - 0.125


def read_after_its_store(x, level):
    s = np.float64(0)
    for i in range(1, len(x)):
        if x[i] > s:
            level[i] = x[i]
            s = level[i] - level[i - 1]
        else:
            level[i] = s
            s += 0.25


def overflow_on_the_other_side(x, out):
    n = 1 << 62
    for i in range(len(x)):
        n = n // 2 if n > 1 << 61 else n * 2 + int(x[i] > 0.5)
        out[i] = n & 255


X = uniform(500)
STEPS = np.random.default_rng(0).choice([-(1 << 40), -3, 0, 1, 2, 9, 1 << 14], 500)
CASES = [
    (three_ways, (X, X * 0)),
    (flag_that_its_side_sets, (X, X * 0)),
    *((compaction, (X, least, np.zeros((least < X).sum()))) for least in (0.0, 0.5, 0.99, 1.0)),
    (partition, (X, np.zeros((X <= 0.5).sum()), np.zeros((X > 0.5).sum()))),
    (chase, (STEPS, np.arange(8), STEPS * 0)),
    (chase, (STEPS, np.arange(0), STEPS * 0)),
    (stored_on_every_path, (X, X * 0, STEPS * 0)),
    (read_after_its_store, (X, X * 0)),
    (overflow_on_the_other_side, (X, X * 0)),
]


@pytest.mark.parametrize("target", ["llvm", "c"])
@pytest.mark.parametrize(("function", "given"), CASES)
def test_as_python(function, given, target, tmp_path):
    ours, plain = (
        [copy(each) if np.ndim(each) and each.size else each for each in given]
        for copy in (fenced, np.copy)
    )
    kernel = polyopt.kernel(function)
    if target == "c":
        assert c_harness.load(kernel.emit("c", *ours), tmp_path)(*ours) == 0
    else:
        kernel(*ours)
    function(*plain)
    for got, expected in zip(ours, plain, strict=True):
        np.testing.assert_array_equal(got, expected)


def test_the_side_that_is_taken_still_fails():
    room = int((X > 0.5).sum()) - 1
    with pytest.raises(IndexError, match=f"subscript {room} is out of range"):
        polyopt.kernel(compaction)(X, 0.5, fenced(np.zeros(room)))
