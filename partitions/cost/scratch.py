"""The memory that a plan takes for itself at its sizes, and how much of that is too much."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence

from polyopt.base.sizes import Sizes
from polyopt.nest.analysis.dependences import Computation
from polyopt.nest.analysis.outlines import typical
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Role, Variable
from polyopt.partitions.cost.tiles import packed_bytes
from polyopt.partitions.plan.geometry import operations, span
from polyopt.partitions.plan.plans import CopiedChannel, Region, descend
from polyopt.partitions.plan.tiling import Tiling

# Scratch may be this multiple of the data, or else as much as no one would notice.
_MULTIPLE, _TRIFLE = 6, 2 << 20


def allowance(computation: Computation) -> float:
    return max(_MULTIPLE * touched_bytes(computation.statements), _TRIFLE)


def touched_bytes(statements: Iterable[Statement]) -> float:
    most: dict[Variable, float] = {}
    for statement in statements:
        for each in statement.references:
            most[each.variable] = max(most.get(each.variable, 0), touched(statement, each))
    return sum(count * array.type.size for array, count in most.items())


@functools.lru_cache(maxsize=1024)
def touched(statement: Statement, reference: Reference) -> float:
    """How many elements the reference names."""
    extents = (max(typical(each, statement.sizes), 1) for each in reference.variable.shape)
    values = reference.element[len(reference.element) - len(reference.variable.shape) :]
    counts = [n if v is None else span(statement, v) for v, n in zip(values, extents, strict=True)]
    return (
        min(math.prod(counts), operations(statement)) if None not in values else math.prod(counts)
    )


def region_bytes(region: Region) -> float:
    copies = sum(channel_elements(each) * each.array.type.size for each in region.channels)
    return copies + sum(map(packed_bytes, _tilings(region)))


def _tilings(region: Region) -> list[Tiling]:
    return [step for step, _ in descend(region.step) if isinstance(step, Tiling)]


def added_bytes(source: Computation, rewritten: Computation, regions: Sequence[Region]) -> float:
    """Those of the arrays that a rewrite adds, but for the ones that are contracted or folded."""
    known = {each.variable for s in source.statements for each in s.references}
    known |= {each.array for region in regions for each in region.contractions}
    known |= {each for region in regions for each in region.folded}
    known |= {each for region in regions for step in _tilings(region) for each in step.folded}
    used = {each.variable for s in rewritten.statements for each in s.references}
    return sum(
        array_bytes(each, source.nest.sizes) for each in used - known if each.role is Role.LOCAL
    )


def array_bytes(array: Variable, sizes: Sizes, first_axis: int = 0) -> float:
    return (
        math.prod(max(typical(each, sizes), 1) for each in array.shape[first_axis:])
        * array.type.size
    )


def channel_elements(channel: CopiedChannel) -> float:
    return max(
        math.prod(span(statement, axis) for axis in channel.place(read.subscripts or ()))
        for statement, read in channel.reads
    )
