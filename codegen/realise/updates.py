"""One hoisted reduction within a tile: its accumulators, operands, and the code of an update."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Mapping, Sequence

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.panels import Panels
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Affine, Condition, affine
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
    Loop,
    Mode,
    Reduce,
    Select,
    Variable,
    type_of,
)
from polyopt.nest.points import Points
from polyopt.nest.scanning import scan_set
from polyopt.partitions.blocked.encodings import Scaled
from polyopt.partitions.blocked.tiling import TILE_Y, Hoisted, Operand, TileShape, X, Y, Z

ROW, LANE = "tile.row", "tile.lane"
_YES, _NO_WINNER = Const(True, Scalar.BOOL), Const(Scalar.I64.highest, Scalar.I64)


class UpdateCode:
    def __init__(
        self, update: Hoisted, shape: TileShape, panels: Sequence[Panels], scratch: Scratch
    ) -> None:
        self.update, self.shape, self.panels, self.scratch = update, shape, panels, scratch
        name = update.accumulation.reduction.target.variable.name
        extents = {X: shape.rows, Y: shape.columns}
        starts = {f"{name}.partial": update.accumulation.start}
        if update.rank is not None:
            starts[f"{name}.winner"] = _NO_WINNER
        if update.scaled:
            kind = update.accumulation.type
            starts = {f"{name}.partial": Const(0.0, kind), f"{name}.scale": Const(-math.inf, kind)}
        self._accumulators = {
            scratch.array(wanted, start.type, [*extents.values()]): start
            for wanted, start in starts.items()
        }
        self._gathered = {
            each.value: scratch.array(
                "operand", type_of(each.value), [n for a, n in extents.items() if a in each.axes]
            )
            for each in update.operands
            if each.place is None
        }
        # The accumulators of the point (x, y): in the tile, and as scalars while the point runs.
        self.totals = [self._in_tile(each, {X, Y}) for each in self._accumulators]
        self.scalars = [scratch.scalar(f"{v.name}.here", v.type) for v in self._accumulators]
        kind = update.accumulation.type
        self._term, self._old = scratch.scalar("term", kind), scratch.scalar("old", kind)
        self._wanted = scratch.scalar("wanted", Scalar.BOOL)
        self._leader = scratch.scalar("leader", Scalar.I64)
        self._steps, self._top = scratch.scalar("steps", kind), scratch.scalar("top", kind)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (*self._accumulators, *self._gathered.values())

    def prepare(self, given: Points) -> Block:
        """Starts the accumulators, and gathers the operands that do not vary along z."""
        code = tuple(node for each in self._accumulators.items() for node in _filled(*each))
        for operand in self.update.operands:
            if buffer := self._gathered.get(operand.value):
                needed = (operand.needed & self.shape.has(X, Y)).without({X, Y} - operand.axes)
                copy = Assign(self._in_tile(buffer, operand.axes), operand.value)
                code += _filled(buffer, Const(buffer.type.number(1), buffer.type))
                code += scan_set(sorted(operand.axes), needed, given, (copy,))
        return code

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

    def reads(self, known_panels: Mapping[Affine, Affine]) -> dict[Expr, Expr]:
        """Where each operand is found. `known_panels` gives the panel for some values of q."""
        return {each.value: self.read(each, known_panels) for each in self.update.operands}

    def step(self, totals: Sequence[Access], mask: Condition, reads: Mapping[Expr, Expr]) -> Block:
        """The update (x, y, z)."""
        update, gathered = self.update, self.update.accumulation
        parts = [walk.replace_parts(expr, reads) for expr in update.expressions]
        tests, (value, *exponent) = parts[: len(update.guards)], parts[len(update.guards) :]
        if mask != TRUE:
            tests.insert(0, Holds(mask))
        if update.scaled:
            return self._scaled_step(update.scaled, totals, tests, value, exponent[0])
        if not tests and update.rank is None:
            return (Reduce(totals[0], gathered.op, value),)

        # Loads stay out of the condition where they can, so that only arithmetic is masked.
        term, old, wanted, leader = self._term, self._old, self._wanted, self._leader
        test = functools.reduce(_and_then if update.must_mask else _and, tests or [_YES])
        guarded = Select(test, value, gathered.start) if update.must_mask else value
        evaluate = (Assign(wanted, test), Assign(term, guarded), Assign(old, totals[0]))
        if update.rank is None:
            new = Select(wanted, Apply(gathered.op, (old, term)), old)
            return (*evaluate, Assign(totals[0], new))
        rank = Index(update.rank)
        better = Apply(Op.LT if gathered.op is Op.MIN else Op.GT, (term, old))
        tie = _and(Apply(Op.EQ, (term, old)), Apply(Op.LT, (rank, leader)))
        return (
            *evaluate,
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

    def read(self, operand: Operand, known_panels: Mapping[Affine, Affine]) -> Expr:
        if operand.channel is None or operand.place is None:
            return self._in_tile(self._gathered[operand.value], operand.axes)
        p, q = operand.place
        panel = affine(TILE_Y) if Y in operand.axes else known_panels.get(q)
        return self.panels[operand.channel].element(p, q, panel)

    def _in_tile(self, buffer: Variable, axes: Collection[str]) -> Access:
        corner = zip((X, Y), self.shape.corner, strict=True)
        return walk.element(buffer, *(affine(a) - low for a, low in corner if a in axes))


def counted(name: str, count: int, mode: Mode, body: Block) -> Loop:
    return Loop(name, affine(0), affine(count), 1, body, mode=mode)


def _filled(buffer: Variable, value: Const) -> Block:
    names = (ROW, LANE)[-len(buffer.shape) :]
    body: Block = (Assign(walk.element(buffer, *map(affine, names)), value),)
    for name, extent in reversed(list(zip(names, buffer.shape, strict=True))):
        body = (counted(name, extent.constant, Mode.VECTOR if name == LANE else Mode.SERIAL, body),)
    return body


def _and(left: Expr, right: Expr) -> Expr:
    return Apply(Op.AND, (left, right))


def _and_then(left: Expr, right: Expr) -> Expr:
    return Select(left, right, Const(False, Scalar.BOOL))
