"""The local arrays that factoring adds, and the loops that fill them."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from polyopt.base.operators import Op
from polyopt.nest import walk
from polyopt.nest.affine import affine
from polyopt.nest.analysis.reductions import neutral
from polyopt.nest.ir import Access, Apply, Assign, Block, Const, Expr, Role, Variable, type_of
from polyopt.nest.scanning import fresh_name
from polyopt.partitions.factoring.order import Loops
from polyopt.partitions.factoring.site import Site

# What runs before some loops, by the position of each.
Placed = dict[tuple[int, ...], Block]


@dataclass
class Tables:
    """The tables of a `batch` are filled together, within its loops."""

    site: Site
    taken: set[str]
    code: Placed = field(default_factory=lambda: defaultdict(tuple))
    arrays: dict[Variable, Loops] = field(default_factory=dict)
    _batch: tuple[str, ...] = ()
    _inside: Block = ()

    @contextlib.contextmanager
    def batch(self, loops: Loops) -> Iterator[None]:
        site = self.site
        self._batch, self._inside = self.ordered(loops), ()
        yield
        self.code[site.position] += site.scan(self._batch, (), self._inside)
        self._batch = ()

    def ordered(self, loops: Loops) -> tuple[str, ...]:
        return tuple(each for each in self.site.inner if each in loops)

    def values(self, name: str, value: Expr, axes: Sequence[str], site: Site) -> Access:
        """A table that only its own batch reads."""
        element = self._element(name, value, axes, site, is_passing=True)
        self.run(Assign(element, value, self.site.statement.span), axes, site)
        return element

    def reduced(
        self,
        name: str,
        op: Op,
        value: Expr,
        loops: tuple[Sequence[str], Sequence[str]],
        site: Site,
        start: Const | None = None,
        *,
        is_passing: bool = False,
    ) -> Access:
        """A table over the first `loops`, of the reduction along the second."""
        (axes, summed), span = loops, self.site.statement.span
        element = self._element(name, value, axes, site, is_passing)
        self.run(Assign(element, start or neutral(op, type_of(value)), span), axes, site)
        self.run(Assign(element, Apply(op, (element, value)), span), [*axes, *summed], site)
        return element

    def run(self, node: Assign, loops: Sequence[str], site: Site) -> None:
        batch = self._batch if site.depth == self.site.depth else ()
        code = site.scan([each for each in loops if each not in batch], batch, (node,))
        if site.depth == self.site.depth:
            self._inside += code
        else:
            self.code[site.position] += code

    def _element(
        self, name: str, value: Expr, axes: Sequence[str], site: Site, is_passing: bool
    ) -> Access:
        if site.depth == self.site.depth:
            own = [each for each in axes if each not in self._batch]
            axes = own if is_passing else [*self._batch, *own]
        statement = site.statement
        fixed = self._batch if is_passing and site.depth == self.site.depth else ()
        points = site.points([*fixed, *axes])
        # A window that slides along with the loops around it takes only its own length.
        starts = (points.least(each, axes) for each in axes)
        values = [
            affine(each) - (start if start.is_linear else 0)
            for each, start in zip(axes, starts, strict=True)
        ] or [affine(0)]
        lows, shape = statement.domain.box(values, statement.variables)
        self.taken.add(name := fresh_name(name, self.taken.__contains__))
        array = Variable(name, type_of(value), Role.LOCAL, shape)
        self.arrays[array] = frozenset(axes)
        return walk.element(array, *(each - low for each, low in zip(values, lows, strict=True)))


def named(value: Expr, what: str) -> str:
    source = next(walk.accesses(value), None)
    return f"{source.variable.name if source else 'values'}.{what}"
