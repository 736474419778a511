"""Deciding which levels of a hierarchy run on threads and which in vector lanes.

On a GPU every level that can have threads gets them, and the lanes of a warp share a reduction.
It assumes that the dependences are all that joins two cells, and that a scalar has no other use
than those in the statements' references.
"""

from __future__ import annotations

from dataclasses import replace

from polyopt.nest import walk
from polyopt.nest.analysis.dependences import Dependence, Kind
from polyopt.nest.analysis.statements import Reference, Statement, Use
from polyopt.nest.ir import DataLoop, Loop
from polyopt.partitions.cost.model import Model
from polyopt.partitions.lattice.operations import determines
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.plans import Leaf, Level, Series, Step, descend
from polyopt.partitions.plan.strides import Stride, only_direction, stride
from polyopt.partitions.plan.tiling import Tiling

# With fewer iterations than this, threads or lanes are better spent on a loop further in.
_FEW_ITERATIONS = 8


def map_to_machine(step: Step, cell: Cell, model: Model) -> Step:
    outer = tuple(Level("time", functions, step) for functions in cell.outer)
    return _visit(step, cell, model, outer)


def _visit(step: Step, cell: Cell, model: Model, outer: tuple[Level, ...]) -> Step:
    if isinstance(step, Series):
        parts = [_visit(each, cell.only(each.statements), model, outer) for each in step.steps]
        has_caches = outer and not model.machine.is_gpu
        return Series(tuple(_kept_local(each, parts) if has_caches else each for each in parts))
    if not isinstance(step, Level):
        return step
    level, inner = step, cell.divided(step.functions)
    if _is_innermost(level, inner):
        level = replace(level, accumulated=_accumulated(cell))
    threaded, vectored = any(each.threads for each in outer), any(each.vector for each in outer)
    on_gpu = model.machine.is_gpu
    taken = threaded and not on_gpu
    serial = "an outer level has the threads" if taken else _why_serial(level, inner)
    obstacle = "an outer level has the lanes" if vectored else _why_scalar(level, inner)

    def mapped(scalar: str | None) -> Level:
        remarks = {"serial": serial, "scalar": scalar}
        said = tuple(f"{how}: {why}" for how, why in remarks.items() if why)
        own = replace(level, threads=serial is None, vector=scalar is None, remarks=said)
        return replace(own, inner=_visit(level.inner, inner, model, (*outer, own)))

    if on_gpu and not (level.carried and level.accumulated):
        own = mapped("only a reduction needs the lanes")
        return replace(own, remarks=own.remarks[:-1])
    if obstacle:
        return mapped(obstacle)
    unprofitable = "a level further in suits the lanes better"
    if _is_innermost(level, inner):
        unprofitable = "its accesses are not adjacent in memory"
    return min(mapped(unprofitable), mapped(None), key=lambda each: model.computing(each, outer))


def _kept_local(step: Step, siblings: list[Step]) -> Step:
    """A lone loop stays on one thread if a serial loop beside it goes through the same array.

    Otherwise the array would move between the cores' caches on every round.
    """
    if not (isinstance(step, Level) and step.threads and isinstance(step.inner, Leaf)):
        return step
    loops = [each for each in siblings if isinstance(each, Level)]
    serial = [
        each
        for each in loops
        if not any(isinstance(part, Level) and part.threads for part, _ in descend(each))
    ]
    changed = {
        r.variable for each in loops for s in each.statements for r in s.references if r.writes
    }
    own, theirs = (
        {
            r.variable
            for each in steps
            for s in each.statements
            for r in s.references
            if r.variable.shape
        }
        for steps in ([step], serial)
    )
    if not (shared := sorted(each.name for each in own & theirs & changed)):
        return step
    remark = f"serial: a serial loop beside it keeps `{shared[0]}` in one core's cache"
    return replace(step, threads=False, remarks=(remark, *step.remarks))


def _why_scalar(level: Level, inner: Cell) -> str | None:
    for dependence in level.carried:
        ends = dependence.ends
        if not ends <= level.accumulated:
            return _carries(dependence)
    obstacle = _shared_scalar(inner, level.accumulated) or _why_lanes_diverge(level, inner)
    return obstacle or ("it has too few iterations" if _is_short(level) else None)


def _carries(dependence: Dependence) -> str:
    return f"it carries {dependence.kind.phrase} on `{dependence.variable.name}`"


def _is_innermost(level: Level, inner: Cell) -> bool:
    return isinstance(level.inner, Leaf) and inner.is_single


def _is_short(level: Level) -> bool:
    for statement, function in level.functions.items():
        name = function.name or (-function).name
        if name not in statement.variables:
            return False
        loop = statement.loops[statement.variables.index(name)]
        length = loop.stop - loop.start
        if not length.is_constant or length.constant // loop.step >= _FEW_ITERATIONS:
            return False
    return True


def _why_serial(level: Level, inner: Cell) -> str | None:
    if level.carried:
        first = min(level.carried, key=lambda dependence: dependence.kind is Kind.REDUCTION)
        return _carries(first)
    below = [step for step, _ in descend(level.inner)]
    if any(isinstance(step, Tiling) for step in below):
        return "the tiles inside it have the threads"
    if _is_short(level) and any(isinstance(s, Level) and s.kind == "space" for s in below):
        return "it has too few iterations"
    return _shared_scalar(inner, frozenset())


def _shared_scalar(inner: Cell, accumulated: frozenset[tuple[Statement, Reference]]) -> str | None:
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
    if any(isinstance(step, Tiling) for step, _ in descend(level.inner)):
        return "it is not the innermost level"
    return None


def _accumulated(cell: Cell) -> frozenset[tuple[Statement, Reference]]:
    """The reductions along an innermost level whose targets nothing else there touches."""
    found = {
        (statement, each)
        for statement in cell.statements
        for each in statement.references
        if each.use is Use.UPDATE
        and each.subscripts is not None
        and (direction := only_direction(statement, cell.outer))
        and stride(each, direction) is Stride.NONE
        and each.variable not in cell.reused
    }
    while True:
        disturbed = set()
        for dependence in cell.dependences:
            ends = dependence.ends
            if dependence.kind is not Kind.REDUCTION or not ends <= found:
                disturbed |= ends & found
        if not disturbed:
            return frozenset(found)
        found -= disturbed
