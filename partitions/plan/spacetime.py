"""A plan's levels as the paper's two hierarchies of partitions, one of space and one of time."""

from __future__ import annotations

from polyopt.nest.analysis.statements import Statement
from polyopt.partitions.lattice.communication import ProducerConsumerSet
from polyopt.partitions.lattice.operations import Functions
from polyopt.partitions.lattice.topology import Dimension, Spacetime
from polyopt.partitions.plan.plans import Level, Step, descend


def runs(step: Step, statement: Statement) -> list[list[Level]]:
    """The levels around a statement, grouped by partition.

    Neighbouring levels of space make one. Those of time stay apart, so that a memory's cells are
    always intervals, one after another.
    """
    found: list[list[Level]] = []
    for level, _ in descend(step):
        if isinstance(level, Level) and statement in level.functions:
            if found and found[-1][0].kind == level.kind == "space":
                found[-1].append(level)
            else:
                found.append([level])
    return found


def spacetime(channel: ProducerConsumerSet, step: Step) -> Spacetime:
    """The functions of each partition around the set's read, coarsest first.

    A write in other loops shares the read's processors if its space has as many dimensions.
    """

    def of_kind(statement: Statement, kind: Dimension) -> list[list[Functions]]:
        own = (run for run in runs(step, statement) if run[0].kind == kind)
        return [[level.functions for level in run] for run in own]

    reader = channel.consumer[0]
    space = of_kind(reader, "space")
    for writer, _ in channel.producers:
        for ours, theirs in zip(space, of_kind(writer, "space"), strict=False):
            if len(ours) == len(theirs):
                ours[:] = [{**b, **a} for a, b in zip(ours, theirs, strict=True)]
    return {"space": space, "time": of_kind(reader, "time")}
