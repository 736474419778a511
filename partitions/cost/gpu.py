"""The cost model for a GPU: launches, barriers, the latency of threads, and uncoalesced accesses.

Its constants are rough figures for a large card, in its cycles.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

from polyopt.base.sizes import USUAL
from polyopt.nest import walk
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.analysis.work import arithmetic_cycles
from polyopt.partitions.cost.model import Model
from polyopt.partitions.plan.geometry import (
    nominal_loops,
    operations,
    trip_counts,
)
from polyopt.partitions.plan.plans import Level, Step, descend
from polyopt.partitions.plan.strides import Stride
from polyopt.partitions.plan.tiling import Tiling

_LAUNCH_CYCLES, _BARRIER_CYCLES = 10_000, 600  # a barrier is followed by a trip to the cache
_OPERATION_LATENCY = 40
_LANES = 8_000  # that compute at once, on the whole card
_RESIDENT_THREADS, _BLOCK, _WARP = 100_000, 256, 32
_WIDER = 16  # what is worth sending to a GPU has this many times the nominal size
# By the stride from one thread of a warp to the next.
_ACCESS_CYCLES = {
    Stride.NONE: 1 / 4000,
    Stride.UNIT: 1 / 600,
    Stride.LARGE: 1 / 75,
    Stride.UNKNOWN: 1 / 150,
}


class GpuModel(Model):
    access_cycles = _ACCESS_CYCLES

    def objection(self, tiled: Step, as_written: Callable[[], Step]) -> str | None:
        risk = _why_risky(tiled, as_written())
        return risk and f"on a GPU it must be asked for, as {risk}"

    def _statement(
        self, statement: Statement, levels: Sequence[Level], before: tuple[Statement, ...]
    ) -> float:
        loops, count = nominal_loops(statement, levels), operations(statement)
        parallel = [at for at, level in enumerate(levels) if level.threads or level.vector]
        if not parallel:
            return count * _OPERATION_LATENCY
        first, last = parallel[0], parallel[-1]
        grid = list(itertools.takewhile(lambda at: levels[at].threads, range(first, last + 1)))
        within = math.prod(loops[at].trips for at in parallel if at not in grid)
        has_block = any(levels[at].threads for at in parallel if at not in grid)
        width = math.prod(loops[at].trips for at in grid) * min(
            within, _BLOCK if has_block else _WARP
        )
        is_untiled = all(level.functions[statement].is_linear for level in levels)
        latency = (
            count
            / min(width * (_WIDER if grid and is_untiled else 1), _RESIDENT_THREADS)
            * _OPERATION_LATENCY
        )

        arrays = (each for each in statement.references if each.variable.shape)
        each = sum(_ACCESS_CYCLES[self._stride(reference, loops[last])] for reference in arrays)
        each += sum(arithmetic_cycles(e, 1) for e in walk.expressions((statement.node,))) / _LANES

        launches = math.prod(loop.trips for loop in loops[:first]) if grid else 1
        rounds = math.prod(loops[at].trips for at in range(last) if at not in parallel)
        meetings = launches * _LAUNCH_CYCLES / len(levels[first].statements)
        meetings += rounds * _BARRIER_CYCLES / len(levels[last].statements)
        return max(count * each, latency) + meetings

    def _tiling(self, tiling: Tiling, levels: Sequence[Level]) -> float:
        side, ordered = tiling.shape.rows, sum(tiling.ordered)
        fronts, steps = (USUAL / side, side * ordered) if ordered else (1, 1)
        front = (1 + len(tiling.hoisted)) * _LAUNCH_CYCLES + steps * 2 * _BARRIER_CYCLES
        cycles = fronts * front + len(tiling.channels) * _LAUNCH_CYCLES
        cycles *= operations(tiling.statements[0], tiling.depth)
        for update in tiling.hoisted:
            # A loop shorter than a tile leaves most threads idle.
            trips = trip_counts(update.statement)[tiling.depth :]
            idle = math.prod(max(side / count, 1) for count in trips)
            each = sum(arithmetic_cycles(value, 1) for value in update.expressions) / _LANES
            cycles += operations(update.statement) * each * idle
        width = USUAL ** (1 if ordered else 2)
        return cycles + sum(map(operations, tiling.stragglers)) / width * _OPERATION_LATENCY


def _why_risky(step: Step, as_written: Step) -> str | None:
    """Why a plan with tiles could be far slower than one without, at sizes that are common.

    The model takes all loops to be long, but a batch or a number of time steps may be anything.
    """
    parts = list(descend(step))
    if any(isinstance(part, Tiling) for part, _ in parts):
        around = (level for part, levels in parts if isinstance(part, Tiling) for level in levels)
        is_batch = any(level.kind == "space" for level in around)
        return "each of many small products would take its own launches" if is_batch else None
    busiest = max(step.statements, key=operations)
    own = (e for e, _ in descend(as_written) if isinstance(e, Level) and busiest in e.functions)
    if len(busiest.loops) > 2 or any(level.kind == "space" for level in own):
        return "with few time steps, too few tiles would run at once"
    return None
