"""Producer-consumer sets, their partitions, and communication regularity.

Equation numbers are those of De Smet, "A Lattice Model for the Optimization of Communication in
Parallel Algorithms".
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from polyopt.nest.affine import all_of, equal
from polyopt.nest.analysis.dependences import meetings, primes
from polyopt.nest.analysis.statements import Reference, Statement, Use
from polyopt.nest.ir import Variable
from polyopt.partitions.lattice import Partition
from polyopt.partitions.lattice.operations import Functions, Relation, joining, partition_by

Member = tuple[Statement, Reference]


@dataclass(frozen=True)
class ProducerConsumerSet:
    """One read of an array together with all its writes (9), or the writes alone."""

    consumer: Member
    producers: tuple[Member, ...]

    @property
    def array(self) -> Variable:
        return self.consumer[1].variable

    @property
    def members(self) -> tuple[Member, ...]:
        return tuple(dict.fromkeys((*self.producers, self.consumer)))

    def data_access_partition(
        self, statements: tuple[Statement, ...], within: Sequence[Functions] = ()
    ) -> Partition:
        """The finest partition of each cell in which no element is shared (6, 7).

        Statements that do not take part in the set are left at their finest.
        """
        relations: list[Relation] = []
        for (left, first), (right, second) in itertools.combinations_with_replacement(
            self.members, 2
        ):
            same_cell = (equal(f[left], f[right].substitute(primes(right))) for f in within)
            if pairs := meetings(first, right, second) & all_of(*same_cell):
                relations.append((left, right, pairs))
        return joining(statements, relations)

    def communication_partition(
        self,
        statements: tuple[Statement, ...],
        within: Sequence[Functions],
        level: Sequence[Functions],
    ) -> Partition:
        """The groups of a level's cells that exchange this set's data (8).

        The set is regular at the level if this is finer than the partition `within`.
        """
        cells = partition_by(statements, [*within, *level])
        return cells | self.data_access_partition(statements, within)


def producer_consumer_sets(statements: Sequence[Statement]) -> list[ProducerConsumerSet]:
    """One set for each distinct read of an array, those of the deepest statements first."""
    members = [(s, each) for s in statements for each in s.references if each.variable.shape]
    sets = []
    for array in dict.fromkeys(reference.variable for _, reference in members):
        own = [member for member in members if member[1].variable == array]
        writes = tuple(member for member in own if member[1].writes)
        reads = {(s, each.access): (s, each) for s, each in own if each.use is not Use.WRITE}
        sets += [ProducerConsumerSet(read, writes) for read in reads.values() or writes[:1]]
    return sorted(
        sets, key=lambda each: (-len(each.consumer[0].loops), not each.consumer[1].writes)
    )


@dataclass(frozen=True)
class Extension:
    """A choice of functions for a level, and the sets for which it is regular."""

    partition: Partition
    regular: tuple[ProducerConsumerSet, ...]

    @property
    def merit(self) -> int:
        """Sets count by the operations that read them, so one more loop outweighs any number."""
        return sum(1000 ** len(each.consumer[0].loops) for each in self.regular)


def extensions(
    statements: tuple[Statement, ...], outer: Partition, level: Partition
) -> list[Extension]:
    """The partitions that refine `outer` to `level`, the most regular first (10 to 14).

    Within a cell of `outer` they all make the same cells. They differ in which cells of different
    outer cells count as one processing element, and so in the data that never has to leave it.
    """
    shareable = {
        each: partition
        for each in producer_consumer_sets(statements)
        if outer & (partition := each.data_access_partition(statements) | level) == level
    }
    found: dict[Partition, Extension] = {}
    for start, coarsest in shareable.items():
        if any(start in extension.regular for extension in found.values()):
            continue
        for partition in shareable.values():
            if outer & (coarsest | partition) == level:
                coarsest |= partition
        regular = tuple(each for each, partition in shareable.items() if partition <= coarsest)
        found[coarsest] = Extension(coarsest, regular)
    return sorted(found.values(), key=lambda extension: -extension.merit)
