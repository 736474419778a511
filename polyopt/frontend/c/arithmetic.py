"""C's operators on values."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from polyopt.base.errors import Fault, Span, SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build, limits
from polyopt.frontend.c.facts import Facts
from polyopt.frontend.c.polynomials import Polynomial
from polyopt.frontend.c.values import (
    Value,
    common,
    compared,
    constant,
    convert,
    fits,
    formed,
    narrowed,
    promoted,
    settled,
    truncated,
    truth,
)
from polyopt.nest import affine as af
from polyopt.nest.affine import Affine, Condition
from polyopt.nest.ir import Apply, Checked, Const, Expr, Holds, type_of

_FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_RELATIONS: dict[str, Callable[[Affine, Affine], Condition]] = {
    "<": lambda a, b: af.at_most(a + 1, b),
    "<=": af.at_most,
    ">": lambda a, b: af.at_most(b + 1, a),
    ">=": lambda a, b: af.at_most(b, a),
    "==": af.equal,
    "!=": lambda a, b: ~af.equal(a, b),
}


def unary(sign: str, value: Value, facts: Facts, span: Span) -> Value:
    if sign == "!":
        return Value(build.negate(truth(value, facts)))
    value = convert(value, promoted(value.type), facts)
    if sign == "+":
        return value
    if sign == "~":
        _require_integers(sign, span, value)
    if isinstance(value.expr, Const) and value.type.is_float:
        return constant(-value.expr.value, value.type)
    expr = Apply(Op.NEG if sign == "-" else Op.NOT, (value.expr,))
    form = value.form and Polynomial.of(af.affine(-(sign == "~"))) - value.form
    if value.type.is_float:
        return Value(expr, form, divisor=value.divisor)
    return formed(expr, form, value.wraps or not value.type.is_signed)


def binary(sign: str, left: Value, right: Value, facts: Facts, span: Span) -> Value:
    if sign in ("%", "<<", ">>", "&", "|", "^"):
        _require_integers(sign, span, left, right)
    if sign in ("<<", ">>"):
        return _shift(sign, convert(left, promoted(left.type), facts), right, facts, span)
    scalar = common(left.type, right.type)
    left, right = convert(left, scalar, facts), convert(right, scalar, facts)
    if sign in "/%" and scalar.is_integer:
        return _divide(sign, settled(left, facts), settled(right, facts), facts, span)
    if isinstance(left.expr, Const) and isinstance(right.expr, Const):
        with np.errstate(all="ignore"):
            operands = (np.array(each.value, scalar.value) for each in (left.expr, right.expr))
            folded = _FOLDS[sign](*operands).item()
        return constant(folded, Op(sign).result(scalar))
    if sign in _RELATIONS:
        return Value(_compare(sign, left, right, facts))
    for factor, other in ((left, right), (right, left)) if sign == "*" else ():
        if factor.expr == Const(scalar.number(1), scalar):  # so `c = BETA * c + x` can be a sum
            return other
    expr = Apply(Op(sign), (left.expr, right.expr))
    if scalar.is_float:
        return _whole_doubles(sign, left, right, expr)
    if sign == "&" and left.affine and (mask := _constant(right)) and mask > 0 == mask & mask + 1:
        remainder = left.affine % (mask + 1)
        return formed(expr, Polynomial.of(remainder), wraps=False)
    form = (
        _FOLDS[sign](left.form, right.form) if left.form and right.form and sign in "+-*" else None
    )
    return formed(expr, form, left.wraps or right.wraps or not scalar.is_signed)


def select(test: Expr, then: Value, otherwise: Value, facts: Facts) -> Value:
    """`test ? then : otherwise`, as a minimum or a maximum where it is exactly one."""
    if then.type is not otherwise.type:
        scalar = common(then.type, otherwise.type)
        then, otherwise = convert(then, scalar, facts), convert(otherwise, scalar, facts)
    expr = _extremum(test, then.expr, otherwise.expr) or build.select(
        test, then.expr, otherwise.expr
    )
    if not (isinstance(test, Holds) and then.affine and otherwise.affine):
        return Value(expr)
    form = Polynomial.of(_choice(test.condition, then.affine, otherwise.affine, facts))
    if then.type.is_float:
        return Value(expr, form)
    return formed(expr, form, then.wraps or otherwise.wraps)


def _require_integers(sign: str, span: Span, *operands: Value) -> None:
    if any(each.type.is_float for each in operands):
        hint = "Use fmod(x, y)." if sign == "%" else "Cast the operand to an integer type."
        raise SpecError(f"`{sign}` needs integers", span, hint)


def _constant(value: Value) -> int | None:
    return int(value.expr.value) if isinstance(value.expr, Const) and value.form else None


def _compare(sign: str, left: Value, right: Value, facts: Facts) -> Expr:
    if left.affine and right.affine:
        first, second = settled(left, facts).affine, settled(right, facts).affine
        if first and second and limits.is_manageable(found := _RELATIONS[sign](first, second)):
            return build.holds(found)
    return compared(Op(sign), left.expr, right.expr)


def _whole_doubles(sign: str, left: Value, right: Value, expr: Expr) -> Value:
    if left.affine and right.affine:
        if sign in "+-":
            return Value(expr, Polynomial.of(_FOLDS[sign](left.affine, right.affine)))
        if sign == "/" and (divisor := _constant(right)) and divisor > 0:
            return Value(expr, left.form, divisor=divisor)
    return Value(expr)


def _shift(sign: str, value: Value, count: Value, facts: Facts, span: Span) -> Value:
    scalar, places = value.type, _constant(count)
    expr = Apply(Op(sign), (value.expr, convert(count, scalar, facts).expr))
    if places is None or not value.form:
        return Value(expr)
    if not 0 <= places < 8 * scalar.size:
        hint = "Cast the left operand to a wider type."
        raise SpecError(f"a {8 * scalar.size}-bit value cannot be shifted by {places}", span, hint)
    if sign == "<<":
        # Shifting into the sign bit is common, and compilers let it wrap.
        form = value.form * Polynomial.of(af.affine(1 << places))
        return formed(expr, form, wraps=True)
    if isinstance(value.expr, Const):
        return constant(int(value.expr.value) >> places, scalar)
    exact = settled(value, facts).affine
    return formed(expr, Polynomial.of(exact // (1 << places)) if exact else None, wraps=False)


def _divide(sign: str, left: Value, right: Value, facts: Facts, span: Span) -> Value:
    scalar, divisor = left.type, _constant(right)
    expr: Expr = Apply(Op.TRUNCDIV if sign == "/" else Op.REM, (left.expr, right.expr))
    dividend = af.affine(whole) if (whole := _constant(left)) is not None else left.affine
    if divisor and dividend:
        quotient = truncated(dividend, divisor, facts)
        form = quotient if sign == "/" else dividend - quotient * divisor
        return formed(expr, Polynomial.of(form), wraps=False)
    if divisor or (right.affine and facts.proves(~af.equal(right.affine, 0))):
        return Value(expr)
    fault = Fault(ZeroDivisionError, "integer division by zero", span)
    failure = Checked(Const(0, scalar), 1, 1, fault)
    return Value(build.select(truth(right, facts), expr, failure))


def _extremum(test: Expr, then: Expr, otherwise: Expr) -> Expr | None:
    """MIN and MAX give their first operand on a tie or a NaN, so that one is `otherwise`."""
    if not isinstance(test, Apply) or test.op not in (Op.LT, Op.LE, Op.GT, Op.GE):
        return None
    scalar = type_of(test.operands[0])
    if type_of(then) is Scalar.BOOL or (scalar.is_float and test.op in (Op.LE, Op.GE)):
        return None  # with <=, a tie between 0.0 and -0.0 goes the other way
    if not (fits(then, scalar) and fits(otherwise, scalar)):
        return None
    sides = narrowed(then, scalar), narrowed(otherwise, scalar)
    if test.operands not in (sides, sides[::-1]):
        return None
    keeps_smaller = (test.op in (Op.LT, Op.LE)) == (test.operands == sides)
    # Integers commute, and look more like their source in its order.
    operands = (otherwise, then) if scalar.is_float or test.operands != sides else (then, otherwise)
    return Apply(Op.MIN if keeps_smaller else Op.MAX, operands)


def _choice(test: Condition, then: Affine, otherwise: Affine, facts: Facts) -> Affine:
    """The plainest form of a choice, which undoes the macros for min, max, floord and ceild."""
    for small, large, pick in ((then, otherwise, af.minimum), (otherwise, then, af.maximum)):
        if test in (af.at_most(small, large), af.at_most(small + 1, large)):
            return pick(small, large)
    if not (then.is_linear and otherwise.is_linear):
        for where, survivor in ((test, otherwise), (~test, then)):
            if facts.proves(af.any_of(~where, af.equal(then, otherwise))):
                return survivor
        for small, large, pick in ((then, otherwise, af.minimum), (otherwise, then, af.maximum)):
            below = af.any_of(~test, af.at_most(small, large))
            if facts.proves(below) and facts.proves(af.any_of(test, af.at_most(large, small))):
                return pick(small, large)
    return af.choose(test, then, otherwise)
