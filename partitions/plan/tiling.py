"""The plan for a blocked group of statements.

Every operation belongs to a *point* (x, y), which stands for the element it helps to compute; a
reduction's updates of one point differ in z. Points are grouped in nested cells: a tile has
strips of a few rows, a strip has rows, and a row has runs of a few points. Tiles run as a
wavefront and the finer cells in order, each point with its own operations in source order.

A hoisted update runs before its point, into a private accumulator, at the coarsest level at which
all it reads is finished: at the start of the tile, the strip or the row; or after the run of its
own row that it waits for; or, if it waits for its own run, just before the point.

A reduction of more than three loops has *inner axes* too. A point then holds a small tensor, and
each update (x, y, z) stands for one at every place along them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from polyopt.nest import walk
from polyopt.nest.affine import Affine, Condition, affine, all_of, at_most, equal
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Expr, Loop, Variable
from polyopt.nest.points import Points
from polyopt.nest.rewrites.accumulation import Accumulation
from polyopt.partitions.plan.encodings import Scaled

X, Y, Z = "point.x", "point.y", "point.z"
TILE_X, TILE_Y, STRIP, RUN = "tile.x", "tile.y", "tile.strip", "tile.run"
P, Q = "packed.p", "packed.q"
PANEL = "packed.panel"

Point = tuple[Affine, Affine]


class NotBlockable(Exception):
    """Why some statements cannot take the blocked layout, in words for the user."""


@dataclass(frozen=True)
class TileShape:
    """The points in a tile, the rows in a strip, and the points in a run."""

    rows: int
    columns: int
    strip: int
    run: int

    @property
    def corner(self) -> Point:
        return affine(TILE_X) * self.rows, affine(TILE_Y) * self.columns

    def has_row(self, x: Affine | str) -> Condition:
        return _in_cell(x, TILE_X, self.rows)

    def has_column(self, y: Affine | str) -> Condition:
        return _in_cell(y, TILE_Y, self.columns)

    def has_in_strip(self, x: Affine | str) -> Condition:
        return _in_cell(x, STRIP, self.strip)

    def has_in_run(self, y: Affine | str) -> Condition:
        return _in_cell(y, RUN, self.run)

    def has(self, x: Affine | str, y: Affine | str) -> Condition:
        return all_of(self.has_row(x), self.has_column(y))


def _in_cell(value: Affine | str, cell: str, size: int) -> Condition:
    first = affine(cell) * size
    return all_of(at_most(first, value), at_most(value, first + size - 1))


def at_worst(value: Affine, box: Mapping[str, tuple[Affine, Affine]]) -> Affine:
    """The least of a linear expression, as each name goes from its first to its last value."""
    return value.substitute({name: ends[value.coefficient(name) < 0] for name, ends in box.items()})


@dataclass(frozen=True)
class InnerAxis:
    """A loop of the same length at every update, whose iterations `name` numbers from 0.

    Like x, y and z, its `kind` may be "rows", "columns" or "depth". Else it is a "batch".
    """

    name: str
    loop: Loop
    kind: str

    @property
    def extent(self) -> Affine:
        return (self.loop.stop - self.loop.start) * self.loop.step

    @property
    def value(self) -> Affine:
        """Of the loop's variable."""
        return self.loop.start + affine(self.name) * self.loop.step

    @property
    def position(self) -> Affine:
        """From the loop's variable."""
        return (affine(self.loop.variable) - self.loop.start) * self.loop.step


def names_of(axes: Iterable[InnerAxis]) -> tuple[str, ...]:
    return tuple(each.name for each in axes)


def box_of(axes: Iterable[InnerAxis]) -> Condition:
    return all_of(*(all_of(at_most(0, a.name), at_most(a.name, a.extent - 1)) for a in axes))


