"""Forms of a reduction that suit vector registers better than the one it was written in.

An operand is converted once, on its way into a channel, and then used by many updates. Bytes drop
the short circuit of `and` and `or`, and so assume that it hides no fault and guards no subscript.
"""

from __future__ import annotations

import functools
import math
import sys
from dataclasses import dataclass

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.analysis.control import has_affine_part
from polyopt.nest.ir import Apply, Cast, Const, Expr, Select, type_of
from polyopt.nest.rewrites.accumulation import Accumulation

_LOGICAL = (Op.AND, Op.OR, Op.XOR)
# An exponent counts powers of 2**8, so that every finite logarithm has a finite one.
_BITS_PER_STEP = 8
_MOST_FACTORS = 6
_LARGEST = {Scalar.F32: (2 - 2**-23) * 2.0**127, Scalar.F64: sys.float_info.max}
# A product of mantissas that share their scales may be so many bits below 1.
_DEEPEST = {Scalar.F32: 128, Scalar.F64: 512}


def as_bytes(gathered: Accumulation) -> Accumulation:
    """Truth values as the bytes 0 and 1, which need no trip through the mask registers."""
    if gathered.type is not Scalar.BOOL or gathered.op not in _LOGICAL:
        return gathered
    back = Cast(Const(0, Scalar.U8), Scalar.BOOL)
    return Accumulation(gathered.reduction, gathered.op, _byte(gathered.value), (back,))


def _byte(value: Expr) -> Expr:
    match value:
        case Apply(op, operands) if op in _LOGICAL:
            return Apply(op, tuple(map(_byte, operands)))
        case Select(test, then, other) if not (walk.can_fault(value) or has_affine_part(test)):
            if other == Const(False, Scalar.BOOL):
                return Apply(Op.AND, (_byte(test), _byte(then)))
            if then == Const(True, Scalar.BOOL):
                return Apply(Op.OR, (_byte(test), _byte(other)))
    return Cast(value, Scalar.U8)


@dataclass(frozen=True)
class Scaled:
    """A sum of logarithms' antilogs, as `mantissa * 256**exponent`, which cannot overflow.

    Updates then multiply mantissas and add exponents, with no `exp` or `log`.
    """

    mantissa: Expr
    exponent: Expr
    op: Op
    factors: int

    @property
    def room(self) -> int:
        """How many steps each of two factors may lie below its scale, with no underflow."""
        spare = _DEEPEST[type_of(self.mantissa)] - 2 - _BITS_PER_STEP * self.factors
        return spare // (2 * _BITS_PER_STEP)

    @property
    def lifts(self) -> list[tuple[float, float]]:
        """Factors, and their steps, that bring a sum of such products back near enough to 1."""
        deepest = _DEEPEST[type_of(self.mantissa)]
        return [(2.0**bits, bits / _BITS_PER_STEP) for bits in (deepest // 2, deepest // 4)]

    @property
    def _step(self) -> Const:
        return _step(self.op, type_of(self.mantissa))

    def scale(self, steps: Expr) -> Expr:
        return Apply(Op.POWER_OF_TWO, (_times(steps, Const(_BITS_PER_STEP, type_of(steps))),))

    def logarithm(self, mantissa: Expr, exponent: Expr) -> Expr:
        log = Op.LOG if self.op is Op.LOGADDEXP else Op.LOG2
        kind, whole = type_of(exponent), _times(exponent, self._step)
        # The exponent of the lowest float may round to just beyond it.
        lowest = -_LARGEST[kind]
        is_finite = Apply(Op.GE, (exponent, Const(lowest / self._step.value * (1 + 2**-22), kind)))
        whole = Select(is_finite, Apply(Op.MAX, (whole, Const(lowest, kind))), whole)
        return Apply(Op.ADD, (whole, Apply(log, (mantissa,))))


def as_scaled(gathered: Accumulation, axes: frozenset[str]) -> Scaled | None:
    """It gains only if each term is constant along one of the axes."""
    if gathered.op not in (Op.LOGADDEXP, Op.LOGADDEXP2):
        return None
    terms = _terms(gathered.value)
    if len(terms) > _MOST_FACTORS or any(walk.names(each) >= axes for each in terms):
        return None
    mantissas, exponents = zip(*(_split(each, gathered.op) for each in terms), strict=True)
    exponent = functools.reduce(lambda left, right: Apply(Op.ADD, (left, right)), exponents)
    return Scaled(functools.reduce(_times, mantissas), exponent, gathered.op, len(terms))


def _terms(value: Expr) -> list[Expr]:
    match value:
        case Apply(Op.ADD, (left, right)):
            return _terms(left) + _terms(right)
        case Apply(Op.SUB, (left, right)):
            return [*_terms(left), Apply(Op.NEG, (right,))]
    return [value]


def _split(term: Expr, op: Op) -> tuple[Expr, Expr]:
    kind = type_of(term)
    step = _step(op, kind)
    exponent = Apply(Op.RINT, (Apply(Op.DIV, (term, step)),))
    # Far from zero the remainder is only rounding error, which must not make the mantissa overflow.
    rest: Expr = Apply(Op.SUB, (term, _times(exponent, step)))
    rest = Apply(Op.MIN, (Apply(Op.MAX, (rest, Const(-step.value, kind))), step))
    finite = Apply(Op.LT, (Apply(Op.ABS, (term,)), Const(math.inf, kind)))
    return Apply(Op.EXP if op is Op.LOGADDEXP else Op.EXP2, (Select(finite, rest, term),)), exponent


def _step(op: Op, kind: Scalar) -> Const:
    return Const(_BITS_PER_STEP * (math.log(2) if op is Op.LOGADDEXP else 1.0), kind)


def _times(left: Expr, right: Expr) -> Expr:
    return Apply(Op.MUL, (left, right))
