"""Whole arrays against plain Python, in every layout, thread count and vector width."""

import functools
import math

import numpy as np
import pytest

import polyopt
from tests.partitions.harness import after, assert_agrees, assert_same, runnable, scheduled
from tests.programs.interpreter import interpreted
from tests.programs.intervals import CASES

LAYOUTS = ("source", "channels", "blocked")
CPUS = ("x86-64", "haswell", None)
# One either side of 2 to 32 lanes, and of one and two tiles.
EDGES = (0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 35)
TILE = (8, 16)


@functools.cache
def kernel(name, layout, cpu=None, tile=None):
    return polyopt.kernel(CASES[name][0], layout=layout, cpu=runnable(cpu), tile=tile)


@functools.cache
def expected(name, n):
    function, make = CASES[name]
    return after(function, make(n))


def assert_right(name, candidate, sizes):
    for n in sizes:
        assert_same(expected(name, n), after(candidate, CASES[name][1](n)), 1e-11, f"n = {n}")


@pytest.mark.sample(6)
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["sum_product", "nussinov"])
def test_every_layout_at_every_width(name, layout, cpu):
    for threads in (1, 3):
        assert_right(name, kernel(name, layout, cpu, TILE).options(threads=threads), EDGES)


OTHERS = [name for name in CASES if name not in ("sum_product", "nussinov")]


@pytest.mark.parametrize(("at", "name"), list(enumerate(OTHERS)))
@pytest.mark.slow
def test_every_program_blocked(at, name):
    assert_right(name, kernel(name, "blocked", CPUS[at % 3], TILE), EDGES)


@pytest.mark.sample(5)
@pytest.mark.parametrize(("at", "name"), list(enumerate(OTHERS)))
def test_every_program_in_a_simpler_layout(at, name):
    assert_right(name, kernel(name, LAYOUTS[at % 3 > 0], CPUS[at // 3 % 3]), EDGES)


@pytest.mark.sample(10)
@pytest.mark.parametrize("layout", ["channels", "blocked"])
@pytest.mark.parametrize("name", CASES)
def test_scratch_is_used_in_range_and_parallel_cells_in_any_order(name, layout):
    function, make = CASES[name]
    nest = scheduled(function, *make(5), layout=layout, tile=(4, 4)).nest
    assert_right(name, interpreted(nest), (0, 1, 2, 3, 5, 15))


def by_diagonals(v, n, times, fold):
    """CYK with NumPy, which is quick enough for several tiles of the default size."""
    for l in range(2, n + 1):
        k, i = np.ogrid[1:l, : n - l + 1]
        terms = times(v[k, i], v[l - k, i + k])
        v[l, : n - l + 1] = fold(v[l, : n - l + 1], fold.reduce(terms, axis=0, dtype=v.dtype))


SEMIRINGS = {"sum_product": (np.multiply, np.add), "max_plus": (np.add, np.maximum)}


def oracle(name):
    return lambda v, n: by_diagonals(v, n, *SEMIRINGS[name])


@pytest.mark.sample(1)
@pytest.mark.parametrize("name", SEMIRINGS)
def test_the_default_tile(name):
    for n in (63, 64, 65, 127, 128, 129, 257, 321):
        args = CASES[name][1](n)
        assert_agrees(oracle(name), kernel(name, "blocked").options(threads=2), args, 1e-11)


@pytest.mark.sample(3)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["sum_product", "nussinov"])
def test_the_same_bits_on_any_number_of_threads(name, layout):
    args = CASES[name][1](400)
    compiled = kernel(name, layout, None, TILE)
    alone = after(compiled.options(threads=1), args)
    assert_same(after(kernel(name, "source", None, TILE), args), alone, 1e-11)
    for threads in (2, 3, 7):
        assert_same(alone, after(compiled.options(threads=threads), args))


def test_without_reassociation_the_bits_are_pythons():
    function, make = CASES["sum_product"]
    assert_agrees(function, polyopt.kernel(function, reassociate=False), make(35))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_catalan_numbers_wrap_round(layout):
    n = 200
    v = np.zeros((n + 1, n), np.uint64)
    v[1] = 1
    kernel("sum_product", layout)(v, n)
    for l in range(1, n + 1):
        catalan = math.comb(2 * l - 2, l - 1) // l
        assert v[l].tolist() == [catalan % 2**64] * (n - l + 1) + [0] * (l - 1)


@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan, 0.0, -0.0])
@pytest.mark.parametrize("name", SEMIRINGS)
def test_special_floats_reach_just_the_elements_that_they_do_in_python(name, special):
    """Padding a ragged edge with the identity would spread them, as `0 * inf` is NaN."""
    function, n = CASES[name][0], 35
    for place in [(1, 0), (1, 16), (1, n - 1), (3, 7), (n, 1)]:
        v, _ = CASES["sum_product"][1](n)
        v[place] = special
        assert_agrees(function, kernel(name, "blocked", None, TILE), (v, n), 1e-11)


def test_a_sum_of_negative_zeros_keeps_its_sign():
    v = np.full((21, 20), -0.0)
    v[1, ::2] = 0.0
    found, wanted = (
        after(f, (v, 20))[0]
        for f in (kernel("sum_product", "blocked", None, TILE), CASES["sum_product"][0])
    )
    assert np.array_equal(np.signbit(found), np.signbit(wanted))


@pytest.mark.sample(1)
@pytest.mark.parametrize("dtype", [np.int8, np.int32])
def test_sums_that_wrap_round_inside_a_maximum(dtype):
    limits, n = np.iinfo(dtype), 70
    v = np.random.default_rng(0).integers(limits.min, limits.max, (n + 2, n), dtype, endpoint=True)
    for table in (v, np.full_like(v, limits.min), np.full_like(v, limits.max)):
        assert_agrees(oracle("max_plus"), kernel("max_plus", "blocked"), (table, n))


def test_an_operand_table_that_is_written_on_one_diagonal_only():
    """Its elements' producers do not tell them apart, so one point fills a whole row."""

    def f(t, u, n):
        for i in range(n - 1, -1, -1):
            for j in range(i + 1, n):
                if j == i + 1:
                    u[n - i, n - j] = t[n - i - 1, n - j] + 1
                for k in range(i + 1, j - 1, 2):
                    t[n - i, n - j] += t[n - i - 1, n - k] * u[n - k - 1, n - j + 1]

    t, u = np.random.default_rng(0).integers(0, 9, (2, 21, 21))
    assert_agrees(f, polyopt.kernel(f, layout="blocked", tile=(4, 4)), (t, u, 19))
