"""Predicted traffic: the bytes that a plan moves between a core and the memory beyond its cache.

The model is for arrays far larger than the cache. A tile keeps what it touches, and without tiles
only the innermost loop does. An access that strides costs a whole cache line, and a contracted
array stays in the cache.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from polyopt.nest.affine import Affine, Quotient
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.partitions.lattice import Partition, linear
from polyopt.partitions.lattice.communication import Member
from polyopt.partitions.plan.plans import Level, Region, Step, descend
from polyopt.partitions.plan.strides import Stride, change, only_direction, stride
from polyopt.partitions.plan.tiling import Hoisted, Tiling, X, Y, Z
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
    if any(each.array == reference.variable for each in region.contractions):
        return total(())
    step, levels = home(region, statement)
    size = reference.variable.type.size
    operations = counter.points(reference.points, statement.variables)
    functions = [level.functions[statement] for level in levels]

    def once_per_cell(cell: Sequence[Affine]) -> Quantity:
        if reference.subscripts is None:
            return operations.times(CACHE_LINE)
        pairs = [*cell, *reference.subscripts]
        if Partition.over(statement.variables, pairs).rank == len(statement.variables):
            return operations.times(size)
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
        whole = [function for function in functions[: tiles[-1]] if function.is_linear]
        cuts = [
            atom for at in tiles for atom, _ in functions[at].terms if isinstance(atom, Quotient)
        ]
        untiled = once_per_cell([*whole, *(cut.dividend for cut in cuts)])
        return untiled.times(1, _reuse(member, whole, cuts))
    match innermost_stride(region, statement, reference):
        case Stride.NONE:
            return once_per_cell(functions[:-1])
        case Stride.UNIT:
            return operations.times(size)
    return operations.times(CACHE_LINE)


def _reuse(member: Member, fixed: Sequence[Affine], cuts: Sequence[Quotient]) -> int:
    """How often a tile touches each element, away from its edges."""
    statement, reference = member
    if reference.subscripts is None:
        return 1
    variables, times = statement.variables, 1
    rows = (linear.coefficients(value, variables) for value in (*fixed, *reference.subscripts))
    for row in linear.kernel(rows, len(variables)):
        direction = dict(zip(variables, row, strict=True))
        slopes = ((cut.divisor, change(cut.dividend, direction)) for cut in cuts)
        times *= min((math.ceil(size / abs(slope)) for size, slope in slopes if slope), default=1)
    return times


def innermost_stride(region: Region, statement: Statement, reference: Reference) -> Stride:
    if any((statement, reference) in channel.reads for channel in region.channels):
        return Stride.UNIT
    _, levels = home(region, statement)
    direction = only_direction(statement, [level.functions for level in levels[:-1]])
    return stride(reference, direction or dict.fromkeys(statement.variables[-1:], 1))
