"""The code of a window in whole vectors, which reads its terms from tables and masks the rest.

All expressions here are in the point's loops and the offsets. A mask stands for the bounds and the
guards of one kind. It takes the term's place with the identity, so nothing depends on what a masked
lane has computed, and sums may wrap as they did.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, affine
from polyopt.nest.analysis.reductions import neutral
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Const,
    Expr,
    Holds,
    If,
    Index,
    Loop,
    Reduce,
    Role,
    Select,
    Variable,
    type_of,
)
from polyopt.nest.points import Points
from polyopt.nest.rewrites.windows.probes import Probes
from polyopt.nest.rewrites.windows.shapes import LANE, ROW, Cover, Frame, rounded_out, tidied
from polyopt.nest.rewrites.windows.sites import Site
from polyopt.nest.rewrites.windows.tables import Table, allocated, cell_of, lower_bound, within
from polyopt.nest.rewrites.windows.terms import Kind, Separator
from polyopt.nest.rewrites.windows.updates import NO, YES, NoWindow, Path, Update, guarded
from polyopt.nest.scanning import scan_set


@dataclass
class Window:
    """One frame of a site, and all that has been laid by for its updates."""

    site: Site
    frame: Frame
    probes: Probes
    fresh: Callable[[str], str]
    tables: list[Table] = field(default_factory=list)
    scalars: list[Variable] = field(default_factory=list)

    def __post_init__(self) -> None:
        around = self.site.around
        self.home = min(map(around.index, self.frame.from_cell))
        self.outer, self.inner = around[: self.home], around[self.home :]
        self.changed = walk.written(tuple(each.node for each in self.site.under(self.home + 1)))
        self.given = within(self.site.statements[0], self.site.depth)
        self.names = {
            Kind.POINT: self.inner,
            Kind.OFFSETS: self.frame.offsets,
            Kind.CELL: tuple(self.frame.cell),
        }

    def kind_of(self, expr: Expr) -> Kind | None:
        """What alone it depends on, if it may be computed elsewhere."""
        if not self.probes.can_test(expr):
            return None
        if walk.names(expr).isdisjoint(self.frame.offsets):
            return Kind.POINT
        in_cell = self.own(Kind.CELL, expr)
        reads = [each for each in walk.accesses(in_cell) if each.variable in self.changed]
        if walk.names(expr).isdisjoint(self.inner) and not reads:
            return Kind.OFFSETS
        cell, named = self.names[Kind.CELL], walk.names(in_cell)
        if named.isdisjoint((*self.inner, *self.frame.offsets)) and all(
            len(cell_of(each, each.variable.shape, cell)) == len(cell) for each in reads
        ):
            return Kind.CELL
        return None

    def own(self, kind: Kind, expr: Expr) -> Expr:
        """In the coordinates of its kind."""
        return walk.substitute_expression(expr, self.frame.from_cell if kind is Kind.CELL else {})

    def image(self, kind: Kind, points: Points) -> Points:
        """In the coordinates of a kind."""
        gone = (*self.inner, *self.frame.offsets)
        if kind is Kind.CELL:
            return tidied(points.image(self.frame.cell, gone))
        return tidied(points.without(each for each in gone if each not in self.names[kind]))

    def term(self, kind: Kind, expr: Expr, path: Path, blank: Expr) -> tuple[Expr, Points]:
        """Under the guards of its kind, and where it is needed. It is then sure not to fault."""
        guards = [each for each in path.guards if self.kind_of(each) is kind]
        value = self.own(kind, guarded(guards, expr, blank))
        needed = self.image(kind, self.site.points & path.condition)
        self.probes.require(value, (*self.outer, *self.names[kind]), needed)
        return value, needed

    def scalar(self, name: str, kind: Scalar) -> Access:
        self.scalars.append(Variable(self.fresh(f"window.{name}"), kind, Role.LOCAL))
        return Access(self.scalars[-1])


def in_lanes(window: Window, update: Update, cover: Cover) -> Block:
    return _Writer(window, update, cover).code()


@dataclass
class _Writer:
    window: Window
    update: Update
    cover: Cover
    hoisted: list[Assign] = field(default_factory=list)
    own: set[Variable] = field(default_factory=set)  # its tables and scalars
    known: dict[tuple[Expr, Path], Expr] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.domain = tidied(self.window.site.points & self.update.path.condition)
        self.points = self.window.image(Kind.POINT, self.domain)
        self.vectors = self.cover.vectors(self.domain) & self.points
        self.lanes = self.vectors & self.cover.lanes

    def code(self) -> Block:
        window, reduction, span = self.window, self.update.reduction, self.update.reduction.span
        live, start = self._live()
        value = walk.substitute_expression(self._masked(), self.cover.offsets)
        target, first, last = self._gathering(reduction)
        step = Assign(target, Apply(reduction.op, (target, value)), span)

        def if_live(nodes: Sequence[Assign]) -> Block:
            return tuple(If(live, (each,), (), span, sunk=True) if live else each for each in nodes)

        lanes = Loop(LANE, affine(0), affine(self.cover.width), 1, if_live([step]), span)
        loops = scan_set(self.cover.names, self.vectors, window.given & self.points, (lanes,))
        body = (*start, *first, *if_live(self.hoisted), *loops, *last)
        return walk.when(self.points.condition(window.given), body)

    def _live(self) -> tuple[Expr | None, Block]:
        """A flag for the guards of the point, if it has any, and the code that sets it."""
        test, _ = self.window.term(Kind.POINT, YES, self.update.path, NO)
        if test == YES or (isinstance(test, Access) and not test.subscripts):
            return None if test == YES else test, ()
        flag = self.window.scalar("live", Scalar.BOOL)
        return flag, (Assign(flag, test, self.update.reduction.span),)

    def _gathering(self, reduction: Reduce) -> tuple[Access, Block, Block]:
        """The caller's element is written only if some update has been made."""
        target, op, span = reduction.target, reduction.op, reduction.span
        if target.variable.role is not Role.ARGUMENT:
            return target, (), ()
        kind = target.variable.type
        partial, none = self.window.scalar("partial", kind), neutral(op, kind)
        differs: Expr = Apply(Op.NE, (partial, none))
        if op in (Op.FMIN, Op.FMAX):
            differs = Apply(Op.EQ, (partial, partial))
        elif op is Op.ADD and kind.is_float:  # 0.0 is not -0.0
            sign = Apply(Op.COPYSIGN, (Const(1.0, kind), partial))
            differs = Apply(Op.OR, (differs, Apply(Op.GT, (sign, none))))
        join = Assign(target, Apply(op, (target, partial)), span)
        return partial, (Assign(partial, none, span),), (If(differs, (join,), (), span),)

    def _masked(self) -> Expr:
        """The value, or the identity in a lane that has no update."""
        window, path, reduction = self.window, self.update.path, self.update.reduction
        separator = Separator(window.kind_of, self._stored)
        mixed = [
            separator.test(guard, replace(path, guards=path.guards[:at]))
            for at, guard in enumerate(path.guards)
            if window.kind_of(guard) is None
        ]
        if any(map(walk.can_fault, mixed)):
            raise NoWindow  # another guard could hide its fault
        value = separator.apart(reduction.value, path)
        reads = (each for expr in (*mixed, value) for each in walk.accesses(expr))
        is_raw = any(each.variable not in self.own and _has_plain_subscript(each) for each in reads)
        kinds, bounds = self._masks(is_raw)
        masks = [self._table(each, YES, path, NO) for each in kinds]
        both = [Apply(Op.AND, tuple(masks))] if len(masks) == 2 else masks
        return guarded([*bounds, *both, *mixed], value, neutral(reduction.op, type_of(value)))

    def _masks(self, is_raw: bool) -> tuple[Sequence[Kind], list[Expr]]:
        """The fewest kinds whose masks leave just the updates, or else a test of the bounds too.

        That also keeps in range the subscripts of the source's that are still read.
        """
        window, offsets = self.window, self.cover.offsets
        guarding = {window.kind_of(each) for each in self.update.path.guards}
        cells = window.image(Kind.CELL, self.domain).substitute(window.frame.cell)
        passed = {Kind.CELL: cells, Kind.OFFSETS: window.image(Kind.OFFSETS, self.domain)}
        needed = [each for each in passed if each in guarding]
        exact = self.domain.substitute(offsets)
        more = (
            [each for each in passed if each in (*needed, *extra)] for extra in _subsets(passed)
        )
        for kinds in [needed] if is_raw else more:
            left = self.lanes
            for each in () if is_raw else kinds:
                left &= passed[each].substitute(offsets)
            if left <= exact:
                return kinds, []
        return needed, [Holds(exact.condition(self.lanes))]

    def _stored(self, kind: Kind, expr: Expr, path: Path) -> Expr:
        if kind is Kind.POINT and isinstance(expr, Access) and not expr.subscripts:
            return expr
        if (expr, path) not in self.known:
            blank = Const(type_of(expr).number(0), type_of(expr))
            store = self._hoist if kind is Kind.POINT else self._table
            self.known[expr, path] = store(kind, expr, path, blank)
        return self.known[expr, path]

    def _hoist(self, kind: Kind, expr: Expr, path: Path, blank: Expr) -> Expr:
        value, needed = self.window.term(kind, expr, path, blank)
        if (test := needed.condition(self.points)) != TRUE:
            value = Select(Holds(test), value, blank)
        scalar = self.window.scalar("term", type_of(expr))
        self.hoisted.append(Assign(scalar, value, self.update.reduction.span))
        return scalar

    def _table(self, kind: Kind, expr: Expr, path: Path, blank: Expr) -> Expr:
        window, cover = self.window, self.cover
        value, needed = window.term(kind, expr, path, blank)
        if kind is Kind.CELL:
            names, place, at = window.names[kind], cover.place, window.frame.cell
            cell = {name: each.substitute(cover.offsets) for name, each in at.items()}
            read = self.lanes.image(cell, (*window.inner, *cover.names, LANE))
            read = rounded_out(read, names)
        else:
            names, at = (*cover.names, LANE), {}
            read, needed = (
                rounded_out(self.lanes.without(window.inner), names),
                needed.substitute(cover.offsets),
            )
            value = walk.substitute_expression(value, cover.offsets)
            is_falling = ROW in names and not lower_bound(read, affine(ROW), read.names())
            place = tuple(-affine(n) if n == ROW and is_falling else affine(n) for n in names)
        uses = (window.site.points & path.condition).image(at, window.frame.offsets)
        name = window.fresh(f"window.{kind.value}")
        array = Variable(name, type_of(expr), Role.LOCAL, made_in=window.outer)
        element = allocated(array, place, read, (*names, *window.outer))
        window.tables.append(
            Table(names, place, element, value, blank, needed & read, read, uses, window.inner)
        )
        self.own.add(element.variable)
        return window.tables[-1].at(at)


def _has_plain_subscript(access: Access) -> bool:
    """Whether some subscript has no test of its own."""
    return any(isinstance(each, Index) for each in access.subscripts)


def _subsets(kinds: Iterable[Kind]) -> list[tuple[Kind, ...]]:
    return [each for count in range(3) for each in itertools.combinations(kinds, count)]
