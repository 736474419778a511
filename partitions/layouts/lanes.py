"""Which dependences a level can carry and still have the lanes.

A reduction gathers in registers. A contest is decided in two passes. And lanes that go in step
keep a dependence that runs down the page, or that joins iterations of different vectors.

It assumes that lanes finish each statement before the next, and an assignment's reads before its
write.
"""

from __future__ import annotations

from dataclasses import replace

from polyopt.base.machine import Machine
from polyopt.nest.affine import TRUE, at_most
from polyopt.nest.analysis.dependences import Dependence, Kind, prime
from polyopt.nest.analysis.reductions import Contest
from polyopt.nest.analysis.statements import Reference, Statement, Use
from polyopt.nest.analysis.work import lane_bytes
from polyopt.nest.points import union
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.plans import Level
from polyopt.partitions.plan.strides import Stride, only_direction, stride


def accumulated(cell: Cell) -> frozenset[tuple[Statement, Reference]]:
    """The reductions along an innermost level whose targets nothing else there touches."""
    found = {
        (statement, each)
        for statement in cell.statements
        for each in statement.references
        if each.use is Use.UPDATE and _stays(statement, each, cell)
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


def _stays(statement: Statement, target: Reference, cell: Cell) -> bool:
    """Whether it is one element, or one life of a scalar, throughout the cell."""
    direction = only_direction(statement, cell.outer)
    if not direction or target.subscripts is None or target.variable in cell.reused:
        return False
    return stride(target, direction) is Stride.NONE


def contests(cell: Cell) -> frozenset[Statement]:
    """Those along an innermost level whose entries can still be read when the level is done."""

    def can_wait(statement: Statement) -> bool:
        targets = [each for each in statement.references if each.writes]
        own = {each.variable for each in targets}
        read = {each.variable for each in statement.references}
        others = (r for s in cell.statements if s is not statement for r in s.references)
        contested = {(statement, each) for each in statement.contested}
        return (
            all(_stays(statement, each, cell) for each in targets)
            and not any(
                each.variable in own
                or (each.writes and not each.variable.shape and each.variable in read)
                for each in others
            )
            and all(d.ends <= contested for d in cell.dependences if d.source is statement)
        )

    return frozenset(s for s in cell.statements if isinstance(s.core, Contest) and can_wait(s))


def in_step(
    level: Level, cell: Cell, left: list[Dependence], machine: Machine
) -> Level | Dependence:
    """The innermost level with lanes that keep these dependences, or else one that they break."""
    if not cell.divided(level.functions).is_one_body:
        return left[0]
    strides = (abs(each.loops[-1].step) for each in level.statements if each.loops)
    size = lane_bytes(tuple(each.node for each in level.statements))
    window = machine.vector_bytes // size * max(strides)
    risks = []
    for each in left:
        if not each.variable.shape or each.kind is Kind.REDUCTION:
            return each
        if each.runs_down or not (
            near := each.where(at_most(each.step(level.functions), window - 1))
        ):
            continue
        loops = (*each.source.variables, *map(prime, each.sink.variables))
        risks.append(risk := near.pairs.without(loops))
        sizes = {name: each.source.sizes[name] for name in risk.names()}
        if risk.condition().substitute(sizes) == TRUE:
            return each
    return replace(level, in_step=window, apart=~union(risks).condition())
