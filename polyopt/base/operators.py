"""The operators of every IR.

All operands of an operator have one type, which is also the result's, except that predicates give
a bool. Each is total and means what NumPy means: integers wrap, `x // 0` and `x % 0` are 0, a shift
by the width or more (or by a negative count) shifts every bit out, and floats follow IEEE 754.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from enum import Enum
from typing import Any

from polyopt.base.scalars import Number, Scalar


class Op(Enum):
    """An operator. Its value is its Python spelling, or else its name in NumPy or `math`."""

    # Not on bools, for which the front end writes AND, OR and XOR.
    ADD = "+"
    SUB = "-"
    MUL = "*"
    FLOORDIV = "//"
    MOD = "%"
    POW = "**"  # an integer to a negative power gives 0
    NEG = "negative"
    ABS = "abs"
    REM = "fmod"  # the remainder with the dividend's sign, as in C

    # Integers only.
    TRUNCDIV = "truncdiv"  # rounds towards zero, as in C
    POSITION = "position"  # of a subscript in a length: from the end if negative. Strict if outside
    SHL = "<<"
    SHR = ">>"

    # Integers and bools.
    AND = "&"
    OR = "|"
    XOR = "^"
    NOT = "~"

    # Python's: the second operand if it is strictly smaller (larger), otherwise the first.
    MIN = "min"
    MAX = "max"

    # Floats only.
    DIV = "/"
    MINIMUM = "minimum"  # a NaN wins
    MAXIMUM = "maximum"
    FMIN = "fmin"  # a NaN loses
    FMAX = "fmax"
    COPYSIGN = "copysign"
    FLOOR = "floor"
    CEIL = "ceil"
    TRUNC = "trunc"
    RINT = "rint"
    SQRT = "sqrt"
    POWER_OF_TWO = "power_of_two"  # of the nearest whole number within `EXPONENT_LIMITS`
    LOGADDEXP = "logaddexp"
    LOGADDEXP2 = "logaddexp2"

    # Floats only, and from the C library, which knows them by these names.
    CBRT = "cbrt"
    EXP = "exp"
    EXP2 = "exp2"
    EXPM1 = "expm1"
    LOG = "log"
    LOG2 = "log2"
    LOG10 = "log10"
    LOG1P = "log1p"
    SIN = "sin"
    COS = "cos"
    TAN = "tan"
    ASIN = "asin"
    ACOS = "acos"
    ATAN = "atan"
    ATAN2 = "atan2"
    SINH = "sinh"
    COSH = "cosh"
    TANH = "tanh"
    ASINH = "asinh"
    ACOSH = "acosh"
    ATANH = "atanh"
    HYPOT = "hypot"
    ERF = "erf"
    ERFC = "erfc"

    # Predicates.
    LT = "<"
    LE = "<="
    GT = ">"
    GE = ">="
    EQ = "=="
    NE = "!="
    ADD_OVERFLOWS = "add_overflows"
    SUB_OVERFLOWS = "sub_overflows"
    MUL_OVERFLOWS = "mul_overflows"

    __hash__ = object.__hash__  # an enum's own is written in Python

    def __repr__(self) -> str:
        return self.name

    def result(self, operand: Scalar) -> Scalar:
        return Scalar.BOOL if self in PREDICATES else operand


def _run(first: Op, last: Op) -> frozenset[Op]:
    members = list(Op)
    return frozenset(members[members.index(first) : members.index(last) + 1])


PREDICATES = _run(Op.LT, Op.MUL_OVERFLOWS)
COMPARISONS: dict[Op, Callable[[Any, Any], bool]] = {
    Op.LT: operator.lt,
    Op.LE: operator.le,
    Op.GT: operator.gt,
    Op.GE: operator.ge,
    Op.EQ: operator.eq,
    Op.NE: operator.ne,
}
LIBRARY_CALLS = _run(Op.CBRT, Op.ERFC)
# A NaN counts as the lower limit. They leave room to multiply without reaching the denormals.
EXPONENT_LIMITS = {Scalar.F32: 96, Scalar.F64: 960}


def identity(op: Op, scalar: Scalar) -> Number | None:
    """The value that leaves every other unchanged, if updates by this operator commute."""
    match op:
        case Op.ADD:
            return -0.0 if scalar.is_float else 0
        case Op.MUL:
            return scalar.number(1)
        case Op.OR | Op.XOR:
            return scalar.number(0)
        case Op.AND:
            return -1 if scalar.is_signed else scalar.highest
        case Op.MIN | Op.MINIMUM:
            return scalar.highest
        case Op.MAX | Op.MAXIMUM | Op.LOGADDEXP | Op.LOGADDEXP2:
            return scalar.lowest
        case Op.FMIN | Op.FMAX:
            return math.nan
    return None
