"""Hierarchies with tiles, for nests that are not products: stencils, sweeps and recurrences.

A permutable band is cut into tiles, which run as a wavefront if they depend on each other. Several
orders within a tile are tried, and distribution of the loop, and the cost model picks among them.

It assumes that a cell's outer levels are loops as written. A band's functions may go in any order,
but none may part the uses of a private scalar. Updates of a reduction may run against the band,
so whether a level is space or time is read from the dependences, never from its place.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from polyopt.base.machine import Machine
from polyopt.nest import walk
from polyopt.nest.analysis.dependences import Kind, crossing
from polyopt.nest.analysis.work import lane_bytes
from polyopt.nest.ir import If, Role
from polyopt.partitions.lattice.operations import Functions
from polyopt.partitions.layouts.bands import outermost_band
from polyopt.partitions.layouts.contractions import RegisterBlocker, leading_contraction
from polyopt.partitions.layouts.hierarchy import alternating, as_written, nested
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.geometry import operations
from polyopt.partitions.plan.plans import Level, Step, descend, series
from polyopt.partitions.plan.registers import register_tiles
from polyopt.partitions.plan.strides import change, stride_penalty

# Tiles are this long along the innermost loop, and by the number of other functions, this wide.
_LONG_BYTES = 4096
_SHORT = {1: (32,), 2: (16, 32), 3: (8, 16, 16)}
# A diagonal that strides through memory is kept short enough to stay in the first-level cache.
_STRIDED_DIAGONAL, _DIAGONALS = 16, 256
_SIDE_BY_SIDE = 8
# The search for a band grows quickly with the number of statements.
_MOST_STATEMENTS = 16
_BESIDE = 1 / 20  # of the operations of a contraction: too few to search tiles for


def has_tiles(step: Step) -> bool:
    levels = (each for each, _ in descend(step) if isinstance(each, Level))
    return any(not value.is_linear for level in levels for value in level.functions.values())


@dataclass(frozen=True)
class BandTiler:
    cycles: Callable[[Step, Cell], float]
    tile: tuple[int, ...] | None
    machine: Machine

    def plan(self, cell: Cell) -> Step:
        """The cheapest hierarchy of a cell whose outer levels are loops as written."""
        return min(self._choices(cell), key=lambda step: self.cycles(step, cell))

    def _choices(self, cell: Cell) -> Iterator[Step]:
        depth = len(cell.outer)
        yield as_written(cell)
        if max(len(each.loops) for each in cell.statements) < depth + 2:
            return
        if not self.machine.is_gpu and (leader := leading_contraction(cell)):
            if register_tiles(blocks := RegisterBlocker(self.cycles, self.machine).plan(cell)):
                yield blocks
                return
            if operations(max(cell.statements, key=operations)) < _BESIDE * operations(leader):
                return
        if len(band := _band(cell)) >= 2:
            yield from self._tilings(cell, band)
        if len(parts := list(cell.cycles())) > 1:
            yield series([self.plan(part) for part in parts])
        elif len(band) < 2 and cell.shared_depth > depth:
            yield cell.level(cell.loop(depth), self.body)

    def body(self, cell: Cell) -> Step:
        return series([self.plan(part) for part in cell.by_position(len(cell.outer))])

    def _tilings(self, cell: Cell, band: list[Functions]) -> Iterator[Step]:
        depth = len(cell.outer)
        busiest = max(cell.statements, key=operations)
        long = _LONG_BYTES // lane_bytes(tuple(each.node for each in cell.statements))
        innermost = {busiest.variables[-1]: 1}
        along = [at for at, f in enumerate(band) if change(f[busiest], innermost)][-1:]

        def in_source_order(inner: Cell) -> Step:
            return as_written(inner, depth)

        written = self._tiles(cell, band, self._sizes(band, along, long), in_source_order)
        yield written

        def penalty(last: int) -> int:
            others = [*cell.outer, *band[:last], *band[last + 1 :]]
            return sum(stride_penalty(each, others) for each in cell.statements)

        last = min(range(len(band)), key=penalty)
        others = band[:last] + band[last + 1 :]
        yield self._tiles(cell, band, self._sizes(band, [last], long), _in_order(others))

        if _has_recurrence(written):
            # A few independent recurrences side by side hide each other's latency.
            free = [at for at, f in enumerate(band) if not crossing(cell.dependences, f)]
            for at in free[-1:]:
                sizes = [_SIDE_BY_SIDE if each == at else long for each in range(len(band))]
                yield self._tiles(cell, band, sizes, _in_order(band[:at] + band[at + 1 :]))

            # Along the diagonals of the last two functions, nothing waits for its neighbour.
            *outer, first, second = band
            diagonal = {each: first[each] + second[each] for each in cell.statements}
            changed = walk.written(tuple(each.node for each in cell.statements))
            local = any(each.shape and each.role is Role.LOCAL for each in changed)
            for length in (long, _STRIDED_DIAGONAL) if local else (_STRIDED_DIAGONAL,):
                sizes = [*(_SHORT[3] + (8,) * len(outer))[: len(outer)], length, _DIAGONALS]
                skewed = [*outer, first, diagonal]
                yield self._tiles(cell, skewed, sizes, _in_order([*outer, diagonal]))

    @staticmethod
    def _sizes(band: Sequence[Functions], along: Sequence[int], long: int) -> list[int]:
        short = iter(_SHORT.get(len(band) - len(along), (8,) * len(band)))
        return [long if at in along else next(short) for at in range(len(band))]

    def _tiles(
        self,
        cell: Cell,
        band: Sequence[Functions],
        sizes: Sequence[int],
        inside: Callable[[Cell], Step],
    ) -> Step:
        if self.tile:
            sizes = [self.tile[min(at, len(self.tile) - 1)] for at in range(len(band))]
        tiles: list[Functions] = [
            {each: value // size for each, value in function.items()}
            for function, size in zip(band, sizes, strict=True)
        ]
        free = [at for at, function in enumerate(band) if not crossing(cell.dependences, function)]
        if free:
            tiles.insert(0, tiles.pop(free[0]))
        else:
            first, second, *rest = tiles
            tiles = [{each: first[each] + second[each] for each in cell.statements}, first, *rest]
        return nested(cell, tiles, inside)


def _in_order(functions: Sequence[Functions]) -> Callable[[Cell], Step]:
    return lambda cell: nested(cell, functions, alternating)


def _band(cell: Cell) -> list[Functions]:
    if len(cell.statements) > _MOST_STATEMENTS or len(cell.components()) > 1:
        return []
    if any(isinstance(each.node, If) and each.node.seldom for each in cell.statements):
        return []  # its loops, which are hidden, make the search slow
    bounds = (loop.start for each in cell.statements for loop in each.loops[len(cell.outer) + 1 :])
    outermost = cell.statements[0].variables[len(cell.outer) :][:1]
    if any(abs(each.coefficient(name)) > _SIDE_BY_SIDE for each in bounds for name in outermost):
        return []  # that loop goes over blocks already
    functions = outermost_band(cell.statements, len(cell.outer), cell.dependences)
    return cell.independent(each for each in functions if not crossing(cell.ties, each))


def _has_recurrence(step: Step) -> bool:
    """Whether an innermost level waits for an element that it has just written."""
    return any(
        each.kind is Kind.FLOW and each.variable.shape
        for level, _ in descend(step)
        if isinstance(level, Level)
        and not any(isinstance(s, Level) for s, _ in descend(level.inner))
        for each in level.carried
    )
