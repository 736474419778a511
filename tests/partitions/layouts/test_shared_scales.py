"""Log-sum-exp in tiles, where a chunk shares its scales unless something would underflow."""

import functools
from dataclasses import replace

import numpy as np
import pytest

import polyopt
from polyopt.nest import walk
from polyopt.nest.affine import affine
from polyopt.nest.ir import Access, Assign, Const, If
from tests.codegen.c import c_harness
from tests.partitions.harness import after, scheduled
from tests.programs.interpreter import interpreted

N = 45
OPTIONS = {"layout": "blocked", "tile": (8, 8)}


def inside(c, leaf, n):
    for w in range(2, n):
        for i in range(n - w):
            j = i + w
            for k in range(i + 1, j):
                c[i, j] = np.logaddexp(c[i, j], c[i, k] + c[k, j] + leaf[k])


def two_tables(c, leaf, n):
    for i in range(n - 1, -1, -1):
        for j in range(i + 2, n):
            for k in range(i + 1, j):
                for s in range(2):
                    c[i, j, s] = np.logaddexp2(c[i, j, s], c[i, k, s] + c[k, j, 1 - s])


@functools.cache
def compiled(function):
    return polyopt.kernel(function, **OPTIONS)


def chart(dtype, low, high, *symbols):
    """Only the spans of one token have weights."""
    rng, c = np.random.default_rng(0), np.full((N, N, *symbols), -np.inf, dtype)
    c[np.arange(N - 1), np.arange(1, N)] = rng.uniform(low, high, (N - 1, *symbols))
    return c, np.zeros(N, dtype), N


def assert_close(function, args, run=None):
    expected, found = (after(each, args)[0] for each in (function, run or compiled(function)))
    finite = np.abs(args[0][np.abs(args[0]) < 1e9])
    rounding = 4 * N * np.finfo(expected.dtype).eps
    np.testing.assert_allclose(found, expected, rounding, rounding * finite.max(initial=1))


TYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@TYPES
@pytest.mark.parametrize("span", [(-2, 0), (-500, 500), (-510, -500), (500, 501), (-1e7, 1e7)])
def test_trends_of_any_steepness(dtype, span):
    assert_close(inside, chart(dtype, *span))
    assert_close(two_tables, chart(dtype, *span, 2))


@TYPES
@pytest.mark.parametrize("share", [0.003, 0.1, 0.9])
@pytest.mark.parametrize("value", [20, 40, 90, 150, 500, 2000, 1e30, np.inf, np.nan])
def test_cells_that_stand_out(dtype, value, share):
    c, leaf, n = chart(dtype, -2, 0)
    rng = np.random.default_rng(1)
    c[rng.random(c.shape) < share] = value
    leaf[rng.random(N) < 0.5] = -np.inf
    assert_close(inside, (c, leaf, n))


@TYPES
@pytest.mark.parametrize("depth", [10, 25, 35, 60, 140, 170, 200, 400, 800])
def test_a_sum_whose_large_operands_never_meet(dtype, depth):
    """The cell (0, 40) has one term, of two operands that are each far below their scales."""
    c = np.full((N, N), -np.inf, dtype)
    c[0, 17] = c[18, 40] = c[19, 41] = c[17, 42] = 0
    c[0, 19] = c[19, 40] = -depth
    c[1, 17] = c[18, 43] = 0
    assert_close(inside, (c, np.zeros(N, dtype), N))


def is_done_again(args):
    """Runs the realised nest as Python, with a mark in `leaf[0]` if any chunk fails its test."""
    nest = scheduled(inside, *args, **OPTIONS).nest
    leaf = nest.arguments[1]
    mark = Assign(walk.element(leaf, affine(0)), Const(1.0, leaf.type))

    def marked(node):
        is_test = isinstance(node, If) and isinstance(node.condition, Access)
        return (replace(node, then=(mark, *node.then)) if is_test else node,)

    run = interpreted(replace(nest, body=walk.rewrite_nodes(nest.body, marked)))
    assert_close(inside, args, run)
    return bool(after(run, args)[1][0])


def test_only_a_chunk_that_could_underflow_goes_the_careful_way():
    c, leaf, _ = chart(np.float32, -510, -500)
    assert not is_done_again((c, leaf, 27))
    c[1, 12] = 0
    assert is_done_again((c, leaf, 27))


def test_as_c(tmp_path):
    c, leaf, n = chart(np.float32, -2, 0)
    c[3, 20], c[30, 41] = 200, np.nan
    text = compiled(inside).emit("c", c, leaf, n)
    assert_close(inside, (c, leaf, n), c_harness.load(text, tmp_path, "gcc", ("-O1", "-fopenmp")))
