"""The search for a band: its geometry against brute force, and nests that are hard for it."""

import itertools
import random

import numpy as np
import pytest

from polyopt.nest.affine import at_most
from polyopt.nest.analysis.dependences import Kind
from polyopt.nest.points import BudgetError, budget
from polyopt.partitions.lattice import linear
from polyopt.partitions.layouts.bands import outermost_band
from polyopt.partitions.layouts.cones import Corner, Effort, TooHard, generators
from polyopt.partitions.plan.plans import Level, descend
from tests.frontend.python.harness import define
from tests.partitions.harness import assert_agrees, computation_of, scheduled
from tests.programs.interpreter import interpreted
from tests.programs.random_nests import nested, random_nest

TABLE = np.ones((9, 9))
UNITS = tuple(tuple(int(a == b) for a in range(4)) for b in range(4))


def dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


def random_sides(rng):
    """Some sides, and those of the cube from 0 to 4."""
    cube = [*UNITS[:3], *((*(-c for c in unit[:3]), 4) for unit in UNITS[:3])]
    cuts = [(*rng.choices(range(-3, 4), k=3), rng.randint(-2, 7)) for _ in range(rng.randint(1, 4))]
    return tuple(rng.sample(cube + cuts, len(cube + cuts)))


def test_the_generators_of_a_polytope_are_its_vertices():
    rng = random.Random(0)
    for _ in range(60):
        sides = random_sides(rng)
        lines = (linear.kernel(three, 4) for three in itertools.combinations(sides, 3))
        corners = {tuple(c * np.sign(row[-1]) for c in row) for row, *more in lines if not more}
        vertices = {v for v in corners if v[-1] and all(dot(side, v) >= 0 for side in sides)}
        assert sorted(generators((), sides, 4, Effort(10**6))) == sorted(vertices)


def test_rays_lines_and_equalities():
    found = generators(((1, -1, 0, 2),), ((1, 0, 0, -1),), 4, Effort(10**6))
    assert sorted(found) == [(0, 0, -1, 0), (0, 0, 1, 0), (1, 1, 0, 0), (1, 3, 0, 1)]


def test_the_least_integer_point():
    rng = random.Random(1)
    for _ in range(200):
        sides = random_sides(rng)
        grid = itertools.product(range(5), range(5), range(5), [1])
        inside = (point for point in grid if all(dot(side, point) >= 0 for side in sides))
        sparse = [tuple(enumerate(side)) for side in sides]
        assert Corner(UNITS[3], UNITS[:3]).least(sparse, Effort(10**6)) == next(inside, None)


def test_a_search_stops_at_its_own_limit_or_at_the_budget():
    sides = random_sides(random.Random(0))
    with pytest.raises(TooHard):
        generators((), sides, 4, Effort(50))
    with pytest.raises(BudgetError), budget(50):
        generators((), sides, 4, Effort(10**6))


def band_of(function, *args):
    computation = computation_of(function, *args)
    band = outermost_band(computation.statements, 0, computation.dependences)
    for functions, each in itertools.product(band, computation.dependences):
        assert each.kind is Kind.REDUCTION or not each.where(at_most(each.step(functions), -1))
    return [[str(value) for value in functions.values()] for functions in band]


@pytest.mark.sample(1)
@pytest.mark.parametrize("size", ["n", "23"])
def test_no_dependence_runs_against_a_band(size):
    functions = 0
    for program in map(random_nest, range(12)):
        head, body = program.source.split("\n", 1)
        function = define(f"{head}\n{body.replace('(0, n)', f'(0, {size})')}")
        functions += len(band_of(function, *program.arguments(5)))
    assert functions >= 8


SWEEPS = """
def f(x, b, l, m, n):
    for t in range({0}):
        for i in range({1}):
            for j in range(1, {2}):
                x[i, j] -= x[i, j - 1] / b[i, j - 1]
                b[i, j] -= 1 / b[i, j - 1]
        for i in range(1, {1}):
            for j in range({2}):
                x[i, j] -= x[i - 1, j] / b[i - 1, j]
                b[i, j] -= 1 / b[i - 1, j]
"""


@pytest.mark.parametrize("sizes", ["lmn", (500, 500, 500), (20, 45, 1200), (10**6, 10**9, 10**9)])
def test_literal_bounds_get_the_band_of_symbolic_ones(sizes):
    with budget(1_000_000):
        band = band_of(define(SWEEPS.format(*sizes)), TABLE, TABLE, 1, 1, 1)
    assert band == [["t"] * 4, ["i + t"] * 4, ["j + t"] * 2 + ["j + t + 1"] * 2]


def test_literal_bounds_get_the_plan_of_symbolic_ones():
    def levels(sizes):
        (region,) = scheduled(define(SWEEPS.format(*sizes)), TABLE, TABLE, 1, 1, 1).plan.regions
        found = (each for each, _ in descend(region.step) if isinstance(each, Level))
        return [(each.threads, each.vector, *each.functions.values()) for each in found]

    assert levels((500, 500, 500)) == levels("lmn")


def loops(*ranges):
    return [f"for i{at} in range({each}):" for at, each in enumerate(ranges)]


HARD = {
    "paths": (loops(11, 11, 11), ["a[i1, i2] = min(a[i1, i0] + a[i0, i2], a[i1, i2])"]),
    "skewed": (
        loops("n", "i0, n", "n", "i2, n", "n", "n"),
        ["a[i4 + i0, i1] += a[i0 + i1, i2] * b[i1, i4]"],
    ),
    "simplex": (
        loops("n", *(f"i{at} + 1" for at in range(7))),
        ["a[i0 + i5, i7 + i3] += a[i1, i6]"],
    ),
    "banded": (
        loops("1, n", "max(1, i0 - 5), min(n, i0 + 6)"),
        [
            "a[i0, i1] = min(a[i0 - 1, i1], a[i0 - 1, i1 - 1] + 1, a[i0, i1 - 1])",
            "if i0 > 1 and i1 > 1 and b[i0, 0] > b[i1, 1]:",
            "    a[i0, i1] = min(a[i0 - 2, i1 - 2] + 1, a[i0, i1])",
            "    if i1 == n - 1:",
            "        b[0, 2] += a[i0, i1]",
        ],
    ),
}


@pytest.mark.sample(1)
@pytest.mark.parametrize("name", HARD)
def test_hard_nests_are_planned_within_the_budget(name):
    headers, body = HARD[name]
    function = define("\n".join(nested(["def f(a, b, n):", *headers], body)))
    args = (*np.random.default_rng(0).integers(1, 9, (2, 11, 11)), 3)
    found = scheduled(function, *args)
    assert found.notices == ()
    assert_agrees(function, interpreted(found.nest), args)


def test_a_band_of_six_functions_with_a_recurrence():
    def at(back):
        return f"a[{', '.join(f'i{axis} - {int(axis == back)}' for axis in range(6))}]"

    body = [f"{at(None)} = {' + '.join(map(at, range(6)))} + 1"]
    function = define("\n".join(nested(["def f(a, n):", *loops(*["1, n"] * 6)], body)))
    args = np.ones((3,) * 6, np.int64), 3
    assert len(band_of(function, *args)) == 6
    assert_agrees(function, interpreted(scheduled(function, *args).nest), args)
