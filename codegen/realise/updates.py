"""One hoisted reduction within a tile: where its accumulators and operands are."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from polyopt.base.machine import LINE_BYTES
from polyopt.base.scalars import Scalar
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
from polyopt.partitions.layouts.products.listing import lookups
from polyopt.partitions.plan.tiling import (
    TILE_Y,
    Hoisted,
    InnerAxis,
    Operand,
    TileShape,
    X,
    Y,
    names_of,
)

ROW, LANE = "tile.row", "tile.lane"


class UpdateCode(Accumulator):
    def __init__(
        self, update: Hoisted, shape: TileShape, panels: Sequence[Panels], scratch: Scratch
    ) -> None:
        super().__init__(update, scratch)
        self.shape, self.panels = shape, panels
        self._accumulators = {
            self._buffer(wanted, start.type, {X, Y}, update.kept): start
            for wanted, start in self.starts.items()
        }
        self._gathered = {
            each.value: self._buffer("operand", type_of(each.value), each.axes, each.inner)
            for each in update.operands
            if each.place is None
        }
        # The accumulators of the point (x, y) in the tile.
        self.totals = [self._in_tile(each, {X, Y}, update.kept) for each in self._accumulators]

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (*self._accumulators, *self._gathered.values())

    def prepare(self, given: Points) -> Block:
        """Starts the accumulators, and gathers the operands that do not vary along z."""
        code = tuple(node for each in self._accumulators.items() for node in _filled(*each))
        for operand in self.update.operands:
            if buffer := self._gathered.get(operand.value):
                needed = (operand.needed & self.shape.has(X, Y)).without({X, Y} - operand.axes)
                copy = Assign(self._in_tile(buffer, operand.axes, operand.inner), operand.value)
                code += _filled(buffer, Const(buffer.type.number(1), buffer.type))
                code += scan_set(
                    [*sorted(operand.axes), *names_of(operand.inner)], needed, given, (copy,)
                )
        return code

    def check_lookups(self, given: Points) -> Block:
        """Before any tile runs, as a channel's subscripts are not tested where they are used."""
        found = {each: o for o in self.update.operands for each in lookups(o)}
        code: Block = ()
        for access, operand in found.items():
            read = Assign(self.scratch.scalar("looked.up", type_of(access)), access)
            needed = operand.needed.without(operand.axes)
            code += scan_set(names_of(operand.inner), needed, given, (read,))
        return code

    def reads(self, known_panels: Mapping[Affine, Affine]) -> dict[Expr, Expr]:
        """Where each operand is found. `known_panels` gives the panel for some values of q."""
        return {each.value: self.read(each, known_panels) for each in self.update.operands}

    def read(self, operand: Operand, known_panels: Mapping[Affine, Affine]) -> Expr:
        if operand.channel is None or operand.place is None:
            return self._in_tile(self._gathered[operand.value], operand.axes, operand.inner)
        p, q = operand.place
        panel = affine(TILE_Y) if Y in operand.axes else known_panels.get(q)
        return self.panels[operand.channel].element(operand.subscripts, p, q, panel)

    def _buffer(
        self, wanted: str, kind: Scalar, axes: Collection[str], inner: Sequence[InnerAxis]
    ) -> Variable:
        """A row's values lie together. Padding spreads those of a point over the cache's sets."""
        padding = LINE_BYTES // kind.size * bool(inner)
        extents = {X: affine(self.shape.rows), Y: affine(self.shape.columns + padding)}
        return self.scratch.array(wanted, kind, _ordered(extents, axes, [a.extent for a in inner]))

    def _in_tile(
        self, buffer: Variable, axes: Collection[str], inner: Sequence[InnerAxis]
    ) -> Access:
        places = {a: affine(a) - low for a, low in zip((X, Y), self.shape.corner, strict=True)}
        return walk.element(buffer, *_ordered(places, axes, [affine(a.name) for a in inner]))


def _ordered(
    values: Mapping[str, Affine], axes: Collection[str], inner: Sequence[Affine]
) -> list[Affine]:
    return [*[values[X]] * (X in axes), *inner, *[values[Y]] * (Y in axes)]


def counted(name: str, count: Affine | int, mode: Mode, body: Block) -> Loop:
    return Loop(name, affine(0), affine(count), 1, body, mode=mode)


def along(axes: Sequence[InnerAxis], body: Block) -> Block:
    for axis in reversed(axes):
        body = (counted(axis.name, axis.extent, Mode.SERIAL, body),)
    return body


def _filled(buffer: Variable, value: Const) -> Block:
    middle = (f"tile.axis{at}" for at in range(len(buffer.shape) - 2))
    names = (ROW, *middle, LANE)[-len(buffer.shape) :]
    body: Block = (Assign(walk.element(buffer, *map(affine, names)), value),)
    for name, extent in reversed(list(zip(names, buffer.shape, strict=True))):
        body = (counted(name, extent, Mode.VECTOR if name == LANE else Mode.SERIAL, body),)
    return body
