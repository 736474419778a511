"""Sums of logarithms' antilogs as plain sums of products, with a scale for each factor.

A mantissa is its factor's antilog over that of the largest, raised to use the exponents above zero
as well. One that is not zero is kept above a floor. So no product underflows, a total of zero is
exact, and any other is off by no more than the floor for each term: the test is that it is far
above that.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest.ir import Apply, Assign, Const, Expr, Select
from polyopt.partitions.factoring.order import Sum
from polyopt.partitions.factoring.semirings import folded
from polyopt.partitions.factoring.sums import Sums, is_short_of_winning
from polyopt.partitions.factoring.tables import named

MOST_OPERANDS = 3
# In bits: how far a product may lie above one and below it, and a total's margin over the floor.
_BITS = {Scalar.F32: (96, 126, 47), Scalar.F64: (960, 1020, 90)}


@dataclass
class ScaledSums(Sums):
    _scales: list[Expr] = field(default_factory=list)

    @property
    def _operands(self) -> int:
        return max(2, *(len(each.operands) for each in self.order))

    @property
    def _above(self) -> int:
        return _BITS[self.product.type][0] // self._operands

    @property
    def _range(self) -> int:
        return self._above + _BITS[self.product.type][1] // self._operands

    @property
    def _is_natural(self) -> bool:
        return self.product.plus is Op.LOGADDEXP

    def sum(self, step: Sum) -> Expr:
        site = self.tables.site
        factors = {at: self.values[at] for at in step.operands if self.is_factor(at)}
        mantissas = {
            at: self.tabulated(named(factors[at], "scaled"), self._mantissa(factors[at], e), step)
            for at, e in self._exponents(factors, step).items()
        }
        operands = (mantissas.get(at, self.values[at]) for at in step.operands)
        element = self.summed(step, Op.ADD, folded(Op.MUL, operands))
        if step.kept & site.summed:  # it is a mantissa in its turn
            top = self._above * len(step.operands)
            raised = Apply(Op.MAX, (element, self._power(top - self._range)))
            scaled = Apply(Op.MUL, (raised, self._power(self._above - top)))
            value = Select(self._is_zero(element), self.constant(0.0), scaled)
            loops = [name for each in element.subscripts for name in site.loops(each)]
            self.tables.run(Assign(element, value, site.statement.span), loops, site)
        return element

    def total(self, left: Sequence[int]) -> tuple[Expr, Expr | None]:
        scale = folded(
            Op.ADD, self._scales + [self.values[at] for at in left if self.is_factor(at)]
        )
        logarithms, tests = [], [is_short_of_winning(scale, self.product)]
        for at in (at for at in left if not self.is_factor(at)):
            value = self.values[at]
            top = self._above * len(self.order[at - len(self.product.factors)].operands)
            least = self._power(top - self._range + _BITS[self.product.type][2])
            is_clear = Apply(Op.OR, (Apply(Op.GE, (value, least)), self._is_zero(value)))
            tests += [is_clear, Apply(Op.LT, (value, self.constant(math.inf)))]
            plain = Apply(Op.MUL, (value, self._power(-top)))
            logarithms.append(Apply(Op.LOG if self._is_natural else Op.LOG2, (plain,)))
        total = folded(Op.ADD, [*logarithms, scale])
        site = self.tables.site
        with self.tables.batch(frozenset()):
            kept = self.tables.ordered(frozenset(site.inner) - site.summed)
            marked = Select(folded(Op.AND, tests), total, self.constant(math.nan))
            total = self.tables.values(f"{site.target.variable.name}.total", marked, kept, site)
        return total, Apply(Op.EQ, (total, total))

    def _exponents(self, factors: dict[int, Expr], step: Sum) -> dict[int, Expr]:
        """Each factor less its scale.

        Two that are summed together often go opposite ways along that sum, as the two sides of a
        split do. Each then has a scale for every term, and the first takes their joint weight.
        """
        site = self.tables.site
        finite = self.constant(-(2.0 ** (_BITS[self.product.type][1] - 4)))
        along = site.summed
        is_paired = (
            len(factors) == len(step.operands) == 2
            and all(site.loops(each) & (along - step.summed) for each in factors.values())
            and len({site.loops(each) - along for each in factors.values()}) == 1
            and all(site.outermost(each).depth == site.depth for each in factors.values())
        )
        along -= step.summed if is_paired else frozenset()
        scales = {
            at: self.greatest(named(each, "scale"), each, along, finite)
            for at, each in factors.items()
        }
        exponents: dict[int, Expr] = {
            at: Apply(Op.SUB, (each, scales[at])) for at, each in factors.items()
        }
        if not is_paired:
            self._scales += scales.values()
            return exponents
        weight, first = folded(Op.ADD, scales.values()), step.operands[0]
        kept = self.tables.ordered(step.kept - site.summed)
        loops = kept, self.tables.ordered(step.summed)
        top = self.tables.reduced(f"{site.target.variable.name}.scale", Op.MAX, weight, loops, site)
        self._scales.append(top)
        exponents[first] = Apply(Op.ADD, (exponents[first], Apply(Op.SUB, (weight, top))))
        return exponents

    def _mantissa(self, factor: Expr, exponent: Expr) -> Expr:
        floor = self.constant(-self._range * (math.log(2) if self._is_natural else 1.0))
        power = Apply(Op.EXP if self._is_natural else Op.EXP2, (Apply(Op.MAX, (exponent, floor)),))
        is_absent = Apply(Op.EQ, (factor, self.constant(-math.inf)))
        return Apply(
            Op.MUL, (power, Select(is_absent, self.constant(0.0), self._power(self._above)))
        )

    def _power(self, bits: int) -> Const:
        return self.constant(2.0**bits)

    def _is_zero(self, value: Expr) -> Expr:
        return Apply(Op.EQ, (value, self.constant(0.0)))
