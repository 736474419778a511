"""The operators of the nest on NumPy arrays, to fold constants and to tabulate tests on a byte.

Operands have one type, so NumPy promotes nothing. `fails` may say too much but never too little,
since a call that it suspects goes to the careful variant.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar

Array = NDArray[Any]


def choose(test: Array, then: Array, otherwise: Array) -> Array:
    return np.where(test, then, otherwise)


OPERATORS: dict[Op, Callable[..., Array]] = {
    Op.ADD: np.add,
    Op.SUB: np.subtract,
    Op.MUL: np.multiply,
    Op.DIV: np.divide,
    Op.FLOORDIV: np.floor_divide,
    Op.MOD: np.remainder,
    Op.NEG: np.negative,
    Op.ABS: np.abs,
    Op.REM: np.fmod,
    Op.TRUNCDIV: lambda a, b: (a - np.fmod(a, b)) // b,
    Op.SHL: np.left_shift,
    Op.SHR: np.right_shift,
    Op.AND: np.bitwise_and,
    Op.OR: np.bitwise_or,
    Op.XOR: np.bitwise_xor,
    Op.NOT: np.invert,
    Op.MIN: lambda a, b: choose(b < a, b, a),
    Op.MAX: lambda a, b: choose(b > a, b, a),
    Op.LT: np.less,
    Op.LE: np.less_equal,
    Op.GT: np.greater,
    Op.GE: np.greater_equal,
    Op.EQ: np.equal,
    Op.NE: np.not_equal,
}
_DIVISIONS = (Op.DIV, Op.FLOORDIV, Op.MOD, Op.REM, Op.TRUNCDIV)
_SAFE = 2.0**62


def apply(op: Op, operands: list[Array]) -> Array:
    return OPERATORS[op](*operands)


def fails(op: Op, operands: list[Array]) -> Array:
    """Where Python's own operator may raise, or give an integer that does not fit."""
    a, b = np.broadcast_arrays(operands[0], operands[-1])
    risky = b == 0 if op in _DIVISIONS else np.zeros(a.shape, bool)
    if op is Op.REM:
        risky = risky | np.isinf(a)
    if a.dtype.kind in "iu":
        wide = [each.astype(float) for each in (a, b)]
        if op in (Op.SHL, Op.SHR):
            risky = b < 0
            exact = wide[0] * 2 ** np.minimum(wide[1], 64) if op is Op.SHL else wide[0]
        else:
            growing = op in (Op.ADD, Op.SUB, Op.MUL)
            exact = OPERATORS[op](*wide) if growing else np.abs(wide[0])
        limits = np.iinfo(a.dtype)
        risky = risky | (exact > min(limits.max, _SAFE)) | (exact < max(limits.min, -_SAFE))
    result: Array = risky
    return result


def cast(values: Array, scalar: Scalar) -> Array:
    if values.dtype.kind == "f" and scalar.is_integer:
        low, high = scalar.lowest, scalar.highest
        whole = [0 if x != x else int(min(max(x, low), high)) for x in values.tolist()]
        return np.array(whole, scalar.value)
    return values.astype(scalar.value)


def look_up(table: Array, subscripts: list[Array]) -> Array:
    """Out of range the value is arbitrary: such a read is either not reached or a fault."""
    if not table.size:
        return np.zeros(np.broadcast(*subscripts).shape, table.dtype)
    pairs = zip(subscripts, table.shape, strict=True)
    found: Array = table[tuple(np.clip(at, 0, extent - 1) for at, extent in pairs)]
    return found
