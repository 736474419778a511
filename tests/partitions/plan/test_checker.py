"""The checker accepts the plans that are found, and rejects each way of spoiling one."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from polyopt.base.errors import InternalError
from polyopt.nest.affine import affine, at_most, equal
from polyopt.nest.points import NOTHING
from polyopt.partitions.plan.checker import check
from polyopt.partitions.plan.plans import Leaf, Level, Series
from polyopt.partitions.plan.tiling import X, Y, Z
from tests.frontend.python.harness import define
from tests.partitions.harness import plan_of
from tests.programs.intervals import CASES


@functools.cache
def found(name, layout):
    function, make = CASES[name]
    plan = plan_of(function, *make(5), layout=layout)
    check(plan)
    return plan


def assert_rejected(plan, step, why):
    spoiled = replace(plan, regions=(replace(plan.regions[0], step=step), *plan.regions[1:]))
    with pytest.raises(InternalError, match=f"the plan is illegal: {why}"):
        check(spoiled)


def changed(step, depth, **changes):
    if depth == 0:
        return replace(step, **changes)
    return replace(step, inner=changed(step.inner, depth - 1, **changes))


def everywhere(step, value):
    return dict.fromkeys(step.statements, value)


AT_ONCE, TOO_SOON = "dependent operations run at once", "an operation runs before one that it needs"


@pytest.mark.parametrize(
    ("depth", "changes", "why"),
    [
        (0, {"kind": "space"}, AT_ONCE),
        (0, {"threads": True}, AT_ONCE),
        (0, {"vector": True}, AT_ONCE),
        (0, {"functions": -affine("l")}, TOO_SOON),
        (0, {"functions": affine("i")}, TOO_SOON),
        (0, {"functions": affine("l") - "k"}, TOO_SOON),
        (0, {"functions": affine("l") // 2}, AT_ONCE),
        (1, {"functions": affine("i") + "k"}, AT_ONCE),
        (2, {"threads": True}, AT_ONCE),
        (2, {"accumulated": frozenset()}, AT_ONCE),
        (2, {"inner": Leaf(())}, "a statement is lost or repeated"),
    ],
)
def test_spoiled_levels_of_cyk(depth, changes, why):
    plan = found("sum_product", "channels")
    step = plan.regions[0].step
    if "functions" in changes:
        changes = {"functions": everywhere(step, changes["functions"])}
    assert_rejected(plan, changed(step, depth, **changes), why)


def test_an_accumulator_around_a_level_that_reads_its_target():
    plan = found("sum_product", "channels")
    step = plan.regions[0].step
    spoiled = replace(step, accumulated=step.inner.inner.accumulated)
    assert_rejected(plan, spoiled, "an accumulator hides updates from another operation")


def test_a_series_out_of_order_or_with_a_step_twice():
    plan = found("nussinov", "channels")
    step = plan.regions[0].step
    parts = step.inner.inner.steps
    assert_rejected(plan, changed(step, 1, inner=Series(parts[::-1])), TOO_SOON)
    assert_rejected(plan, changed(step, 1, inner=Series((*parts, parts[0]))), "a statement is lost")


def test_distributing_a_loop_between_the_uses_of_a_scalar():
    plan = found("matrix_chain", "source")
    step = plan.regions[0].step
    apart = (Level("time", {s: affine("i")}, Leaf((s,))) for s in step.statements)
    assert_rejected(
        plan, replace(step, inner=Series(tuple(apart))), "the lives of a scalar overlap"
    )


def test_threads_that_set_a_scalar_which_is_read_after_them():
    text = """
    def f(x, y, n):
        t = 0.0
        for i in range(n):
            if i == 3:
                t = x[i]
        y[n] = t
    """
    plan = plan_of(define(text), np.zeros(9), np.zeros(9), 5, layout="source")
    first, loop, last = plan.regions
    spoiled = replace(loop, step=replace(loop.step, threads=True))
    with pytest.raises(InternalError, match="`t` carries a value from one element to another"):
        check(replace(plan, regions=(first, spoiled, last)))


UNFINISHED = "an update runs before what it reads is finished"


def with_update(tiling, **changes):
    return replace(tiling, hoisted=(replace(tiling.hoisted[0], **changes),))


def with_phases(tiling, **changes):
    return with_update(tiling, phases=replace(tiling.hoisted[0].phases, **changes))


@pytest.mark.parametrize("name", ["sum_product", "nussinov"])
def test_tiles_that_do_not_wait(name):
    plan = found(name, "blocked")
    tiling = plan.regions[0].step
    why = "a tile needs one that it does not wait for"
    for ordered in ((True, False), (False, True)):
        assert_rejected(plan, replace(tiling, ordered=ordered), why)
    mirrored = {statement: (-x, y) for statement, (x, y) in tiling.points.items()}
    assert_rejected(plan, replace(tiling, points=mirrored), why)


@pytest.mark.parametrize("name", ["sum_product", "nussinov"])
def test_updates_that_run_a_level_too_soon_twice_or_never(name):
    plan = found(name, "blocked")
    tiling = plan.regions[0].step
    phases = vars(tiling.hoisted[0].phases)
    for coarse, fine in zip(phases, list(phases)[1:], strict=False):
        both = {coarse: phases[coarse] | phases[fine]}
        assert_rejected(plan, with_phases(tiling, **both, **{fine: NOTHING}), UNFINISHED)
        assert_rejected(plan, with_phases(tiling, **both), "an update is lost or repeated")
    for level, updates in phases.items():
        spoiled = with_phases(tiling, **{level: updates - equal(affine(Y) % 2, 1)})
        assert_rejected(plan, spoiled, "an update is lost or repeated")


def test_accumulators_that_join_their_targets_wrongly():
    plan = found("sum_product", "blocked")
    tiling = plan.regions[0].step
    first = tiling.hoisted[0].first
    assert_rejected(plan, with_update(tiling, first=first & at_most(Y, 9)), "an accumulator never")
    moved = first.substitute({Z: affine(Z) + 1})
    assert_rejected(plan, with_update(tiling, first=moved), "an update is invented")


def test_a_channel_that_is_filled_at_the_wrong_point():
    plan = found("sum_product", "blocked")
    tiling = plan.regions[0].step
    operand, *others = tiling.hoisted[0].operands
    x, y = operand.producer
    for producer, why in [
        (None, "a channel is filled before its value is final"),
        ((x, y - 1), "a channel is filled before its value is final"),
        ((affine(X), affine(Y)), UNFINISHED),
    ]:
        spoiled = with_update(tiling, operands=(replace(operand, producer=producer), *others))
        assert_rejected(plan, spoiled, why)


def test_a_use_of_the_target_between_its_updates(monkeypatch):
    text = """
    def f(t, u, n):
        for i in range(n - 1, -1, -1):
            for j in range(i + 1, n):
                for k in range(i + 1, j):
                    t[i, j] += t[i, k] * t[k, j]
                    u[i, j] = t[i, j] + k
    """
    monkeypatch.setattr("polyopt.partitions.layouts.products.search.has_tiles", lambda step: False)
    plan = plan_of(define(text), np.zeros((9, 9)), np.zeros((9, 9)), 5, layout="blocked")
    assert "uses a target between two of its updates" in plan.candidates[0][0].obstacle
