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

Dimension = Literal["space", "time"]
# The functions of each partition around a read, coarsest first.
Spacetime = Mapping[Dimension, Sequence[Sequence[Functions]]]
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


def communications(channel: ProducerConsumerSet, hierarchy: Spacetime) -> tuple[Communication, ...]:
    """The set's communication at every (g, h) of the hierarchy around its read, coarsest first."""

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