@dataclass(frozen=True, eq=False)
class PackedChannel:
    """Values of an expression of (p, q), stored in panels a tile wide in q, and by p in each.

    If the statements compute those values, each is copied in when its `producer` point is done.
    Otherwise they are all copied in beforehand. Each place on its `inner` axes has its own panels.
    """

    value: Expr
    filled: Points  # over (p, q) and the inner axes
    extent: Points  # over (panel, p): the rows that may be read, if only into unused lanes
    producer: Point | None
    inner: tuple[InnerAxis, ...] = ()

    @property
    def name(self) -> str:
        source = next(walk.accesses(self.value), None)
        return f"{source.variable.name if source else 'values'}.packed"


@dataclass(frozen=True)
class Operand:
    """A part of an update that is constant along some axis, and so is used many times.

    One that varies with z lies at `place` in a packed channel. The others are gathered per tile.
    """

    value: Expr
    axes: frozenset[str]
    needed: Points  # over its axes, and the inner ones
    producer: Point | None
    inner: tuple[InnerAxis, ...] = ()  # those that it varies along
    channel: int | None = None
    place: Point | None = None
    subscripts: tuple[Expr, ...] = ()  # on the channel's inner axes


@dataclass(frozen=True)
class Phases:
    """The hoisted updates of one tile, over (x, y, z), by the level at which they are free."""

    tile: Points
    strip: Points
    row: Points
    run: Points
    point: Points

    @property
    def coarsest_first(self) -> tuple[Points, ...]:
        return self.tile, self.strip, self.row, self.run, self.point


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
    producers: tuple[Point, ...]  # of all the computed elements that an update reads
    must_mask: bool  # lanes outside the domain could fault, or read out of bounds
    updates: Points
    first: Points  # each point's first hoisted update, where the accumulator joins the target
    awaited: Affine | None  # the y, from z, of the last point of its row that an update reads
    phases: Phases
    rank: Affine | None  # in a contest, the lowest wins among equal values
    scaled: Scaled | None  # what is accumulated instead, if the values are logarithms
    inner: tuple[InnerAxis, ...] = ()  # which its sets of updates leave out

    @property
    def kept(self) -> tuple[InnerAxis, ...]:
        """The inner axes along which a point has its accumulators."""
        return tuple(each for each in self.inner if each.kind != "depth")

    @property
    def summed(self) -> tuple[InnerAxis, ...]:
        return tuple(each for each in self.inner if each.kind == "depth")

    @property
    def joins(self) -> Points:
        """The first update of each accumulator, along the inner axes too."""
        return self.first & box_of(self.kept) & all_of(*(equal(a.name, 0) for a in self.summed))

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (*self.guards, *accumulated_values(self.accumulation, self.scaled))


def accumulated_values(accumulation: Accumulation, scaled: Scaled | None) -> tuple[Expr, ...]:
    return (scaled.mantissa, scaled.exponent) if scaled else (accumulation.value,)


@dataclass(frozen=True)
class Tiling:
    statements: tuple[Statement, ...]
    depth: int  # of the loops around it, which are left as they are
    points: Mapping[Statement, Point]
    ordered: tuple[bool, bool]
    shape: TileShape
    hoisted: tuple[Hoisted, ...]
    channels: tuple[PackedChannel, ...]
    on_gpu: bool = False  # where a tile's points go by diagonals, and its only cells are those
    folded: tuple[Variable, ...] = ()  # private arrays, of which a tile has one copy at a time

    @property
    def inner(self) -> tuple[InnerAxis, ...]:
        return tuple(each for update in self.hoisted for each in update.inner)

    @property
    def stragglers(self) -> list[Statement]:
        """The statements that are not hoisted, though they have as many long loops."""
        hoisted = {update.statement for update in self.hoisted}
        short = {each.extent for each in self.inner}

        def long_loops(statement: Statement) -> int:
            lengths = ((e.stop - e.start) * e.step for e in statement.loops[self.depth :])
            return sum(each not in short for each in lengths)

        return [s for s in self.statements if s not in hoisted and long_loops(s) > 2]

    def coordinates(self, statement: Statement) -> dict[str, Affine]:
        return dict(zip((X, Y), self.points[statement], strict=True))
