"""Affine subscripts that leave their array in the usual calls, where no assumption would hold.

One that is negative counts from the end, and one that only the data keep in range gets a test of
its own. Each loop is cut into the stretch that needs neither, and its borders.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, at_most, choose, maximum, minimum
from polyopt.nest.analysis import bounds
from polyopt.nest.analysis.assuming import Assumptions
from polyopt.nest.analysis.control import (
    Reach,
    reached_blocks,
    reached_nodes,
    reached_operands,
    reached_parts,
)
from polyopt.nest.analysis.outlines import lengths, middles, typical
from polyopt.nest.ir import Access, Block, Cast, Expr, Index, Loop, Nest, Node, Variable, While
from polyopt.nest.points import where

_Site = tuple[Variable, int, Affine]  # a subscript, with its array and axis
_WIDEST_BORDER = 1 / 4  # of a loop, if one inside it could be cut instead
_MOST_CUTS = 16


def with_borders(nest: Nest) -> tuple[Nest, tuple[bounds.Precondition, ...]]:
    assumptions = Assumptions(nest)
    risky = (each for each in bounds.subscripts(nest.body) if _is_risky(each, nest.wraps))
    if not any(list(_unusual(each, nest.wraps, assumptions)) for each in risky):
        return nest, ()
    needs: dict[_Site, tuple[Affine, ...]] = {}
    for each in bounds.all_subscripts(nest.body):
        if unusual := tuple(_unusual(each, nest.wraps, assumptions)):
            site = each.access.variable, each.axis, each.value
            needs[site] = tuple(dict.fromkeys(needs.get(site, ()) + unusual))
            if nest.wraps and each.value in unusual:
                assumptions.assume(at_most(each.value, -1), each.reach)
    body = _Cutter(assumptions, needs, nest.wraps).block(nest.body, Reach(), (), 0)
    return replace(nest, body=body), bounds.assuming(assumptions.violated, nest)


def _is_risky(subscript: bounds.Subscript, wraps: bool) -> bool:
    is_doubtful = not subscript.reach.certain
    return bool(
        ((wraps or is_doubtful) and subscript.negative) or (is_doubtful and subscript.too_large)
    )


def _unusual(subscript: bounds.Subscript, wraps: bool, known: Assumptions) -> Iterator[Affine]:
    """Its distances from the ends of the axis, if the usual calls make them negative."""
    value, reach = subscript.value, subscript.reach
    ends = [value] * (wraps or not reach.certain)
    ends += [subscript.access.variable.shape[subscript.axis] - value - 1] * (not reach.certain)
    for each in ends:
        if not (known.outcome(inside := at_most(0, each), reach) or known.is_usual(inside, reach)):
            yield each


@dataclass
class _Cutter:
    known: Assumptions
    needs: Mapping[_Site, tuple[Affine, ...]]
    wraps: bool
    cuts: int = 0

    def block(self, block: Block, reach: Reach, path: tuple[Loop, ...], borders: int) -> Block:
        """It lies in so many `borders` of the loops around it."""
        found: list[Node] = []
        for node in block:
            pieces = [(node, False)]
            if isinstance(node, Loop) and borders < 2 and self.cuts < _MOST_CUTS:
                pieces = [*self._pieces(node, reach, path)] or pieces
            found += (self._node(each, reach, path, borders + edge) for each, edge in pieces)
        return tuple(found)

    def _node(self, node: Node, reach: Reach, path: tuple[Loop, ...], borders: int) -> Node:
        node = walk.map_own_expressions(node, lambda expr: self._expression(expr, reach))
        path = (*path, node) if isinstance(node, Loop) else path
        inner = iter([self.block(*each, path, borders) for each in reached_blocks(node, reach)])
        return walk.map_blocks(node, lambda _: next(inner))

    def _pieces(
        self, loop: Loop, reach: Reach, path: tuple[Loop, ...]
    ) -> Iterator[tuple[Node, bool]]:
        """Each with whether it is a border. One with a `While` stays whole, for its label."""
        if any(isinstance(each, While) for each in walk.nodes(loop.body)):
            return
        sign = 1 if loop.step > 0 else -1
        start, stop = loop.start * sign, loop.stop * sign
        cuts = list(dict.fromkeys(self._cuts(loop, reach, path)))
        if not cuts:
            return
        self.cuts += 1
        first = maximum(start, *(at for at, is_first in cuts if is_first))
        ends = [at for at, is_first in cuts if not is_first]
        stretches = [(first, minimum(stop, *ends), False)]
        if first != start:
            stretches.insert(0, (start, minimum(first, stop), True))
        if ends:
            stretches.append((maximum(first, minimum(*ends)), stop, True))
        for low, high, is_border in stretches:
            yield replace(loop, start=low * sign, stop=high * sign), is_border

    def _cuts(
        self, loop: Loop, reach: Reach, path: tuple[Loop, ...]
    ) -> Iterator[tuple[Affine, bool]]:
        """The iterations at which a need is first met, or else first broken, along the loop."""
        name, sign, sizes = loop.variable, 1 if loop.step > 0 else -1, self.known.sizes
        for need, within in dict.fromkeys(self._open_needs(loop.body, reach.inside(loop))):
            inner = within.loops[len(reach.loops) + 1 :]
            if is_swept := not need.names().isdisjoint(inner):
                need = where(within.condition).least(need, inner)
            if not (slope := (need.slope(name) or 0) * sign * abs(loop.step)):
                continue
            at_start = need.substitute({name: loop.start})
            turns = -(at_start // slope) if slope > 0 else at_start // -slope + 1
            if is_swept:
                length = lengths((*path, loop), sizes)[-1]
                outside = typical(turns, sizes, middles(path, sizes))
                if (outside if slope > 0 else length - outside) > length * _WIDEST_BORDER:
                    continue
            yield loop.start * sign + turns * abs(loop.step), slope > 0

    def _open_needs(self, block: Block, reach: Reach) -> Iterator[tuple[Affine, Reach]]:
        """Those that are met in some iterations and not in others."""
        for node, around in reached_nodes(block, reach):
            parts = (p for expr in walk.own_expressions(node) for p in reached_parts(expr, around))
            for part, within in parts:
                for site in _sites(part) if isinstance(part, Access) else ():
                    for need in self.needs.get(site, ()) if site else ():
                        if self.known.outcome(at_most(0, need), within) is None:
                            yield need, within

    def _expression(self, expr: Expr, reach: Reach) -> Expr:
        parts = iter([self._expression(*each) for each in reached_operands(expr, reach)])
        expr = walk.map_operands(expr, lambda _: next(parts))
        if not isinstance(expr, Access):
            return expr
        pairs = zip(_sites(expr), expr.subscripts, strict=True)
        return replace(
            expr, subscripts=tuple(self._subscript(s, reach) if s else old for s, old in pairs)
        )

    def _subscript(self, site: _Site, reach: Reach) -> Expr:
        array, axis, value = site
        outcomes = {
            need: self.known.outcome(at_most(0, need), reach) for need in self.needs.get(site, ())
        }
        is_ahead = outcomes.pop(value, True) if self.wraps else True
        if not all(outcomes.values()):
            return Cast(Index(value), Scalar.I64)
        if is_ahead is None:
            return Index(choose(at_most(0, value), value, value + array.shape[axis]))
        return Index(value + (affine(0) if is_ahead else array.shape[axis]))


def _sites(access: Access) -> list[_Site | None]:
    return [
        (access.variable, axis, each.value) if isinstance(each, Index) else None
        for axis, each in enumerate(access.subscripts)
    ]
