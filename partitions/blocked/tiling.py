"""The plan for a blocked group of statements.

Every operation belongs to a *point* (x, y), which stands for the element it helps to compute; a
reduction's updates of one point differ in z. Points are grouped in tiles, tiles run as a wavefront,
and in a tile the points run row by row, each with its own operations in source order.

A hoisted update runs before its point, into a private accumulator, at the coarsest level at which
all it reads is finished: at the start of the tile, at the start of the row, or straight after the
point of the same row that it waits for.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from polyopt.nest.affine import Affine, Condition, affine, all_of, at_most
from polyopt.nest.ir import Expr
from polyopt.nest.points import Points
from polyopt.nest.reductions import Accumulation
from polyopt.nest.statements import Statement

X, Y, Z = "point.x", "point.y", "point.z"
TILE_X, TILE_Y = "tile.x", "tile.y"
P, Q = "packed.p", "packed.q"
PANEL = "panel"

Point = tuple[Affine, Affine]


class NotBlockable(Exception):
    """Why some statements cannot take the blocked layout, in words for the user."""


@dataclass(frozen=True)
class TileShape:
    rows: int
    columns: int

    @property
    def corner(self) -> Point:
        return affine(TILE_X) * self.rows, affine(TILE_Y) * self.columns

    def has_row(self, x: Affine | str) -> Condition:
        return all_of(at_most(self.corner[0], x), at_most(x, self.corner[0] + self.rows - 1))

    def has_column(self, y: Affine | str) -> Condition:
        return all_of(at_most(self.corner[1], y), at_most(y, self.corner[1] + self.columns - 1))

    def has(self, x: Affine | str, y: Affine | str) -> Condition:
        return all_of(self.has_row(x), self.has_column(y))


@dataclass(frozen=True, eq=False)
class PackedChannel:
    """Values of an expression of (p, q), stored in panels a tile wide in q, and by p in each.

    If the statements compute those values, each is copied in when its `producer` point is done.
    Otherwise they are all copied in beforehand.
    """

    value: Expr
    filled: Points  # over (p, q)
    extent: Points  # over (panel, p): the rows that may be read, if only into unused lanes
    producer: Point | None


@dataclass(frozen=True)
class Operand:
    """A part of an update that is constant along some axis, and so is used many times.

    One that varies with z lies at `place` in a packed channel. The others are gathered per tile.
    """

    value: Expr
    axes: frozenset[str]
    needed: Points  # over its axes
    producer: Point | None
    channel: int | None = None
    place: Point | None = None


@dataclass(frozen=True)
class Phases:
    """The hoisted updates of one tile, over (x, y, z), by the level at which they are free."""

    tile: Points
    row: Points
    point: Points


@dataclass(frozen=True)
class Hoisted:
    """A reduction, in the coordinates (x, y, z)."""

    statement: Statement
    z: Affine  # from the loop variables
    loop_values: Mapping[str, Affine]  # from the coordinates
    accumulation: Accumulation
    guards: tuple[Expr, ...]
    point_guards: tuple[Expr, ...]  # the same for all of a point's updates, so tested once
    operands: tuple[Operand, ...]
    must_mask: bool  # lanes outside the domain could fault, or read out of bounds
    updates: Points
    first: Points  # each point's first hoisted update, where the accumulator joins the target
    awaited: Affine | None  # the y, from z, of the last point of its row that an update reads
    phases: Phases
    rank: Affine | None  # in a contest, the lowest wins among equal values

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (*self.guards, self.accumulation.value)


@dataclass(frozen=True)
class Tiling:
    statements: tuple[Statement, ...]
    depth: int  # of the loops around it, which are left as they are
    points: Mapping[Statement, Point]
    ordered: tuple[bool, bool]
    shape: TileShape
    hoisted: tuple[Hoisted, ...]
    channels: tuple[PackedChannel, ...]

    @property
    def stragglers(self) -> list[Statement]:
        """The statements as deep as the hoisted ones that are left to run scalar."""
        hoisted = {update.statement for update in self.hoisted}
        return [s for s in self.statements if s not in hoisted and len(s.loops) > self.depth + 2]

    def coordinates(self, statement: Statement) -> dict[str, Affine]:
        return dict(zip((X, Y), self.points[statement], strict=True))
