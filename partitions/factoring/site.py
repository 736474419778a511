"""Where a reduction can be computed ahead of its loops, from what is finished by then."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from polyopt.base.locks import cached_property
from polyopt.nest import walk
from polyopt.nest.affine import affine, all_of, equal
from polyopt.nest.analysis.control import iterations
from polyopt.nest.analysis.dependences import Computation, Dependence, Kind, prime
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Block, Expr
from polyopt.nest.points import Points
from polyopt.nest.scanning import Item, Key, scan
from polyopt.partitions.factoring.order import Loops
from polyopt.partitions.plan.geometry import trip_counts


@dataclass(frozen=True)
class Site:
    """The place just before a statement's loop at some depth. It and those in it are `inner`."""

    computation: Computation
    statement: Statement
    depth: int

    @property
    def inner(self) -> tuple[str, ...]:
        return self.statement.variables[self.depth :]

    @property
    def position(self) -> tuple[int, ...]:
        return self.statement.position[: self.depth + 1]

    @cached_property
    def target(self) -> Reference:
        return next(each for each in self.statement.references if each.writes)

    @cached_property
    def summed(self) -> Loops:
        named = (value.names() for value in self.target.element if value)
        return frozenset(self.inner).difference(*named)

    @cached_property
    def trips(self) -> dict[str, float]:
        return dict(zip(self.statement.variables, trip_counts(self.statement), strict=True))

    @property
    def given(self) -> Points:
        around = all_of(*map(iterations, self.statement.loops[: self.depth]))
        return self.computation.possible_sizes & around

    def at(self, depth: int) -> Site:
        return Site(self.computation, self.statement, depth)

    def loops(self, value: Expr) -> Loops:
        return walk.names(value).intersection(self.inner)

    def points(self, loops: Iterable[str]) -> Points:
        """The values that these inner loops take together."""
        return self.statement.domain.without(sorted(set(self.inner).difference(loops)))

    def scan(self, loops: Sequence[str], around: Sequence[str], body: Block) -> Block:
        """The body in these inner loops, within those `around` it."""
        spans = {each.variable: each.span for each in self.statement.loops}
        order = tuple(Key(affine(each), each, span=spans[each]) for each in loops)
        item = Item(tuple(loops), self.points([*around, *loops]), order, body)
        return scan(
            [item], self.given & self.points(around) if around else self.given, compact=True
        )

    def has_ready(self, values: Iterable[Expr]) -> bool:
        """Whether nothing in the loop writes what these go on to read."""
        read = {access for value in values for access in walk.accesses(value)}
        return not any(
            each.sink is self.statement and each.sink_reference.access in read and self._has(each)
            for each in self.computation.dependences
            if each.kind is Kind.FLOW
        )

    def has_target_alone(self) -> bool:
        """Whether nothing in the loop uses the target, but for updates that commute."""
        return not any(
            (self.statement, self.target) in each.ends and self._has(each)
            for each in self.computation.dependences
            if each.kind is not Kind.REDUCTION
        )

    def outermost(self, value: Expr) -> Site:
        """The furthest site out at which the value is what it will be here."""
        is_fixed = self.depth and self.statement.variables[self.depth - 1] not in walk.names(value)
        if is_fixed and (further := self.at(self.depth - 1)).has_ready([value]):
            return further.outermost(value)
        return self

    def _has(self, dependence: Dependence) -> bool:
        ends = (dependence.source, dependence.sink)
        if any(each.position[: self.depth + 1] != self.position for each in ends):
            return False
        outer = self.statement.variables[: self.depth]
        return bool(dependence.where(all_of(*(equal(each, prime(each)) for each in outer))))
