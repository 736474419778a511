"""Gives scalar names their variables: one for each web of assignments that reach a common read.

What a read in a loop sees depends on assignments further down, so a function is translated over
and over. `Facts` outlives these rounds and only grows, and the round that adds nothing is kept.
An assignment may be translated twice in a round, for two options, so its facts must cover both.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Hashable, Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Any

from polyopt.base.errors import Span
from polyopt.base.scalars import Scalar
from polyopt.frontend.build import cast
from polyopt.frontend.names import Names
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.cases import Cases, anything, carrier, join, widen
from polyopt.frontend.python.numbers.totals import Risk, Totals
from polyopt.frontend.python.numbers.values import NOTHING, TAG, Value, carry, restrict
from polyopt.frontend.python.state.bindings import Bindings, Passage, Site
from polyopt.nest.ir import Access, Assign, Const, Expr, Role, Variable

_EXACT_ROUNDS = 2


@dataclass
class Facts:
    is_rough: bool = False  # whether a variable may hold anything of its type, whatever it is given
    changed: bool = False
    cases: dict[Site, Cases] = field(default_factory=dict)
    growth: dict[Site, int] = field(default_factory=dict)
    webs: dict[Site, frozenset[Site]] = field(default_factory=dict)  # of the sites that are read
    marks: set[Hashable] = field(default_factory=set)
    carried: dict[Hashable, Bindings] = field(default_factory=dict)  # round the end of a loop
    totals: Totals = field(default_factory=Totals)
    followed: set[Passage] = field(default_factory=set)  # by a read
    steps: dict[Hashable, dict[Any, Any]] = field(default_factory=dict)  # of loops' arrangements
    forks: dict[Site, set[str]] = field(default_factory=dict)  # beyond a statement's own names
    writers: dict[Site, list[ast.expr]] = field(default_factory=dict)  # in a statement
    long: set[Site] = field(default_factory=set)  # the statements that are not to be copied whole
    heads: dict[ast.stmt, Sequence[ast.stmt] | None] = field(default_factory=dict)  # of those
    templates: dict[Hashable, Variable] = field(default_factory=dict)  # of the round's arrays
    dropped: set[Hashable] = field(default_factory=set)  # the arrays that some round did not make
    depths: dict[Hashable, int] = field(default_factory=dict)  # of the loops that each dies with
    broadcasts: dict[Expr, frozenset[Expr]] = field(default_factory=dict)  # what is in each length
    _joined: dict[frozenset[Site], Cases] = field(default_factory=dict)
    lists: dict[Site, Any] = field(default_factory=dict)  # the items of those that each makes
    _numbers: dict[Hashable, int] = field(default_factory=dict)

    def start_round(self) -> None:
        if self.changed:
            self.totals.forget()
        self.changed = self.totals.changed = False

    def mark(self, key: Hashable) -> None:
        self.changed |= key not in self.marks
        self.marks.add(key)

    def assign(self, site: Site, cases: Cases) -> None:
        old = self.cases.get(site, ())
        if self.is_rough:
            cases = tuple(anything(each.scalar, each.weak) for each in cases)
        new = old if old == cases else join(old + cases)
        if new != old:
            self.growth[site] = self.growth.get(site, 0) + 1
            self.cases[site] = widen(old, new) if self.growth[site] > _EXACT_ROUNDS else new
            self._joined.clear()
            self.changed |= bool(old) or site in self.webs

    def connect(self, sites: frozenset[Site]) -> frozenset[Site]:
        web = sites.union(*{self.webs.get(site, frozenset()) for site in sites})
        if web != self.webs.get(next(iter(sites))):
            self.webs.update(dict.fromkeys(web, web))
            self.changed = True
        return web

    def follow(self, passages: frozenset[Passage]) -> None:
        self.changed |= not passages <= self.followed
        self.followed |= passages

    def fork_on(self, statement: Site, name: str) -> None:
        names = self.forks.setdefault(statement, set())
        self.changed |= name not in names
        names.add(name)

    def note_writer(self, statement: Site, node: ast.expr) -> None:
        nodes = self.writers.setdefault(statement, [])
        if node not in nodes:
            nodes.append(node)
            self.changed = True

    def number(self, key: Hashable) -> int:
        """A positive one, which is the key's alone in every round."""
        return self._numbers.setdefault(key, len(self._numbers) + 1)

    def cases_of(self, sites: frozenset[Site]) -> Cases:
        if sites not in self._joined:
            distinct = {case for site in sites for case in self.cases.get(site, ())}
            self._joined[sites] = join(distinct)
        return self._joined[sites]


