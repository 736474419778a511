"""Communication regularity at each level of a hierarchy, and the topologies that follow from it.

A set that is regular in space needs links only within each cell of its communication partition.
One that is regular in time needs memory for only one cell at a time. Sections 3.1 and 4.1 of De
Smet's paper define both.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from polyopt.nest.analysis.statements import Statement
from polyopt.partitions.lattice import Partition
from polyopt.partitions.lattice.communication import ProducerConsumerSet
from polyopt.partitions.lattice.operations import Functions, partition_by
from polyopt.partitions.plan.plans import Level, Step, descend

Dimension = Literal["space", "time"]
_OTHER: dict[Dimension, Dimension] = {"space": "time", "time": "space"}


@dataclass(frozen=True)
class Communication:
    """How one set's data moves among the `cells` that a level makes of each cell of `within`.

    `level` is the paper's (g, h): g counts the partitions of this kind and h those of the other,
    each from 1 for the top. The partitions are over the statements that take part in the set.
    """

    kind: Dimension
    level: tuple[int, int]
    within: Partition
    cells: Partition
    partition: Partition

    @property
    def regular(self) -> bool:
        return self.partition < self.within

    @property
    def private(self) -> bool:
        """Whether no two cells share an element."""
        return self.regular and self.partition == self.cells


@dataclass(frozen=True)
class Element:
    """A family of links (in space) or memories (in time), one for each cell of `partition`.

    The partitions are over the loop variables of the statement that reads `sets`. An element with
    no `level` is regular nowhere: it is one link to everything, or one memory that lasts.
    """

    kind: Dimension
    level: tuple[int, int] | None
    within: Partition
    partition: Partition
    private: bool
    sets: tuple[ProducerConsumerSet, ...] = ()


def participants(channel: ProducerConsumerSet) -> tuple[Statement, ...]:
    found = dict.fromkeys(statement for statement, _ in channel.members)
    return tuple(sorted(found, key=lambda statement: statement.position))


def restricted(partition: Partition, statement: Statement) -> Partition:
    """The cells that a partition of several statements makes of one of them."""
    values = (function[statement.name] for function in partition.functions())
    return Partition.over(statement.variables, values)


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


def communication(
    channel: ProducerConsumerSet,
    kind: Dimension,
    level: tuple[int, int],
    within: Sequence[Functions],
    functions: Sequence[Functions],
) -> Communication:
    """Equation 8. A write outside the functions' statements happens before or after their cells."""
    inside = (m for m in channel.producers if all(m[0] in each for each in (*within, *functions)))
    channel = replace(channel, producers=tuple(inside))
    statements = participants(channel)
    return Communication(
        kind,
        level,
        partition_by(statements, within),
        partition_by(statements, [*within, *functions]),
        channel.communication_partition(statements, within, functions),
    )


def spacetime(channel: ProducerConsumerSet, step: Step) -> dict[Dimension, list[list[Functions]]]:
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


def communications(channel: ProducerConsumerSet, step: Step) -> tuple[Communication, ...]:
    """The set's communication at every (g, h) of the hierarchy around its read, coarsest first."""
    hierarchy = spacetime(channel, step)

    def of_kind(kind: Dimension) -> Iterator[Communication]:
        own, other = hierarchy[kind], hierarchy[_OTHER[kind]]
        for g, h in itertools.product(range(len(own)), range(len(other) + 1)):
            within = list(itertools.chain(*own[:g], *other[:h]))
            yield communication(channel, kind, (g + 1, h + 1), within, own[g])

    return (*of_kind("space"), *of_kind("time"))


def topology(
    found: Mapping[ProducerConsumerSet, Sequence[Communication]], kind: Dimension
) -> list[Element]:
    """The interconnect (space) or the memories (time): each set where it first becomes regular.

    Sets with equal partitions there share an element (section 4.2.1).
    """
    shared: dict[tuple[Statement, Element], list[ProducerConsumerSet]] = defaultdict(list)
    for channel, levels in found.items():
        reader = channel.consumer[0]
        if not (own := [each for each in levels if each.kind == kind]):
            continue
        if first := next((each for each in own if each.regular), None):
            within, partition = (restricted(p, reader) for p in (first.within, first.partition))
            element = Element(kind, first.level, within, partition, first.private)
        else:
            top = Partition.over(reader.variables, ())
            element = Element(kind, None, top, top, private=False)
        shared[reader, element].append(channel)
    return [replace(element, sets=tuple(sets)) for (_, element), sets in shared.items()]
