"""Lanes across problems: a parallel loop round a whole recurrence takes the lanes.

Each lane runs one problem in the order of the source. Its private arrays, and the slices of shared
ones that are staged, become channels in which the lane comes last.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.analysis.divergence import Divergence, differs, is_ragged
from polyopt.nest.analysis.origins import operands_read
from polyopt.nest.analysis.work import lane_bytes
from polyopt.nest.ir import Access, DataLoop, Index, Loop
from polyopt.partitions.cost.batches import lone_cycles, runs_of, scalar_cycles
from polyopt.partitions.cost.model import Model
from polyopt.partitions.cost.scratch import array_bytes
from polyopt.partitions.layouts.folding import by_rows
from polyopt.partitions.layouts.hierarchy import as_written
from polyopt.partitions.layouts.mapping import map_to_machine
from polyopt.partitions.layouts.problems import Position
from polyopt.partitions.plan.batches import Batch
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.geometry import operations
from polyopt.partitions.plan.lives import homes, private_arrays
from polyopt.partitions.plan.plans import Contraction, Level, Region, Series, Step, descend

_VECTORS = (1, 2, 4)
_MOST_BYTES = 4 << 20  # of all the lanes' own arrays
_WORTH_SORTING = 400  # cycles for each problem


def abreast(cell: Cell, loops: Sequence[Position], model: Model) -> Region | None:
    """The cell as written, with each of these loops in the number of lanes that suits it best."""
    contractions: list[Contraction] = []

    def plan(step: Step, part: Cell) -> Step:
        if isinstance(step, Series):
            return Series(tuple(plan(each, part.only(each.statements)) for each in step.steps))
        if not isinstance(step, Level):
            return step
        inner, depth = part.divided(step.functions), len(part.outer)
        if step.statements[0].position[: depth + 1] not in loops:
            return replace(step, inner=plan(step.inner, inner))
        level, own = by_rows(step, inner)
        contractions.extend(own)
        outer = [Level("time", functions, level) for functions in part.outer]
        choices = (replace(level, batch=each) for each in _batches(level, depth, own, model))
        return min(choices, key=lambda each: model.computing(each, outer), default=step)

    step = plan(as_written(cell), cell)
    private = tuple(each for each in private_arrays(step) if homes(each, step))
    has_batch = any(isinstance(each, Level) and each.batch for each, _ in descend(step))
    if not has_batch or len(private) < len(private_arrays(step)):
        return None
    region = Region("channels", step, (), tuple(contractions), private)
    return replace(region, step=map_to_machine(step, cell, model.within(region)))


def _batches(
    level: Level, depth: int, contractions: Sequence[Contraction], model: Model
) -> Iterator[Batch]:
    first = level.statements[0]
    loop, sizes = first.loops[depth], first.sizes
    periods = {each.array: each.period for each in contractions}
    own_bytes = sum(
        array_bytes(each, sizes, each.copies + (each in periods)) * periods.get(each, 1)
        for each in private_arrays(level)
    )
    varying = Divergence(loop).varying
    work = sum(scalar_cycles(each) / operations(each, depth + 1) for each in level.statements)
    is_sorted = (
        work >= _WORTH_SORTING
        and any(isinstance(each, DataLoop) and is_ragged(each, varying) for each in loop.body)
        and not any(_runs_across(each, loop) for each in walk.block_accesses(loop.body))
    )
    busiest = _busiest_loop(level)
    if not _suits_lanes(busiest, varying):
        return
    changed = walk.written(busiest.body)  # which leaves out what subscripts are looked up in
    stored = (each.type.size for each in changed) if any(each.shape for each in changed) else ()
    size = min(lane_bytes(busiest.body), max(stored, default=Scalar.I64.size))
    width = model.machine.vector_bytes // size
    for lanes in (width * vectors for vectors in _VECTORS):
        if lanes > 1 and own_bytes * lanes <= _MOST_BYTES:
            yield Batch(lanes, own_bytes, varying, is_sorted)


def _busiest_loop(level: Level) -> Loop | DataLoop:
    works: dict[Loop | DataLoop, float] = defaultdict(float)
    for node, path, count in (each for s in level.statements for each in runs_of(s)):
        works[path[-1]] += count * lone_cycles(node)
    return max(works, key=works.__getitem__)


def _suits_lanes(busiest: Loop | DataLoop, varying: frozenset[str]) -> bool:
    """Gathers are borne only for lookups beside a recurrence through the problem's own arrays.

    Any other loop with gathers does as well in the usual lanes, or by itself as a region.
    """
    changed = walk.written(busiest.body)
    gathered = {
        access.variable
        for access in walk.block_accesses(busiest.body)
        for each in access.subscripts[access.variable.copies :]
        if differs(each, varying) and not isinstance(each, Index)
    }
    read = {
        each.variable
        for n in walk.nodes(busiest.body)
        for e in operands_read(n)
        for each in walk.accesses(e)
    }
    return not gathered or (any(each.copies for each in changed & read) and not gathered & changed)


def _runs_across(access: Access, loop: Loop) -> bool:
    """Whether neighbouring problems have neighbouring elements in the rows of a table."""
    axis = access.variable.unit_axis
    is_table = len(access.subscripts) > 1 and axis is not None
    return is_table and loop.variable in walk.names(access.subscripts[axis or 0])
