"""The cycles of a contraction that runs as register tiles, on one thread."""

from __future__ import annotations

import math
from collections.abc import Callable

from polyopt.nest.analysis.statements import Reference
from polyopt.nest.analysis.work import arithmetic_cycles
from polyopt.partitions.plan.geometry import NominalLoop, operations, trip_counts
from polyopt.partitions.plan.registers import RegisterTile
from polyopt.partitions.plan.strides import Stride

_UPDATE_CYCLES = 0.2  # for a vector, beyond its value
_LATENCY = 4  # of one step along the depth, however few vectors it has
_GATHER_CYCLES, _SCATTER_CYCLES = 1.5, 3  # for each lane
_JOIN_CYCLES, _BLOCK_CYCLES = 2, 30  # for each vector of a block, and for the block


def register_cycles(
    tile: RegisterTile, stride: Callable[[Reference, NominalLoop], Stride]
) -> float:
    statement = tile.statement
    assert statement.reduction is not None
    trips = dict(zip(statement.variables, trip_counts(statement), strict=True))
    rows, columns = trips[tile.rows.variable], trips[tile.columns.variable]
    depth = math.prod(
        min(trips[each], tile.chunks[each].size) if each in tile.chunks else trips[each]
        for each in tile.depth
    )
    along = NominalLoop({tile.columns.variable: 1}, columns)
    apart = [each for each in statement.references if stride(each, along) is Stride.LARGE]
    height = min(each for each in tile.heights if each >= min(rows, tile.rows.size))
    vectors = tile.columns.size / tile.lanes if columns >= tile.columns.size else 1
    step = height * vectors * (arithmetic_cycles(statement.reduction.value) + _UPDATE_CYCLES)
    gathered = sum(each in tile.vectors for each in apart) * vectors * tile.lanes
    step = max(step, _LATENCY) + gathered * _GATHER_CYCLES
    is_scattered = any(each.writes for each in apart) or columns < tile.lanes
    join = height * vectors * (tile.lanes * _SCATTER_CYCLES if is_scattered else _JOIN_CYCLES)
    blocks = math.ceil(rows / height) * math.ceil(columns / vectors / tile.lanes)
    planes = operations(statement) / (rows * columns * depth)
    return planes * blocks * (depth * step + join + _BLOCK_CYCLES) + tile.copied * _SCATTER_CYCLES
