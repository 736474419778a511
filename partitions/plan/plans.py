"""A plan: the order in which operations run, what they run on, and where their data lies."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from polyopt.nest.affine import TRUE, Affine, Condition
from polyopt.nest.analysis.dependences import Computation, Dependence
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.hashing import hashed_once
from polyopt.nest.ir import Nest, Variable
from polyopt.partitions.lattice.communication import Extension
from polyopt.partitions.lattice.operations import Functions
from polyopt.partitions.plan.batches import Batch
from polyopt.partitions.plan.tiling import Tiling


@dataclass(frozen=True)
class Leaf:
    """What is left of the statements' loops, in source order."""

    statements: tuple[Statement, ...]
    has_lanes: ClassVar[bool] = False  # of its own, which no level around it can then have


@dataclass(frozen=True)
class Series:
    """Groups of statements, one after another."""

    steps: tuple[Step, ...]

    @property
    def statements(self) -> tuple[Statement, ...]:
        return tuple(statement for step in self.steps for statement in step.statements)


@dataclass(frozen=True)
class Level:
    """One function of the hierarchy. Cells of time run in order; those of space are independent.

    `carried` are the dependences that join its cells. The targets in `accumulated` gather in
    registers until the level's last cell is done, and then the `contests` are decided. Lanes that
    go `in_step` span at most so many cells, and are used only at sizes where `apart` holds. Threads
    take `grain` cells at a time. The cells of a `batch` are whole problems, one in each lane.
    """

    kind: Literal["time", "space"]
    functions: Functions
    inner: Step
    carried: tuple[Dependence, ...] = ()
    alternatives: tuple[Extension, ...] = ()
    threads: bool = False
    vector: bool = False
    accumulated: frozenset[tuple[Statement, Reference]] = frozenset()
    remarks: tuple[str, ...] = ()
    contests: frozenset[Statement] = frozenset()
    in_step: int = 0
    apart: Condition = TRUE
    grain: int = 1
    batch: Batch | None = None

    @property
    def statements(self) -> tuple[Statement, ...]:
        return tuple(self.functions)

    @property
    def gathered(self) -> frozenset[tuple[Statement, Reference]]:
        """The references to what its lanes leave alone until they are done."""
        deferred = ((s, each) for s in self.contests for each in s.contested)
        return self.accumulated.union(deferred)


Step = Leaf | Series | Level | Tiling


@dataclass(frozen=True)
class CopiedChannel:
    """A copy of an array, kept current by every write, in which some reads have unit stride.

    `axes` give the place of an element in the copy, from the names in `subscript_names`.
    """

    array: Variable
    axes: tuple[Affine, ...]
    reads: tuple[tuple[Statement, Reference], ...]

    def place(self, subscripts: tuple[Affine, ...]) -> tuple[Affine, ...]:
        return _along(self.axes, self.array, subscripts)


@hashed_once
@dataclass(frozen=True)
class Contraction:
    """A local array stored along new axes, with the first one folded onto `period` lines.

    Each time round, the last axis slides back by `shift`.
    """

    array: Variable
    axes: tuple[Affine, ...]
    period: int
    shift: int

    def coordinates(self, subscripts: tuple[Affine, ...]) -> tuple[Affine, ...]:
        return _along(self.axes, self.array, subscripts)

    def place(self, subscripts: tuple[Affine, ...]) -> tuple[Affine, ...]:
        first, *middle, last = self.coordinates(subscripts)
        return (first % self.period, *middle, last - first // self.period * self.shift)


def _along(
    axes: tuple[Affine, ...], array: Variable, subscripts: tuple[Affine, ...]
) -> tuple[Affine, ...]:
    values = dict(zip(subscript_names(array), subscripts, strict=True))
    return tuple(axis.substitute(values) for axis in axes)


def subscript_names(array: Variable) -> list[str]:
    return [f"axis.{axis}" for axis in range(len(array.shape))]


@dataclass(frozen=True)
class Region:
    """The plan for one outermost loop, or for a statement outside all loops."""

    layout: str
    step: Step
    channels: tuple[CopiedChannel, ...] = ()
    contractions: tuple[Contraction, ...] = ()
    folded: tuple[Variable, ...] = ()  # private arrays, of which a thread has one copy at a time


@dataclass(frozen=True)
class Candidate:
    """A layout that was considered for a region: its predicted cost, or why it does not apply."""

    layout: str
    region: Region | None
    cycles: float | None = None
    obstacle: str | None = None


# A nest, after the pass of that name.
Snapshot = tuple[str, Nest]


@dataclass(frozen=True)
class Plan:
    computation: Computation
    regions: tuple[Region, ...]
    candidates: Mapping[int, tuple[Candidate, ...]]  # by the index of the region
    rewrites: tuple[Snapshot, ...] = ()  # those that the planner chose to make

    @property
    def layout(self) -> str:
        """The most elaborate layout of any region."""
        used = {region.layout for region in self.regions}
        return next((each for each in ("blocked", "channels") if each in used), "source")


def series(steps: list[Step]) -> Step:
    return steps[0] if len(steps) == 1 else Series(tuple(steps))


def descend(step: Step, outer: tuple[Level, ...] = ()) -> Iterator[tuple[Step, tuple[Level, ...]]]:
    """Every step of a tree, with the levels around it."""
    yield step, outer
    if isinstance(step, Level):
        yield from descend(step.inner, (*outer, step))
    elif isinstance(step, Series):
        for each in step.steps:
            yield from descend(each, outer)
