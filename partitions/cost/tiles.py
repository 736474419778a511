"""What a blocked product costs on a CPU: its updates and panels, in cycles and in memory."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from polyopt.base.machine import Machine
from polyopt.nest.affine import all_of, equal
from polyopt.nest.analysis.outlines import typical
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.analysis.work import lane_bytes
from polyopt.nest.ir import type_of
from polyopt.partitions.cost.computing import update_cycles
from polyopt.partitions.plan.geometry import operations, span, trip_counts
from polyopt.partitions.plan.tiling import PANEL, Hoisted, InnerAxis, P, PackedChannel, Tiling, Z

_POINT_CYCLES = 6  # finishing one element of a tile
_CELL_CYCLES, _TILE_CYCLES = 40, 1000  # of a wavefront: any cell, and one with points in it
_NEAR_CYCLES, _PACKING_CYCLES = 2, 2
_SWEPT_VECTORS = 4
# With inner axes, a point's accumulators are in memory: to update one alone, and a vector of them.
_SCALAR_CYCLES, _VECTOR_CYCLES = 2, 2


class TileWork(NamedTuple):
    """All but the statements that are not hoisted."""

    cycles: float
    serial_cycles: float
    width: float  # how many tiles can run at once
    forks: float


def tile_work(tiling: Tiling, machine: Machine) -> TileWork:
    leader, shape = tiling.hoisted[0].statement, tiling.shape
    repeats = operations(leader, tiling.depth)
    rows, columns = _extent(tiling, leader)
    points = _points(tiling, tiling.hoisted[0])
    across = math.ceil(rows / shape.rows), math.ceil(columns / shape.columns)
    tiles = max(*across, points / shape.rows / shape.columns)
    packed = sum(_packed_rows(each, tiling) for each in tiling.channels) * shape.columns
    cleared = _tensor_bytes(tiling) / machine.vector_bytes * _VECTOR_CYCLES
    cycles = repeats * (packed * _PACKING_CYCLES + tiles * (_TILE_CYCLES + cleared))
    counted = (each for each in tiling.hoisted if each.statement in tiling.statements)
    return TileWork(
        cycles + sum(_updates(tiling, each, machine) for each in counted),
        repeats * math.prod(across) * _CELL_CYCLES,
        tiles / max(across) if all(tiling.ordered) else tiles,
        repeats * (1 + len(tiling.channels)),
    )


def _updates(tiling: Tiling, update: Hoisted, machine: Machine) -> float:
    statement, shape = update.statement, tiling.shape
    lanes, points = machine.vector_bytes // lane_bytes((statement.node,)), _points(tiling, update)
    rows, columns = _extent(tiling, statement)
    each = sum(update_cycles(value, lanes) for value in update.expressions)
    # Points that are fewer across than the cell that is swept leave its rows and lanes idle.
    height, width = (
        (shape.strip, _SWEPT_VECTORS * lanes) if update.producers else (shape.rows, shape.columns)
    )
    each *= max(height * columns / points, 1) * max(width * rows / points, 1)
    count = operations(statement)
    all_points = operations(statement, tiling.depth) * points
    if not update.inner:
        each += bool(update.producers) * min(points * shape.run / count, 1) * _NEAR_CYCLES
    elif update.producers:
        # Of a point's updates, half a run's are scalar, and half a row's come a run at a time.
        length = count / all_points / _places(statement, update.inner)
        each *= 1 + shape.columns / 2 / length  # a tile on the diagonal is swept whole
        scalar = sum(update_cycles(value, 1) for value in update.expressions) + _SCALAR_CYCLES
        each += min(shape.run / 2 / length, 1) * scalar
        each += min(shape.columns / 2 / length, 1) * _VECTOR_CYCLES / lanes
    return count * each + all_points * _places(statement, update.kept) * _POINT_CYCLES


def _places(statement: Statement, axes: Iterable[InnerAxis]) -> float:
    return math.prod(max(typical(each.extent, statement.sizes), 1) for each in axes)


def _tensor_bytes(tiling: Tiling) -> float:
    """Those of one tile's accumulators, where a point has several."""
    tensors = (each for each in tiling.hoisted if each.kept)
    sizes = (_places(u.statement, u.kept) * u.accumulation.type.size for u in tensors)
    return sum(sizes) * tiling.shape.rows * tiling.shape.columns


def _extent(tiling: Tiling, statement: Statement) -> tuple[float, float]:
    """The rows and columns over which the statement's points spread, in one run of the tiles."""
    x, y = (span(statement, each, tiling.depth) for each in tiling.points[statement])
    return x, y


def _points(tiling: Tiling, update: Hoisted) -> float:
    statement = update.statement
    along = {name: value.coefficient(Z) for name, value in update.loop_values.items()}
    trips = dict(zip(statement.variables, trip_counts(statement), strict=True))
    depth = min(trips[name] / abs(step) for name, step in along.items() if step)
    updates = max(depth, 1) * math.prod(trips[each.loop.variable] for each in update.inner)
    return max(operations(statement) / operations(statement, tiling.depth) / updates, 1)


def packed_bytes(tiling: Tiling) -> float:
    rows = ((_packed_rows(each, tiling), type_of(each.value).size) for each in tiling.channels)
    return sum(count * size for count, size in rows) * tiling.shape.columns + _tensor_bytes(tiling)


def _packed_rows(channel: PackedChannel, tiling: Tiling) -> float:
    """Each panel is taken to have as many as the middle one."""
    first = tiling.statements[0]
    extent = channel.extent.without(first.variables[: tiling.depth])
    sizes = (name for name in extent.names() if name not in (PANEL, P))
    extent &= all_of(*(equal(name, first.sizes[name]) for name in sizes))
    panels = extent.values(PANEL)
    middle = extent & equal(PANEL, (panels.start + panels.stop - 1) // 2)
    return len(panels) * len(middle.values(P)) * _places(first, channel.inner)
