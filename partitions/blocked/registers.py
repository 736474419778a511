"""The sizes of the blocks of accumulators that stay in vector registers."""

from __future__ import annotations

from polyopt.base.machine import Machine
from polyopt.partitions.blocked.tiling import Hoisted, TileShape, Y


def register_tile(
    update: Hoisted, shape: TileShape, lanes: int, machine: Machine
) -> tuple[int, int]:
    """Rows and columns. Half the registers accumulate, which hides the latency of the updates."""
    vector_operands = sum(Y in operand.axes for operand in update.operands)
    vectors = 4 if machine.vector_registers >= 32 and vector_operands <= 1 else 2
    if update.rank is not None:  # each accumulator has a second one beside it, for the winner
        return min(machine.vector_registers // 8, shape.rows), min(2 * lanes, shape.columns)
    vectors = max(min(vectors, shape.columns // lanes), 1)
    rows = machine.vector_registers // 2 // vectors
    return min(rows, 8, shape.rows), min(vectors * lanes, shape.columns)


def row_width(shape: TileShape, lanes: int, machine: Machine) -> int:
    return min(machine.vector_registers // 2 * lanes, shape.columns)
