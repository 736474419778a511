"""Windows in whole vectors, with each term computed once for its cell, its offsets or its point.

A window is one or two short loops of a recurrence that reduce over the cells near the one being
computed. Its branches on the offsets cut it into parts. The planes and lines among those get
vectors and tables, and the few offsets that are left become plain statements.

It assumes that the nest's conditions have been sunk, and that it may decline its arguments as long
as it has written none of them.
"""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from polyopt.base.errors import Span
from polyopt.nest import walk
from polyopt.nest.affine import Affine, all_of
from polyopt.nest.analysis.dependences import Computation, dissect
from polyopt.nest.analysis.scalars import private_scalars
from polyopt.nest.analysis.statements import rewrite_placed
from polyopt.nest.ir import (
    Apply,
    Assign,
    Block,
    Const,
    Expr,
    If,
    Loop,
    Node,
    Role,
    Variable,
    type_of,
)
from polyopt.nest.points import Points, union
from polyopt.nest.rewrites.windows.lanes import Window, in_lanes
from polyopt.nest.rewrites.windows.probes import Probes
from polyopt.nest.rewrites.windows.shapes import best_cover, flats, is_near, members
from polyopt.nest.rewrites.windows.sites import Position, Site
from polyopt.nest.rewrites.windows.tables import Refresh, refreshes, within
from polyopt.nest.rewrites.windows.terms import cases, decided
from polyopt.nest.rewrites.windows.updates import NoWindow, Path, Update, read_updates
from polyopt.nest.scanning import fresh_name

_FEW = 6  # offsets, for which vectors do not pay
_VECTOR_BYTES, _FEWEST_LANES = 32, 8
_POINT_LOOPS, _MOST_LOOPS = 2, 2


def with_windows(computation: Computation) -> Computation:
    """The same computation if it has none."""
    nest = computation.nest
    if nest.sizes.small or not (sites := list(_sites(computation))):
        return computation
    start = next(at for at, node in enumerate(nest.body) if _ends_prologue(node))
    edits = _Edits(computation, walk.written(nest.body[start:]))
    for site in sites:
        if not any(site.position[: len(done)] == done for done in edits.windows):
            with contextlib.suppress(NoWindow):
                edits.add(site)
    if not edits.windows:
        return computation
    body = rewrite_placed(nest.body, edits.edited)
    body = (*body[:start], *edits.tests, *body[start:])
    planned = tuple(each for each in edits.tests if not (isinstance(each, If) and each.seldom))
    private = {**computation.private, **private_scalars(planned), **edits.private}
    return dissect(replace(nest, body=body), private, computation.reassociate)


def _sites(computation: Computation) -> Iterator[Site]:
    """The loops that are deep enough, and have few enough inside them. Outer ones come first."""
    depths: dict[Position, int] = {}
    for each in computation.statements:
        for depth in range(_POINT_LOOPS, len(each.loops)):
            position = each.position[: depth + 1]
            depths[position] = max(depths.get(position, 0), len(each.loops) - depth)
    return (Site(computation, each) for each in sorted(depths) if depths[each] <= _MOST_LOOPS)


def _ends_prologue(node: Node) -> bool:
    """Whether it writes an argument, or may have a window in it."""

    def depth(node: Node) -> int:
        inner = (depth(each) for block in walk.blocks(node) for each in block)
        return isinstance(node, Loop) + max(inner, default=0)

    return depth(node) > _POINT_LOOPS or any(v.role is Role.ARGUMENT for v in walk.written((node,)))


