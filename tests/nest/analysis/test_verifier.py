"""The verifier accepts a nest whose scalars keep their values, however it is cut, and no other."""

from dataclasses import replace

import numpy as np
import pytest

import polyopt
from polyopt.base.errors import InternalError
from polyopt.nest import scanning, walk
from polyopt.nest.affine import affine, at_most, equal
from polyopt.nest.analysis.origins import with_origins
from polyopt.nest.analysis.verifier import verify
from polyopt.nest.ir import Mode
from polyopt.nest.points import budget
from tests.frontend.python.harness import define
from tests.partitions.harness import nest_of, scheduled
from tests.programs.test_miscompilations import CASES, warp


def source(body):
    nest = nest_of(define(f"def f(x, y, n):\n{body}"), np.zeros(9), np.zeros(9), 5)
    return with_origins(nest)


def check(nest, *body):
    with budget():
        verify(nest, nest, replace(nest, body=body))


SQUARES = """
    for i in range(n):
        t = x[i]
        y[i] = t * t
"""
SPOILED, STALE = "`t` is read where a parallel loop", "`t` is read where another iteration"


def with_last_use_peeled(loop):
    define, use = loop.body
    cut = replace(loop, body=(define, *walk.when(at_most("i", affine("n") - 2), (use,))))
    return cut, *walk.when(at_most(1, "n"), walk.substitute((use,), {"i": affine("n") - 1}))


def test_the_last_use_may_follow_a_serial_loop():
    nest = source(SQUARES)
    check(nest, *with_last_use_peeled(nest.body[0]))


@pytest.mark.parametrize("mode", [Mode.THREADS, Mode.VECTOR])
def test_no_scalar_leaves_a_parallel_loop(mode):
    nest = source(SQUARES)
    check(nest, loop := replace(nest.body[0], mode=mode))
    with pytest.raises(InternalError, match=SPOILED):
        check(nest, *with_last_use_peeled(loop))


@pytest.mark.parametrize(("mode", "why"), [(Mode.SERIAL, None), (Mode.THREADS, SPOILED)])
def test_the_first_assignment_may_precede_only_a_serial_loop(mode, why):
    nest = source(SQUARES)
    define, use = nest.body[0].body
    rest = replace(nest.body[0], body=(*walk.when(at_most(1, "i"), (define,)), use), mode=mode)
    body = (*walk.substitute((define,), {"i": 0}), rest)
    if why is None:
        return check(nest, *body)
    with pytest.raises(InternalError, match=why):
        return check(nest, *body)


def test_a_read_gets_the_value_of_its_own_iteration():
    nest = source(SQUARES)
    loop, last = nest.body[0], affine("n") - 1
    define, use = loop.body
    all_but_last = replace(loop, body=(*walk.when(~equal("i", last), (define,)), use))
    with pytest.raises(InternalError, match=STALE):
        check(nest, *walk.substitute((define,), {"i": last}), all_but_last)
    with pytest.raises(InternalError, match=STALE):
        check(nest, replace(loop, body=(define,)), replace(loop, body=(use,)))
    with pytest.raises(InternalError, match="`t` is read before it is set"):
        check(nest, replace(loop, body=(use,)), replace(loop, body=(define,)))


@pytest.mark.parametrize(
    "body",
    [
        "y[i] = t\n        t = x[i]",
        "t += x[i]",
        "if x[i] > 0:\n            t = x[i]\n        y[i] = t",
        "t = x[i]\n    y[0] = t",
        "t = x[i]\n    return t",
    ],
)
def test_a_scalar_that_outlives_its_iteration_keeps_a_loop_serial(body):
    nest = source(f"    t = x[0]\n    for i in range(n):\n        {body}")
    first, loop, *rest = nest.body
    check(nest, *nest.body)
    with pytest.raises(InternalError, match=SPOILED):
        check(nest, first, replace(loop, mode=Mode.THREADS), *rest)


def test_a_scalar_that_is_read_keeps_its_assignments():
    nest = source("    t = x[0]\n    for i in range(n):\n        t = x[i]\n    y[0] = t")
    lost = replace(nest, body=nest.body[::2])
    with budget(), pytest.raises(InternalError, match="an assignment to `t` is lost"):
        verify(nest, lost, lost)


CLAMP = """
    for i in range(n):
        t = x[i]
        if x[i] < 0:
            t = x[0]
        y[i] = t
"""
DECAY = """
    t = x[0]
    for i in range(n):
        t = t / 2 + x[i]
        y[i] = t
"""
LOST, SWAPPED = "an assignment to `t` is lost", "two uses of `t` have changed places"


@pytest.mark.parametrize(
    ("body", "loops", "why"),
    [
        (CLAMP, [(0, 2)], LOST),
        (CLAMP, [(0, 2, 1)], SWAPPED),
        (CLAMP, [(1, 0, 2)], SWAPPED),
        (DECAY, [(1, 0)], SWAPPED),
        (DECAY, [(0,), (1,)], SWAPPED),
    ],
)
def test_each_read_is_reached_by_the_assignments_that_it_had(body, loops, why):
    nest = source(body)
    *before, loop = nest.body
    spoiled = (replace(loop, body=tuple(loop.body[at] for at in order)) for order in loops)
    with pytest.raises(InternalError, match=why):
        check(nest, *before, *spoiled)


def test_a_carried_scalar_keeps_its_start_and_its_direction():
    nest = source(DECAY)
    start, loop = nest.body
    with pytest.raises(InternalError, match=LOST):
        check(nest, loop)
    with pytest.raises(InternalError, match=SWAPPED):
        check(nest, start, replace(loop, start=loop.stop - 1, stop=affine(-1), step=-1))


def test_a_user_gets_a_notice_and_the_right_result_where_a_test_fails(monkeypatch, tmp_path):
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(scanning, "_as_units", lambda items, given: items)
    with pytest.raises(InternalError, match="`cost` is read where a parallel loop"):
        scheduled(warp, *CASES[warp])
    monkeypatch.delenv("POLYOPT_STRICT")
    with pytest.warns(polyopt.PolyoptWarning, match="a bug in polyopt"):
        assert polyopt.kernel(warp)(*CASES[warp]) == warp(*CASES[warp])
