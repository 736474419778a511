"""What the model leaves out of a plan, though small problems feel it, as cycles on one thread.

It takes a loop with bounds from the data for one operation, a point's own work for next to nothing,
and the end of a vector loop for masked. Plans that are all for one problem at a time err alike.
"""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.base.machine import Machine
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.analysis.work import lane_bytes
from polyopt.nest.ir import DataLoop
from polyopt.partitions.cost.batches import LOG_SUMS, lone_cycles, runs_of, scalar_cycles
from polyopt.partitions.plan.batches import likely_lengths, recurs
from polyopt.partitions.plan.geometry import nominal_loops, operations
from polyopt.partitions.plan.plans import Leaf, Level, Region, descend
from polyopt.partitions.plan.tiling import Tiling

_TRIPS_PER_GAIN = 16  # by which a short loop gains once more from lanes
_POINT_CYCLES, _LOG_POINT_CYCLES = 25, 200


def overlooked_cycles(region: Region, machine: Machine) -> float:
    cycles = sum(_hidden_cycles(each, machine) for each in region.step.statements)
    for step, levels in descend(region.step):
        if isinstance(step, Tiling):
            cycles += _point_cycles(step)
        elif isinstance(step, Leaf) and not machine.cheap_masks:
            cycles += sum(_leftover_cycles(each, levels, machine) for each in step.statements)
    return cycles


def _point_cycles(tiling: Tiling) -> float:
    return sum(
        operations(statement, tiling.depth + 2)
        * (_LOG_POINT_CYCLES if update and update.op in LOG_SUMS else _POINT_CYCLES)
        for statement in (each.statement for each in tiling.hoisted if each.producers)
        for update in [statement.reduction]
    )


def _leftover_cycles(statement: Statement, levels: Sequence[Level], machine: Machine) -> float:
    """Those of the iterations that fill no vector, and so run one at a time."""
    loops = zip(levels, nominal_loops(statement, levels), strict=False)
    loop = next((loop for level, loop in loops if level.vector and not level.batch), None)
    if loop is None or loop.is_unrolled:
        return 0
    lanes = machine.vector_bytes // lane_bytes((statement.node,))
    return scalar_cycles(statement) * min((lanes - 1) / 2 / loop.trips, 1)


def _hidden_cycles(statement: Statement, machine: Machine) -> float:
    """Those of its loops with bounds from the data, which get lanes later if they can have them."""
    cycles = 0.0
    for node, path, count in runs_of(statement):
        if any(isinstance(each, DataLoop) for each in path):
            lanes = machine.vector_bytes // lane_bytes(path[-1].body)
            gain = min(lanes, likely_lengths(path, statement.sizes)[-1] / _TRIPS_PER_GAIN)
            cycles += count * lone_cycles(node) / (1 if recurs(path[-1]) else max(gain, 1))
    return cycles
