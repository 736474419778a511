"""The schedules of a split nest that give every point of its table a processor of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from polyopt.nest.affine import Affine, Condition, affine, all_of, at_most
from polyopt.nest.analysis.counting import Count, count
from polyopt.nest.analysis.dependences import Computation
from polyopt.nest.analysis.statements import Reference, Statement, Use, extract
from polyopt.nest.ir import Nest
from polyopt.nest.points import union, where
from polyopt.nest.rewrites.expansion import expand
from polyopt.partitions.hardware.splitting.crossings import Crossing, Table, table_hierarchy, tables
from polyopt.partitions.hardware.splitting.fusion import Fused, fuse, with_locals
from polyopt.partitions.lattice import Partition, linear
from polyopt.partitions.lattice.communication import ProducerConsumerSet, producer_consumer_sets
from polyopt.partitions.lattice.operations import Functions, partition_by
from polyopt.partitions.layouts.hierarchy import as_written
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.checker import check_step
from polyopt.partitions.plan.plans import Leaf, Level, Series
from polyopt.partitions.plan.strides import change
from polyopt.partitions.plan.violations import Violation

# Time is `pace * l - g`, where `l` was the table's time and `g` counts its fused loop down.
_PACES = (1, 2, 3)
_STEP = "time step"


@dataclass(frozen=True)
class Link:
    """How a read's value passes from one update that uses it to the next.

    `hop` is the move in space and `delay` the steps that it takes. A delay of 0 is a broadcast.
    """

    statement: Statement
    read: Reference
    hop: tuple[int, ...]
    delay: int


@dataclass(frozen=True)
class Traffic:
    """A producer-consumer set, and the groups of processors that its data never leaves.

    The partition is of the statements that take part in the set. The set is regular at the
    coarsest level if there is more than one such group.
    """

    set: ProducerConsumerSet
    partition: Partition
    regular: bool


@dataclass(frozen=True)
class SplitArchitecture:
    """A table whose reductions are split, on a processor for each of its points.

    `crossings` speak of the original statements, and `nest` is the whole rewritten function. All
    else speaks of `computation`, which is that nest with each processor's scalars as arrays over
    the processors. The array is used afresh for each value of the functions in `outer`.
    """

    crossings: tuple[Crossing, ...]
    nest: Nest
    computation: Computation
    outer: tuple[Functions, ...]
    time: Functions
    space: tuple[Functions, Functions]
    steps: Count
    processors: Count
    traffic: tuple[Traffic, ...]
    links: tuple[Link, ...]

    @property
    def condition(self) -> Condition:
        """The half of the first reduction that is reversed, in the original loop variables."""
        return self.crossings[0].condition

    @property
    def statements(self) -> tuple[Statement, ...]:
        return tuple(self.time)

    @property
    def updates(self) -> tuple[Statement, ...]:
        """The statements of the fused loops."""
        return tuple(each for each in self.time if len(each.loops) > len(self.outer) + 2)

    @property
    def regular(self) -> tuple[ProducerConsumerSet, ...]:
        return tuple(each.set for each in self.traffic if each.regular)

    @property
    def is_systolic(self) -> bool:
        """Whether every link joins neighbours and takes time."""
        return all(each.delay and max(map(abs, each.hop)) <= 1 for each in self.links)

    @property
    def hierarchy(self) -> Level:
        return _hierarchy(self.time, self.space)


def split_architectures(computation: Computation) -> tuple[SplitArchitecture, ...]:
    """For each table that splits, its fastest schedule, and then its fastest systolic one."""
    regions = Cell.whole(computation).by_position(0)
    hierarchy = Series(
        tuple(table_hierarchy(cell) if _may_split(cell) else as_written(cell) for cell in regions)
    )
    return tuple(
        architecture
        for step, cell in zip(hierarchy.steps, regions, strict=True)
        if _may_split(cell)
        for table in tables(step, cell)
        if (fused := fuse(table, hierarchy))
        for architecture in _architectures(table, fused)
    )


def _may_split(cell: Cell) -> bool:
    """A test that needs no analysis: a deep reduction with two reads of what its loops compute."""
    references = [each for statement in cell.statements for each in statement.references]
    computed = {each.variable for each in references if each.writes}
    return any(
        statement.reduction
        and len(statement.loops) >= 3
        and sum(r.use is Use.READ and r.variable in computed for r in statement.references) >= 2
        for statement in cell.statements
    )


def _architectures(table: Table, fused: Fused) -> Iterator[SplitArchitecture]:
    reassociate = table.point.computation.reassociate
    everything = extract(fused.nest.body, {}, reassociate)
    own = [s for s in everything if any(loop is fused.time_loop for loop in s.loops)]
    depth = own[0].variables.index(fused.time_loop.variable)
    private = dict.fromkeys(fused.registers, own[0].variables[: depth + 2])
    computation = expand(Computation(fused.nest, everything, (), private, reassociate), private)
    computation = replace(computation, nest=with_locals(computation.nest))

    cell = Cell.whole(computation).only(computation.statements[everything.index(s)] for s in own)
    for level in range(depth):
        cell = cell.divided(cell.loop(level))
    space = cell.loop(depth), cell.loop(depth + 1)
    traffic: tuple[Traffic, ...] = ()
    for pace in _PACES:
        time = {
            each: space[0][each] * pace - _countdown(each, depth, fused, at < fused.early)
            for at, each in enumerate(cell.statements)
        }
        try:
            check_step(_hierarchy(time, space), cell)
        except Violation:
            continue
        is_fastest = not traffic
        traffic = traffic or tuple(_traffic(cell, space))
        found = SplitArchitecture(
            tuple(table.crossings.values()),
            fused.nest,
            computation,
            cell.outer,
            time,
            space,
            _steps(time, depth),
            _processors(cell.statements, depth),
            traffic,
            tuple(_links(time, space, depth)),
        )
        if is_fastest or found.is_systolic:
            yield found
        if found.is_systolic:
            return


def _countdown(statement: Statement, depth: int, fused: Fused, is_early: bool) -> Affine:
    """A statement outside the fused loops shares the step of its point's first or last update."""
    if len(statement.loops) > depth + 2:
        return affine(statement.variables[depth + 2])
    return fused.first if is_early else affine(fused.last)


