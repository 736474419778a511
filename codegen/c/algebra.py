"""Exact simplifications of expressions, and bounds that show where int64 cannot overflow.

A C compiler would find all of these. They are for the reader, and against warnings about
comparisons that are always true.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from polyopt.base.operators import COMPARISONS, Op
from polyopt.base.scalars import Number, Scalar
from polyopt.codegen import low
from polyopt.codegen.low import INDEX, Apply, Const, build, walk

UNBOUNDED = 1 << 63
RING = (Op.ADD, Op.SUB, Op.MUL, Op.NEG)
_FOLDED: dict[Op, Callable[[Any, Any], Any]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.MIN: min,
    Op.MAX: max,
}
_ON_BOOLS = {Op.MIN: Op.AND, Op.MAX: Op.OR, Op.NE: Op.XOR}


@dataclass(frozen=True)
class Sum:
    """An int64 scalar as multiples of other expressions, plus a constant."""

    terms: Mapping[low.Expr, int]
    constant: int = 0

    @staticmethod
    def of(expr: low.Expr) -> Sum:
        match expr:
            case Const(value):
                return Sum({}, int(value))
            case Apply(Op.ADD, (a, b)):
                return Sum.of(a).plus(Sum.of(b))
            case Apply(Op.SUB, (a, b)):
                return Sum.of(a).plus(Sum.of(b).times(-1))
            case Apply(Op.NEG, (a,)):
                return Sum.of(a).times(-1)
            case Apply(Op.MUL, (Const(factor), a)) | Apply(Op.MUL, (a, Const(factor))):
                inner = Sum.of(a)
                if len(inner.terms) > 1 and abs(factor) > 1:  # a row number stays in one piece
                    inner = Sum({Sum(inner.terms).expression(): 1}, inner.constant)
                return inner.times(int(factor))
        return Sum({expr: 1})

    def plus(self, other: Sum) -> Sum:
        terms = dict(self.terms)
        for term, factor in other.terms.items():
            terms[term] = terms.get(term, 0) + factor
        return Sum(terms, self.constant + other.constant).times(1)

    def times(self, scale: int) -> Sum:
        scaled = {term: _wrapped(factor * scale, Scalar.I64) for term, factor in self.terms.items()}
        constant = _wrapped(self.constant * scale, Scalar.I64)
        return Sum({term: factor for term, factor in scaled.items() if factor}, constant)

    def expression(self) -> low.Expr:
        """Something positive leads if there is any, and the constant otherwise comes last."""
        items: list[tuple[low.Expr | None, int]] = [*self.terms.items()]
        if self.constant or not items:
            items.append((None, self.constant))
        lead = next((at for at, (_, factor) in enumerate(items) if factor > 0), 0)
        total = _multiple(*items.pop(lead))
        for term, factor in items:
            subtract = -UNBOUNDED < factor < 0
            part = _multiple(term, -factor if subtract else factor)
            total = Apply(Op.SUB if subtract else Op.ADD, (total, part))
        return total


def _multiple(term: low.Expr | None, factor: int) -> low.Expr:
    if term is None:
        return build.index(factor)
    if abs(factor) == 1:
        return term if factor == 1 else Apply(Op.NEG, (term,))
    return Apply(Op.MUL, (build.index(factor), term))


def _wrapped(value: int, scalar: Scalar) -> int:
    return (value - int(scalar.lowest)) % (1 << 8 * scalar.size) + int(scalar.lowest)


def simplify(expr: low.Expr) -> low.Expr:
    """Afterwards a constant is a scalar, and a bool meets only AND, OR, XOR and NOT."""
    match expr := walk.map_operands(expr, simplify):
        case Const(value, kind):
            scalar = _constant(value, kind.scalar)
            return scalar if kind.lanes == 1 else low.Broadcast(scalar, kind.lanes)
        case low.Iota(kind) if kind.lanes == 1:
            return _constant(0, kind.scalar)
        case low.Broadcast(value, 1) | low.Select(Const(True), value, _):
            return value
        case low.Select(Const(False), _, value):
            return value
        case low.Cast(value, scalar):
            return _cast(value, scalar)
        case low.Fold(op, value) if low.type_of(value).scalar is Scalar.BOOL:
            return low.Fold(_ON_BOOLS.get(op, op), value)
        case Apply(op, operands) if low.type_of(operands[0]).scalar is Scalar.BOOL:
            return _logic(_ON_BOOLS.get(op, op), operands[0], operands[-1])
        case Apply():
            return _arithmetic(expr)
    return expr


def known(expr: low.Expr) -> Number | None:
    """The number in every lane, if it is a constant."""
    inner = expr.value if isinstance(expr, low.Broadcast) else expr
    return inner.value if isinstance(inner, Const) else None


def _constant(value: Number, scalar: Scalar) -> low.Expr:
    """Python takes -0.0 for 0.0, so its sign moves out, and equal expressions stay equivalent."""
    value = scalar.number(value)
    if math.copysign(1, value) < 0 and not value < 0:
        return Apply(Op.NEG, (Const(-value, low.Type(scalar)),))
    return Const(value, low.Type(scalar))


def _cast(value: low.Expr, scalar: Scalar) -> low.Expr:
    source = low.type_of(value).scalar
    if source is scalar:
        return value
    if scalar is Scalar.BOOL:
        return _arithmetic(Apply(Op.NE, (value, simplify(build.like(value, 0)))))
    if isinstance(value, Const) and not source.is_float:
        if scalar.is_integer:
            return _constant(_wrapped(int(value.value), scalar), scalar)
        if abs(value.value) < 1 << 53:  # or else a float32 would be rounded twice
            return _constant(value.value, scalar)
    return low.Cast(value, scalar)


def _logic(op: Op, a: low.Expr, b: low.Expr) -> low.Expr:
    match op:
        case Op.EQ:
            return _logic(Op.XOR, _logic(Op.NOT, a, a), b)
        case Op.LT | Op.LE:
            return _logic(Op.AND if op is Op.LT else Op.OR, _logic(Op.NOT, a, a), b)
        case Op.GT | Op.GE:
            return _logic(Op.LT if op is Op.GT else Op.LE, b, a)
        case Op.NOT if known(a) is not None:
            return simplify(build.like(a, not known(a)))
        case Op.NOT:
            return a.operands[0] if isinstance(a, Apply) and a.op is Op.NOT else Apply(op, (a,))
    for fixed, other in ((a, b), (b, a)):
        if (value := known(fixed)) is not None:
            if op is Op.XOR:
                return _logic(Op.NOT, other, other) if value else other
            return other if bool(value) == (op is Op.AND) else fixed
    if a == b:
        return simplify(build.like(a, False)) if op is Op.XOR else a
    return Apply(op, (a, b))


def _arithmetic(expr: Apply) -> low.Expr:
    op, a, b = expr.op, expr.operands[0], expr.operands[-1]
    kind = low.type_of(a)
    if kind == INDEX and op in RING:
        return Sum.of(expr).expression()
    if isinstance(a, Const) and isinstance(b, Const):
        if op in _FOLDED and kind.scalar is not Scalar.F32:
            value = _FOLDED[op](a.value, b.value)
            wrapped = value if kind.scalar.is_float else _wrapped(value, kind.scalar)
            return _constant(wrapped, kind.scalar)
        if op is Op.FLOORDIV and kind.scalar.is_integer and b.value > 0:
            return _constant(a.value // b.value, kind.scalar)
    if kind.scalar.is_integer:
        if op in COMPARISONS and (outcome := _decided(op, a, b)) is not None:
            return simplify(Const(outcome, low.Type(Scalar.BOOL, kind.lanes)))
        if op in (Op.MIN, Op.MAX) and isinstance(a, Apply) and (a.op, a.operands[-1]) == (op, b):
            return a
        if (op, known(b)) in ((Op.ADD, 0), (Op.MUL, 1), (Op.FLOORDIV, 1)):
            return a
    return expr


def _decided(op: Op, a: low.Expr, b: low.Expr) -> bool | None:
    (a_low, a_high), (b_low, b_high) = _limits(a), _limits(b)
    least, most = (0, 0) if a == b else (a_low - b_high, a_high - b_low)
    outcomes = {COMPARISONS[op](gap, 0) for gap in (least, most, min(max(least, 0), most))}
    return outcomes.pop() if len(outcomes) == 1 else None


def _limits(expr: low.Expr) -> tuple[int, int]:
    scalar = low.type_of(expr).scalar
    if (value := known(expr)) is not None:
        return int(value), int(value)
    if isinstance(expr, low.Cast) and not low.type_of(expr.value).scalar.is_float:
        least, most = _limits(expr.value)
        if scalar.lowest <= least and most <= scalar.highest:
            return least, most
    return int(scalar.lowest), int(scalar.highest)


def strided(index: low.Expr) -> tuple[low.Expr, low.Expr] | None:
    """The first lane and the step between lanes, if a vector of indices is evenly spaced."""
    zero = build.index(0)
    match index:
        case low.Broadcast(value):
            return value, zero
        case low.Iota():
            return zero, build.index(1)
        case Apply(Op.ADD | Op.SUB | Op.MUL as op, (a, b)):
            left, right = strided(a), strided(b)
            if left is None or right is None:
                return None
            if op is not Op.MUL:
                step = Apply(op, (left[1], right[1]))
            elif zero in (left[1], right[1]):
                step = Apply(op, (left[1], right[0]) if right[1] == zero else (left[0], right[1]))
            else:
                return None
            return simplify(Apply(op, (left[0], right[0]))), simplify(step)
    return None


class Magnitudes:
    """Upper bounds on the absolute values of integers, from those of the sizes."""

    def __init__(self, body: low.Block, sizes: Iterable[low.Var], limit: int) -> None:
        writes = walk.writes(body)
        self._bounds = {size: limit for size in sizes if not writes[size]}
        for statement in walk.statements(body):
            match statement:
                case low.Set(var, value) if writes[var] == 1 and var.type == INDEX:
                    self._bounds[var] = self.of(value)
                case low.For(var, start, stop):
                    self._bounds[var] = max(self.of(start), self.of(stop))
                case low.Parallel(var, count):
                    self._bounds[var] = self.of(count)

    def fits(self, expr: low.Expr) -> bool:
        return low.type_of(expr) == INDEX and self.of(expr) < UNBOUNDED

    def of(self, expr: low.Expr) -> int:
        match expr:
            case low.Var():
                return self._bounds.get(expr, UNBOUNDED)
            case Apply(Op.ADD | Op.SUB | Op.NEG, operands):
                return min(sum(map(self.of, operands)), UNBOUNDED)
            case Apply(Op.MUL, (a, b)):
                return min(self.of(a) * self.of(b), UNBOUNDED)
            case Apply(Op.MIN | Op.MAX, (a, b)) | low.Select(_, a, b):
                return max(self.of(a), self.of(b))
            case Apply(Op.FLOORDIV | Op.TRUNCDIV, (a, Const(divisor))) if divisor > 0:
                return self.of(a) // int(divisor) + 1
            case Apply(Op.MOD | Op.REM, (_, Const(divisor))):
                return abs(int(divisor))
        return min(max(map(abs, _limits(expr))), UNBOUNDED)
