"""Finds the wrapping of narrow integers that nobody asked for, and makes it an `OverflowError`.

A value that may have wrapped carries a way to work out the exact one, which costs nothing until a
use asks for it. Sums and products are worked out in a wide type, and tested only at that use, so a
total is still a reduction. The wide value is congruent to Python's even if it wraps in its turn,
so whatever passes the test is Python's result.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

from polyopt.base import intervals
from polyopt.base.errors import Fault, Span
from polyopt.base.intervals import Interval
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.build import cast
from polyopt.frontend.limits import WRAPS
from polyopt.frontend.python.numbers import values
from polyopt.frontend.python.numbers.cases import Cases, carrier, limits
from polyopt.frontend.python.numbers.values import Exact, Origins, Value, hull, limited
from polyopt.nest.ir import Apply, Expr, type_of

_ANY = limits(Scalar.I64)


def narrow_types(cases: Cases) -> list[Scalar]:
    """NumPy's integer types of up to 32 bits among these cases."""
    return [c.scalar for c in cases if not c.weak and c.scalar.is_integer and c.scalar.size <= 4]


def sole_type(cases: Cases) -> Scalar | None:
    """The narrow type that holds all the cases, if no other could wrap."""
    found = narrow_types(cases)
    return found[0] if len(found) == 1 and carrier(cases) is found[0] else None


def covering(*bounds: Interval) -> Interval:
    return min(low for low, _ in bounds), max(high for _, high in bounds)


def wide_type(*bounds: Interval) -> Scalar:
    low, high = covering(*bounds)
    fitting = (t for t in (Scalar.I16, Scalar.I32) if t.lowest <= low and high <= t.highest)
    return next(fitting, Scalar.I64)


def verified(value: Value) -> Value:
    """The value, or a fault if it has wrapped."""
    if (exact := value.exact) is None:
        return value
    expr = exact.expr()
    if exact.bounds is not None:
        expr = limited(expr, exact.bounds, limits(exact.scalar), _fault(exact))
    return replace(value, expr=cast(expr, type_of(value.expr)), exact=None)


def used(value: Value) -> Value:
    """The value as most uses take it: a total must not have wrapped."""
    return verified(value) if value.exact and value.exact.is_total else value


def converted(value: Value, scalar: Scalar, explicitly: bool = False) -> Value:
    """The value on its way into a type. Only one that is no wider is a request to wrap."""
    exact = value.exact
    if exact is None or (scalar.is_integer and scalar.size <= exact.scalar.size):
        return value
    is_widened = not explicitly and scalar is not Scalar.BOOL and is_short(exact)
    return verified(value) if is_widened else used(value)


def is_short(exact: Exact) -> bool:
    """Outside totals 32 bits seldom wrap, and tables of them are too common to slow down."""
    return exact.scalar.size <= 2


def compared(left: Value, right: Value) -> tuple[Value, Value]:
    """What competes for a variable that must be exact must be exact too, whether or not it wins."""
    if any(each.exact and each.exact.is_wanted for each in (left, right)):
        return verified(left), verified(right)
    return used(left), used(right)


def as_total(value: Value, span: Span) -> Value:
    if (scalar := sole_type(value.cases)) is None:
        return value
    exact = value.exact or Exact(scalar, span, lambda: value.expr)
    return replace(value, exact=replace(exact, is_total=True))


def origins_of(operands: Sequence[Value]) -> Origins:
    return functools.reduce(operator.or_, (each.origins for each in operands))


def wrapped(result: Value, operands: Sequence[Value]) -> Value:
    """The result of a cast or a mask, which asks for the low bits alone."""
    return replace(result, exact=None, origins=origins_of(operands).through_wrap())


