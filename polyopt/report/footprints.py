"""How much memory a statement's loops go through at the sizes of a call."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from polyopt.base.sizes import Sizes
from polyopt.nest import walk
from polyopt.nest.analysis.outlines import lengths
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Access, Block, DataLoop, Expr, If, Loop, Variable
from polyopt.partitions.plan.geometry import NominalLoop, nominal_loops
from polyopt.partitions.plan.plans import Level
from polyopt.partitions.plan.strides import Stride, drift, stride

CACHE_BYTES, CACHE_LINE = 512 << 10, 64


def array_bytes(array: Variable, sizes: Mapping[str, int]) -> int | None:
    if any(not extent.names() <= sizes.keys() for extent in array.shape):
        return None
    return math.prod(max(extent.evaluate(sizes), 0) for extent in array.shape) * array.type.size


def loops_at(
    statement: Statement, levels: Sequence[Level], sizes: Mapping[str, int]
) -> tuple[NominalLoop, ...]:
    """At these very sizes, where the statement itself knows only their classes."""
    twin = replace(statement, sizes=Sizes(tuple(sizes.items())))
    own = [replace(level, functions={twin: level.functions[statement]}) for level in levels]
    return nominal_loops(twin, own)


def footprint(reference: Reference, loops: Sequence[NominalLoop], whole: int) -> float:
    """The bytes of the cache lines that one run of the loops touches, in an array of `whole`."""
    moving = [
        loop
        for loop in loops
        if any(each is None or drift(each, loop.direction) for each in reference.element)
    ]
    trips = sorted((loop.trips for loop in moving), reverse=True)[: len(reference.element)]
    return min(math.prod(trips) * element_bytes(reference, loops), whole)


def element_bytes(reference: Reference, loops: Sequence[NominalLoop]) -> int:
    """An element costs a whole line unless one of the loops goes on to its neighbours."""
    array = reference.variable
    along = None if array.unit_axis is None else reference.element[array.unit_axis]
    is_dense = along is not None and any(drift(along, loop.direction) for loop in loops)
    is_still = all(stride(reference, loop.direction) is Stride.NONE for loop in loops)
    return array.type.size if is_dense or is_still else CACHE_LINE


def inner_trips(statement: Statement, sizes: Mapping[str, int]) -> float:
    """A guess at the iterations of the loops that the statement has within it."""
    known, depth = Sizes(tuple(sizes.items())), len(statement.loops)
    paths = _inner_paths((statement.node,), statement.loops)
    return max(math.prod(lengths(path, known)[depth:]) for path in paths)


def _inner_paths(
    block: Block, outer: tuple[Loop | DataLoop, ...]
) -> Iterator[tuple[Loop | DataLoop, ...]]:
    yield outer
    for node in (each for each in block if not (isinstance(each, If) and each.seldom)):
        around = (*outer, *walk.as_counted(node))
        for inner in walk.blocks(node):
            yield from _inner_paths(inner, around)


def is_swept(statement: Statement, reference: Reference) -> bool:
    """Whether a loop within the statement steps through the elements, as in `values[k]`."""
    nodes = list(walk.nodes((statement.node,)))
    counters = {node.variable for node in nodes if isinstance(node, DataLoop)}

    def steps(expr: Expr) -> bool:
        if isinstance(expr, Access):
            return expr.variable in counters
        return any(map(steps, walk.operands(expr)))

    last = reference.access.subscripts[-1]
    return steps(last) or not walk.names(last).isdisjoint(reference.reach.loops)
