"""The values of C expressions, and the conversions between their types.

A form assumes that signed arithmetic of 32 bits or more does not overflow, as C lets it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from polyopt.base.locks import cached_property
from polyopt.base.operators import Op
from polyopt.base.scalars import Number, Scalar
from polyopt.frontend import build, limits
from polyopt.frontend.c.facts import Facts, in_range
from polyopt.frontend.c.polynomials import Polynomial
from polyopt.nest import affine as af
from polyopt.nest.affine import Affine
from polyopt.nest.ir import Access, Apply, Cast, Const, Expr, Holds, Role, Select, type_of

_RING = (Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.AND, Op.OR, Op.XOR, Op.NOT)
_BITWISE = (Op.AND, Op.OR, Op.XOR)
_SELECTIVE = (Op.MIN, Op.MAX, Op.FMIN, Op.FMAX)
# Rounding one of these to double and then to float is the same as rounding it to float.
_ROUNDED_ONCE = (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.SQRT, Op.NEG, Op.ABS)
_SUBSTITUTED_SIZE = 40
_EXACT_IN_DOUBLE = 256  # a coefficient up to this keeps an affine value below 2**53


@dataclass(frozen=True)
class Value:
    """An expression with, if it depends only on sizes and counters, its mathematical form.

    If it `wraps`, the two are only known to agree modulo the range of its type. A double equals
    its form over `divisor`, which is how generated code rounds the bounds of its tiles.
    Comparisons have the type bool, which any use promotes to C's int.
    """

    expr: Expr
    form: Polynomial | None = None
    wraps: bool = False
    divisor: int = 1

    @property
    def type(self) -> Scalar:
        return type_of(self.expr)

    @cached_property
    def affine(self) -> Affine | None:
        found = self.form.affine if self.form and self.divisor == 1 else None
        return found if found and limits.is_manageable(found) else None

    def is_smaller_than(self, size: int) -> bool:
        return next(islice(build.walk(self.expr), size, None), None) is None

    @property
    def is_stable(self) -> bool:
        """Whether it can stand in for a variable: it is small, and no statement can change it."""
        return self.is_smaller_than(_SUBSTITUTED_SIZE) and all(
            part.variable.role is Role.ARGUMENT and part is self.expr and not part.subscripts
            for part, _ in build.walk(self.expr)
            if isinstance(part, Access)
        )


def constant(number: Number, scalar: Scalar) -> Value:
    if scalar.is_integer:
        lowest = int(scalar.lowest)
        number = (int(number) - lowest) % (1 << 8 * scalar.size) + lowest
    is_whole = scalar.is_integer or (scalar is Scalar.F64 and float(number).is_integer())
    form = Polynomial.of(af.affine(int(number))) if is_whole else None
    return Value(Const(scalar.number(number), scalar), form)


def integer(value: Affine, scalar: Scalar, wraps: bool = False) -> Value:
    return formed(build.cast(build.index(value), scalar), Polynomial.of(value), wraps)


def formed(expr: Expr, form: Polynomial | None, wraps: bool) -> Value:
    """An integer, computed from its form where that is affine."""
    if form is None or not form.is_small:
        return Value(expr)
    value = Value(expr, form, wraps)
    if (whole := form.affine) and whole.is_constant:
        return constant(whole.constant, value.type)
    if value.affine:
        return replace(value, expr=build.cast(build.index(value.affine), value.type))
    return value


def settled(value: Value, facts: Facts) -> Value:
    """The value with a form that is exact, or else with none."""
    if not value.wraps:
        return value
    if value.affine is None:
        return Value(value.expr)
    fits = in_range(value.affine, value.type)
    if facts.doubts is not None and value.type.size >= 4:
        facts.doubt(fits, "a bound of this loop wraps round")
    elif not facts.proves(fits):
        return Value(value.expr)
    return replace(value, wraps=False)


def promoted(scalar: Scalar) -> Scalar:
    return Scalar.I32 if scalar.size < 4 else scalar


def common(first: Scalar, second: Scalar) -> Scalar:
    """C's usual arithmetic conversions."""
    pair = map(promoted, (first, second))
    return max(pair, key=lambda each: (each.is_float, each.size, not each.is_signed))


def convert(value: Value, scalar: Scalar, facts: Facts) -> Value:
    source, expr = value.type, value.expr
    if source is scalar:
        return value
    if scalar is Scalar.BOOL:
        return Value(truth(value, facts))
    if isinstance(expr, Const):
        if scalar.is_float:
            with np.errstate(over="ignore"):
                return constant(
                    np.array(expr.value, source.value).astype(scalar.value).item(), scalar
                )
        if not source.is_float or scalar.lowest <= expr.value <= scalar.highest:
            return constant(expr.value, scalar)
    if isinstance(expr, Holds):
        return _converted(
            integer(af.choose(expr.condition, *map(af.affine, (1, 0))), Scalar.I32), scalar, facts
        )
    return _converted(value, scalar, facts)


