"""Predicted traffic: the bytes that a plan moves between a core and the memory beyond its cache.

Where the sizes are known, an array that fits in the cache is fetched once, and a loop keeps its
data from one iteration to the next if they fit. Otherwise arrays are taken to be far larger than
the cache: a tile keeps what it touches, and without tiles only the innermost loop does. An access
that strides costs a whole cache line, and a contracted array or a thread's own stays in the cache.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from polyopt.nest.affine import Affine, Quotient
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Variable
from polyopt.nest.storage import Storage
from polyopt.partitions.lattice import Partition, linear
from polyopt.partitions.lattice.communication import Member
from polyopt.partitions.plan.plans import Level, Region, Step, descend
from polyopt.partitions.plan.strides import Stride, change, only_direction, stride
from polyopt.partitions.plan.tiling import Hoisted, Tiling, X, Y, Z
from polyopt.report.amounts import ONE, Counter, Quantity, total
from polyopt.report.footprints import (
    CACHE_BYTES,
    CACHE_LINE,
    array_bytes,
    element_bytes,
    footprint,
    inner_trips,
    is_swept,
    loops_at,
)


class _Stay(NamedTuple):
    """The loop of these statements keeps their data in the cache throughout each of its runs."""

    statements: tuple[Statement, ...]
    runs: Quantity


def home(region: Region, statement: Statement) -> tuple[Step, tuple[Level, ...]]:
    """The leaf or tiling that runs the statement, and the levels around it."""
    return [pair for pair in descend(region.step) if statement in pair[0].statements][-1]


def hoisted(step: Step, statement: Statement) -> Hoisted | None:
    updates = step.hoisted if isinstance(step, Tiling) else ()
    return next((update for update in updates if update.statement is statement), None)


def region_traffic(region: Region, counter: Counter) -> Quantity:
    return total(array_traffic(region, region.step.statements, counter).values())


def array_traffic(
    region: Region, statements: Iterable[Statement], counter: Counter
) -> dict[Variable, Quantity]:
    """Of all references, the writes included. Neighbours in one loop count once."""
    members: dict[Variable, dict[object, Member]] = defaultdict(dict)
    for statement in statements:
        _, levels = home(region, statement)
        for each in statement.references:
            if each.variable.shape:
                walked = tuple(v.terms or v for v in each.subscripts or ())
                place = levels[-1].statements if levels else statement, walked or each.access
                members[each.variable].setdefault(place, (statement, each))
    return {array: _shared(region, list(own.values()), counter) for array, own in members.items()}


def traffic(region: Region, member: Member, counter: Counter) -> Quantity:
    return _shared(region, [member], counter)


def _shared(region: Region, members: Sequence[Member], counter: Counter) -> Quantity:
    """Of some references to one array, which together fetch no line twice while it is kept."""
    array = members[0][1].variable
    if any(each.array == array for each in region.contractions):
        return total(())
    copy = replace(array, shape=array.shape[array.copies :])
    if array in region.folded and (array_bytes(copy, counter.sizes) or 0) <= CACHE_BYTES:
        return total(())
    if (whole := array_bytes(array, counter.sizes)) is None:
        return total(_streamed(region, member, counter) for member in members)
    size = counter.storage(Storage.of(array))
    if whole <= CACHE_BYTES:
        return min(total(_streamed(region, each, counter) for each in members), size, key=_value)
    stays: dict[_Stay | None, list[Quantity]] = defaultdict(list)
    for member in members:
        stay, moved = _kept(region, member, counter)
        stays[stay].append(moved)
    return total(
        min(total(own), stay.runs * size, key=_value) if stay else total(own)
        for stay, own in stays.items()
    )


def _value(quantity: Quantity) -> float:
    return math.inf if quantity.value is None else quantity.value


def _kept(region: Region, member: Member, counter: Counter) -> tuple[_Stay | None, Quantity]:
    """For an array that outgrows the cache: the loop that keeps its part, if any, and the bytes."""
    statement, reference = member
    step, levels = home(region, statement)
    functions = [level.functions[statement] for level in levels]
    is_tiled = isinstance(step, Tiling) or not all(each.is_linear for each in functions)
    if is_tiled or reference.subscripts is None or not levels:
        return None, _streamed(region, member, counter)
    depth = next(
        (at for at in range(len(levels)) if _fits(region, levels[: at + 1], counter)),
        len(levels) - 1,
    )
    loops = loops_at(statement, levels, counter.sizes)[depth:]
    is_copied = any(member in channel.reads for channel in region.channels)
    size = reference.variable.type.size if is_copied else element_bytes(reference, loops)
    cell = functions[:depth]
    runs = counter.values(cell, reference.points, statement.variables) if cell else ONE
    return _Stay(levels[depth].statements, runs), _touched(member, cell, counter).times(size)


def _fits(region: Region, outer: Sequence[Level], counter: Counter) -> bool:
    """Whether one iteration of the last of these levels stays in the cache."""
    touched: dict[Variable, float] = defaultdict(float)
    for statement in outer[-1].statements:
        loops = loops_at(statement, home(region, statement)[1], counter.sizes)[len(outer) :]
        for each in (each for each in statement.references if each.variable.shape):
            whole = array_bytes(each.variable, counter.sizes) or CACHE_BYTES
            touched[each.variable] = max(touched[each.variable], footprint(each, loops, whole))
    return sum(touched.values()) <= CACHE_BYTES


def _touched(member: Member, cell: Sequence[Affine], counter: Counter) -> Quantity:
    """The elements that each cell touches, summed over the cells."""
    statement, reference = member
    pairs = [*cell, *(reference.subscripts or ())]
    if Partition.over(statement.variables, pairs).rank == len(statement.variables):
        return counter.points(reference.points, statement.variables)
    return counter.values(pairs, reference.points, statement.variables)


def _streamed(region: Region, member: Member, counter: Counter) -> Quantity:
    """The bytes, if the array is far larger than the cache."""
    statement, reference = member
    step, levels = home(region, statement)
    size = reference.variable.type.size
    operations = counter.points(reference.points, statement.variables)
    functions = [level.functions[statement] for level in levels]
    if reference.subscripts is None:
        each = size if is_swept(statement, reference) else CACHE_LINE
        return operations.times(round(each * inner_trips(statement, counter.sizes)))

    def once_per_cell(cell: Sequence[Affine]) -> Quantity:
        return _touched(member, cell, counter).times(size)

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
    assert reference.subscripts is not None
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
