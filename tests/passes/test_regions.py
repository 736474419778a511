"""Loops that are affine only from the inside get lanes, and keep Python's results and errors."""

from dataclasses import replace

import numpy as np
import pytest

import polyopt
from benchmarks.nests import everyday
from polyopt.api.kernel import dispatcher_of
from polyopt.nest import walk
from polyopt.nest.ir import Loop, Mode
from polyopt.passes.cpu import backend
from polyopt.passes.nests import schedule
from tests.partitions.harness import AVX2, assert_agrees, runnable


def ints(top, *shape, dtype=np.int32):
    return np.random.default_rng(shape).integers(0, top, shape).astype(dtype)


def plain_vector_loops(function, *args):
    """How many have only affine subscripts."""
    dispatcher = dispatcher_of(polyopt.kernel(function))
    arguments = dispatcher.describe(args)
    nest = replace(dispatcher.nest(arguments), sizes=dispatcher.sizes(arguments))
    body = schedule(nest, dispatcher.options, backend(AVX2)).nest.body
    loops = (each for each in walk.nodes(body) if isinstance(each, Loop))
    return sum(
        all(walk.affine_subscripts(each) is not None for each in walk.block_accesses(loop.body))
        for loop in loops
        if loop.mode is Mode.VECTOR and any(a.subscripts for a in walk.block_accesses(loop.body))
    )


def roll(x, shift, out):
    for i in range(len(x)):
        out[i] = x[(i + shift[0]) % len(x)]


def circular(x, y, out):
    for i in range(len(x)):
        for k in range(len(x)):
            out[i] += x[(i - k) % len(x)] * y[k]


def ring_of_100(x, out):
    for i in range(99, -1, -1):
        out[i] = x[(i + 1) % 100] - x[(i - 1) % 100]


def clamped(x, r, out):
    for i in range(len(x)):
        for k in range(-r, r + 1):
            out[i] += x[min(max(i + k, 0), len(x) - 1)]


def flat(x, n, m):
    for i in range(1, n):
        for j in range(m):
            x[i * m + j] += x[(i - 1) * m + j]


def segments(x, ends, out):
    for r in range(len(ends) - 1):
        total = np.int32(0)
        for k in range(ends[r], ends[r + 1]):
            total += x[k]
        out[r] = total


def partitions(ways):
    for part in range(1, len(ways)):
        for total in range(part, len(ways)):
            ways[total] += ways[total - part]


CASES = {
    everyday.knapsack: lambda n: (ints(40, 9), ints(99, 9, dtype=np.int64), n),
    everyday.life: lambda n: (ints(2, 17, n, dtype=np.uint8), np.zeros((17, n), np.uint8)),
    roll: lambda n: (ints(99, n), ints(3 * n + 1, n + 1) - n, ints(1, n)),
    circular: lambda n: (ints(9, n), ints(5, n), ints(1, n)),
    ring_of_100: lambda n: (ints(99, 100), ints(1, 100)),
    clamped: lambda n: (ints(99, n), n % 7, ints(1, n)),
    flat: lambda n: (ints(9, 3 * n), 3, n),
    segments: lambda n: (ints(9, n), np.sort(ints(n + 1, 6)), ints(1, 5)),
    partitions: lambda n: (np.eye(1, n, dtype=int)[0],),
}


@pytest.mark.parametrize("cpu", [None, "haswell"])
@pytest.mark.parametrize("function", CASES)
def test_the_interior_has_lanes_and_the_whole_agrees(function, cpu):
    make = CASES[function]
    assert plain_vector_loops(function, *make(5000))
    kernel = polyopt.kernel(function, cpu=runnable(cpu), by_size=False)
    for n in 0, 1, 2, 3, 17, 64, 139:
        assert_agrees(function, kernel, make(n), context=f"{n}")


@pytest.mark.parametrize("end", [51, 2**41, 2**63 - 1])
def test_a_bound_from_the_data_that_is_too_large_faults_at_its_element(end):
    with pytest.raises(IndexError, match="subscript 50 is out of range for axis 0 of `x`"):
        polyopt.kernel(segments)(ints(9, 50), np.array([0, 10, end]), ints(1, 2))


@pytest.mark.parametrize("ends", [[2**63 - 1, -(2**63)], [5, -(2**62)], [2**62, 2**62]])
def test_an_empty_loop_may_have_any_bounds(ends):
    polyopt.kernel(segments)(ints(9, 50), np.array(ends), out := np.ones(1, np.int32))
    assert out[0] == 0


def test_a_negative_weight_is_an_error_and_no_stray_access():
    with pytest.raises(IndexError):
        polyopt.kernel(everyday.knapsack)(np.array([3, -2], np.int32), np.ones(2, int), 100)


def test_a_narrow_offset_that_wraps_round_does_so_as_in_numpy():
    def shifted(x, by, out):
        for i in range(200):
            out[i] = x[np.uint8(np.uint8(i) + by[0])]

    for by in 0, 55, 56, 200:
        args = ints(99, 256), np.array([by], np.uint8), ints(1, 200)
        assert_agrees(shifted, polyopt.kernel(shifted), args)
