"""Blocked products whose points hold tensors, and the sets that choose their axes."""

from dataclasses import replace

import numpy as np
import pytest

import polyopt
from polyopt.base.errors import InternalError
from polyopt.partitions.lattice import communication
from polyopt.partitions.lattice.operations import partition_by
from polyopt.partitions.plan.checker import check
from polyopt.partitions.plan.plans import descend
from polyopt.partitions.plan.tiling import Tiling
from tests.frontend.python.harness import define
from tests.partitions.harness import assert_agrees, plan_of, scheduled
from tests.programs.families import nest
from tests.programs.interpreter import interpreted
from tests.programs.intervals import CASES

SPANS = "for w in range(2, n):", "for i in range(n - w):", "j = i + w"
K, A, B, D = "for k in range(i + 1, j):", *(f"for {each} in range(min(m, 3)):" for each in "abd")
PAIRS = nest(K, B, D, "pair[b, d] += t[i, k, b] * t[k, j, d]")
RULES = nest(A, B, D, "t[i, j, a] += r[a, b, d] * pair[b, d]")
LISTED = "t[p[a], i, j] = max(t[p[a], i, j], t[p[a + 1], i, k] + t[p[a + 2], k, j] - a)"
BEST = nest(K, "best = min(best, t[i, k, a] - t[k, j, a] + r[a, 0, j])")
NOTED = "if t[i, k, a] - t[k, j, a] > t[i, j, a]: t[i, j, a] = t[i, k, a] - t[k, j, a]; r[{}] = k"

# The body of a point, and the kind of each inner axis.
POINTS = {
    "side by side": (nest(K, A, "t[i, j, a] += t[i, k, a] * t[k, j, a]"), {"a": "batch"}),
    "symbol first": (nest(A, K, "t[a, i, j] ^= t[a, i, k] + t[a, k, j]"), {"a": "batch"}),
    "symbol between": (nest(A, K, "t[i, a, j] += t[i, a, k] * t[k, 0, j]"), {"a": "rows"}),
    "factored": (
        f"pair = np.zeros((3, 3), np.int64)\n{PAIRS}\n{RULES}",
        {"b": "rows", "d": "columns"},
    ),
    "unfactored": (
        nest(B, K, A, D, "t[i, j, a] ^= r[a, b, d] * t[i, k, b] * t[k, j, d]"),
        {"a": "batch", "b": "depth", "d": "depth"},
    ),
    "listed rules": (nest(K, A, LISTED), {"a": "batch"}),
    "in a scalar": (nest(A, f"best = 5\n{BEST}\nt[i, j, a] = best"), {"a": "batch"}),
    "with winners": (nest(K, A, NOTED.format("i, j, a")), {"a": "batch"}),
    "backwards": (
        nest(K, "for a in range(m, 0, -1):", "t[i, j, a] += t[i, k, a - 1] * t[k, j, a]"),
        {"a": "batch"},
    ),
}


def function(point):
    return define(nest("def f(t, r, p, n, m):", *SPANS, point))


def arguments(n, m):
    rng = np.random.default_rng(0)
    return *rng.integers(-3, 4, (2, 24, 24, 24)), rng.integers(0, 3, 9), n, m


def tilings(plan):
    steps = (step for region in plan.regions for step, _ in descend(region.step))
    return [each for each in steps if isinstance(each, Tiling)]


def blocked(point):
    return scheduled(function(point), *arguments(9, 2), layout="blocked", tile=(4, 8))


@pytest.mark.parametrize("name", POINTS)
def test_inner_axes_are_classed_and_give_pythons_result(name):
    point, kinds = POINTS[name]
    (tiling,) = tilings(blocked(point).plan)
    assert {each.loop.variable: each.kind for each in tiling.inner} == kinds
    kernel = polyopt.kernel(function(point), layout="blocked", tile=(4, 8), by_size=False)
    for n, m in (23, 3), (17, 1), (9, 0), (2, 2):
        with np.errstate(over="ignore"):
            assert_agrees(kernel.py_func, kernel, arguments(n, m))


@pytest.mark.parametrize("name", ["side by side", "factored"])
def test_a_gpu_plans_them_another_way(name):
    kernel = polyopt.kernel(function(POINTS[name][0]), target="cuda-sim")
    assert_agrees(kernel.py_func, kernel, arguments(7, 2))


