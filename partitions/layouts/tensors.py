"""Tensor contractions with any number of loops, blocked for the registers where they lie.

Each loop is classed by the producer-consumer sets that it stays inside. One that stays inside the
target's is depth. Of the others, one gets the lanes, as columns, and one that stays inside the sets
of all that those lanes load is rows. The rest become levels.

It assumes that the cell's dependences are all that orders its operations.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from polyopt.base.machine import Machine
from polyopt.nest import walk
from polyopt.nest.affine import all_of, at_most
from polyopt.nest.analysis.dependences import Kind
from polyopt.nest.analysis.statements import Reference, Statement, Use
from polyopt.nest.analysis.work import is_costly, widest_bytes
from polyopt.nest.ir import Reduce
from polyopt.nest.points import Points
from polyopt.nest.rewrites.accumulation import accumulation
from polyopt.partitions.cost.scratch import touched
from polyopt.partitions.lattice.communication import producer_consumer_sets
from polyopt.partitions.layouts.hierarchy import nested
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.geometry import operations, trip_counts
from polyopt.partitions.plan.plans import Step
from polyopt.partitions.plan.registers import RegisterTile, Side
from polyopt.partitions.plan.strides import Stride, stride, stride_bytes

_ROWS = 6  # by an eighth of the registers across, which leaves a quarter of them for operands
# What the lanes load is cut down to so many bytes, which then serve all rows from the cache.
_SHARED_BYTES, _MOST_COLUMNS = 192 << 10, 256
_MOST_CHOICES = 4


@functools.lru_cache(maxsize=1024)
def is_contraction(statement: Statement, depth: int) -> bool:
    """Whether from this depth it is a plain reduction of several arrays, into a plane or more."""
    core = statement.core
    if not isinstance(core, Reduce) or statement.guards or len(core.target.subscripts) < 2:
        return False
    arrays = [each for each in statement.references if each.variable.shape]
    named = walk.names(core.target).intersection(statement.variables[depth:])
    return (
        2 <= len(named) < len(statement.variables) - depth
        and len(arrays) >= 3
        and all(each.subscripts and each.reach.certain for each in arrays)
        and all(statement.domain <= each.points for each in arrays)
        and not (walk.can_fault(core.value) or is_costly(core.value))
    )


def register_plans(cell: Cell, machine: Machine) -> Iterator[Step]:
    """The likeliest ways to block a lone contraction, whose outer levels are loops as written."""
    statement, *others = cell.statements
    if others or not is_contraction(statement, len(cell.outer)):
        return
    if any(each.kind is not Kind.REDUCTION for each in cell.dependences):
        return
    tensor = _Tensor.of(cell)
    plans = (tensor.plan(rows, columns, machine) for rows, columns in tensor.planes())
    yield from itertools.islice(filter(None, plans), _MOST_CHOICES)


@dataclass(frozen=True)
class _Tensor:
    """`moves` has, for each reference, the loops that leave its set."""

    cell: Cell
    loops: tuple[str, ...]
    moves: Mapping[Reference, frozenset[str]]
    kept: frozenset[str]

    @classmethod
    def of(cls, cell: Cell) -> _Tensor:
        (statement,) = cell.statements
        loops = statement.variables[len(cell.outer) :]
        moves, kept = {}, frozenset[str]()
        for each in producer_consumer_sets(cell.statements):
            reference = each.consumer[1]
            own = each if reference.writes else replace(each, producers=())
            partition = own.data_access_partition(cell.statements, cell.outer)
            left = frozenset(name for f in partition for name in f.names()).intersection(loops)
            if reference.use is Use.UPDATE:
                kept = left
            else:
                moves[reference] = left
        return cls(cell, loops, moves, kept)

    @property
    def statement(self) -> Statement:
        return self.cell.statements[0]

    @property
    def trips(self) -> dict[str, float]:
        return dict(zip(self.statement.variables, trip_counts(self.statement), strict=True))

    def vectors(self, columns: str) -> tuple[Reference, ...]:
        return tuple(each for each, loops in self.moves.items() if columns in loops)

    def strided(self, columns: str) -> list[Reference]:
        return [e for e in self.vectors(columns) if stride(e, {columns: 1}) is Stride.LARGE]

    def planes(self) -> list[tuple[str, str]]:
        """For each choice of columns the longest rows, and first those that need no copies."""
        found = []
        for columns in (each for each in self.loops if each in self.kept):
            loaded = [self.moves[each] for each in self.vectors(columns)]
            rows = [each for each in self.loops if each in self.kept.difference(*loaded)]
            if loaded and len(loaded) < len(self.moves):
                rows.sort(key=lambda each: (-min(self.trips[each], 8 * _ROWS), self._apart(each)))
                found += [(each, columns) for each in rows[:2]]
        return sorted(found, key=lambda plane: len(self.strided(plane[1])))

    def plan(self, row: str, column: str, machine: Machine) -> Step | None:
        statement, domain = self.statement, self.statement.domain
        assert statement.reduction is not None
        depth = [
            each
            for each in sorted(self.loops, key=self._apart, reverse=True)
            if each not in self.kept and _is_product(domain, [each], [row, column])
        ]
        value = accumulation(statement.reduction, never_empty=True).value
        lanes = machine.vector_bytes // widest_bytes([value])
        lanes = min(lanes, max(1 << int(self.trips[column]).bit_length() - 1, 2))
        plane = domain.without(depth)
        rows = _side(plane.without([column]), row, _ROWS)
        columns = _side(plane.without([row]), column, lanes * machine.vector_registers // 8)
        if not (depth and rows and columns and _is_product(plane, [row], [column])):
            return None
        if not _is_product(domain, depth, [row, column]):
            return None
        others = (each for each in self.loops if each not in (row, column, *depth))
        functions = [
            statement.progress(statement.variables.index(each))
            for each in sorted(others, key=lambda each: each not in self.kept)
        ]
        width = min(self.trips[column], _MOST_COLUMNS)
        if self.trips[column] > _MOST_COLUMNS:
            functions.append(columns.block(_MOST_COLUMNS))
        chunks = self._chunks(depth, [row, column], width * machine.vector_bytes / lanes)
        functions += [each.block() for each in (*chunks.values(), rows, columns)]
        vectors = self.vectors(column)
        copied = sum(map(self._copies, self.strided(column)))
        leaf = RegisterTile(
            (statement,), rows, columns, tuple(depth), chunks, vectors, lanes, copied
        )
        return nested(self.cell, [{statement: each} for each in functions], lambda _: leaf)

    def _chunks(self, depth: list[str], plane: list[str], row_bytes: float) -> dict[str, Side]:
        outermost, *inner = depth
        size = max(
            int(_SHARED_BYTES / row_bytes / math.prod(map(self.trips.__getitem__, inner))), 1
        )
        if size >= self.trips[outermost]:
            return {}
        side = _side(self.statement.domain.without([*inner, *plane]), outermost, size)
        return {outermost: side} if side else {}

    def _copies(self, read: Reference) -> float:
        """A channel is filled once, and then follows each write."""
        region = self.statement.position[0]
        near = (each for each in self.cell.computation.statements if each.position[0] == region)
        writers = (each for each in near if read.variable in walk.written((each.node,)))
        counts = (min(operations(each), operations(self.statement) / _ROWS) for each in writers)
        return touched(self.statement, read) + sum(counts)

    def _apart(self, loop: str) -> float:
        return sum(stride_bytes(each, {loop: 1}, self.statement.sizes) for each in self.moves)


def _is_product(points: Points, first: list[str], second: list[str]) -> bool:
    """Whether the ranges of the first loops are the same for all values of the second."""
    return points.without(first) & points.without(second) <= points


def _side(points: Points, variable: str, size: int) -> Side | None:
    """None if the loop skips values."""
    first, last = points.least(variable, [variable]), points.greatest(variable, [variable])
    between = all_of(at_most(first, variable), at_most(variable, last))
    is_dense = points.without([variable]) & between <= points
    return Side(variable, first, last, size) if is_dense else None
