"""The sizes of cells, and of the blocks of accumulators that stay in vector registers."""

from __future__ import annotations

import math
from collections.abc import Sequence

from polyopt.base.machine import Machine
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.analysis.work import lane_bytes, widest_bytes
from polyopt.partitions.plan.tiling import Hoisted, TileShape, Y

_TILE, _WIDEST_TILE = 64, 128
_STRIP = 8
# Within a run, updates are scalar; after it, the next run waits for a round trip through vectors.
_RUN = 4
_RELEASED_VECTORS = 2

# On a GPU, tiles are square, and a block of threads holds one's accumulators in its registers.
_GPU_TILES = (8, 16, 32, 64, 128)
_FEWEST_THREADS, _MOST_THREADS = 64, 512
_ACCUMULATOR_BYTES = 256


def tile_shape(
    reductions: Sequence[Statement], machine: Machine, tile: tuple[int, ...] | None
) -> TileShape:
    if machine.is_gpu:
        side = max((each for each in _GPU_TILES if each <= (tile or [_TILE])[0]), default=8)
        return TileShape(side, side, side, side)
    lanes = machine.vector_bytes // max(lane_bytes((each.node,)) for each in reductions)
    rows, columns = (
        (tile[0], tile[-1]) if tile else (_TILE, min(max(_TILE, 4 * lanes), _WIDEST_TILE))
    )
    return TileShape(rows, columns, math.gcd(rows, _STRIP), math.gcd(columns, _RUN))


def _lanes(update: Hoisted, machine: Machine) -> int:
    widest = widest_bytes(update.expressions)
    return machine.vector_bytes // (8 if update.rank is not None else widest)


def register_tile(
    update: Hoisted, totals: int, rows: int, columns: int, machine: Machine
) -> tuple[int, int]:
    """Rows and columns, if a point has so many `totals`.

    Half the registers accumulate, which hides the latency of the updates.
    """
    lanes = _lanes(update, machine)
    accumulators = machine.vector_registers // (2 * totals)
    vector_operands = sum(Y in operand.axes for operand in update.operands)
    vector_operands //= 2 if update.scaled and totals == 1 else 1
    vectors = 4 if accumulators >= 16 and vector_operands <= 1 else 2
    vectors = max(min(max(vectors, accumulators // rows), columns // lanes), 1)
    return min(accumulators // vectors, 8, rows), min(vectors * lanes, columns)


def release_width(update: Hoisted, columns: int, machine: Machine) -> int:
    """How many accumulators of a row are updated together after a run. It divides the row."""
    return math.gcd(columns, _RELEASED_VECTORS * _lanes(update, machine))


def thread_tile(update: Hoisted, side: int) -> tuple[int, int]:
    """The rows and columns of accumulators that one of a GPU's threads has."""
    each = max(update.accumulation.type.size, 4) * (2 if update.scaled else 1)
    each += 8 * (update.rank is not None)
    count = 1 << (_ACCUMULATOR_BYTES // each).bit_length() - 1
    count = max(min(count, side * side // _FEWEST_THREADS), side * side // _MOST_THREADS)
    columns = 1 << (count.bit_length() - 1) // 2
    return count // columns, columns
