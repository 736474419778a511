"""Writing a factored reduction's sums, and the test of whether their total can be trusted.

Where the test fails, the source's own loops run. So it need only be safe, and seldom fail.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.ir import Access, Apply, Cast, Const, Expr, Select
from polyopt.partitions.factoring.order import Loops, Sum
from polyopt.partitions.factoring.semirings import LEAST, Product, folded
from polyopt.partitions.factoring.tables import Tables, named

# A product that has underflowed is harmless if the factors still to come grow it no more than
# this, or if the total is far above it all the same.
_HARMLESS_GROWTH = 256.0
_MODEST = {Scalar.F32: 2.0**100, Scalar.F64: 2.0**960}  # under an ulp of the largest float
_FAR_ABOVE_UNDERFLOW = {Scalar.F32: 2.0**-96, Scalar.F64: 2.0**-960}


@dataclass
class Sums:
    """`values` are the product's factors, and then the elements of the sums so far."""

    product: Product
    order: Sequence[Sum]
    tables: Tables
    values: list[Expr] = field(default_factory=list)
    _bounds: list[Expr] = field(default_factory=list)

    def write(self) -> tuple[Expr, Expr | None]:
        """The total for an element of the target, and its test if it needs one."""
        self.values = list(self.product.factors)
        used = {at for each in self.order for at in each.operands}
        for each in self.order:
            loops = (self.tables.site.loops(self.values[at]) for at in each.operands)
            with self.tables.batch((each.kept - self.tables.site.summed).intersection(*loops)):
                self.values.append(self.sum(each))
        return self.total([at for at in range(len(self.values)) if at not in used])

    def is_factor(self, at: int) -> bool:
        return at < len(self.product.factors)

    def constant(self, value: float) -> Const:
        return Const(value, self.product.type)

    def sum(self, step: Sum) -> Expr:
        operands = [self._operand(at, step) for at in step.operands]
        return self.summed(step, self.product.plus, self._joined(step.operands, operands))

    def summed(self, step: Sum, op: Op, value: Expr) -> Access:
        site = self.tables.site
        fresh = [self.values[at] for at in step.operands if self.is_factor(at)]

        def suits_lanes(loop: str) -> tuple[bool, bool, bool]:
            """Best is a loop of a table that is made once, and so can be laid out for it."""
            own = [each for each in fresh if loop in site.loops(each)]
            is_made_once = any(site.outermost(each).depth < site.depth for each in own)
            return bool(own), is_made_once, any(_is_adjacent(each, loop) for each in own)

        axes = sorted(self.tables.ordered(step.kept), key=suits_lanes)
        name = f"{site.target.variable.name}.sum"
        return self.tables.reduced(name, op, value, (axes, self.tables.ordered(step.summed)), site)

    def tabulated(self, name: str, value: Expr, step: Sum) -> Access:
        """Its last axis is one that the sum keeps, so that lanes can go along it."""
        site = self.tables.site
        axes = sorted(self.tables.ordered(site.loops(value)), key=step.kept.__contains__)
        return self.tables.values(name, value, axes, site.outermost(value))

    def greatest(self, name: str, value: Expr, along: Loops, start: Const | None = None) -> Expr:
        site = self.tables.site
        own = site.loops(value)
        if not own & along:
            return Apply(Op.MAX, (start, value)) if start else value
        summed = sorted(self.tables.ordered(own & along), key=lambda e: _is_adjacent(value, e))
        loops = self.tables.ordered(own - along), summed
        is_passing = bool((own - along) & site.summed)
        return self.tables.reduced(
            name, Op.MAX, value, loops, site.outermost(value), start, is_passing=is_passing
        )

    def total(self, left: Sequence[int]) -> tuple[Expr, Expr | None]:
        product, kind = self.product, self.product.type
        total = self._joined(left, [self.values[at] for at in left])
        bounds = self._bounds + [b for at in left if self.is_factor(at) and (b := self._bound(at))]
        if kind.is_float and product.times is Op.ADD:
            # A partial sum that has overflowed on the losing side must stay there.
            tests = [is_short_of_winning(total, product)]
            tests += (Apply(Op.LT, (each, self.constant(_MODEST[kind]))) for each in bounds)
            return total, folded(Op.AND, tests)
        if kind.is_float:
            return total, self._is_in_range(total, bounds)
        if product.times is not Op.ADD:
            return total, None
        # Nothing wraps if the largest magnitudes do not. Each bound may be one too small.
        room = Const(kind.highest * (1 - 2**-40) - len(bounds), Scalar.F64)
        return total, Apply(Op.LE, (folded(Op.ADD, (Cast(b, Scalar.F64) for b in bounds)), room))

    def _is_in_range(self, total: Expr, bounds: Sequence[Expr]) -> Expr:
        one, magnitude = self.constant(1.0), Apply(Op.ABS, (total,))
        growth = folded(Op.MUL, [Apply(Op.MAX, (one, each)) for each in bounds] or [one])
        noise = Apply(Op.MUL, (growth, self.constant(_FAR_ABOVE_UNDERFLOW[self.product.type])))
        harmless = Apply(Op.LE, (growth, self.constant(_HARMLESS_GROWTH)))
        is_finite = Apply(Op.LT, (magnitude, self.constant(math.inf)))
        return Apply(
            Op.AND, (is_finite, Apply(Op.OR, (harmless, Apply(Op.GE, (magnitude, noise)))))
        )

    def _operand(self, at: int, step: Sum) -> Expr:
        value, site = self.values[at], self.tables.site
        if not self.is_factor(at):
            return value
        if bound := self._bound(at):
            self._bounds.append(bound)
        is_reused = site.loops(value) < step.summed | step.kept
        if is_reused and not isinstance(value, Access | Const):
            return self.tabulated(named(value, "factor"), value, step)
        return value

    def _bound(self, at: int) -> Expr | None:
        """On how far the factor can move a partial result that has left the range back into it."""
        product, value = self.product, self.values[at]
        if product.type.is_integer and product.times is Op.ADD:
            is_signed = product.type.is_signed
            size = Apply(Op.MAX, (value, Apply(Op.NOT, (value,)))) if is_signed else value
        elif not product.type.is_float:
            return None
        elif product.times is Op.MUL and product.plus is not Op.ADD:
            # A negative factor would turn a maximum into a minimum.
            is_plain = Apply(Op.GE, (value, self.constant(0.0)))
            size = self.constant(1.0) if self._is_first(at) else value
            size = Select(is_plain, size, self.constant(math.inf))
        elif self._is_first(at):
            return None
        elif product.times is Op.MUL:
            size = Apply(Op.ABS, (value,))
        else:
            size = Apply(Op.NEG, (value,)) if product.plus in LEAST else value
        return self.greatest(named(value, "bound"), size, self.tables.site.summed)

    def _is_first(self, at: int) -> bool:
        """Whether it is one of the two factors that every partial result starts from."""
        is_chain = all(not self.is_factor(max(each.operands)) for each in self.order[1:])
        return is_chain and at in self.order[0].operands[:2]

    def _joined(self, operands: Sequence[int], values: Sequence[Expr]) -> Expr:
        """An earlier sum comes first, so that no new partial result starts beside it."""
        pairs = sorted(zip(operands, values, strict=True), key=lambda each: self.is_factor(each[0]))
        return folded(self.product.times, (value for _, value in pairs))


def is_short_of_winning(total: Expr, product: Product) -> Expr:
    """An infinity that wins, or a NaN, may depend on the order of the additions."""
    if product.plus in LEAST:
        return Apply(Op.GT, (total, Const(-math.inf, product.type)))
    return Apply(Op.LT, (total, Const(math.inf, product.type)))


def _is_adjacent(value: Expr, loop: str) -> bool:
    arrays = (each for each in walk.accesses(value) if each.variable.unit_axis is not None)
    return any(loop in walk.names(e.subscripts[e.variable.unit_axis or 0]) for e in arrays)