def _converted(value: Value, scalar: Scalar, facts: Facts) -> Value:
    source = value.type
    if source.is_float and scalar.is_float:
        return Value(narrowed(value.expr, scalar))
    if source.is_float:
        whole = value.form.affine if value.form else None
        form = Polynomial.of(truncated(whole, value.divisor, facts)) if whole else None
        return formed(build.cast(value.expr, scalar), form, wraps=False)
    if scalar.is_float or scalar.size > source.size:
        value = settled(value, facts)
    if scalar.is_float:
        exact = value.affine and all(abs(c) <= _EXACT_IN_DOUBLE for _, c in value.affine.terms)
        form = value.form if exact and scalar is Scalar.F64 else None
        return Value(
            build.cast(build.index(value.affine) if value.affine else value.expr, scalar), form
        )
    wraps = value.wraps or not build.widens(source, scalar)
    return formed(narrowed(value.expr, scalar), value.form, wraps)


def truth(value: Value, facts: Facts) -> Expr:
    """Whether the value is not zero."""
    if isinstance(value.expr, Const):
        return Const(bool(value.expr.value), Scalar.BOOL)
    if fits(value.expr, Scalar.BOOL):
        return narrowed(value.expr, Scalar.BOOL)
    if exact := settled(value, facts).affine:
        return build.holds(~af.equal(exact, 0))
    return compared(Op.NE, value.expr, constant(0, value.type).expr)


def compared(op: Op, left: Expr, right: Expr) -> Expr:
    """A comparison, in the narrowest type that gives the same answer."""
    parts = (part for side in (left, right) for part, _ in islice(build.walk(side), 8))
    types = {type_of(part.value) for part in parts if isinstance(part, Cast)} - {Scalar.BOOL}
    for scalar in sorted(types, key=lambda each: (each.size, each.name)):
        if scalar.size < type_of(left).size and fits(left, scalar) and fits(right, scalar):
            return Apply(op, (narrowed(left, scalar), narrowed(right, scalar)))
    return Apply(op, (left, right))


def truncated(dividend: Affine, divisor: int, facts: Facts) -> Affine:
    """C's quotient, which rounds towards zero."""
    if divisor < 0:
        return -truncated(dividend, -divisor, facts)
    down, up = dividend // divisor, -(-dividend // divisor)
    if down == up or facts.proves(af.at_most(0, dividend)):
        return down
    if facts.proves(af.at_most(dividend, 0)):
        return up
    return af.choose(af.at_most(0, dividend), down, up)


def fits(expr: Expr, scalar: Scalar) -> bool:
    """Whether the expression's form shows that its value is one of that type."""
    kind = type_of(expr)
    if kind.is_float != scalar.is_float:
        return False
    match expr:
        case _ if build.widens(kind, scalar):
            return True
        case Const(value) if kind.is_float:
            return build.rounded(value, scalar) == value
        case Const(value):
            return scalar.lowest <= value <= scalar.highest
        case Cast(inner):
            return build.widens(type_of(inner), kind) and fits(inner, scalar)
        case Select(_, then, otherwise):
            return fits(then, scalar) and fits(otherwise, scalar)
        case Apply(op, operands) if op in _BITWISE or (
            op in _SELECTIVE and scalar is not Scalar.BOOL
        ):
            return all(fits(each, scalar) for each in operands)
    return False


def narrowed(expr: Expr, scalar: Scalar) -> Expr:
    """The conversion, moved down to the operands where that is exact. This undoes promotions."""
    kind = type_of(expr)
    if kind is scalar or scalar.size > kind.size or kind is Scalar.BOOL:
        return build.cast(expr, scalar)
    match expr:
        case Const(value) if not kind.is_float:
            return constant(value, scalar).expr
        case Cast(inner) if not kind.is_float and not type_of(inner).is_float:
            return narrowed(inner, scalar)
        case Select(test, then, otherwise):
            return build.select(test, narrowed(then, scalar), narrowed(otherwise, scalar))
        case Apply(op, operands):
            are_narrow = op in _SELECTIVE or (kind.is_float and op in _ROUNDED_ONCE)
            if (
                all(fits(each, scalar) for each in operands)
                if are_narrow
                else (op in _RING and not kind.is_float)
            ):
                return Apply(op, tuple(narrowed(each, scalar) for each in operands))
    return build.cast(expr, scalar)
