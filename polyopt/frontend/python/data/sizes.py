"""Arithmetic on the Python ints that place a view. It cannot overflow, so none of it is tested."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import replace

from polyopt.base import intervals
from polyopt.base.errors import Span
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.python.numbers.cases import Case, limits
from polyopt.frontend.python.numbers.values import Value, constant, hull, tracked
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.things import ONE, ZERO
from polyopt.nest import affine as af
from polyopt.nest.affine import Affine
from polyopt.nest.ir import SIZE_LIMIT, Apply, Const, Expr


def _int(expr: Expr, bounds: intervals.Interval, affine: Affine | None = None) -> Value:
    lowest, highest = limits(Scalar.I64)
    low, high = (min(max(each, lowest), highest) for each in bounds)
    if affine is None:
        return Value(expr, (Case(Scalar.I64, True, low, high),))
    low, high = (affine.constant,) * 2 if affine.is_constant else (low, high)
    bounded = (Case(Scalar.I64, True, max(low, -1 << 57), min(high, 1 << 57)),)
    return tracked(Value(expr, bounded), affine)


def as_int(value: Value, context: Context) -> Value:
    """Any integer as a place or a length. An affine one is taken not to have wrapped."""
    if value.affine is not None:
        bounds = (-1 << 57, 1 << 57) if value.may_wrap else hull(value.cases)
        found = _int(build.index(context.as_size(value.affine)), bounds, value.affine)
        return replace(found, affine=value.affine)
    fits = all(case.fits(Scalar.I64) for case in value.cases)
    return _int(
        build.cast(value.expr, Scalar.I64), hull(value.cases) if fits else limits(Scalar.I64)
    )


def known(value: Value) -> int | None:
    return int(value.expr.value) if isinstance(value.expr, Const) else None


def within(value: Value, low: int, high: int) -> Value:
    """The value, which is known to lie between these."""
    own = hull(value.cases)
    low, high = max(low, own[0]), min(high, own[1])
    return replace(value, cases=(Case(Scalar.I64, True, min(low, high), high),))


def as_length(value: Value) -> Value:
    return within(value, 0, SIZE_LIMIT)


def untested(op: Op, left: Value, right: Value) -> Value:
    bounds = intervals.bounds(op, [hull(left.cases), hull(right.cases)])
    return _int(Apply(op, (left.expr, right.expr)), bounds, _affine(op, left.affine, right.affine))


def _affine(op: Op, left: Affine | None, right: Affine | None) -> Affine | None:
    if left is None or right is None:
        return None
    match op:
        case Op.ADD | Op.SUB:
            return left + right if op is Op.ADD else left - right
        case Op.MIN | Op.MAX:
            return (af.minimum if op is Op.MIN else af.maximum)(left, right)
        case Op.MUL if left.is_constant or right.is_constant:
            return right * left.constant if left.is_constant else left * right.constant
        case Op.FLOORDIV | Op.MOD if right.is_constant and right.constant:
            return left // right.constant if op is Op.FLOORDIV else left % right.constant
    return None


def plus(left: Value, right: Value) -> Value:
    if 0 in (known(left), known(right)):
        return right if known(left) == 0 else left
    return untested(Op.ADD, left, right)


def minus(left: Value, right: Value) -> Value:
    return left if known(right) == 0 else untested(Op.SUB, left, right)


def times(left: Value, right: Value) -> Value:
    if 1 in (known(left), known(right)):
        return right if known(left) == 1 else left
    return ZERO if 0 in (known(left), known(right)) else untested(Op.MUL, left, right)


def at_most(small: Value, large: Value) -> Expr:
    if hull(small.cases)[1] <= hull(large.cases)[0]:
        return build.TRUE
    if hull(small.cases)[0] > hull(large.cases)[1]:
        return build.FALSE
    if small.affine is None or large.affine is None:
        return Apply(Op.LE, (small.expr, large.expr))
    return build.holds(af.at_most(small.affine, large.affine))


def equal(left: Value, right: Value) -> Expr:
    if left.affine is not None and right.affine is not None:
        return build.holds(af.equal(left.affine, right.affine))
    return build.TRUE if left.expr == right.expr else Apply(Op.EQ, (left.expr, right.expr))


def expected(test: Expr, outcome: bool = True) -> Expr:
    condition = build.condition_of(test)
    return test if condition is None else build.holds(af.expect(condition, outcome))


def choose(test: Expr, then: Value, otherwise: Value) -> Value:
    if isinstance(test, Const):
        return then if test.value else otherwise
    condition, chosen = build.condition_of(test), None
    if condition is not None and then.affine is not None and otherwise.affine is not None:
        chosen = af.choose(condition, then.affine, otherwise.affine)
    bounds = hull(then.cases + otherwise.cases)
    return _int(build.select(test, then.expr, otherwise.expr), bounds, chosen)


def capped(value: Value, limit: Value, op: Op) -> Value:
    """`min` or `max`, in which the limit is not expected to matter."""
    test = at_most(value, limit) if op is Op.MIN else at_most(limit, value)
    plain = untested(op, value, limit)
    if isinstance(test, Const) or plain.affine is not None:
        return within(choose(expected(test), value, limit), *hull(plain.cases))
    return plain


def position(place: Value, length: Value, span: Span) -> Value:
    """Where a subscript lies on an axis, or else a fault."""
    return _int(Apply(Op.POSITION, (place.expr, length.expr), span), (0, SIZE_LIMIT))


def stretched(place: Value, own: Value, whole: Value) -> Value:
    """The place in an operand of this length, which is either 1 or the whole's."""
    if own.expr == whole.expr:
        return place
    if known(own) is not None:
        return ZERO if known(own) == 1 else place
    return capped(place, minus(own, ONE), Op.MIN)


def not_negative(value: Value) -> Value:
    return within(value, 0, limits(Scalar.I64)[1])


def negative(value: Value) -> Value:
    return within(value, limits(Scalar.I64)[0], -1)


def differs(left: Value, right: Value) -> Expr:
    return build.negate(equal(left, right))


def all_of(tests: Iterable[Expr]) -> Expr:
    def both(first: Expr, second: Expr) -> Expr:
        return build.FALSE if second == build.FALSE else build.select(first, second, build.FALSE)

    return functools.reduce(both, [build.TRUE, *tests])


def product(lengths: Iterable[Value]) -> Value:
    return functools.reduce(times, lengths, ONE)


def quotient(left: Value, right: Value) -> Value:
    return left if known(right) == 1 else untested(Op.FLOORDIV, left, right)


def turns(start: Value, stop: Value, step: Value) -> Value:
    """The length of a range, whose step is not 0. It is expected not to run backwards."""
    sign = choose(expected(at_most(ZERO, step)), ONE, constant(-1))
    if known(step) in (1, -1):
        count = times(minus(stop, start), step)
    else:
        count = plus(quotient(minus(minus(stop, start), sign), step), ONE)
    return as_length(capped(count, ZERO, Op.MAX))
