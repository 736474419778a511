"""What a front end expects is assumed if it is usual, and the general form is kept otherwise."""

from dataclasses import replace

import pytest

from polyopt.base.errors import Fault, Span
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.base.sizes import Sizes
from polyopt.nest import walk
from polyopt.nest.affine import FALSE, affine, at_most, choose, equal, expect, maximum, minimum
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Const,
    Exit,
    Holds,
    If,
    Index,
    Loop,
    Nest,
    Raise,
    Role,
    Select,
    Variable,
    While,
)
from polyopt.nest.points import budget
from polyopt.nest.rewrites.expectations import for_variant, with_expectations

SPAN = Span("f.py", 1, 0, 1, "x")
I, K, N, W, ZERO = map(affine, ("i", "k", "x.shape[0]", "w", 0))
X = Variable("x", Scalar.I64, Role.ARGUMENT, (N,))
RAISE = Raise(Fault(ValueError, "no", SPAN))


def nest(*body, variables=()):
    return Nest("f", (X, Variable("w", Scalar.I64, Role.SIZE)), variables, body, None, SPAN)


def simplified(source):
    with budget():
        found, tests = with_expectations(source)
    return found.body, tests[0].violated if tests else FALSE


def store(subscript):
    return Assign(Access(X, (subscript,)), Const(1, Scalar.I64))


def windows(count, stop):
    return Loop("i", ZERO, count, 1, (Loop("k", I, stop, 1, (store(Index(K)),)),))


def clamped(stop):
    return choose(expect(at_most(stop, N)), stop, N)


def test_a_clamp_that_never_bites_goes_with_no_assumption():
    source = nest(windows(N - W + 1, clamped(I + W)))
    assert simplified(source) == ((windows(N - W + 1, I + W),), FALSE)


@pytest.mark.parametrize("width", [W, affine(3)])
def test_a_clamp_that_bites_at_every_tail_stays(width):
    source = nest(windows(N, clamped(I + width)))
    assert simplified(source) == ((windows(N, minimum(I + width, N)),), FALSE)


def test_a_clamp_that_bites_at_some_sizes_is_assumed_away():
    body, violated = simplified(nest(windows(W, clamped(I + 3))))
    assert body == (windows(W, I + 3),)
    for n in range(9):
        for w in range(-2, 9):
            assert violated.holds({"x.shape[0]": n, "w": w}) == any(i + 3 > n for i in range(w))


def test_the_sizes_of_the_plan_say_what_is_usual():
    source = nest(Loop("i", ZERO, clamped(W), 1, (store(Index(I)),)))
    assert simplified(source)[0][0].stop == W
    sizes = Sizes((("w", 4096), ("x.shape[0]", 16)))
    assert simplified(replace(source, sizes=sizes))[0][0].stop == minimum(W, N)


def test_a_length_that_cannot_be_negative_loses_its_floor():
    source = nest(windows(N - 2, I + maximum(clamped(I + 3) - I, 0)))
    assert simplified(source) == ((windows(N - 2, I + 3),), FALSE)


def test_sizes_that_are_expected_to_differ_may_do_so_either_way():
    test = Holds(~expect(equal(N, W), False))
    body, violated = simplified(nest(If(test, (store(Index(ZERO)),))))
    assert body == (store(Index(ZERO)),)
    assert [violated.holds({"x.shape[0]": 5, "w": w}) for w in (4, 5, 6)] == [False, True, False]


def test_a_subscript_into_a_view_becomes_affine():
    position = Apply(Op.POSITION, (Index(I), Index(N - 1)), SPAN)
    chosen = Select(Holds(expect(at_most(0, I))), Index(I), position)
    for part in position, chosen:
        loop = Loop("i", ZERO, N - 1, 1, (store(Apply(Op.ADD, (Const(1, Scalar.I64), part))),))
        assert simplified(nest(loop)) == ((replace(loop, body=(store(Index(I + 1)),)),), FALSE)


def test_sizes_that_raise_are_turned_away_and_the_loop_is_free():
    plain = Loop("i", ZERO, N, 1, (store(Index(I)),))
    raising = replace(plain, body=(If(Holds(at_most(W, I)), (RAISE,), plain.body),))
    body, violated = simplified(nest(While("w1", (raising, Exit("w1")))))
    assert body == (plain,)
    assert [violated.holds({"x.shape[0]": 5, "w": w}) for w in (4, 5)] == [True, False]


def test_a_raise_on_the_data_stays():
    test = Apply(Op.LT, (Access(X, (Index(I),)), Const(0, Scalar.I64)))
    source = nest(While("w1", (Loop("i", ZERO, N, 1, (If(test, (RAISE,)),)), Exit("w1"))))
    assert simplified(source) == (source.body, FALSE)


def test_each_variant_keeps_its_own_side_and_its_own_arrays():
    copy = Variable("copy", Scalar.I64, Role.LOCAL, (N,))
    direct, copying = store(Index(ZERO)), Assign(walk.element(copy, ZERO), Const(1, Scalar.I64))
    choice = If(Const(True, Scalar.BOOL), (direct,), (copying,), if_apart=True)
    source = nest(choice, variables=(copy,))
    assert for_variant(source, apart=True) == nest(direct)
    assert for_variant(source, apart=False) == nest(copying, variables=(copy,))