def passed_on(compute: Callable[..., Value], operands: Sequence[Value]) -> Value:
    """The result of an operation that does not wrap itself, but is wrong if an operand has."""
    operands = [used(each) for each in operands]
    operands = [v if v.exact and is_short(v.exact) else replace(v, exact=None) for v in operands]
    result = compute(*operands)
    exact = next((each.exact for each in operands if each.exact), None)
    if exact is None or not narrow_types(result.cases):
        return replace(result, exact=None, origins=origins_of(operands))
    expr = functools.cache(lambda: compute(*map(verified, operands)).expr)
    return replace(
        result, exact=Exact(exact.scalar, exact.span, expr), origins=origins_of(operands)
    )


def select(condition: Expr, then: Value, otherwise: Value, span: Span) -> Value:
    sides = (then, otherwise)
    exacts = [each.exact for each in sides if each.exact]
    result = values.select(condition, then, otherwise, span)
    scalar = sole_type(result.cases)
    if not (exacts and scalar and then.cases and otherwise.cases):
        return passed_on(lambda a, b: values.select(condition, a, b, span), sides)
    bounds = covering(*map(bounds_of, sides))
    wide = wide_type(bounds, limits(scalar))
    expr = functools.cache(lambda: build.select(condition, *(widened(v, wide) for v in sides)))
    exact = Exact(scalar, exacts[0].span, expr, bounds, any(each.is_total for each in exacts))
    return replace(result, exact=exact, origins=origins_of(sides))


def arithmetic(
    op: Op,
    operands: Sequence[Value],
    result: Value,
    span: Span,
    coerce: Callable[[Value], Expr],
) -> Value:
    """The result of an operator that may wrap, with operands that `coerce` brings to its type."""
    scalar = type_of(result.expr)
    is_total = any(each.exact and each.exact.is_total for each in operands)
    # The congruence does not hold for `abs` or an exponent, and products soon outgrow 64 bits.
    tested = [op is Op.ABS or (op is Op.POW and at == 1) for at in range(len(operands))]

    def operand_bounds() -> list[Interval]:
        pairs = zip(operands, tested, strict=True)
        return [_coerced(v, scalar) if test or not v.exact else bounds_of(v) for v, test in pairs]

    if op in (Op.MUL, Op.POW) and not _is_within(intervals.bounds(op, operand_bounds()), _ANY):
        tested = [True] * len(operands)
    inputs = operand_bounds()
    low, high = intervals.bounds(op, inputs)
    wide = wide_type((low, high), *inputs, limits(scalar))
    strict = span if op is Op.POW and not _is_within((low, high), _ANY) else None

    def operand(value: Value, test: bool) -> Expr:
        if value.exact and value.exact.bounds and not test:
            return widened(value, wide)
        matters = is_total or (value.exact and is_short(value.exact))
        return cast(coerce(verified(value) if matters else value), wide)

    expr = functools.cache(lambda: Apply(op, tuple(map(operand, operands, tested)), strict))
    exact = Exact(scalar, span, expr, (max(low, _ANY[0]), min(high, _ANY[1])), is_total)
    return replace(result, exact=exact, origins=origins_of(operands).through_sum())


def bounds_of(value: Value) -> Interval:
    return (value.exact and value.exact.bounds) or hull(value.cases)


def widened(value: Value, wide: Scalar) -> Expr:
    """The exact value, not yet tested where that can wait."""
    return cast(value.exact.expr() if value.exact else value.expr, wide)


def _coerced(value: Value, scalar: Scalar) -> Interval:
    (low, high), (lowest, highest) = hull(value.cases), limits(scalar)
    return min(max(low, lowest), highest), max(min(high, highest), lowest)


def _is_within(inner: Interval, outer: Interval) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _fault(exact: Exact) -> Fault:
    name = f"np.{exact.scalar.value}"
    if exact.is_total:
        message = (
            f"this total has become {name}, so {{}} {WRAPS}: start it from a wide type, as "
            f"in np.int64(0), or from {name}(0) if it is meant to wrap"
        )
    else:
        message = (
            f"this is computed in {name}, so {{}} {WRAPS} before it is widened: convert an "
            f"operand first with np.int64(), or put the result in {name}() if it is meant to wrap"
        )
    return Fault(OverflowError, message, exact.span)
