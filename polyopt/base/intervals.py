"""Bounds on the results of integer operators, which show the checks that can never fire."""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.base.operators import Op

Interval = tuple[int, int]

UNBOUNDED: Interval = (-(1 << 200), 1 << 200)

# The bound of a counter: a value that starts small and moves by small steps. It would take
# 2**46 steps to pass it, so one more step is taken to leave it where it is.
COUNTER = (1 << 61) + 12345
_SMALL_START = 1 << 48
_SMALL_STEP = 1 << 15


def is_defined(op: Op, operands: Sequence[Interval]) -> bool:
    """Whether the operator has a mathematical value, an integer, for all of these operands."""
    low, high = operands[-1]
    if op in (Op.FLOORDIV, Op.MOD, Op.REM):
        return not low <= 0 <= high
    return low >= 0 or op not in (Op.SHL, Op.SHR, Op.POW)


def bounds(op: Op, operands: Sequence[Interval]) -> Interval:
    """Bounds on the result before any wrapping. A division by zero counts as 0."""
    (a, b), (c, d) = operands[0], operands[-1]
    largest = max(-a, b)
    match op:
        case Op.ADD:
            return -_sum(-a, -c), _sum(b, d)
        case Op.SUB:
            return -_sum(-a, d), _sum(b, -c)
        case Op.MUL:
            return _hull(a * c, a * d, b * c, b * d)
        case Op.NEG:
            return -b, -a
        case Op.NOT:
            return ~b, ~a
        case Op.ABS:
            return max(a, -b, 0), largest
        case Op.MIN:
            return min(a, c), min(b, d)
        case Op.MAX:
            return max(a, c), max(b, d)
        case Op.FLOORDIV if not c <= 0 <= d:
            return _hull(a // c, a // d, b // c, b // d)
        case Op.FLOORDIV | Op.REM:
            return (0 if min(a, c) >= 0 else -largest), largest
        case Op.MOD:
            return min(c + 1, 0), max(d - 1, 0)
        case Op.SHL if c >= 0 and d <= 64:
            return _hull(a << c, a << d, b << c, b << d)
        case Op.SHR if c >= 0:
            return _hull(a >> c, a >> d, b >> c, b >> d)
        case Op.SHR:
            return min(a, 0), max(b, 0)
        case Op.POW if c >= 0 and (d <= 64 or largest <= 1):
            top = max(largest, 1) ** min(d, 64)
            return (0 if a >= 0 or (c == d and d % 2 == 0) else -top), top
        case Op.AND if max(a, c) >= 0:
            return 0, min(high for low, high in operands if low >= 0)
        case Op.AND | Op.OR | Op.XOR:
            top = 1 << max(~a, b, ~c, d).bit_length()
            return (0 if min(a, c) >= 0 else -top), top - 1
    return UNBOUNDED


def widen(old: Interval, new: Interval, limits: Interval) -> Interval:
    """Bounds that cover both, and that can grow only twice more, so that iteration ends."""

    def upper(before: int, after: int, limit: int) -> int:
        if after <= before:
            return before
        return (
            min(COUNTER, limit) if after <= _SMALL_START or after == COUNTER else max(limit, after)
        )

    return -upper(-old[0], -new[0], -limits[0]), upper(old[1], new[1], limits[1])


def _sum(first: int, second: int) -> int:
    small, large = sorted((first, second))
    return COUNTER if large == COUNTER and small <= _SMALL_STEP else first + second


def _hull(*values: int) -> Interval:
    return min(values), max(values)
