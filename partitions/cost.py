"""The cost model: cycles for a plan at nominal sizes.

Code is compiled once for all sizes, so the model ranks plans where the choice matters, at sizes
whose arrays outgrow the inner caches. Its constants are rough figures for current processors.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from polyopt.base.machine import Machine
from polyopt.nest import walk
from polyopt.nest.statements import Reference, Statement, Use
from polyopt.nest.work import arithmetic_cycles, lane_bytes
from polyopt.partitions.blocked.tiling import Tiling
from polyopt.partitions.operations import Functions
from polyopt.partitions.plan import Leaf, Level, Region, descend
from polyopt.partitions.strides import Direction, Stride, only_direction, stride

NOMINAL_SIZE = 1000
# The plan must not depend on the thread count, so the model assumes a modest one.
_NOMINAL_THREADS = 3
_FORK_CYCLES = 4000
_POINT_CYCLES = 25  # finishing one element of a tile, which waits for the one before
_SCALAR_ACCESS = {Stride.NONE: 0.2, Stride.UNIT: 0.5, Stride.LARGE: 4.0, Stride.UNKNOWN: 1.5}
_GATHER_EXTRA = 1.5
_STREAM_CYCLES_PER_BYTE = 1 / 32
_CHAIN_CYCLES = 3


def trip_counts(statement: Statement) -> list[float]:
    """The length of each loop, at the middle of the loops around it."""
    values: dict[str, int] = defaultdict(lambda: NOMINAL_SIZE)
    counts = []
    for loop in statement.loops:
        start, stop = (
            bound.evaluate({name: values[name] for name in bound.names()})
            for bound in (loop.start, loop.stop)
        )
        values[loop.variable] = (start + stop) // 2
        count = (stop - start) / loop.step
        fixed = (loop.stop - loop.start).is_constant
        counts.append(max(count, 1 if fixed or count > 0 else NOMINAL_SIZE / 4))
    return counts


def operations(statement: Statement, depth: int | None = None) -> float:
    product = 1.0
    for count in trip_counts(statement)[:depth]:
        product *= count
    return product


def operation_cycles(
    statement: Statement,
    direction: Direction,
    machine: Machine | None,
    packed: Collection[Reference] = (),
) -> float:
    """For one operation along a direction: in a vector lane, or scalar if there is no machine."""
    lanes = machine.vector_bytes // lane_bytes((statement.node,)) if machine else 1
    cycles = sum(arithmetic_cycles(expr, lanes) for expr in walk.expressions((statement.node,)))
    for reference in statement.references:
        kind = Stride.UNIT if reference in packed else stride(reference, direction)
        if not reference.variable.shape:
            continue
        if machine is None:
            cycles += _SCALAR_ACCESS[kind]
        elif kind is Stride.UNIT:
            cycles += reference.variable.type.size * _STREAM_CYCLES_PER_BYTE
        elif kind is not Stride.NONE:
            cycles += _SCALAR_ACCESS[kind] + _GATHER_EXTRA
    chained = any(
        each.use is Use.UPDATE and stride(each, direction) is Stride.NONE
        for each in statement.references
    )
    return max(cycles, _CHAIN_CYCLES / lanes if chained else 0)


def direction_of(statement: Statement, level: Level, outer: Sequence[Functions]) -> Direction:
    """The line that a level runs along. With loops inside, that is its own loop variable's."""
    function = level.functions[statement]
    name = function.name or (-function).name
    return only_direction(statement, outer) or ({name: 1} if name else {})


def region_cycles(region: Region, machine: Machine) -> float:
    cycles = 0.0
    packed = [reference for channel in region.channels for _, reference in channel.reads]
    for step, levels in descend(region.step):
        if isinstance(step, Tiling):
            cycles += _tiling_cycles(step, machine)
        elif isinstance(step, Leaf):
            cycles += sum(_leaf_cycles(s, levels, machine, packed) for s in step.statements)
    for channel in region.channels:
        copies = NOMINAL_SIZE ** len(channel.axes)
        cycles += copies * _SCALAR_ACCESS[Stride.LARGE]
    return cycles


def _leaf_cycles(
    statement: Statement, levels: Sequence[Level], machine: Machine, packed: Collection[Reference]
) -> float:
    functions = [level.functions for level in levels]
    vector = next((at for at, level in enumerate(levels) if level.vector), None)
    at = len(levels) - 1 if vector is None else vector
    direction = direction_of(statement, levels[at], functions[:at]) if levels else {}
    each = operation_cycles(statement, direction, None if vector is None else machine, packed)
    cycles = operations(statement) * each
    for depth, level in enumerate(levels):
        if level.threads:
            forks = operations(statement, depth) * _FORK_CYCLES
            return min(cycles, cycles / _NOMINAL_THREADS + forks)
    return cycles


def _tiling_cycles(tiling: Tiling, machine: Machine) -> float:
    hoisted = {each.statement: each for each in tiling.hoisted}
    cycles = 0.0
    for statement in tiling.statements:
        if statement in hoisted:
            lanes = machine.vector_bytes // lane_bytes((statement.node,))
            values = hoisted[statement].expressions
            cycles += operations(statement) * sum(arithmetic_cycles(v, lanes) for v in values)
            cycles += operations(statement, tiling.depth + 2) * _POINT_CYCLES
        else:
            direction = {statement.variables[-1]: 1}
            cycles += operations(statement) * operation_cycles(statement, direction, None)
    return cycles / _NOMINAL_THREADS
