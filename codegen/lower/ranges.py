"""The ranges of integer expressions, and the narrower lanes that they allow.

A range holds only in lanes that run, and whose checks pass. Nothing here may guard memory.
"""

from __future__ import annotations

from collections.abc import Mapping

from polyopt.base import intervals
from polyopt.base.intervals import Interval
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import ir, walk

_FOLLOWED = (Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.ABS, Op.MIN, Op.MAX, Op.POW)
_NARROW = (Scalar.U16, Scalar.I16, Scalar.U32, Scalar.I32)
_LARGEST = 1 << 60  # the front end gives some larger bounds a meaning of their own


def limits(scalar: Scalar) -> Interval:
    return int(scalar.lowest), int(scalar.highest)


def fits(bounds: Interval, scalar: Scalar) -> bool:
    return scalar.lowest <= bounds[0] and bounds[1] <= scalar.highest


def narrowest(bounds: Interval, scalar: Scalar) -> Scalar:
    """A type for these values, which is `scalar` unless a narrower one will do."""
    return next((t for t in _NARROW if t.size < scalar.size and fits(bounds, t)), scalar)


def range_of(expr: ir.Expr, known: Mapping[ir.Variable, Interval] = {}) -> Interval:
    """Of an integer or a bool."""
    scalar = ir.type_of(expr)
    found = limits(scalar)
    match expr:
        case ir.Const(value):
            found = int(value), int(value)
        case ir.Access(variable):
            found = known.get(variable, found)
        case ir.Cast(value) if not ir.type_of(value).is_float:
            found = range_of(value, known)
        case ir.Checked(value, lowest, highest):
            low, high = range_of(value, known)
            found = int(max(low, lowest)), int(min(high, highest))
        case ir.Select(_, then, otherwise):
            ends = (*range_of(then, known), *range_of(otherwise, known))
            found = min(ends), max(ends)
        case ir.Apply(op, operands) if op in _FOLLOWED and scalar.is_integer:
            found = intervals.bounds(op, [range_of(each, known) for each in operands])
    is_usable = -_LARGEST < found[0] <= found[1] < _LARGEST
    return found if is_usable and fits(found, scalar) else limits(scalar)


def may_be_negative(subscript: ir.Expr, array: ir.Variable) -> bool:
    """As the source has it, and so not an unsigned one that is too large for an int64."""
    match subscript:
        case ir.Cast(value) if ir.type_of(value) is Scalar.U64:
            return False
        case ir.Apply(Op.MOD, (_, ir.Index(period))) if period in array.shape:
            return array.role is not ir.Role.ARGUMENT
        case ir.Apply(Op.POSITION):
            return False
    return range_of(subscript)[0] < 0


def is_computed(subscript: ir.Expr) -> bool:
    """Whether it comes from a float or a division, beside which a few more steps cost nothing."""
    return any(
        ir.type_of(part).is_float or (isinstance(part, ir.Apply) and part.op is Op.MOD)
        for part in walk.subexpressions(subscript)
    )


def uncast(expr: ir.Expr) -> ir.Expr:
    """The same number, without the casts round a checked integer that cannot change it.

    LLVM cannot see that, because the test is of all lanes at once, or comes later.
    """
    if isinstance(expr, ir.Cast) and expr.type.is_integer:
        inner = uncast(expr.value)
        is_checked = isinstance(inner, ir.Checked) and ir.type_of(inner).is_integer
        if is_checked and fits(range_of(inner), expr.type):
            return inner
    return expr
