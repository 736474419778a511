"""The cost model for a CPU: cycles of arithmetic, of waiting for memory, and of starting threads.

Its constants are rough figures for current processors. It only ranks plans that are all legal.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from polyopt.base.sizes import USUAL
from polyopt.nest import walk
from polyopt.nest.analysis.dependences import Kind
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.analysis.work import arithmetic_cycles, lane_bytes, latency
from polyopt.nest.ir import Const, Expr, Role, type_of
from polyopt.partitions.cost.model import Model
from polyopt.partitions.plan.geometry import (
    NominalLoop,
    nominal_loops,
    operations,
    trip_counts,
)
from polyopt.partitions.plan.plans import Leaf, Level, Series, Step, descend
from polyopt.partitions.plan.strides import Stride, drift
from polyopt.partitions.plan.tiling import Tiling, X, Y, Z

# The plan must not depend on the thread count, so the model assumes a modest one.
_THREAD_GAIN, _THREAD_GAIN_ON_MEMORY = 3, 1.8
_FORK_CYCLES = 2000
_LOOP_CYCLES = 10
_POINT_CYCLES = 10  # finishing one element of a tile
_CACHE_BYTES, _LINE_BYTES = 512 << 10, 64
_CYCLES_PER_BYTE = 1 / 12
_FEW_LINES = 64  # a strided loop this short finds its lines in the first-level cache
_ACCESS_CYCLES = {Stride.NONE: 0.1, Stride.UNIT: 0.4, Stride.LARGE: 3.0, Stride.UNKNOWN: 1.5}
_VECTOR_ACCESS_CYCLES, _GATHER_CYCLES = 1.0, 2.5
_FORWARDING_CYCLES, _CHAIN_CYCLES, _PACKING_CYCLES = 4, 2, 2
_CHAINS = 4  # vectors in flight


class CpuModel(Model):
    access_cycles = _ACCESS_CYCLES

    def _statement(self, statement: Statement, levels: Sequence[Level]) -> float:
        loops = nominal_loops(statement, levels)
        moving = [at for at, each in enumerate(loops) if each.direction]
        if not moving:
            return 0
        vector = next((at for at in moving if at < len(levels) and levels[at].vector), None)
        lanes = 1 if vector is None else self._lanes(statement)
        each = self._operation(statement, loops[moving[-1] if vector is None else vector], lanes)
        if moving[-1] < len(levels):
            chain = _chain(statement, levels[moving[-1]])
            each = max(each, chain if vector is None else chain / lanes / _CHAINS)
        cycles = operations(statement) * (each + _LOOP_CYCLES / loops[moving[-1]].trips)
        for at, level in enumerate(levels):
            if level.threads:
                forks = math.prod(loop.trips for loop in loops[:at]) / len(level.statements)
                return min(cycles, cycles / _THREAD_GAIN + forks * _FORK_CYCLES)
        return cycles

    def _lanes(self, statement: Statement) -> int:
        return self.machine.vector_bytes // _lane_bytes(statement)

    def _operation(self, statement: Statement, loop: NominalLoop, lanes: int) -> float:
        cycles = _arithmetic(statement, lanes)
        for reference in (each for each in statement.references if each.variable.shape):
            kind = self._stride(reference, loop)
            if lanes > 1 and kind in (Stride.NONE, Stride.UNIT):
                cycles += _VECTOR_ACCESS_CYCLES / lanes * (kind is Stride.UNIT)
                continue
            near = kind is Stride.LARGE and loop.trips <= _FEW_LINES
            cycles += _ACCESS_CYCLES[Stride.UNIT if near else kind] + _GATHER_CYCLES * (
                lanes > 1
            ) * (1 + reference.writes)
        return cycles

    def _tiling(self, tiling: Tiling) -> float:
        hoisted = {each.statement: each for each in tiling.hoisted}
        repeats = operations(tiling.statements[0], tiling.depth)
        cycles = repeats * len(tiling.channels) * USUAL**2 * _PACKING_CYCLES
        for statement in tiling.statements:
            if statement in hoisted:
                lanes = self._lanes(statement)
                each = sum(_update_cycles(v, lanes) for v in hoisted[statement].expressions)
                # A loop shorter than a tile leaves most lanes and rows idle.
                trips = trip_counts(statement)[tiling.depth :]
                each *= math.prod(max(tiling.shape.rows / count, 1) for count in trips)
                points = operations(statement) / max(trips[-1], 1)
                cycles += operations(statement) * each + points * _POINT_CYCLES
            else:
                loop = NominalLoop({statement.variables[-1]: 1}, USUAL)
                each = self._operation(statement, loop, 1) + _CHAIN_CYCLES
                cycles += operations(statement) * each
        return cycles / _THREAD_GAIN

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
                return self._waiting(step.inner, inside)
        levels = (each for _, path in descend(step, outer) for each in path)
        gain = _THREAD_GAIN_ON_MEMORY if any(level.threads for level in levels) else 1
        return self._footprint(step, outer, len(outer))[1] * _CYCLES_PER_BYTE / gain

    def _footprint(self, step: Step, outer: tuple[Level, ...], depth: int) -> tuple[float, float]:
        """The bytes that one run of a step touches, and the bytes moved by all its runs."""
        touched: dict[object, tuple[float, float]] = {}
        for leaf, levels in descend(step, outer):
            if isinstance(leaf, Tiling):
                return math.inf, 0
            for statement in leaf.statements if isinstance(leaf, Leaf) else ():
                loops = _extents(statement, levels, depth)
                runs = max(operations(statement) / math.prod(loop.trips for loop in loops), 1)
                for each in statement.references:
                    if each.variable.shape and each.variable not in self.small:
                        size = self._bytes(each, loops)
                        known = touched.get(key := _walk(each, loops), (0, 0))
                        moved = size * runs * (1 + each.writes)
                        touched[key] = max(known[0], size), max(known[1], moved)
        return sum(size for size, _ in touched.values()), sum(all_ for _, all_ in touched.values())

    def _bytes(self, reference: Reference, loops: Sequence[NominalLoop]) -> float:
        kinds = [
            (self._stride(reference, loop), loop.trips)
            for loop in loops
            if any(each is None or drift(each, loop.direction) for each in reference.element)
        ]
        trips = sorted((count for kind, count in kinds if kind is not Stride.NONE), reverse=True)
        rank = len(reference.variable.shape)
        dense = len(trips) >= rank or any(kind is Stride.UNIT for kind, _ in kinds)
        return math.prod(trips[:rank]) * (reference.variable.type.size if dense else _LINE_BYTES)


@functools.lru_cache(maxsize=1024)
def _lane_bytes(statement: Statement) -> int:
    return lane_bytes((statement.node,))


@functools.lru_cache(maxsize=1024)
def _arithmetic(statement: Statement, lanes: int) -> float:
    varying = (_varying_part(expr, statement) for expr in walk.expressions((statement.node,)))
    return sum(arithmetic_cycles(expr, lanes) for expr in varying)


@functools.lru_cache(maxsize=1024)
def _latency(statement: Statement, read: Reference) -> float:
    return max(latency(expr, read.access) for expr in walk.expressions((statement.node,)))


def _varying_part(expr: Expr, statement: Statement) -> Expr:
    """The expression with constants for the parts that are computed once, before the loops."""
    if walk.names(expr).isdisjoint(statement.variables) and all(
        each.variable.role is Role.ARGUMENT and not each.subscripts for each in walk.accesses(expr)
    ):
        return Const(0, type_of(expr))
    return walk.map_operands(expr, lambda operand: _varying_part(operand, statement))


def _update_cycles(value: Expr, lanes: int) -> float:
    """What is constant along an axis of the tiles is not computed for each update."""

    def remainder(expr: Expr) -> Expr:
        varies = walk.names(expr) >= {X, Y, Z}
        return walk.map_operands(expr, remainder) if varies else Const(0, type_of(expr))

    return arithmetic_cycles(remainder(value), lanes)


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


def _chain(statement: Statement, level: Level) -> float:
    """The cycles from one iteration's result to the next one's, if it has to wait."""
    waits = (
        _latency(statement, each.sink_reference)
        + _FORWARDING_CYCLES * ((statement, each.sink_reference) not in level.accumulated)
        for each in level.carried
        if each.sink is statement and each.kind in (Kind.FLOW, Kind.REDUCTION)
    )
    return max(waits, default=0)