def _hierarchy(time: Functions, space: Sequence[Functions]) -> Level:
    inner = Level("space", space[1], Leaf(tuple(time)))
    return Level("time", time, Level("space", space[0], inner))


def _steps(time: Functions, depth: int) -> Count:
    """From the first step to the last, with any idle ones between."""
    busy = union(s.domain.image({_STEP: time[s]}, s.variables[depth:]) for s in time)
    first, last = busy.least(_STEP, [_STEP]), busy.greatest(_STEP, [_STEP])
    return count(where(all_of(at_most(first, _STEP), at_most(_STEP, last))), [_STEP])


def _processors(statements: Sequence[Statement], depth: int) -> Count:
    points = union(each.domain.without(each.variables[depth + 2 :]) for each in statements)
    return count(points, statements[0].variables[depth : depth + 2])


def _traffic(cell: Cell, space: Sequence[Functions]) -> Iterator[Traffic]:
    for each in producer_consumer_sets(cell.statements):
        members = tuple(s for s in cell.statements if any(s is m for m, _ in each.members))
        partition = each.communication_partition(members, cell.outer, space)
        yield Traffic(each, partition, partition < partition_by(members, cell.outer))


def _links(time: Functions, space: Sequence[Functions], depth: int) -> Iterator[Link]:
    """One for each read of an update that is reused along a line of processors."""
    for statement in time:
        variables = statement.variables[depth:]
        for read in statement.references if len(variables) == 3 else ():
            if read.writes or not read.subscripts or not all(v.is_linear for v in read.subscripts):
                continue
            reuse = linear.kernel((linear.coefficients(v, variables) for v in read.subscripts), 3)
            if len(reuse) != 1:
                continue
            direction = dict(zip(variables, reuse[0], strict=True))
            delay, *hop = (change(each[statement], direction) or 0 for each in (time, *space))
            if any(hop):
                sign = -1 if delay < 0 else 1
                yield Link(statement, read, tuple(sign * move for move in hop), abs(delay))
