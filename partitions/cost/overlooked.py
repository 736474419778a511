"""What the model leaves out of a plan, though small problems feel it.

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
from polyopt.partitions.cost.cpu import THREAD_GAIN
from polyopt.partitions.cost.tiles import tile_work
from polyopt.partitions.plan.batches import likely_lengths, recurs
from polyopt.partitions.plan.geometry import nominal_loops, operations
from polyopt.partitions.plan.plans import Leaf, Level, Region, descend
from polyopt.partitions.plan.tiling import Hoisted, Tiling

_TRIPS_PER_GAIN = 16  # by which a short loop gains once more from lanes
_POINT_CYCLES, _LOG_POINT_CYCLES = 25, 200


def overlooked_cycles(region: Region, machine: Machine) -> float:
    cycles = 0.0
    for step, levels in descend(region.step):
        gain = THREAD_GAIN if any(each.threads for each in levels) else 1
        if isinstance(step, Tiling):
            own = sum(_point_cycles(each, step.depth) for each in step.hoisted if each.producers)
            own += sum(_hidden_cycles(each, machine) for each in step.statements)
            cycles += own / min(max(tile_work(step, machine).width, 1), THREAD_GAIN)
        for each in step.statements if isinstance(step, Leaf) else ():
            cycles += (
                _hidden_cycles(each, machine) + _leftover_cycles(each, levels, machine)
            ) / gain
    return cycles


def _point_cycles(update: Hoisted, depth: int) -> float:
    reduction = update.statement.reduction
    is_log_sum = reduction is not None and reduction.op in LOG_SUMS
    points = operations(update.statement, depth + 2)
    return points * (_LOG_POINT_CYCLES if is_log_sum else _POINT_CYCLES)


def _leftover_cycles(statement: Statement, levels: Sequence[Level], machine: Machine) -> float:
    """Those of the iterations that fill no vector, and so run one at a time."""
    loops = zip(levels, nominal_loops(statement, levels), strict=False)
    loop = next((loop for level, loop in loops if level.vector and not level.batch), None)
    if loop is None or loop.is_unrolled or machine.cheap_masks:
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
