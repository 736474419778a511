"""Exact dependences: the pairs of operations that touch one element, one of them writing it.

It assumes that distinct variables share no memory, which the dispatcher tests. The two operations
of a pair are never the same one.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from polyopt.nest import walk
from polyopt.nest.affine import (
    FALSE,
    TRUE,
    Affine,
    Condition,
    affine,
    all_of,
    any_of,
    at_most,
    equal,
)
from polyopt.nest.analysis.control import within
from polyopt.nest.analysis.scalars import private_scalars
from polyopt.nest.analysis.statements import Reference, Statement, Use, extract, sink_conditions
from polyopt.nest.ir import Assign, Nest, Variable
from polyopt.nest.points import Points, remembered, spend, union, where


class Kind(Enum):
    FLOW = "flow"
    ANTI = "anti"
    OUTPUT = "output"
    REDUCTION = "reduction"  # either order will do, but not both at once

    @property
    def phrase(self) -> str:
        return f"{'an' if self in (Kind.ANTI, Kind.OUTPUT) else 'a'} {self.value} dependence"


def prime(name: str) -> str:
    """What a loop variable is called in the second operation of a pair."""
    return name + "'"


def primes(statement: Statement) -> dict[str, str]:
    return {name: prime(name) for name in statement.variables}


@dataclass(frozen=True, eq=False)
class Dependence:
    """All pairs in which the source comes first. The sink's loop variables are primed."""

    kind: Kind
    source: Statement
    source_reference: Reference = field(repr=False)
    sink: Statement
    sink_reference: Reference = field(repr=False)
    pairs: Points

    @property
    def variable(self) -> Variable:
        return self.source_reference.variable

    @property
    def ends(self) -> set[tuple[Statement, Reference]]:
        return {(self.source, self.source_reference), (self.sink, self.sink_reference)}

    @property
    def runs_down(self) -> bool:
        """Whether its sink would follow its source even if both were of one iteration."""
        if self.source is self.sink:
            return self.kind is Kind.ANTI and isinstance(self.source.node, Assign)
        return self.source.position < self.sink.position

    def step(self, functions: Mapping[Statement, Affine]) -> Affine:
        """How far the functions advance from source to sink."""
        return _advance(functions[self.source], functions[self.sink], self.sink.variables)

    def where(self, condition: Condition | Points) -> Dependence | None:
        pairs = self.pairs & condition
        return replace(self, pairs=pairs) if pairs else None


@remembered
def _advance(first: Affine, second: Affine, primed: tuple[str, ...]) -> Affine:
    return second.substitute({name: prime(name) for name in primed}) - first


@dataclass(frozen=True)
class Computation:
    nest: Nest
    statements: tuple[Statement, ...]
    dependences: tuple[Dependence, ...]
    private: Mapping[Variable, tuple[str, ...]]
    reassociate: bool

    @property
    def possible_sizes(self) -> Points:
        extents = (extent for array in self.nest.arguments for extent in array.shape)
        return where(all_of(*(at_most(0, extent) for extent in extents)))


def analyse(nest: Nest, reassociate: bool) -> Computation:
    # Once a condition is repeated on each statement it governs, it hides that they run together.
    sunk = sink_conditions(nest.body)
    private = private_scalars(sunk) | private_scalars(nest.body)
    return dissect(replace(nest, body=sunk), private, reassociate)


def dissect(
    nest: Nest, private: Mapping[Variable, tuple[str, ...]], reassociate: bool
) -> Computation:
    statements = extract(nest.body, private, reassociate, nest.sizes)
    pairs = itertools.product(statements, repeat=2)
    dependences = tuple(each for source, sink in pairs for each in _between(source, sink))
    return Computation(nest, statements, dependences, private, reassociate)


def _between(source: Statement, sink: Statement) -> Iterator[Dependence]:
    spend(len(source.references) * len(sink.references))
    clashes = [
        (first, second)
        for first, second in itertools.product(source.references, sink.references)
        if (first.writes or second.writes) and first.variable == second.variable
    ]
    if not clashes or (before := precedes(source, sink)) == FALSE:
        return
    for first, second in clashes:
        pairs = meetings(first, sink, second)
        if pairs and (pairs := pairs & before):
            yield Dependence(_kind(first, second), source, first, sink, second, pairs)


def meetings(first: Reference, statement: Statement, second: Reference) -> Points:
    """The pairs of operations at which two references may touch the same element."""
    return _meetings(first, second, statement.variables)


@remembered
def _meetings(first: Reference, second: Reference, variables: tuple[str, ...]) -> Points:
    primed = {name: prime(name) for name in variables}
    if first.variable.shape and (first.reach.loops or second.reach.loops):
        both = elements(first) & elements(second).renamed(primed)
        return both.without(element_names(first.variable))
    same = (
        equal(left, right.substitute(primed))
        for left, right in zip(first.element, second.element, strict=True)
        if left is not None and right is not None
    )
    return first.points & second.points.renamed(primed) & all_of(*same)


def element_names(array: Variable) -> list[str]:
    return [f"element {axis}" for axis in range(len(array.shape))]


Box = tuple[tuple[Affine, ...], tuple[Affine, ...]]  # the first element, and the extents


def whole_box(array: Variable) -> Box:
    return (affine(0),) * len(array.shape), array.shape


def touched_box(uses: Sequence[tuple[Statement, Reference]]) -> Box:
    """Around all the elements of one array that these may touch."""
    names = element_names(array := uses[0][1].variable)
    if not (names and all(each.subscripts for _, each in uses)):
        return whole_box(array)
    touched = union(elements(each).without(s.variables) for s, each in uses)
    return touched.box([affine(each) for each in names], names)


def elements(reference: Reference) -> Points:
    """The operations of a reference to an array, each with the elements that it may touch."""
    array, names = reference.variable, element_names(reference.variable)
    values = walk.affine_subscripts(reference.access) or reference.element
    known = (equal(name, value) for name, value in zip(names, values, strict=True) if value)
    inside = within(array, names) if None in values else TRUE
    return where(all_of(reference.reach.condition, *known, inside)).without(reference.reach.loops)


def precedes(source: Statement, sink: Statement) -> Condition:
    """Where an operation of the source comes before one of the sink, whose names are primed."""
    depth = source.shared_depth(sink)
    before = TRUE if source.position[depth] < sink.position[depth] else FALSE
    for level in reversed(range(depth)):
        step = sink.progress(level).substitute(primes(sink)) - source.progress(level)
        before = any_of(at_most(1, step), all_of(equal(step, 0), before))
    return before


def _kind(first: Reference, second: Reference) -> Kind:
    if first.use is second.use is Use.UPDATE and first.op is second.op:
        return Kind.REDUCTION
    if not first.writes:
        return Kind.ANTI
    return Kind.OUTPUT if second.use is Use.WRITE else Kind.FLOW


def among(dependences: Iterable[Dependence], statements: Iterable[Statement]) -> list[Dependence]:
    inside = set(statements)
    return [each for each in dependences if each.source in inside and each.sink in inside]


def within_cells(
    dependences: Iterable[Dependence], functions: Mapping[Statement, Affine]
) -> list[Dependence]:
    """What is left of the dependences once the functions' values are fixed."""
    kept = (each.where(equal(each.step(functions), 0)) for each in dependences)
    return [each for each in kept if each]


def crossing(
    dependences: Iterable[Dependence], functions: Mapping[Statement, Affine]
) -> list[Dependence]:
    """The parts of the dependences that join different values of the functions."""
    kept = (each.where(~equal(each.step(functions), 0)) for each in dependences)
    return [each for each in kept if each]
