"""The cost model for a CPU: cycles of arithmetic, of waiting for memory, and of starting threads.

Its constants are rough figures for current processors. It only ranks plans that are all legal.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from polyopt.base.machine import LINE_BYTES, WAKE_CYCLES
from polyopt.nest.analysis.dependences import Kind
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.analysis.work import WIDEST_STEP, lane_bytes
from polyopt.partitions.cost.batches import batch_cycles
from polyopt.partitions.cost.computing import (
    chain_cycles,
    fresh_cycles,
    new_references,
    passing_share,
)
from polyopt.partitions.cost.model import Model
from polyopt.partitions.cost.points import point_cycles, runs_per_fold
from polyopt.partitions.cost.scratch import array_bytes, touched, touched_bytes
from polyopt.partitions.cost.tiles import tile_work
from polyopt.partitions.plan.geometry import (
    NominalLoop,
    nominal_loops,
    operations,
    trip_counts,
)
from polyopt.partitions.plan.plans import Leaf, Level, Series, Step, descend
from polyopt.partitions.plan.strides import (
    Direction,
    Stride,
    drift,
    is_invariant,
    known_step,
    stride,
    stride_bytes,
)
from polyopt.partitions.plan.tiling import Tiling

# The plan must not depend on the thread count, so the model assumes a modest one.
THREAD_GAIN, _THREAD_GAIN_ON_MEMORY = 3, 1.8
_FORK_CYCLES = 4000
# To enter a loop: a plain one, one in lanes, one with bounds from tiles, and to fold its lanes.
_LOOP_CYCLES, _VECTOR_LOOP_CYCLES, _TILED_LOOP_CYCLES, _FOLD_CYCLES = 4, 6, 6, 12
_STEP_CYCLES, _FOLD_STEPS = 0.5, 4
_STALL_CYCLES = 20  # a load of what a masked store has just written
_CACHE_BYTES = 512 << 10
# Bytes come from the last cache if all of a step's fit in it, and otherwise from memory.
_LAST_CACHE_BYTES, _CYCLES_PER_NEAR_BYTE, _CYCLES_PER_BYTE = 8 << 20, 1 / 48, 1 / 12
_FAR_LINE_CYCLES = 8
_FEW_LINES = 64  # a strided loop this short finds its lines in the first-level cache
_ACCESS_CYCLES = {Stride.NONE: 0.1, Stride.UNIT: 0.4, Stride.LARGE: 3.0, Stride.UNKNOWN: 1.5}
_VECTOR_ACCESS_CYCLES, _GATHER_CYCLES, _SCATTER_CYCLES = 1.0, 1.0, 3.0
_BRANCHING_CYCLES = 4  # for each lane of a gather or scatter under a mask, unless those are cheap
_CHAIN_CYCLES = 2
_CHAINS = 4  # vectors in flight
_WINDOW = 24  # iterations: the chains of shorter loops overlap with their neighbours'


class CpuModel(Model):
    access_cycles = _ACCESS_CYCLES

    def _statement(
        self, statement: Statement, levels: Sequence[Level], before: tuple[Statement, ...]
    ) -> float:
        loops = nominal_loops(statement, levels)
        moving = [at for at, each in enumerate(loops) if each.direction]
        if not moving:
            return 0
        if batch := next((level.batch for level in levels if level.batch), None):
            cycles = batch_cycles(statement, levels, self.machine)
            return self._threaded(cycles, statement, levels, batch.lanes / _CHAINS)
        vector = next((at for at in moving if at < len(levels) and levels[at].vector), None)
        # What is the same throughout the innermost loop that stays a loop is computed before it.
        rolled = max((at for at in moving if at == vector or not loops[at].is_unrolled), default=0)
        changing = frozenset(loops[rolled].direction)
        lanes, trips = 1.0, 1.0
        if vector is not None:
            trips = loops[vector].trips
            lanes = trips / math.ceil(trips / self._lanes(statement))
        each = fresh_cycles(statement, before, changing, round(lanes))
        along = loops[moving[-1] if vector is None else vector]
        for reference in new_references(statement, before):
            is_hoisted = not reference.writes and is_invariant(reference.access, changing)
            share = 1 / loops[rolled].trips if is_hoisted else 1
            each += share * self._access(statement, reference, along, lanes)
            if vector is not None and _is_mostly_border(reference, loops[vector:]):
                each += _ACCESS_CYCLES[Stride.UNKNOWN] + _GATHER_CYCLES
        if vector is not None and any(level.contests for level in levels):
            each *= 1 + (statement in levels[vector].contests)
        if moving[-1] < len(levels):
            chain = chain_cycles(statement, levels[moving[-1]], loops[moving[-1]].direction)
            if len(moving) > 1 and moving[-2] < len(levels) and not levels[moving[-2]].carried:
                chain *= min(loops[moving[-1]].trips / _WINDOW, 1)
            each = max(each, chain / min(lanes * _CHAINS, trips))
        cycles = operations(statement) * each + _control(statement, levels, loops, vector, lanes)
        cycles *= passing_share(statement, along.direction)
        return self._threaded(cycles, statement, levels, lanes)

    def _threaded(
        self, cycles: float, statement: Statement, levels: Sequence[Level], lanes: float = 1
    ) -> float:
        loops = nominal_loops(statement, levels)
        for at, level in enumerate(levels):
            if level.threads:
                forks = math.prod(loop.trips for loop in loops[:at]) / len(level.statements)
                parts = loops[at].trips / (lanes * _CHAINS if level.vector and lanes > 1 else 1)
                gain = _gain(parts, cycles, loops[at].is_unrolled or bool(statement.sizes.typical))
                return min(cycles, cycles / gain + forks * _FORK_CYCLES)
        return cycles

    def _lanes(self, statement: Statement) -> int:
        return self.machine.vector_bytes // _lane_bytes(statement)

    def _access(
        self, statement: Statement, reference: Reference, loop: NominalLoop, lanes: float
    ) -> float:
        kind = self._stride(reference, loop)
        if lanes > 1 and kind in (Stride.NONE, Stride.UNIT):
            return _VECTOR_ACCESS_CYCLES / lanes * (kind is Stride.UNIT)
        step = abs(known_step(reference, loop.direction) or math.inf)
        if step <= min(WIDEST_STEP, lanes / 2) and (
            self.machine.cheap_masks or not reference.writes
        ):
            return _VECTOR_ACCESS_CYCLES * 2 * step * (1 + reference.writes) / lanes
        cycles = _ACCESS_CYCLES[kind]
        if kind is Stride.LARGE:
            fetched = min(stride_bytes(reference, loop.direction, statement.sizes), LINE_BYTES)
            if loop.trips * fetched > _CACHE_BYTES:
                cycles = _FAR_LINE_CYCLES
            share = fetched / LINE_BYTES * (loop.trips > _FEW_LINES)
            cycles = max(cycles * share, _ACCESS_CYCLES[Stride.UNIT])
        if lanes > 1 and not (self.machine.cheap_masks or reference.reach.certain):
            cycles += _BRANCHING_CYCLES
        return cycles + (lanes > 1) * (_SCATTER_CYCLES if reference.writes else _GATHER_CYCLES)

    def _tiling(self, tiling: Tiling, levels: Sequence[Level]) -> float:
        work, hoisted = tile_work(tiling, self.machine), [u.statement for u in tiling.hoisted]
        looped = tiling.stragglers
        cycles = work.cycles + sum(point_cycles(self, tiling, each) for each in looped)
        for statement in (each for each in tiling.statements if each not in hoisted + looped):
            loop = NominalLoop({statement.variables[-1]: 1}, trip_counts(statement)[-1])
            each = fresh_cycles(statement, (), frozenset(statement.variables), 1)
            each += sum(self._access(statement, r, loop, 1) for r in new_references(statement))
            cycles += operations(statement) * (each + _CHAIN_CYCLES)
        if any(level.threads for level in levels):
            return self._threaded(cycles + work.serial_cycles, hoisted[0], levels)
        gain = _gain(work.width, cycles, bool(hoisted[0].sizes.typical))
        return min(cycles, cycles / gain + work.forks * _FORK_CYCLES) + work.serial_cycles

    def _waiting(self, step: Step, outer: tuple[Level, ...]) -> float:
        """What a step touches is fetched once each time it runs, if its parts fit in the cache."""
        if isinstance(step, Tiling):
            return 0
        if isinstance(step, Series):
            if self._footprint(step, outer, len(outer))[0] > _CACHE_BYTES:
                return sum(self._waiting(each, outer) for each in step.steps)
        elif isinstance(step, Level):
            inside = (*outer, step)
            if self._footprint(step.inner, inside, len(inside))[0] > _CACHE_BYTES:
                # A vector goes through a whole line, where single iterations would each fetch it.
                lanes = self._lanes(step.statements[0]) if step.vector else 1
                once = self._footprint(step, outer, len(outer))[1] * _price(step) / THREAD_GAIN
                return max(self._waiting(step.inner, inside) / lanes, once * step.vector)
        levels = (each for _, path in descend(step, outer) for each in path)
        gain = _THREAD_GAIN_ON_MEMORY if any(level.threads for level in levels) else 1
        return self._footprint(step, outer, len(outer))[1] * _price(step) / gain

    def _footprint(self, step: Step, outer: tuple[Level, ...], depth: int) -> tuple[float, float]:
        """The bytes that one run of a step touches, and the bytes moved by all its runs."""
        found: dict[object, tuple[float, float]] = {}
        for leaf, levels in descend(step, outer):
            if isinstance(leaf, Tiling):
                return math.inf, 0
            for statement in leaf.statements if isinstance(leaf, Leaf) else ():
                loops = _extents(statement, levels, depth)
                runs = max(operations(statement) / math.prod(loop.trips for loop in loops), 1)
                runs *= passing_share(statement, _innermost(statement, levels))
                for each in statement.references:
                    if each.variable.shape and each.variable not in self.small:
                        size = self._bytes(statement, each, loops)
                        known = found.get(key := _walk(each, loops), (0, 0))
                        moved = size * runs * (1 + each.writes)
                        found[key] = max(known[0], size), max(known[1], moved)
        return sum(size for size, _ in found.values()), sum(all_ for _, all_ in found.values())

    def _bytes(
        self, statement: Statement, reference: Reference, loops: Sequence[NominalLoop]
    ) -> float:
        kinds = [
            (self._stride(reference, loop), loop.trips)
            for loop in loops
            if any(each is None or drift(each, loop.direction) for each in reference.element)
        ]
        trips = sorted((count for kind, count in kinds if kind is not Stride.NONE), reverse=True)
        rank = len(reference.variable.shape)
        dense = len(trips) >= rank or any(kind is Stride.UNIT for kind, _ in kinds)
        array = reference.variable
        reached = math.prod(trips[:rank]) * (array.type.size if dense else LINE_BYTES)
        # The length of a vector is no part of the plan's sizes, unless the data index it.
        whole = touched(statement, reference) * array.type.size
        return min(reached, array_bytes(array, statement.sizes) if rank > 1 else whole)


@functools.lru_cache(maxsize=1024)
def _lane_bytes(statement: Statement) -> int:
    return lane_bytes((statement.node,))


def _control(
    statement: Statement,
    levels: Sequence[Level],
    loops: Sequence[NominalLoop],
    vector: int | None,
    lanes: float,
) -> float:
    """The statement's share of entering and stepping the loops around it."""
    cycles, count = 0.0, operations(statement)
    is_tiled = not all(level.functions[statement].is_linear for level in levels)
    for at in (at for at in reversed(range(len(loops))) if loops[at].direction):
        loop, level = loops[at], levels[at] if at < len(levels) else None
        entry = 0 if loop.is_unrolled else _LOOP_CYCLES + loop.trips * _STEP_CYCLES
        if level and at == vector:
            entry = (
                0 if loop.is_unrolled else _VECTOR_LOOP_CYCLES + loop.trips / lanes * _STEP_CYCLES
            )
            if not loop.is_unrolled and loop.trips < _WINDOW and _is_reread(statement, levels[:at]):
                entry += _STALL_CYCLES
            if level.gathered:  # each statement pays for its own fold, and shares the rest
                is_own = any(each is statement for each, _ in level.gathered)
                fold = (
                    max(_FOLD_STEPS * chain_cycles(statement, level, loop.direction), _FOLD_CYCLES)
                    * is_own
                )
                entry += fold * len(level.statements) / runs_per_fold(statement, levels[: at + 1])
        elif vector is not None and at > vector:
            entry /= lanes
        count /= loop.trips
        entry += _TILED_LOOP_CYCLES * is_tiled
        cycles += count * entry / (len(level.statements) if level else 1)
    return cycles


