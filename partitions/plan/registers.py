"""The finest cell of a tensor contraction: a block of its target that stays in vector registers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from polyopt.nest.affine import Affine
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.partitions.plan.plans import Leaf, Step, descend


@dataclass(frozen=True)
class Side:
    """A loop that goes from `first` to `last`, in blocks of a `size`."""

    variable: str
    first: Affine
    last: Affine
    size: int

    def block(self, size: int | None = None) -> Affine:
        return (-self.first + self.variable) // (size or self.size)


@dataclass(frozen=True)
class RegisterTile(Leaf):
    """One reduction's updates of a block of `rows` and `columns`, for all values of its `depth`.

    The levels around it fix every other loop. Of a depth loop in `chunks` it has one block. The
    `vectors` are the reads that move along the columns, and all rows share them. Giving them unit
    stride takes so many elements `copied` into channels.
    """

    has_lanes: ClassVar[bool] = True

    rows: Side
    columns: Side
    depth: tuple[str, ...]
    chunks: Mapping[str, Side]
    vectors: tuple[Reference, ...]
    lanes: int
    copied: float

    @property
    def statement(self) -> Statement:
        return self.statements[0]

    @property
    def heights(self) -> tuple[int, ...]:
        """A short block takes the least of these. Fewer rows would only wait for each other."""
        return tuple(dict.fromkeys((self.rows.size, max(self.rows.size * 2 // 3, 1))))


def register_tiles(step: Step) -> list[RegisterTile]:
    return [each for each, _ in descend(step) if isinstance(each, RegisterTile)]
