"""One hoisted reduction within a tile: where its accumulators and operands are."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from polyopt.codegen.realise.accumulators import Accumulator
from polyopt.codegen.realise.panels import Panels
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    Const,
    Expr,
    Loop,
    Mode,
    Variable,
    type_of,
)
from polyopt.nest.points import Points
from polyopt.nest.scanning import scan_set
from polyopt.partitions.plan.tiling import TILE_Y, Hoisted, Operand, TileShape, X, Y

ROW, LANE = "tile.row", "tile.lane"


class UpdateCode(Accumulator):
    def __init__(
        self, update: Hoisted, shape: TileShape, panels: Sequence[Panels], scratch: Scratch
    ) -> None:
        super().__init__(update, scratch)
        self.shape, self.panels = shape, panels
        extents = {X: shape.rows, Y: shape.columns}
        self._accumulators = {
            scratch.array(wanted, start.type, [*extents.values()]): start
            for wanted, start in self.starts.items()
        }
        self._gathered = {
            each.value: scratch.array(
                "operand", type_of(each.value), [n for a, n in extents.items() if a in each.axes]
            )
            for each in update.operands
            if each.place is None
        }
        # The accumulators of the point (x, y) in the tile.
        self.totals = [self._in_tile(each, {X, Y}) for each in self._accumulators]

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

    def reads(self, known_panels: Mapping[Affine, Affine]) -> dict[Expr, Expr]:
        """Where each operand is found. `known_panels` gives the panel for some values of q."""
        return {each.value: self.read(each, known_panels) for each in self.update.operands}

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
