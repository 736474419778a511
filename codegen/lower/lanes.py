"""The vector lanes that code runs in, and affine expressions across them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from polyopt.base.locks import cached_property
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.nest import ir, walk
from polyopt.nest.affine import (
    Affine,
    Atom,
    Choice,
    Condition,
    Extremum,
    Junction,
    Quotient,
    affine,
)
from polyopt.nest.analysis.divergence import Divergence, differs

_LOW_HALF = (1 << 32) - 1


@dataclass(frozen=True)
class Lanes:
    """Consecutive iterations of a loop, whose variable's register holds the first lane's value.

    `active` are the lanes that run. `valid` are those in which affine subscripts are known to be in
    range, which conditions on the data do not narrow. None stands for all. The tests around have
    read the `tested` elements in all lanes, and have kept the `known` values.

    Problems abreast have a `divergence`, and at least one lane is `running`. A write must leave
    alone the scalars of lanes that are not `chosen`, and the own arrays of those not `kept`.
    """

    count: int = 1
    variable: str | None = None
    step: int = 1
    element_bytes: int = 8
    varying: frozenset[ir.Variable] = frozenset()
    active: low.Expr | None = None
    valid: low.Expr | None = None
    tested: frozenset[ir.Expr] = frozenset()
    known: tuple[tuple[ir.Expr, low.Expr], ...] = ()
    divergence: Divergence | None = None
    running: low.Expr | None = None
    chosen: low.Expr | None = None
    kept: low.Expr | None = None
    is_whole: bool = False  # all the problems of a batch run

    @cached_property
    def varying_names(self) -> frozenset[str]:
        return frozenset(filter(None, (self.variable, *(each.name for each in self.varying))))

    @cached_property
    def _scalars(self) -> dict[str, ir.Variable]:
        """The varying scalars that an affine expression may name."""
        return {each.name: each for each in self.varying if self.divergence}

    def narrowed(self, mask: low.Expr, *, is_affine: bool) -> Lanes:
        """The mask means nothing in lanes that are not active, where its parts may be skipped."""
        active = build.both(self.active, mask)
        return replace(
            self,
            active=active,
            valid=active if is_affine else self.valid,
            chosen=build.both(self.chosen, mask),
            kept=build.both(self.kept, mask),
            is_whole=False,
        )

    def left_to(self, running: low.Expr) -> Lanes:
        """Only these problems go on, and they are some. The others' scalars may be spoiled."""
        is_whole = self.running is None
        return replace(
            self, active=running, valid=running, running=running, chosen=None, is_whole=is_whole
        )

    def varies(self, value: Affine) -> bool:
        return self.differ(ir.Index(value))

    def differ(self, expr: ir.Expr) -> bool:
        """Whether the expression may have different values in different lanes."""
        if self.variable is None:
            return False
        if self.divergence:
            return differs(expr, self.varying_names)
        scalars = (access.variable for access in walk.accesses(expr))
        return self.variable in walk.names(expr) or not self.varying.isdisjoint(scalars)

    def slope(self, value: Affine) -> int | None:
        """The change from one lane to the next, if that is constant."""
        if not value.names().isdisjoint(self._scalars):
            return None
        slope = 0 if self.variable is None else value.slope(self.variable)
        return None if slope is None else slope * self.step

    def rise(self, subscript: ir.Expr) -> int | None:
        """The slope of a subscript such as `j + shift[k]`, if it is positive.

        It may wrap, but not between the first lane and one in which it is in range.
        """
        if isinstance(subscript, ir.Cast) and _is_wide(subscript):
            subscript = subscript.value
        slope = self._wrapping_slope(subscript)
        return slope if slope and slope > 0 else None

    def in_last(self, expr: ir.Expr) -> ir.Expr:
        """What is to the first lane as the expression is to the last."""
        assert self.variable is not None
        last = affine(self.variable) + (self.count - 1) * self.step
        return walk.substitute_expression(expr, {self.variable: last})

    def _wrapping_slope(self, expr: ir.Expr) -> int | None:
        if not self.differ(expr):
            return 0
        if not _is_wide(expr):
            return None
        match expr:
            case ir.Index(value):
                return self.slope(value)
            case ir.Checked(value) | ir.Cast(value) if (
                ir.type_of(value).size >= ir.type_of(expr).size
            ):
                return self._wrapping_slope(value)
            case ir.Apply(Op.ADD | Op.SUB as op, operands):
                left, right = map(self._wrapping_slope, operands)
                if left is not None and right is not None:
                    return left + right if op is Op.ADD else left - right
        return None

    def register(self, scalar: ir.Variable) -> low.Var:
        if scalar in self.varying:
            return low.Var(f"{scalar.name}%x{self.count}", low.Type(scalar.type, self.count))
        return low.Var(scalar.name, low.Type(scalar.type))

    def value(self, value: Affine) -> low.Expr:
        total: low.Expr | None = None
        for atom, factor in value.terms:
            term = self._atom(atom)
            if abs(factor) != 1 or (total is None and factor < 0):
                term, factor = build.apply(Op.MUL, term, factor), 1
            total = (
                term
                if total is None
                else build.apply(Op.ADD if factor > 0 else Op.SUB, total, term)
            )
        if total is None:
            return build.index(value.constant)
        return build.apply(Op.ADD, total, value.constant) if value.constant else total

    def as_float(self, value: Affine) -> low.Expr | None:
        """Without converting each lane. Only the last addition can round."""
        slope, first = self.slope(value), SCALAR.value(value)
        if not slope or abs(slope) > _LOW_HALF:
            return None
        halves = (build.apply(Op.AND, first, mask) for mask in (_LOW_HALF, ~_LOW_HALF))
        small, large = (build.cast(each, Scalar.F64) for each in halves)
        steps = build.cast(low.Iota(low.Type(Scalar.I32, self.count)), Scalar.F64)
        return build.combine(Op.ADD, [build.apply(Op.MUL, steps, slope), small, large])

    def holds(self, condition: Condition) -> low.Expr:
        if isinstance(condition, Junction):
            if not condition.parts:
                return low.Const(condition.kind == "and", low.Type(Scalar.BOOL))
            op = Op.AND if condition.kind == "and" else Op.OR
            return build.combine(op, map(self.holds, condition.parts))
        op = Op.EQ if condition.is_equality else Op.GE
        slope = self.slope(condition.value)
        narrow = Scalar.I16 if self.element_bytes <= 2 else Scalar.I32
        limit = abs(slope or 0) * self.count
        if not 0 < limit < narrow.highest or self.element_bytes == 8:
            return build.apply(op, self.value(condition.value), 0)
        # Comparing in lanes as narrow as the data takes one instruction for each vector of it.
        first = build.apply(
            Op.MAX, build.apply(Op.MIN, SCALAR.value(-condition.value), limit), -limit
        )
        offsets = build.apply(Op.MUL, low.Iota(low.Type(narrow, self.count)), slope or 0)
        return build.apply(op, offsets, build.cast(first, narrow))

    def _atom(self, atom: Atom) -> low.Expr:
        match atom:
            case str(name) if name == self.variable:
                offsets = build.apply(Op.MUL, low.Iota(low.Type(Scalar.I64, self.count)), self.step)
                return build.apply(Op.ADD, low.Var(name, low.INDEX), offsets)
            case str(name) if name in self._scalars:
                return self.register(self._scalars[name])
            case str(name):
                return low.Var(name, low.INDEX)
            case Quotient(dividend, divisor):
                return build.apply(Op.FLOORDIV, self.value(dividend), divisor)
            case Extremum(kind, operands):
                return build.combine(Op(kind), map(self.value, operands))
            case Choice(condition, then, otherwise):
                return build.select(self.holds(condition), self.value(then), self.value(otherwise))


def _is_wide(expr: ir.Expr) -> bool:
    return ir.type_of(expr) in (Scalar.I32, Scalar.I64)


SCALAR = Lanes()