class Webs:
    """The variables of one round."""

    def __init__(self, facts: Facts, names: Names, loops: Sized) -> None:
        self.facts = facts
        self.names = names
        self.loops = loops  # those that are open
        self.variables: dict[Hashable, Variable] = {}
        self.flags: set[Variable] = set()

    def declare(self, key: Hashable, template: Variable, *, of_loop: bool = False) -> Variable:
        """The variable for a key, which is named after the template when it is first asked for."""
        known = self.variables.get(key)
        name = known.name if known else self.names.variable(template.name, of_loop=of_loop)
        variable = template if name == template.name else replace(template, name=name)
        self.variables[key] = variable
        return variable

    def read(self, name: str, sites: frozenset[Site], span: Span) -> Value:
        web = self.facts.connect(sites) if sites else sites
        reaching, every = self.facts.cases_of(sites), self.facts.cases_of(web)
        if not reaching:
            return NOTHING
        totals, risk = self.facts.totals, self._risk(web, span)
        wide = totals.storage(web, risk)
        variable = self.declare(web, Variable(name, wide or carrier(every), Role.LOCAL))

        @functools.cache
        def tag() -> Expr:
            for site in web:
                self.facts.mark((site, "tag"))
            return self._tag(web, variable)

        stored = Access(variable, (), span)
        value = restrict(Value(cast(stored, carrier(every)), every, None, tag), reaching)
        if not wrapping.narrow_types(reaching):
            return value
        exact = totals.exact(web, risk, stored if wide else value.expr) if risk else None
        return replace(value, exact=exact, origins=totals.origins_of(sites))

    def write(self, name: str, site: Site, value: Value, span: Span, needed: bool) -> list[Assign]:
        """The statements of an assignment. There are none if it is neither read nor needed."""
        self.facts.assign(site, value.cases)
        self.facts.totals.depths[site] = len(self.loops)
        if site not in self.facts.webs and not needed:
            return []
        web = self.facts.webs.get(site, frozenset([site]))
        every = self.facts.cases_of(web)
        totals = self.facts.totals
        self.facts.changed |= totals.derive(site, value)
        totals.assign(site, value, web)
        wide = totals.storage(web, self._risk(web, span))
        variable = self.declare(web, Variable(name, wide or carrier(every), Role.LOCAL))
        if wide:
            expr = wrapping.widened(value, wide)
        else:
            expr = carry(wrapping.verified(value) if web in totals.wanted else value, every, span)
        store = Assign(Access(variable, (), span), expr, span)
        if (site, "tag") not in self.facts.marks:
            return [store]
        target, tag = self._tag(web, variable), value.tag_expr()
        if isinstance(tag, Const):
            return [store, Assign(target, tag, span)]
        # The new value and the new tag may each depend on both of the old ones.
        held = Access(
            self.declare((site, "next"), Variable(f"{variable.name}.next", TAG, Role.LOCAL))
        )
        return [Assign(held, tag, span), store, Assign(target, held, span)]

    def flag(self, key: Hashable, name: str, scalar: Scalar = TAG) -> Access:
        variable = self.declare(key, Variable(name, scalar, Role.LOCAL))
        self.flags.add(variable)
        return Access(variable)

    def _risk(self, web: frozenset[Site], span: Span) -> Risk | None:
        return self.facts.totals.risk(web, self.facts.webs, self.facts.cases_of, span)

    def _tag(self, web: frozenset[Site], variable: Variable) -> Access:
        return self.flag((web, "tag"), f"{variable.name}.type")