def test_a_points_work_array_has_one_copy_in_each_tile():
    ready = blocked(POINTS["factored"][0])
    assert not any(each.shape for each in ready.nest.variables)
    assert len(tilings(ready.plan)[0].channels) == 1


def test_listed_symbols_share_one_channel_unless_few_are_used():
    listed = nest(K, "for a in range(m):", LISTED)
    assert len(tilings(blocked(listed).plan)[0].channels) == 1
    assert len(tilings(blocked(POINTS["listed rules"][0]).plan)[0].channels) == 2
    kernel = polyopt.kernel(function(listed), layout="blocked", tile=(4, 8), by_size=False)
    assert_agrees(kernel.py_func, kernel, arguments(23, 7))


def test_an_entry_that_the_source_skips_is_not_looked_up():
    term = "t[i, k, p[a]] * t[k, j, p[a]] if a < i else 0"
    listed = function(nest(K, "for a in range(m):", f"t[i, j, a] += {term}"))
    t, r, p, n, m = arguments(6, 7)
    p[3:] = 1 << 40
    ready = scheduled(listed, t, r, p, n, m, layout="blocked", tile=(4, 8))
    assert tilings(ready.plan)[0].inner
    assert_agrees(listed, interpreted(ready.nest), (t, r, p, n, m))


@pytest.mark.parametrize("rules", [A, "for a in range(m):"])
@pytest.mark.parametrize("entry", [24, -25])
def test_a_listed_symbol_that_is_out_of_range(entry, rules):
    listed = function(nest(K, rules, LISTED))
    kernel = polyopt.kernel(listed, layout="blocked", tile=(4, 8), by_size=False)
    t, r, p, n, m = arguments(20, 2)
    p[3] = entry
    with pytest.raises(IndexError):
        kernel(t, r, p, n, m)


@pytest.mark.parametrize(
    "point",
    [
        nest(K, A, NOTED.format("i, j, 0")),
        nest(K, A, "t[i, j, a] += t[i, k, a] * t[k, j, a]\nif k == i + 1: t[i, j, p[a]] //= 2"),
        nest(K, A, "if r[i, k, a] > 9: t[i, j, p[a] + 99] += t[i, k, a] * t[k, j, a]"),
        nest(K, "for a in range(min(m, k)):", "t[i, j, a] += t[i, k, a] * t[k, j, a]"),
    ],
    ids=["one note for all", "a use between updates", "a target that is absent", "ragged"],
)
def test_what_cannot_be_hoisted_is_left(point):
    assert not any(each.inner for each in tilings(blocked(point).plan))


def test_the_checker_sees_an_inner_axis_cut_short():
    plan = blocked(POINTS["side by side"][0]).plan
    (tiling,) = tilings(plan)
    (axis,) = tiling.inner
    short = replace(axis, loop=replace(axis.loop, stop=axis.loop.stop - 1))
    spoiled = replace(tiling, hoisted=(replace(tiling.hoisted[0], inner=(short,)),))
    with pytest.raises(InternalError, match="an update is lost"):
        check(replace(plan, regions=(replace(plan.regions[0], step=spoiled),)))


def _no_sets(patch):
    patch.setattr(communication, "producer_consumer_sets", lambda statements: [])


def _no_producers(patch):
    found = communication.producer_consumer_sets

    def alone(statements):
        return [replace(each, producers=()) for each in found(statements)]

    patch.setattr(communication, "producer_consumer_sets", alone)


def _one_cell(patch):
    def whole(self, statements, within=()):
        return partition_by(statements, [])

    patch.setattr(communication.ProducerConsumerSet, "data_access_partition", whole)


@pytest.mark.parametrize("spoil", [_no_sets, _no_producers, _one_cell])
def test_the_sets_give_the_axes_and_the_channels(spoil, monkeypatch):
    cyk, make = CASES["sum_product"]
    (tiling,) = tilings(plan_of(cyk, *make(5), layout="blocked"))
    assert [str(each) for each in tiling.points[tiling.statements[0]]] == ["-i - 1", "i + l"]
    assert all(each.producer for each in tiling.channels)
    spoil(monkeypatch)
    assert not tilings(plan_of(cyk, *make(5), layout="blocked"))
