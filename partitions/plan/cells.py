"""A cell of a hierarchy under construction, and the ways to divide it further.

A private scalar has one register for all its *lives*, the iterations of its home loop. So a cell
in which it has several may be divided only between them.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from polyopt.base.graphs import components
from polyopt.base.locks import cached_property
from polyopt.nest.affine import all_of, equal
from polyopt.nest.analysis.dependences import (
    Computation,
    Dependence,
    among,
    crossing,
    prime,
    within_cells,
)
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Variable
from polyopt.nest.points import union
from polyopt.partitions.lattice.operations import Functions, determines, freedom
from polyopt.partitions.plan.plans import Level, Step


@dataclass(frozen=True)
class Cell:
    """Statements at fixed values of the `outer` functions, and the dependences still among them."""

    computation: Computation
    statements: tuple[Statement, ...]
    dependences: tuple[Dependence, ...]
    outer: tuple[Functions, ...] = ()
    # Candidate plans divide a cell in the same ways again and again.
    _parts: dict[object, Cell] = field(default_factory=dict, init=False, compare=False, repr=False)

    @classmethod
    def whole(cls, computation: Computation) -> Cell:
        return cls(computation, computation.statements, computation.dependences)

    @property
    def is_single(self) -> bool:
        """Whether each statement has one operation here."""
        return not any(freedom(statement, self.outer) for statement in self.statements)

    @property
    def is_one_body(self) -> bool:
        """Whether all that runs here is of one iteration of one loop, as written."""
        is_alike = all(len({f[each] for each in self.statements}) == 1 for f in self.outer)
        return is_alike and self.is_single and len({s.position[:-1] for s in self.statements}) == 1

    @property
    def shared_depth(self) -> int:
        return min(self.statements[0].shared_depth(other) for other in self.statements)

    def independent(self, functions: Iterable[Functions]) -> list[Functions]:
        """Those that divide the operations of some statement further than the ones before."""
        chosen: list[Functions] = []

        def room(*more: Functions) -> int:
            return sum(
                len(freedom(each, [*self.outer, *chosen, *more])) for each in self.statements
            )

        for function in functions:
            if room(function) < room():
                chosen.append(function)
        return chosen

    def loop(self, depth: int) -> Functions:
        return {statement: statement.progress(depth) for statement in self.statements}

    def only(self, statements: Iterable[Statement]) -> Cell:
        kept = tuple(filter(set(statements).__contains__, self.statements))
        if kept not in self._parts:
            dependences = tuple(among(self.dependences, kept))
            self._parts[kept] = replace(self, statements=kept, dependences=dependences)
        return self if kept == self.statements else self._parts[kept]

    def divided(self, functions: Functions) -> Cell:
        key = tuple(functions[statement] for statement in self.statements)
        if key not in self._parts:
            inside = tuple(within_cells(self.dependences, functions))
            self._parts[key] = replace(self, dependences=inside, outer=(*self.outer, functions))
        return self._parts[key]

    def level(self, functions: Functions, plan_inner: Callable[[Cell], Step]) -> Level:
        """Divides the cell, in space if no dependence joins the parts and otherwise in time."""
        carried = tuple(crossing(self.dependences, functions))
        inner = plan_inner(self.divided(functions))
        return Level("time" if carried else "space", functions, inner, carried)

    @cached_property
    def reused(self) -> frozenset[Variable]:
        """The private scalars that have several lives here, which must not be interleaved."""
        used = {each.variable for statement in self.statements for each in statement.references}
        return frozenset(filter(self._has_several_lives, used & self.computation.private.keys()))

    def _has_several_lives(self, scalar: Variable) -> bool:
        home = self.computation.private[scalar]
        users = [s for s in self.statements if any(r.variable == scalar for r in s.references)]
        if not all(determines(each, self.outer, home) for each in users):
            return True
        # One life for each statement may still be a different one for each.
        common = [f for f in self.outer if len({f[each] for each in users}) == 1]
        if set(home) <= {(f[users[0]].name or (-f[users[0]]).name) for f in common}:
            return False
        lives = union(
            each.domain.image(
                {f"cell {at}": f[each] for at, f in enumerate(self.outer) if f[each].is_linear},
                each.variables[len(home) :],
            )
            for each in users
        )
        pairs = lives & lives.renamed({name: prime(name) for name in home})
        return not pairs <= all_of(*(equal(name, prime(name)) for name in home))

    def holds(self, scalar: Variable) -> bool:
        """Whether a scalar is private, and each of its lives lies within one such cell."""
        if (home := self.computation.private.get(scalar)) is None:
            return False
        everywhere = self.computation.statements
        users = [s for s in everywhere if any(r.variable == scalar for r in s.references)]
        if not set(users) <= set(self.statements):
            return False
        inner = {name for each in users for name in each.variables[len(home) :]}
        doubtful = (
            f
            for f in self.outer
            if len({f[each] for each in users}) > 1 or f[users[0]].names() & inner
        )
        own = [each for each in self.computation.dependences if each.variable == scalar]
        return not any(crossing(own, functions) for functions in doubtful)

    @property
    def ties(self) -> list[Dependence]:
        """Dependences whose two ends must stay in one cell, because they share a register."""
        return [each for each in self.dependences if each.variable in self.reused]

    def by_position(self, depth: int) -> list[Cell]:
        """The parts of the body of the loop at this depth, as written."""
        groups = itertools.groupby(self.statements, lambda statement: statement.position[depth])
        return [self.only(group) for _, group in groups]

    def components(self) -> list[Cell]:
        """The parts that no dependence joins."""
        return list(self._connected(self.dependences))

    def cycles(self) -> Iterator[Cell]:
        """The strongly connected parts, in an order in which they can run."""
        return self._connected(self.ties)

    def _connected(self, mutual: Iterable[Dependence]) -> Iterator[Cell]:
        edges = [(d.source, d.sink) for d in self.dependences]
        edges += [(d.sink, d.source) for d in mutual]
        return map(self.only, components(self.statements, edges))
