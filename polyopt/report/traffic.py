"""Predicted traffic: the bytes that a plan moves between a core and the memory beyond its cache.

The model is for arrays far larger than the cache. A tile keeps what it touches, and without tiles
only the innermost loop does. An access that strides costs a whole cache line.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from polyopt.nest.affine import Affine
from polyopt.nest.statements import Reference, Statement
from polyopt.partitions.blocked.tiling import Hoisted, Tiling, X, Y, Z
from polyopt.partitions.communication import Member
from polyopt.partitions.plan import Level, Region, Step, descend
from polyopt.partitions.strides import Stride, only_direction, stride
from polyopt.report.amounts import Counter, Quantity, total

CACHE_LINE = 64


def home(region: Region, statement: Statement) -> tuple[Step, tuple[Level, ...]]:
    """The leaf or tiling that runs the statement, and the levels around it."""
    return [pair for pair in descend(region.step) if statement in pair[0].statements][-1]


def hoisted(step: Step, statement: Statement) -> Hoisted | None:
    updates = step.hoisted if isinstance(step, Tiling) else ()
    return next((update for update in updates if update.statement is statement), None)


def region_traffic(region: Region, counter: Counter) -> Quantity:
    """Of every distinct array reference, the writes included."""
    members = {
        (statement, reference.access): (statement, reference)
        for statement in region.step.statements
        for reference in statement.references
        if reference.variable.shape
    }
    return total(traffic(region, member, counter) for member in members.values())


def traffic(region: Region, member: Member, counter: Counter) -> Quantity:
    statement, reference = member
    step, levels = home(region, statement)
    size = reference.variable.type.size
    operations = counter.points(reference.points, statement.variables)
    functions = [level.functions[statement] for level in levels]

    def once_per_cell(cell: Sequence[Affine]) -> Quantity:
        if reference.subscripts is None:
            return operations.times(CACHE_LINE)
        pairs = [*cell, *reference.subscripts]
        return counter.values(pairs, reference.points, statement.variables).times(size)

    if isinstance(step, Tiling):
        if (update := hoisted(step, statement)) and reference.subscripts:
            subscripts = (value.substitute(update.loop_values) for value in reference.subscripts)
            axes = {name for value in subscripts for name in value.names()}
            if Z in axes:
                extents = {X: step.shape.rows, Y: step.shape.columns}
                return operations.times(size, math.prod(extents[a] for a in extents.keys() - axes))
        return once_per_cell([*functions, *step.points[statement]])
    if tiles := [at for at, function in enumerate(functions) if not function.is_linear]:
        return once_per_cell(functions[: tiles[-1] + 1])
    match innermost_stride(region, statement, reference):
        case Stride.NONE:
            return once_per_cell(functions[:-1])
        case Stride.UNIT:
            return operations.times(size)
    return operations.times(CACHE_LINE)


def innermost_stride(region: Region, statement: Statement, reference: Reference) -> Stride:
    if any((statement, reference) in channel.reads for channel in region.channels):
        return Stride.UNIT
    _, levels = home(region, statement)
    direction = only_direction(statement, [level.functions for level in levels[:-1]])
    return stride(reference, direction or dict.fromkeys(statement.variables[-1:], 1))
