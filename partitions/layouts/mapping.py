"""Deciding which levels of a hierarchy run on threads and which in vector lanes.

On a GPU every level that can have threads gets them, and the lanes of a warp share a reduction.
It assumes that the dependences are all that joins two cells, and that a scalar has no other use
than those in the statements' references.
"""

from __future__ import annotations

import math
from dataclasses import replace

from polyopt.base.machine import LINE_BYTES
from polyopt.nest import walk
from polyopt.nest.analysis.dependences import Dependence, Kind
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import DataLoop, Loop, Raise, Variable, While
from polyopt.partitions.cost.model import Model
from polyopt.partitions.cost.scratch import array_bytes
from polyopt.partitions.cost.tiles import tile_work
from polyopt.partitions.lattice.operations import determines
from polyopt.partitions.layouts import lanes
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.geometry import nominal_loops, operations
from polyopt.partitions.plan.lives import private_arrays
from polyopt.partitions.plan.plans import Leaf, Level, Series, Step, descend
from polyopt.partitions.plan.strides import stride_bytes
from polyopt.partitions.plan.tiling import Tiling

# With fewer iterations than this, threads are better spent on a loop further in.
_FEW_ITERATIONS = 8
# Scalar cycles. Less does not repay even asking for threads, again and again.
_SLIGHT_WORK = 3000
_MOVING_CYCLES = 200  # to take a line to another core and back
_LANE_BYTES = 16 << 10
_MOST_GRAIN = 64  # cells that share one allocation


def map_to_machine(step: Step, cell: Cell, model: Model) -> Step:
    outer = tuple(Level("time", functions, step) for functions in cell.outer)
    return _visit(step, cell, model, outer)


