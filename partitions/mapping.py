"""Deciding which levels of a hierarchy run on threads and which in vector lanes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from polyopt.base.machine import Machine
from polyopt.nest import walk
from polyopt.nest.dependences import Dependence, Kind
from polyopt.nest.ir import DataLoop, Loop
from polyopt.nest.statements import Reference, Statement, Use
from polyopt.partitions import cost
from polyopt.partitions.blocked.tiling import Tiling
from polyopt.partitions.cells import Cell
from polyopt.partitions.plan import Leaf, Level, Series, Step, descend
from polyopt.partitions.strides import Stride, only_direction, stride

# With fewer iterations than this, threads or lanes are better spent on a loop further in.
_FEW_ITERATIONS = 8


def map_to_machine(step: Step, cell: Cell, machine: Machine, packed: Collection[Reference]) -> Step:
    """`packed` are the reads that a channel gives unit stride."""
    return _Mapper(machine, packed).visit(step, cell, threaded=False, vectored=False)


@dataclass(frozen=True)
class _Mapper:
    machine: Machine
    packed: Collection[Reference]

    def visit(self, step: Step, cell: Cell, *, threaded: bool, vectored: bool) -> Step:
        if isinstance(step, Series):
            parts = ((each, cell.only(each.statements)) for each in step.steps)
            return Series(
                tuple(self.visit(*p, threaded=threaded, vectored=vectored) for p in parts)
            )
        if not isinstance(step, Level):
            return step
        inner = cell.divided(step.functions)
        if _is_innermost(step, inner):
            step = replace(step, accumulated=_accumulated(cell))
        serial = "an outer level has the threads" if threaded else _why_serial(step, inner)
        scalar = "an outer level has the lanes" if vectored else self.why_scalar(step, cell, inner)
        remarks = {"serial": serial, "scalar": scalar}
        return replace(
            step,
            threads=serial is None,
            vector=scalar is None,
            remarks=tuple(f"{how}: {why}" for how, why in remarks.items() if why),
            inner=self.visit(
                step.inner, inner, threaded=threaded or not serial, vectored=vectored or not scalar
            ),
        )

    def why_scalar(self, level: Level, cell: Cell, inner: Cell) -> str | None:
        for dependence in level.carried:
            ends = {(dependence.source, dependence.source_reference)}
            ends.add((dependence.sink, dependence.sink_reference))
            if not ends <= level.accumulated:
                return _carries(dependence)
        if obstacle := _shared_scalar(inner, level.accumulated) or _why_lanes_diverge(level, inner):
            return obstacle
        if _is_short(level):
            return "it has too few iterations"
        if self.cycles(level, cell, vector=True) >= self.best_alternative(level, cell):
            if _is_innermost(level, inner):
                return "its accesses are not adjacent in memory"
            return "a level further in suits the lanes better"
        return None

    def cycles(self, level: Level, cell: Cell, *, vector: bool) -> float:
        machine = self.machine if vector else None
        packed = self.packed if isinstance(level.inner, Leaf) else ()
        return sum(
            cost.operations(each)
            * cost.operation_cycles(
                each, cost.direction_of(each, level, cell.outer), machine, packed
            )
            for each in level.statements
        )

    def best_alternative(self, level: Level, cell: Cell) -> float:
        """The cycles that the level takes if it is scalar itself."""
        if isinstance(level.inner, Leaf):
            return self.cycles(level, cell, vector=False)
        mapped = self.visit(
            level.inner, cell.divided(level.functions), threaded=True, vectored=False
        )
        cycles = 0.0
        for step, levels in descend(mapped):
            if not isinstance(step, Level) or any(each.vector for each in levels):
                continue
            if step.vector or isinstance(step.inner, Leaf):
                outer = (*cell.outer, level.functions, *(each.functions for each in levels))
                cycles += self.cycles(step, replace(cell, outer=outer), vector=step.vector)
        return cycles


def _carries(dependence: Dependence) -> str:
    article = "an" if dependence.kind in (Kind.ANTI, Kind.OUTPUT) else "a"
    return (
        f"it carries {article} {dependence.kind.value} dependence on `{dependence.variable.name}`"
    )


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
    outside = set(inner.computation.statements) - set(inner.statements)
    elsewhere = {each.variable for statement in outside for each in statement.references}
    for statement in inner.statements:
        for each in statement.references:
            scalar = each.variable
            is_set = each.writes and not scalar.shape and (statement, each) not in accumulated
            if is_set and (scalar in elsewhere or scalar not in inner.computation.private):
                return f"`{scalar.name}` is set in it and lives on after it"
    return None


def _why_lanes_diverge(level: Level, inner: Cell) -> str | None:
    nodes = [node for statement in level.statements for node in walk.nodes((statement.node,))]
    if any(isinstance(node, DataLoop | Loop) for node in nodes):
        return "it contains a loop with data-dependent bounds"
    if _is_innermost(level, inner):
        return None
    depth = len(inner.outer)
    for statement in level.statements:
        if len(statement.loops) < depth or level.functions[statement] != statement.progress(
            depth - 1
        ):
            return "it is not the innermost level"
        name = statement.variables[depth - 1]
        if any(name in loop.start.names() | loop.stop.names() for loop in statement.loops[depth:]):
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
        and not cell.is_live_across(each.variable, statement)
    }
    while True:
        disturbed = set()
        for dependence in cell.dependences:
            ends = {(dependence.source, dependence.source_reference)}
            ends.add((dependence.sink, dependence.sink_reference))
            if dependence.kind is not Kind.REDUCTION or not ends <= found:
                disturbed |= ends & found
        if not disturbed:
            return frozenset(found)
        found -= disturbed