@dataclass
class _Edits:
    computation: Computation
    changing: set[Variable]  # after the tests
    tests: Block = ()
    windows: dict[Position, Block] = field(default_factory=dict)
    fills: dict[Position, Block] = field(default_factory=lambda: defaultdict(tuple))
    refreshes: list[Refresh] = field(default_factory=list)
    private: dict[Variable, tuple[str, ...]] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)

    def fresh(self, wanted: str) -> str:
        self.taken.add(name := fresh_name(wanted, self.taken.__contains__))
        return name

    def add(self, site: Site) -> None:
        """It changes nothing unless it succeeds."""
        computation, span = self.computation, site.loop.span or self.computation.nest.span
        updates, lost = read_updates(
            site.loop, site.temporaries, site.points, computation.reassociate
        )
        site.require_apart(updates)
        probes, windows = Probes(self.changing, site.definitions(self.changing)), []
        code: Block = ()
        for update in updates:
            if (frame := next(site.frames(update), None)) is None:
                raise NoWindow
            windows.append(Window(site, frame, probes, self.fresh))
            code += _rewritten(windows[-1], update)
        if not any(each.tables for each in windows):
            raise NoWindow
        for path, expr in lost:
            _require_safe(windows[0], path, expr)
        tables = [(w, t, list(refreshes(t, site, w.home))) for w in windows for t in w.tables]
        for window, table, found in tables:
            outside = within(site.statements[0], window.home)
            self.fills[site.position[: window.home + 1]] += table.fill(found, outside, span)
            self.refreshes += found
        self.private |= {each: site.around for window in windows for each in window.scalars}
        self.tests += probes.code(self.fresh, span)
        self.windows[site.position] = code

    def edited(self, position: Position, node: Node) -> Block:
        def due(is_inside: bool) -> Block:
            own = (e for e in self.refreshes if (e.position, e.is_inside) == (position, is_inside))
            return tuple(new for each in dict.fromkeys(own) for new in each.code)

        if isinstance(node, Loop):
            node = replace(node, body=node.body + due(True))
        return (*self.fills[position], *self.windows.get(position, (node,)), *due(False))


def _rewritten(window: Window, update: Update) -> Block:
    site, frame = window.site, window.frame
    lone: list[Update] = []
    code: Block = ()
    for case in cases(_substituted(update, frame.from_offsets), site.points, window.kind_of):
        for flat in flats(frame.shape(case.path.condition, site.around), frame.offsets):
            path = replace(case.path, condition=all_of(case.path.condition, flat.condition()))
            part = decided(replace(case, path=path), site.points)
            if not site.points & path.condition:
                continue
            if (few := _few(flat, frame.offsets)) is not None:
                lone += (decided(_substituted(part, each), site.points) for each in few)
                continue
            width = max(_VECTOR_BYTES // part.reduction.target.variable.type.size, _FEWEST_LANES)
            if (cover := best_cover(flat, frame, width, site.computation.nest.sizes)) is None:
                raise NoWindow
            code += in_lanes(window, part, cover)
    return code + _as_statements(window, lone)


def _few(shape: Points, offsets: Sequence[str]) -> list[dict[str, Affine]] | None:
    """Its offsets, if they are few whatever the sizes are."""
    shape = shape.without(each for each in shape.names() if each not in offsets)
    if not is_near(shape, offsets):
        return None
    found = list(itertools.islice(members(shape, offsets), _FEW + 1))
    return found if len(found) <= _FEW else None


def _as_statements(window: Window, updates: Sequence[Update]) -> Block:
    """Those with the same first guard share one statement, which spares the planner."""
    code: Block = ()
    for first, own in itertools.groupby(updates, lambda each: each.path.guards[:1]):
        group = [(each, window.site.points & each.path.condition) for each in own]
        some = union(points for _, points in group)
        body: Block = ()
        for each, points in group:
            target, span = each.reduction.target, each.reduction.span
            step = Assign(target, Apply(each.reduction.op, (target, each.reduction.value)), span)
            body += walk.when(points.condition(some), _under(each.path.guards[1:], (step,), span))
        span = group[0][0].reduction.span
        code += walk.when(some.condition(window.given), _under(first, body, span))
    return code


def _under(guards: Sequence[Expr], block: Block, span: Span | None) -> Block:
    for guard in reversed(guards):
        block = (If(guard, block, (), span),)
    return block


def _substituted(update: Update, values: Mapping[str, Affine]) -> Update:
    value = walk.substitute_expression(update.reduction.value, values)
    return Update(update.path.substitute(values), replace(update.reduction, value=value))


def _require_safe(window: Window, path: Path, expr: Expr) -> None:
    """That the source does not fault in something that no update needs there."""
    values = window.frame.from_offsets
    expr = walk.substitute_expression(expr, values)
    if set(path.loops) != set(values) or (kind := window.kind_of(expr)) is None:
        raise NoWindow
    window.term(kind, expr, path.substitute(values), Const(type_of(expr).number(0), type_of(expr)))