def _visit(step: Step, cell: Cell, model: Model, outer: tuple[Level, ...]) -> Step:
    if isinstance(step, Series):
        parts = [_visit(each, cell.only(each.statements), model, outer) for each in step.steps]
        has_caches = outer and not model.machine.is_gpu
        return Series(
            tuple(_kept_local(each, parts, outer, model) if has_caches else each for each in parts)
        )
    if not isinstance(step, Level):
        return step
    level, inner = step, cell.divided(step.functions)
    if _is_innermost(level, inner):
        level = replace(level, accumulated=lanes.accumulated(cell))
    threaded, vectored = any(each.threads for each in outer), any(each.vector for each in outer)
    on_gpu = model.machine.is_gpu
    taken = threaded and not on_gpu
    serial = "an outer level has the threads" if taken else _why_serial(level, inner, outer, model)
    if not serial and any(each.batch for each in outer):
        serial = "it is part of one lane's problem"
    if not (serial or on_gpu) and _is_slight(level, outer, model):
        serial = "it has too little work to share out"
    if not serial and any(not _is_on_stack(each) for each in _living_in(level, outer, model)):
        each = _cycles_of_run(level, outer, model) / _cells(level, outer)
        level = replace(level, grain=int(min(_SLIGHT_WORK // each + 1, _MOST_GRAIN)))
    vector = "an outer level has the lanes" if vectored else _in_lanes(level, cell, outer, model)

    def mapped(level: Level, scalar: str | None) -> Level:
        own = with_remarks(level, serial, scalar)
        # A GPU's plan serves all sizes, and the tiles are more as those grow.
        is_growing = on_gpu and not all(each.is_linear for each in level.functions.values())
        if serial or is_growing or not _has_wider(level, outer):
            return own
        further_in = with_remarks(level, "it has too few iterations", scalar)
        return further_in if on_gpu else min(own, further_in, key=cycles)

    def cycles(level: Level) -> float:
        return model.computing(level, outer)

    def with_remarks(level: Level, serial: str | None, scalar: str | None) -> Level:
        remarks = {"serial": serial, "scalar": scalar}
        said = tuple(f"{how}: {why}" for how, why in remarks.items() if why)
        own = replace(level, threads=serial is None, vector=scalar is None, remarks=said)
        return replace(own, inner=_visit(level.inner, inner, model, (*outer, own)))

    if on_gpu and not (level.carried and level.accumulated):
        own = mapped(level, "only a reduction needs the lanes")
        return replace(own, remarks=own.remarks[:-1])
    if isinstance(vector, str):
        return mapped(level, vector)
    if level.batch:
        return mapped(level, None)
    unprofitable = "a level further in suits the lanes better"
    if _is_innermost(level, inner):
        unprofitable = "its accesses are not adjacent in memory"
        if _cells(level, outer) < _FEW_ITERATIONS:
            unprofitable = "it has too few iterations"
    choices = mapped(level, unprofitable), mapped(vector, None)
    return min(choices, key=cycles)


def _kept_local(step: Step, siblings: list[Step], outer: tuple[Level, ...], model: Model) -> Step:
    """A loop stays on one thread if a serial loop beside it goes through much of the same array.

    Otherwise that would move between the cores' caches on every round, at a cost above the gain.
    """
    if not (isinstance(step, Level) and step.threads):
        return step
    loops = [each for each in siblings if isinstance(each, Level)]
    changed = walk.written(tuple(s.node for each in loops for s in each.statements))
    shared = {
        r.variable for s in step.statements for r in s.references if r.variable.shape
    } & changed
    lines = {
        (statement, each.variable): _lines(statement, each, len(outer))
        for loop in loops
        if not any(isinstance(part, Level) and part.threads for part, _ in descend(loop))
        for statement in loop.statements
        for each in statement.references
        if each.variable in shared
    }
    alone = replace(step, threads=False)
    if not lines or (
        not isinstance(step.inner, Leaf)
        and sum(lines.values()) * _MOVING_CYCLES < _cycles_of_run(alone, outer, model)
    ):
        return step
    name = min(array.name for _, array in lines)
    remark = f"serial: a serial loop beside it keeps `{name}` in one core's cache"
    return replace(alone, remarks=(remark, *step.remarks))


def _lines(statement: Statement, reference: Reference, depth: int) -> float:
    """The cache lines that it reaches as the loops run from this depth inwards."""
    apart = stride_bytes(reference, {statement.variables[-1]: 1}, statement.sizes)
    return operations(statement) / operations(statement, depth) * min(apart / LINE_BYTES, 1)


def _in_lanes(level: Level, cell: Cell, outer: tuple[Level, ...], model: Model) -> Level | str:
    """The level as it would be with the lanes, or why it cannot have them."""
    if any(isinstance(each, Level) and each.batch for each, _ in descend(level)):
        return level if level.batch else "a batch further in has the lanes"
    inner = cell.divided(level.functions)
    private = _living_in(level, outer, model)
    can_order = _is_innermost(level, inner) and not (model.machine.is_gpu or private)
    if can_order and level.carried:
        level = replace(level, contests=lanes.contests(cell))
    if left := [each for each in level.carried if not each.ends <= level.gathered]:
        found = lanes.in_step(level, cell, left, model.machine) if can_order else left[0]
        if isinstance(found, Dependence):
            return _carries(found)
        level = found
    for array in private:
        if array_bytes(array, cell.computation.nest.sizes, array.copies) > _LANE_BYTES:
            return f"a `{(array.stands_for or array).name}` for each lane would outgrow the cache"
    return shared_scalar(inner, level.gathered) or _why_lanes_diverge(level, inner) or level


def _living_in(level: Level, outer: tuple[Level, ...], model: Model) -> list[Variable]:
    """The folded arrays of which each of its cells has other copies."""
    own = (each for each in private_arrays(level) if each in model.folded)
    return [each for each in own if len(outer) < model.folded[each]]


def _is_on_stack(array: Variable) -> bool:
    return all(each.is_constant for each in array.shape[array.copies :])


def _carries(dependence: Dependence) -> str:
    return f"it carries {dependence.kind.phrase} on `{dependence.variable.name}`"


def _is_innermost(level: Level, inner: Cell) -> bool:
    return isinstance(level.inner, Leaf) and inner.is_single


def _cells(level: Level, outer: tuple[Level, ...]) -> float:
    return max(nominal_loops(each, (*outer, level))[len(outer)].trips for each in level.statements)


def _has_wider(level: Level, outer: tuple[Level, ...]) -> bool:
    """Whether it has few cells, and a level of space inside it has more."""
    cells = _cells(level, outer)
    return cells < _FEW_ITERATIONS and any(
        _cells(each, path) > cells
        for each, path in descend(level.inner, (*outer, level))
        if isinstance(each, Level) and each.kind == "space"
    )


def _is_slight(level: Level, outer: tuple[Level, ...], model: Model) -> bool:
    """Whether it is known that each run of the level is soon done."""
    busiest = max(level.statements, key=operations)
    if busiest.sizes.small:
        return True
    inside = (loop for each in level.statements for loop in each.loops[len(outer) :])
    if not busiest.sizes.typical and any((e.stop - e.start).names() for e in inside):
        return False
    return bool(outer) and _cycles_of_run(level, outer, model) < _SLIGHT_WORK


def _cycles_of_run(level: Level, outer: tuple[Level, ...], model: Model) -> float:
    around = nominal_loops(max(level.statements, key=operations), outer)[: len(outer)]
    return max(model.computing(level, outer) / math.prod(each.trips for each in around), 1)


def _why_serial(level: Level, inner: Cell, outer: tuple[Level, ...], model: Model) -> str | None:
    if level.carried:
        first = min(level.carried, key=lambda dependence: dependence.kind is Kind.REDUCTION)
        return _carries(first)
    tilings = [step for step, _ in descend(level.inner) if isinstance(step, Tiling)]
    widths = (tile_work(each, model.machine).width for each in tilings)
    if tilings and (
        model.machine.is_gpu
        or not inner.computation.nest.sizes.typical
        or _cells(level, outer) < max(_FEW_ITERATIONS, *widths)
    ):
        return "the tiles inside it have the threads"
    return shared_scalar(inner, frozenset())


def shared_scalar(inner: Cell, accumulated: frozenset[tuple[Statement, Reference]]) -> str | None:
    """Each thread or lane has its own registers, so a scalar must live and die in one cell."""
    changed = dict.fromkeys(
        each.variable
        for statement in inner.statements
        for each in statement.references
        if each.writes and not each.variable.shape and (statement, each) not in accumulated
    )
    shared = next((each for each in changed if not inner.holds(each)), None)
    return f"`{shared.name}` is set in it and lives on after it" if shared else None


def _why_lanes_diverge(level: Level, inner: Cell) -> str | None:
    nodes = [node for statement in level.statements for node in walk.nodes((statement.node,))]
    if any(isinstance(node, While | Raise) for node in nodes):
        return "it contains a loop that the data end"
    if any(isinstance(node, DataLoop | Loop) for node in nodes):
        return "it contains a loop with data-dependent bounds"
    if _is_innermost(level, inner):
        return None
    for statement, function in level.functions.items():
        name = function.name or (-function).name
        if name not in statement.variables:
            return "it is not the innermost level"
        inside = (
            e for e in statement.loops if not determines(statement, inner.outer, [e.variable])
        )
        if any(name in loop.start.names() | loop.stop.names() for loop in inside):
            return "the bounds of a loop inside it differ between its cells"
    below = (step for step, _ in descend(level.inner))
    if any(isinstance(s, Tiling) or (isinstance(s, Leaf) and s.has_lanes) for s in below):
        return "it is not the innermost level"
    return None
