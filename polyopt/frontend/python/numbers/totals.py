"""Follows exact values through variables, and tells totals from variables that are meant to wrap.

A total starts as a Python int, and becomes a narrow NumPy integer by arithmetic on itself.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace

from polyopt.base.errors import Span
from polyopt.base.intervals import Interval
from polyopt.base.scalars import Scalar
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.cases import Cases, limits
from polyopt.frontend.python.numbers.values import Exact, Origins, Value, hull
from polyopt.nest.ir import Expr

Web = frozenset[Hashable]


@dataclass(frozen=True)
class Risk:
    """How a variable may come to hold a value that has wrapped."""

    scalar: Scalar
    span: Span
    bounds: Interval | None  # of the exact values, if the variable can hold those instead
    is_total: bool


@dataclass
class Totals:
    """Facts that outlive a round. Only the origins also outlive the growth of another fact."""

    origins: dict[Hashable, Origins] = field(default_factory=dict)
    risks: dict[Hashable, Risk] = field(default_factory=dict)
    wanted: set[Web] = field(default_factory=set)  # some use needs their exact values
    depths: dict[Hashable, int] = field(default_factory=dict)  # of the loops round each assignment
    changed: bool = False
    _exacts: dict[Hashable, Exact] = field(default_factory=dict)  # of the latest round's values
    _newly_wanted: list[Web] = field(default_factory=list)

    def forget(self) -> None:
        self.risks.clear()
        self.wanted.clear()
        self._exacts.clear()

    def spread_wants(self) -> None:
        """Asks now for what the next round would, or a chain would take a round for each link."""
        while self._newly_wanted:
            for site in self._newly_wanted.pop() & self._exacts.keys():
                self._exacts[site].expr()

    def derive(self, site: Hashable, value: Value) -> bool:
        """Notes what an assignment is computed from. Says whether that is news."""
        old = self.origins.get(site, Origins())
        if wrapping.narrow_types(value.cases):
            self.origins[site] = old | value.origins
        return self.origins.get(site, old) != old

    def assign(self, site: Hashable, value: Value, web: Web) -> None:
        if (exact := value.exact) is None:
            return
        bounds = exact.bounds and (limits(Scalar.I64) if self.feeds_itself(web) else exact.bounds)
        new = Risk(exact.scalar, exact.span, bounds, exact.is_total)
        if old := self.risks.get(site):  # what follows a `continue` is translated for each branch
            known = [each for each in (old.bounds, bounds) if each]
            bounds = wrapping.covering(*known) if known else None
            new = replace(old, bounds=bounds, is_total=old.is_total or exact.is_total)
        self.changed |= new != old
        self.risks[site], self._exacts[site] = new, exact

    def origins_of(self, sites: Web) -> Origins:
        found = Origins(copied=sites)
        for site in sites & self.origins.keys():
            found |= self.origins[site]
        return found

    def feeds_itself(self, web: Web) -> bool:
        origins = self.origins_of(web)
        return not (web.isdisjoint(origins.summed) and web.isdisjoint(origins.wrapped))

    def risk(
        self, web: Web, webs: Mapping[Hashable, Web], cases_of: Callable[[Web], Cases], span: Span
    ) -> Risk | None:
        cases = cases_of(web)
        if not (narrow := wrapping.narrow_types(cases)):
            return None
        sole = wrapping.sole_type(cases)
        risks = sorted((self.risks[s] for s in web & self.risks.keys()), key=lambda r: r.span)
        first = min(risks, key=lambda risk: risk.scalar.size, default=None)
        if self.feeds_itself(web):
            if not self._is_total(web, webs, cases_of):
                return None
            bounds = limits(Scalar.I64) if sole and any(risk.bounds for risk in risks) else None
            return Risk(narrow[0], first.span if first else span, bounds, is_total=True)
        if first is None:
            return None
        is_total = any(risk.is_total for risk in risks)
        known = [risk.bounds for risk in risks if risk.bounds]
        # What branches assign is tested where it is used, as another branch may replace it first.
        is_carried = len({self.depths.get(site) for site in web}) > 1
        if sole and known and not is_carried:
            return replace(first, bounds=wrapping.covering(*known, hull(cases)), is_total=is_total)
        # A minimum or maximum keeps its own type, or it would no longer be seen as a reduction.
        if is_total or first.scalar.size <= 2:
            return replace(first, bounds=None, is_total=is_total)
        return None

    def _is_total(
        self, web: Web, webs: Mapping[Hashable, Web], cases_of: Callable[[Web], Cases]
    ) -> bool:
        """Whether a Python int or another total enters the cycle, and no cast or mask is on it."""
        origins = self.origins_of(web)
        if not web.isdisjoint(origins.wrapped):
            return False
        others = {webs[site] for site in origins.summed}
        cycle = [each for each in others if not web.isdisjoint(self.origins_of(each).summed)]
        return any(c.weak and not c.is_float for each in cycle for c in cases_of(each)) or any(
            self.risks[site].is_total and web.isdisjoint(self.origins[site].summed)
            for site in web & self.risks.keys()
        )

    def storage(self, web: Web, risk: Risk | None) -> Scalar | None:
        """The wide type of a variable that holds exact values."""
        if risk is None or risk.bounds is None or web not in self.wanted:
            return None
        return wrapping.wide_type(risk.bounds, limits(risk.scalar))

    def exact(self, web: Web, risk: Risk, stored: Expr) -> Exact:
        def expr() -> Expr:
            if web not in self.wanted:
                self.changed = True
                self.wanted.add(web)
                self._newly_wanted.append(web)
            return stored

        is_wanted = risk.bounds is None and web in self.wanted
        return Exact(risk.scalar, risk.span, expr, risk.bounds, risk.is_total, is_wanted)
