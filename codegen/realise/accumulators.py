"""The arithmetic of one hoisted reduction, wherever its accumulators and operands are kept."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Condition, affine
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Const,
    Expr,
    Holds,
    If,
    Index,
    Reduce,
    Select,
    type_of,
)
from polyopt.partitions.plan.encodings import Scaled
from polyopt.partitions.plan.tiling import Hoisted, X, Y, Z

_YES, _NO_WINNER = Const(True, Scalar.BOOL), Const(Scalar.I64.highest, Scalar.I64)


class Accumulator:
    """A point has an accumulator for each of `starts`, and holds them in `scalars` as it runs."""

    def __init__(self, update: Hoisted, scratch: Scratch) -> None:
        self.update, self.scratch = update, scratch
        name, kind = update.accumulation.reduction.target.variable.name, update.accumulation.type
        self.starts = {f"{name}.partial": update.accumulation.start}
        if update.rank is not None:
            self.starts[f"{name}.winner"] = _NO_WINNER
        if update.scaled:
            zero, lowest = Const(0.0, kind), Const(-math.inf, kind)
            self.starts = {f"{name}.partial": zero, f"{name}.scale": lowest}
        self.scalars = [scratch.scalar(f"{n}.here", each.type) for n, each in self.starts.items()]
        self._term, self._old = scratch.scalar("term", kind), scratch.scalar("old", kind)
        self._wanted = scratch.scalar("wanted", Scalar.BOOL)
        self._leader = scratch.scalar("leader", Scalar.I64)
        self._steps, self._top = scratch.scalar("steps", kind), scratch.scalar("top", kind)

    def combine(self) -> Block:
        """What stands in the point's own code for all its hoisted updates."""
        update, total = self.update, self.scalars[-1]
        if update.rank is None:
            value = update.scaled.logarithm(*self.scalars) if update.scaled else total
            code: Block = (update.accumulation.combine(value),)
            for guard in reversed(update.point_guards):
                code = (If(guard, code),)
            return code
        source = walk.substitute((update.statement.node,), update.loop_values)
        z = affine(total.variable.name) * update.rank.coefficient(Z)
        return (If(Apply(Op.NE, (total, _NO_WINNER)), walk.substitute(source, {Z: z})),)

    def step(self, totals: Sequence[Access], mask: Condition, reads: Mapping[Expr, Expr]) -> Block:
        """The update (x, y, z)."""
        update, gathered = self.update, self.update.accumulation
        parts = [self.reading(expr, reads) for expr in update.expressions]
        tests, (value, *exponent) = parts[: len(update.guards)], parts[len(update.guards) :]
        if mask != TRUE:
            tests.insert(0, Holds(mask))
        if update.scaled:
            return self._scaled_step(update.scaled, totals, tests, value, exponent[0])
        if not tests and update.rank is None:
            return (Reduce(totals[0], gathered.op, value),)

        # Loads stay out of the condition where they can, so that only arithmetic is masked.
        term, old, wanted = self._term, self._old, self._wanted
        test = functools.reduce(_and_then if update.must_mask else _and, tests or [_YES])
        guarded = Select(test, value, gathered.start) if update.must_mask else value
        evaluate = (Assign(wanted, test), Assign(term, guarded), Assign(old, totals[0]))
        if update.rank is None:
            new = Select(wanted, Apply(gathered.op, (old, term)), old)
            return (*evaluate, Assign(totals[0], new))
        return (*evaluate, *self._contest(totals, Index(update.rank)))

    @staticmethod
    def reading(expr: Expr, reads: Mapping[Expr, Expr]) -> Expr:
        """A part of an update, with its operands taken from where they are kept."""
        return _in_any_lane(walk.replace_parts(expr, reads))

    def merge(self, totals: Sequence[Access], others: Sequence[Expr]) -> Block:
        """Takes in what other accumulators of the same point have gathered."""
        update = self.update
        if update.scaled:
            return self._scaled_step(update.scaled, totals, [], others[0], others[1])
        if update.rank is None:
            return (Reduce(totals[0], update.accumulation.op, others[0]),)
        fetch = map(Assign, (self._wanted, self._term, self._old), (_YES, others[0], totals[0]))
        return (*fetch, *self._contest(totals, others[1]))

    def _contest(self, totals: Sequence[Access], rank: Expr) -> Block:
        term, old, wanted, leader = self._term, self._old, self._wanted, self._leader
        better = Apply(Op.LT if self.update.accumulation.op is Op.MIN else Op.GT, (term, old))
        tie = _and(Apply(Op.EQ, (term, old)), Apply(Op.LT, (rank, leader)))
        return (
            Assign(leader, totals[1]),
            Assign(wanted, _and(wanted, Apply(Op.OR, (better, tie)))),
            Assign(totals[0], Select(wanted, term, old)),
            Assign(totals[1], Select(wanted, rank, leader)),
        )

    def _scaled_step(
        self, scaled: Scaled, totals: Sequence[Access], tests: list[Expr], term: Expr, steps: Expr
    ) -> Block:
        """Brings the sum so far and the new term to the larger exponent, and adds them."""
        (total, scale), kind = totals, type_of(term)
        if tests:
            test = functools.reduce(_and_then, tests)
            term, steps = (
                Select(test, term, Const(0.0, kind)),
                Select(test, steps, Const(-math.inf, kind)),
            )
        parts = (
            Apply(Op.MUL, (mantissa, scaled.scale(Apply(Op.SUB, (exponent, self._top)))))
            for mantissa, exponent in ((total, scale), (term, self._steps))
        )
        return (
            Assign(self._steps, steps),
            Assign(self._top, Apply(Op.MAX, (scale, self._steps))),
            Assign(total, Apply(Op.ADD, tuple(parts))),
            Assign(scale, self._top),
        )


def _in_any_lane(expr: Expr) -> Expr:
    """Lanes outside the domain read its scalars too, in no iteration of the source's."""
    if isinstance(expr, Access) and expr.origin:
        life = expr.origin.iteration[: expr.origin.depth]
        if any(value.names() & {X, Y, Z} for _, value in life):
            return Access(expr.variable, span=expr.span)
    return walk.map_operands(expr, _in_any_lane)


def _and(left: Expr, right: Expr) -> Expr:
    return Apply(Op.AND, (left, right))


def _and_then(left: Expr, right: Expr) -> Expr:
    return Select(left, right, Const(False, Scalar.BOOL))
