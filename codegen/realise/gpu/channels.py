"""Packed channels in a GPU's global memory, where the threads of a warp read along a row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from polyopt.codegen.realise.gpu.names import Names
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine
from polyopt.nest.ir import Access, Assign, Axis, Block, Holds, If, Loop, Mode, Variable, type_of
from polyopt.nest.points import Points
from polyopt.nest.storage import Storage
from polyopt.partitions.plan.tiling import PANEL, P, PackedChannel, Q

_COLUMN = "packed.column"


@dataclass(frozen=True)
class GlobalChannel:
    """Every panel has the same rows, so an address needs no table."""

    channel: PackedChannel
    values: Variable
    first_panel: Affine
    first_row: Affine

    @classmethod
    def allocate(
        cls, channel: PackedChannel, width: int, outer: Sequence[str], names: Names
    ) -> GlobalChannel:
        scratch = names.scratch
        axes = [affine(PANEL), affine(P)]
        (panel, row), (count, rows) = channel.extent.box(axes, [PANEL, P])
        origin = names.let("first.panel", panel), names.let("first.row", row)
        shape = names.let("panels", count), names.let("rows", rows)
        values = scratch.array(channel.name, type_of(channel.value), (*shape, width))
        _, (count, rows) = channel.extent.without(outer).box(axes, [PANEL, P])
        panels = Axis(PANEL, affine(0), count, ordered=False)
        scratch.storage.append(Storage(values.name, values.type, (rows, affine(width)), panels))
        return cls(channel, values, *origin)

    @property
    def width(self) -> int:
        return self.values.shape[-1].constant

    def element(self, panel: Affine, p: Affine, column: Affine) -> Access:
        return walk.element(self.values, panel - self.first_panel, p - self.first_row, column)

    def copy(self) -> Assign:
        """Of the value at (p, q)."""
        q = affine(Q)
        return Assign(self.element(q // self.width, affine(P), q % self.width), self.channel.value)

    def fill(self, given: Points) -> Block:
        """Values that no point produces are copied in beforehand."""
        if self.channel.producer:
            return ()
        panel, p, column = map(affine, (PANEL, P, _COLUMN))
        copy = Assign(self.element(panel, p, column), self.channel.value)
        guarded = If(Holds(self.channel.filled.condition(given)), (copy,))
        body = walk.substitute((guarded,), {Q: panel * self.width + column})
        starts = (self.first_panel, self.first_row, affine(0))
        for name, start, count in zip(
            (_COLUMN, P, PANEL), starts[::-1], self.values.shape[::-1], strict=True
        ):
            body = (Loop(name, start, start + count, 1, body, mode=Mode.THREADS),)
        return body
