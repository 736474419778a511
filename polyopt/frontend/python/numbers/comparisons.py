"""Comparisons, and the `min` and `max` that Python builds from them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from polyopt.base import intervals
from polyopt.base.errors import Span
from polyopt.base.operators import COMPARISONS, Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.build import cast
from polyopt.frontend.limits import is_manageable
from polyopt.frontend.python.numbers.cases import Case, anything, carrier, exact_limit, join
from polyopt.frontend.python.numbers.values import (
    NOTHING,
    Value,
    boolean,
    by_case,
    carry,
    combinations,
    constant,
    derived,
    hull,
    result_tag,
    select,
    to_float,
)
from polyopt.nest import affine as af
from polyopt.nest.affine import Affine, Condition
from polyopt.nest.ir import Apply, Const, Expr, type_of


def compare(op: Op, left: Value, right: Value, span: Span) -> Value:
    pairs = combinations((left, right))
    if not pairs:
        return NOTHING
    cases = join(_result(*pair) for pair in pairs)
    tag = result_tag((left, right), lambda a, b: _result(a, b).code)
    return replace(boolean(_test(op, left, right, span), cases), tag=tag)


def extremum(op: Op, first: Value, second: Value, span: Span) -> Value:
    """Python's `min` or `max`: the second if it is strictly better, with its own type."""
    pairs = combinations((first, second))
    if not pairs:
        return NOTHING
    better = _test(Op.LT if op is Op.MIN else Op.GT, second, first, span)
    chosen = select(better, second, first, span)
    cases = chosen.cases
    scalar = carrier(cases)
    if isinstance(better, Const) or not all(_picks_alike(op, a, b, scalar) for a, b in pairs):
        return chosen
    operands = (carry(first, cases, span), carry(second, cases, span))
    on_bools = Op.AND if op is Op.MIN else Op.OR
    expr = Apply(on_bools if scalar is Scalar.BOOL else op, operands)
    if len(cases) == 1 and not scalar.is_float:
        low, high = intervals.bounds(op, (hull(first.cases), hull(second.cases)))
        cases = (replace(cases[0], low=low, high=high),)
    result = Value(cast(expr, carrier(cases)), cases, None, chosen.tag)
    if first.affine is None or second.affine is None:
        return result
    pick = af.minimum if op is Op.MIN else af.maximum
    return derived(result, pick(first.affine, second.affine), (first, second))


def _picks_alike(op: Op, first: Case, second: Case, scalar: Scalar) -> bool:
    """Whether `min` or `max` picks the same operand in this type as it does in NumPy."""
    rounding = _rounds_to(first, second)
    if rounding is None or rounding is scalar:
        return True
    # A starting value such as 1e30 is rounded to float32, which is harmless if it is made worse.
    sign = 1 if op is Op.MIN else -1
    return (
        first.weak
        and first.values is not None
        and second.fits(rounding)
        and all(sign * (build.rounded(each, rounding) - float(each)) >= 0 for each in first.values)
    )


def _result(left: Case, right: Case) -> Case:
    return anything(Scalar.BOOL, left.weak and right.weak)


def _rounds_to(left: Case, right: Case) -> Scalar | None:
    """The type to which NumPy rounds both sides, or None if the outcome is mathematically exact."""
    strong = [case.scalar.value for case in (left, right) if not case.weak]
    if not strong or not (left.is_float or right.is_float):
        return None
    python_float = [0.0] if any(case.weak and case.is_float for case in (left, right)) else []
    scalar = Scalar(np.result_type(*strong, *python_float).name)
    return None if _is_faithful(left, right, scalar) else scalar


def _is_faithful(left: Case, right: Case, scalar: Scalar) -> bool:
    """Whether converting both sides to a type keeps their order."""
    if left.fits(scalar) and right.fits(scalar):
        return True
    # An integer that is rounded stays on its side of anything small or infinite.
    return scalar.is_float and any(
        not integer.is_float
        and max(-integer.low, integer.high) < 1 << 100
        and other.fits(scalar)
        and (other.is_infinite or _is_small(other, exact_limit(scalar)))
        for integer, other in ((left, right), (right, left))
    )


def _is_small(case: Case, limit: int) -> bool:
    bounds = case.floats if case.is_float else case.bounds
    return bounds is not None and all(abs(bound) < limit for bound in bounds)


def _test(op: Op, left: Value, right: Value, span: Span) -> Expr:
    if left.affine is not None and right.affine is not None:
        condition = _condition(op, left.affine, right.affine)
        if is_manageable(condition):
            return build.holds(condition)
    pairs = [(a, b, _rounds_to(a, b)) for a, b in combinations((left, right))]
    exact = all(rounding is None for _, _, rounding in pairs)
    match left.expr, right.expr:
        case Const(first), Const(second) if exact and len(pairs) == 1:
            return constant(COMPARISONS[op](first, second)).expr
    both = join(left.cases + right.cases)
    common = carrier(both)
    if exact and (left.has_sentinel or right.has_sentinel) and not common.is_float:
        return _apply(op, carry(left, both, span), carry(right, both, span))
    for scalar in (common, Scalar.F32, Scalar.F64):
        if (scalar is common or left.has_float or right.has_float) and all(
            rounding is scalar or (rounding is None and _is_faithful(a, b, scalar))
            for a, b, rounding in pairs
        ):
            if scalar.is_float:
                return _apply(op, to_float(left, scalar), to_float(right, scalar))
            return _apply(op, cast(left.expr, scalar), cast(right.expr, scalar))
    if not left.has_float and not right.has_float:
        return _across_signs(op, left, right)
    if len(pairs) == 1:  # Python compares its ints and floats exactly, so the int must be a float
        both = (anything(Scalar.I64, True), anything(Scalar.F64, True))
        return _apply(op, carry(left, both, span), carry(right, both, span))
    return by_case((left, right), lambda a, b: boolean(_test(op, a, b, span)), span).expr


def _apply(op: Op, left: Expr, right: Expr) -> Expr:
    if type_of(left) is Scalar.BOOL:
        left, right = cast(left, Scalar.U8), cast(right, Scalar.U8)
    return Apply(op, (left, right))


def _across_signs(op: Op, left: Value, right: Value) -> Expr:
    """Compares a uint64 with an integer that may be negative."""
    if Scalar.U64 not in (type_of(left.expr), type_of(right.expr)):  # it was checked on its way in
        return Apply(op, (cast(left.expr, Scalar.I64), cast(right.expr, Scalar.I64)))
    flipped = type_of(left.expr) is Scalar.U64
    signed = (right if flipped else left).expr
    unsigned = Apply(op, (cast(left.expr, Scalar.U64), cast(right.expr, Scalar.U64)))
    zero = cast(build.FALSE, type_of(signed))
    if COMPARISONS[op](0, -1) if flipped else COMPARISONS[op](-1, 0):
        return Apply(Op.OR, (Apply(Op.LT, (signed, zero)), unsigned))
    return Apply(Op.AND, (Apply(Op.GE, (signed, zero)), unsigned))


def _condition(op: Op, left: Affine, right: Affine) -> Condition:
    if op in (Op.EQ, Op.NE):
        return af.equal(left, right) if op is Op.EQ else ~af.equal(left, right)
    small, large = (left, right) if op in (Op.LT, Op.LE) else (right, left)
    return af.at_most(small + int(op in (Op.LT, Op.GT)), large)
