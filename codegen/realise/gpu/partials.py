"""One hoisted reduction on a GPU: its partial results in global memory, and its operands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from polyopt.codegen.realise.accumulators import Accumulator
from polyopt.codegen.realise.gpu.channels import GlobalChannel
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine
from polyopt.nest.ir import Access, Assign, Block, Const, Expr
from polyopt.nest.points import Points
from polyopt.partitions.plan.tiling import TILE_X, TILE_Y, Hoisted, Operand, TileShape, X, Y, Z


class Partials(Accumulator):
    """Each block that shares a tile's free updates leaves its sums in a slot of `arrays`."""

    def __init__(
        self,
        update: Hoisted,
        shape: TileShape,
        channels: Sequence[GlobalChannel],
        slots: Affine,
        scratch: Scratch,
    ) -> None:
        super().__init__(update, scratch)
        self.shape, self.channels = shape, channels
        extents = (slots, shape.rows, shape.columns)
        self.arrays = [scratch.array(n, start.type, extents) for n, start in self.starts.items()]
        self.packed = [each for each in update.operands if each.place]
        self.gathered = [each for each in update.operands if not each.place]

    @property
    def left(self) -> Points:
        """A tile's updates that are not free for it."""
        return (self.update.updates & self.shape.has(X, Y)) - self.update.phases.tile

    def in_slot(self, slot: Affine) -> list[Access]:
        """The accumulators of the point (x, y)."""
        top, left = self.shape.corner
        return [walk.element(a, slot, affine(X) - top, affine(Y) - left) for a in self.arrays]

    def start(self, totals: Sequence[Access]) -> Block:
        return tuple(map(Assign, totals, self.starts.values()))

    def offset(self, operand: Operand) -> Affine:
        """A packed operand's column in its panel, for the point (x, y)."""
        top, left = self.shape.corner
        return affine(X) - top if X in operand.axes else affine(Y) - left

    def in_channel(self, operand: Operand, z: Affine, column: Affine) -> Access:
        assert operand.channel is not None and operand.place
        panel = affine(TILE_X if X in operand.axes else TILE_Y)
        row = operand.place[0].substitute({Z: z})
        return self.channels[operand.channel].element(panel, row, column)

    def gather(self, places: Mapping[Expr, Access], given: Points) -> Block:
        """Evaluates, for (x, y), those operands that do not vary along z and have a place."""
        code: Block = ()
        for each in self.gathered:
            if place := places.get(each.value):
                kind = place.variable.type
                code += (Assign(place, Const(kind.number(1), kind)),)
                code += walk.when(each.needed.condition(given), (Assign(place, each.value),))
        return code
