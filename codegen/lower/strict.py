"""Where Python's own operators raise, or give an integer too large for a machine word."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from polyopt.base.errors import SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Number, Scalar
from polyopt.codegen import low
from polyopt.codegen.low.build import apply, cast, combine

Failure = tuple[low.Expr, type[Exception], str]

_OVERFLOW_TESTS = {Op.ADD: Op.ADD_OVERFLOWS, Op.SUB: Op.SUB_OVERFLOWS, Op.MUL: Op.MUL_OVERFLOWS}
_DIVISIONS = (Op.DIV, Op.FLOORDIV, Op.MOD, Op.TRUNCDIV)
_GROWING = (Op.EXP, Op.EXP2, Op.EXPM1, Op.SINH, Op.COSH, Op.POW)
_NEVER_RAISE = (Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.ABS, Op.HYPOT)
_TOO_LARGE = (
    "this Python integer does not fit in 64 bits; "
    "make an operand np.int64 or np.uint64 to wrap round, or a float"
)


def failures(op: Op, operands: Sequence[low.Expr], result: low.Expr) -> Iterator[Failure]:
    """Conditions, in the order to test them, each with its exception and message."""
    if op in _DIVISIONS or (op is Op.REM and not low.type_of(result).scalar.is_float):
        yield apply(Op.EQ, operands[1], 0), ZeroDivisionError, "division by zero"
    if not low.type_of(result).scalar.is_float:
        yield from _integer_failures(op, operands, result)
    elif op not in (*_DIVISIONS, *_NEVER_RAISE):
        yield from _float_failures(op, operands, result)


def symptom(op: Op, result: low.Expr) -> low.Expr | None:
    """One cheap test that holds wherever any of a function's failures does."""
    if not low.type_of(result).scalar.is_float or op in _DIVISIONS:
        return None
    return apply(Op.NOT, apply(Op.LT, apply(Op.ABS, result), math.inf))


def _integer_failures(op: Op, operands: Sequence[low.Expr], result: low.Expr) -> Iterator[Failure]:
    first, last = operands[0], operands[-1]
    lowest = low.type_of(result).scalar.lowest
    if op in (Op.SHL, Op.SHR):
        yield apply(Op.LT, last, 0), ValueError, "negative shift count"
    too_large: low.Expr
    match op:
        case Op.ADD | Op.SUB | Op.MUL:
            too_large = apply(_OVERFLOW_TESTS[op], first, last)
        case Op.NEG | Op.ABS:
            too_large = apply(Op.EQ, first, lowest)
        case Op.FLOORDIV | Op.TRUNCDIV:
            too_large = apply(Op.AND, apply(Op.EQ, first, lowest), apply(Op.EQ, last, -1))
        case Op.SHL:
            too_large = apply(Op.NE, apply(Op.SHR, result, last), first)
        case Op.POW if isinstance(last, low.Const) and last.value > 1:
            too_large = _is_beyond_root(first, int(last.value))
        case Op.POW:
            message = (
                "an integer to a negative power is a float in Python; write the base as a float"
            )
            yield apply(Op.LT, last, 0), SpecError, message
            # A result that has wrapped is nowhere near the floating-point estimate.
            base, power = cast(first, Scalar.F64), cast(last, Scalar.F64)
            estimate = apply(Op.POW, apply(Op.ABS, base), power)
            exact = apply(Op.ABS, cast(result, Scalar.F64))
            wrong_sign = apply(
                Op.NE, apply(Op.LT, result, 0), _is_odd_power_of_negative(first, last)
            )
            too_large = apply(
                Op.OR, apply(Op.GT, estimate, apply(Op.MUL, exact, 1 + 1e-9)), wrong_sign
            )
        case _:
            return
    yield too_large, SpecError, _TOO_LARGE


def _is_beyond_root(base: low.Expr, power: int) -> low.Expr:
    scalar = low.type_of(base).scalar

    def root(limit: Number) -> int:
        near = round(math.pow(limit, 1 / power))
        return near - int(near ** min(power, 65) > limit)

    most = root(scalar.highest)
    least = -(root(-scalar.lowest) if power % 2 else most * scalar.is_signed)
    return apply(Op.OR, apply(Op.LT, base, least), apply(Op.GT, base, most))


def _is_odd_power_of_negative(base: low.Expr, power: low.Expr) -> low.Expr:
    return apply(Op.AND, apply(Op.LT, base, 0), apply(Op.NE, apply(Op.AND, power, 1), 0))


def _float_failures(op: Op, operands: Sequence[low.Expr], result: low.Expr) -> Iterator[Failure]:
    """CPython's rule: a NaN from numbers, or an infinity from finite ones, is an error."""
    numbers = combine(Op.AND, (apply(Op.EQ, each, each) for each in operands))
    finite = combine(Op.AND, (apply(Op.LT, apply(Op.ABS, each), math.inf) for each in operands))
    if op is Op.POW:
        pole = apply(Op.AND, apply(Op.EQ, operands[0], 0), apply(Op.LT, operands[1], 0))
        yield (
            apply(Op.AND, finite, pole),
            ZeroDivisionError,
            "zero cannot be raised to a negative power",
        )
    undefined = apply(Op.AND, numbers, apply(Op.NE, result, result))
    yield (
        undefined,
        ValueError,
        "the power is not a real number" if op is Op.POW else "math domain error",
    )
    if op is not Op.SQRT:
        infinite = apply(Op.AND, finite, apply(Op.EQ, apply(Op.ABS, result), math.inf))
        if op in _GROWING:
            yield infinite, OverflowError, "math range error"
        else:
            yield infinite, ValueError, "math domain error"