def _is_mostly_border(reference: Reference, loops: Sequence[NominalLoop]) -> bool:
    """Whether the loops inside the first sweep a subscript that wraps round, or is clamped."""
    first, *inner = loops
    sweeping = (each for each in inner if each.trips > max(first.trips / 4, _WINDOW))
    return stride(reference, first.direction) is Stride.UNKNOWN and any(
        stride(reference, each.direction) is Stride.UNKNOWN for each in sweeping
    )


def _innermost(statement: Statement, levels: Sequence[Level]) -> Direction:
    inward = (each.direction for each in reversed(nominal_loops(statement, levels)))
    return next(filter(None, inward), {})


def _price(step: Step) -> float:
    statements = step.statements
    is_near = statements[0].sizes.typical and touched_bytes(statements) <= _LAST_CACHE_BYTES
    return _CYCLES_PER_NEAR_BYTE if is_near else _CYCLES_PER_BYTE


def _gain(parts: float, cycles: float, is_known: bool) -> float:
    """A plan for any sizes counts on those that have work for all threads."""
    parts = min(parts, 1 + cycles / WAKE_CYCLES)
    return min(max(parts, 1), THREAD_GAIN) if is_known else THREAD_GAIN


def _is_reread(statement: Statement, outer: Sequence[Level]) -> bool:
    """Whether the nearest level of time around it soon reads what it writes."""
    carried = next((each.carried for each in reversed(outer) if each.carried), ())
    return any(each.source is statement and each.kind is Kind.FLOW for each in carried)


def _extents(statement: Statement, levels: Sequence[Level], depth: int) -> list[NominalLoop]:
    """The loops from this depth inwards. Loops over tiles among them lengthen the others."""
    if all(level.functions[statement].is_linear for level in levels[depth:]):
        return [each for each in nominal_loops(statement, levels)[depth:] if each.direction]
    kept = [*levels[:depth], *(e for e in levels[depth:] if e.functions[statement].is_linear)]
    return _extents(statement, kept, depth)


def _walk(reference: Reference, loops: Sequence[NominalLoop]) -> object:
    """References with the same walk touch nearly the same elements."""
    names = {name for loop in loops for name in loop.direction}
    moving = (value is None or not names.isdisjoint(value.names()) for value in reference.element)
    return reference.variable, tuple(moving)
