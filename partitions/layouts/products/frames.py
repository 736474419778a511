"""A reduction's loops as a tensor contraction: three main ones, and inner axes.

The producer-consumer sets of its reads say what each direction is for. One that stays inside a
set's data-access partition reuses that set's values.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, all_of, at_most
from polyopt.nest.analysis.statements import Reference, Statement, Use
from polyopt.nest.ir import Index, Loop
from polyopt.partitions.lattice import Partition, communication
from polyopt.partitions.lattice.communication import ProducerConsumerSet
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.geometry import trip_counts
from polyopt.partitions.plan.tiling import InnerAxis, Point

_SHORTEST, _DWARFING = 16, 8


@dataclass(frozen=True)
class Read:
    """A set, and the functions of its data-access partition on the statement that consumes it.

    `alone` are those of the consumer without the producers, which number the elements it reads.
    """

    members: ProducerConsumerSet
    whole: tuple[Affine, ...]
    alone: tuple[Affine, ...]

    @property
    def reference(self) -> Reference:
        return self.members.consumer[1]


@dataclass(frozen=True)
class Frame:
    """At fixed values of its `inner` loops, a reduction along one of three into a plane."""

    statement: Statement
    variables: tuple[str, ...]
    inner: tuple[Loop, ...]
    reads: tuple[Read, ...]

    def partition(self, values: Iterable[Affine]) -> Partition:
        return Partition.over(self.variables, values)

    @property
    def target(self) -> Partition:
        return self.partition(filter(None, target_of(self.statement).element))

    @property
    def regular_reads(self) -> list[Read]:
        """Those that the main loops move through an array in straight lines."""
        return [each for each in self.reads if _is_linear(each.reference, self.variables)]

    @property
    def is_long(self) -> bool:
        """Whether its main loops dwarf its inner ones, or are long enough for a recurrence."""
        trips = _trips(self.statement)
        shortest = min(trips[name] for name in self.variables)
        recurs = any(each.members.producers for each in self.reads)
        limits = (_SHORTEST if recurs else trips[each.variable] * _DWARFING for each in self.inner)
        return shortest >= max(limits, default=0)

    def inner_axes(self, point: Point) -> tuple[InnerAxis, ...]:
        """In the order in which their loops nest around a sweep."""
        kept = _names(target_of(self.statement))
        rows, columns = (
            {
                name
                for each in self.regular_reads
                if self.partition(each.alone) <= self.partition([axis])
                for name in _names(each.reference)
            }
            for axis in point
        )
        classes = {
            "batch": kept - (rows ^ columns),
            "columns": kept & (columns - rows),
            "rows": kept & (rows - columns),
            "depth": {each.variable for each in self.inner} - kept,
        }
        return tuple(
            InnerAxis(f"inner.{at}", loop, kind)
            for kind, names in classes.items()
            for at, loop in enumerate(self.inner)
            if loop.variable in names
        )


def target_of(statement: Statement) -> Reference:
    assert statement.reduction is not None
    target = statement.reduction.target
    return next(each for each in statement.references if each.writes and each.access == target)


def frames(statement: Statement, cell: Cell) -> list[Frame]:
    """The ways to see it as a product."""
    depth = len(cell.outer)
    if statement.reduction is None or len(statement.loops) < depth + 3:
        return []
    loops = statement.loops[depth:]
    found = []
    for inner in _inner_loops(statement, loops):
        variables = tuple(each.variable for each in loops if each not in inner)
        frame = Frame(statement, variables, inner, ())
        if _has_a_plane(frame):
            found.append(frame)
    reads = tuple(_reads(statement, cell)) if found else ()
    return [Frame(statement, each.variables, each.inner, reads) for each in found]


def _inner_loops(statement: Statement, loops: tuple[Loop, ...]) -> list[tuple[Loop, ...]]:
    """The shortest first. The outermost loop is never one, as it can be a level round the tiles."""
    if len(loops) == 3:
        return [()]
    trips = _trips(statement)
    free = [each for each in loops[:0:-1] if _is_rectangular(statement, each)]
    choices = (each[::-1] for each in itertools.combinations(free, len(loops) - 3))
    return sorted(choices, key=lambda inner: math.prod(trips[each.variable] for each in inner))


def _is_rectangular(statement: Statement, loop: Loop) -> bool:
    """Whether the statement runs for all of it, and it is the same whatever the other loops do."""
    bounds = loop.start.names() | loop.stop.names()
    if abs(loop.step) != 1 or not bounds.isdisjoint(statement.variables):
        return False
    done = (affine(loop.variable) - loop.start) * loop.step
    within = all_of(at_most(0, done), at_most(done + 1, (loop.stop - loop.start) * loop.step))
    return statement.domain.without([loop.variable]) & within <= statement.domain


def _has_a_plane(frame: Frame) -> bool:
    """Whether the main loops alone choose among a plane of the target's elements."""
    target, inner = target_of(frame.statement), {each.variable for each in frame.inner}
    if not (_is_linear(target, frame.variables) if inner else target.subscripts):
        return False
    names = [each.names() for each in target.element if each]
    is_mixed = any(each & inner and not each.isdisjoint(frame.variables) for each in names)
    return not is_mixed and _is_linear(target, frame.variables) and frame.target.rank == 2


def _reads(statement: Statement, cell: Cell) -> Iterator[Read]:
    def functions(members: ProducerConsumerSet) -> tuple[Affine, ...]:
        statements = tuple(dict.fromkeys(each for each, _ in members.members))
        partition = members.data_access_partition(statements, cell.outer)
        return tuple(each[statement.name] for each in partition.functions())

    for each in communication.producer_consumer_sets(cell.statements):
        if each.consumer[0] is statement and each.consumer[1].use is Use.READ:
            alone = functions(ProducerConsumerSet(each.consumer, ()))
            yield Read(each, functions(each) if each.producers else alone, alone)


def _is_linear(reference: Reference, variables: Iterable[str]) -> bool:
    """In these variables. The data may give a subscript that they do not change."""
    subscripts = reference.access.subscripts
    return all(
        (isinstance(each, Index) and each.value.is_linear) or walk.names(each).isdisjoint(variables)
        for each in subscripts
    )


def _names(reference: Reference) -> frozenset[str]:
    known = (each.names() for each in reference.element if each)
    return walk.names(reference.access).union(*known)


def _trips(statement: Statement) -> dict[str, float]:
    return dict(zip(statement.variables, trip_counts(statement), strict=True))
