"""Operands with a subscript from a list, as in `t[left[p], i, k]`.

Many entries of the list may name one symbol. A channel then holds every symbol once, and the
updates look theirs up. To the dependences such a subscript may be anything, so all are as final.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

from polyopt.base.operators import Op
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine
from polyopt.nest.analysis.outlines import typical
from polyopt.nest.ir import Access, Apply, Expr, Index, Loop, Variable
from polyopt.partitions.plan.tiling import Hoisted, InnerAxis, Operand, X, Y, Z, box_of, names_of


def by_symbol(
    operand: Operand, update: Hoisted, written: Collection[Variable]
) -> tuple[Operand, tuple[Expr, ...]]:
    """What to keep in a channel, and where on its inner axes an update finds the operand."""
    symbols: dict[tuple[Expr, Affine], InnerAxis] = {}

    def symbol(subscript: Expr, extent: Affine) -> Expr:
        is_fixed = all(each.variable not in written for each in walk.accesses(subscript))
        if isinstance(subscript, Index) or walk.names(subscript) & {X, Y, Z} or not is_fixed:
            return subscript
        name = f"symbol.{len(symbols)}"
        axis = InnerAxis(name, Loop(name, affine(0), extent, 1, ()), "batch")
        return Index(affine(symbols.setdefault((subscript, extent), axis).name))

    def general(expr: Expr) -> Expr:
        if isinstance(expr, Access) and walk.names(expr) & {X, Y}:
            return replace(
                expr, subscripts=tuple(map(symbol, expr.subscripts, expr.variable.shape))
            )
        return expr if isinstance(expr, Access) else walk.map_operands(expr, general)

    def places(axes: Iterable[InnerAxis]) -> int:
        return math.prod(typical(each.extent, update.statement.sizes) for each in axes)

    value = general(operand.value)
    kept = tuple(each for each in operand.inner if each.name in walk.names(value))
    inner = (*kept, *symbols.values())
    # Lanes outside the domain look it up too, so the source must use every entry of the list.
    entries = update.updates.without([X, Y, Z]) & box_of(operand.inner)
    if not symbols or walk.can_fault(value) or not entries <= operand.needed.without(operand.axes):
        return operand, _indices(operand.inner)
    # A product's two sides then share one channel, so it may be twice the size.
    if places(inner) > 2 * places(operand.inner):
        return operand, _indices(operand.inner)
    listed = names_of(each for each in operand.inner if each not in kept)
    needed = operand.needed.without(listed) & box_of(symbols.values())
    found = (*_indices(kept), *(Apply(Op.POSITION, (each, Index(n))) for each, n in symbols))
    return replace(operand, value=value, needed=needed, inner=inner), found


def lookups(operand: Operand) -> list[Access]:
    """Accesses that fault just if the operand would, had it not been found by its symbols."""
    listed = [each.operands[0] for each in operand.subscripts if isinstance(each, Apply)]
    return [
        replace(a, subscripts=tuple(s if s in listed else Index(affine(0)) for s in a.subscripts))
        for a in dict.fromkeys(walk.accesses(operand.value))
        if any(each in listed for each in a.subscripts)
    ]


def _indices(axes: Iterable[InnerAxis]) -> tuple[Expr, ...]:
    return tuple(Index(affine(each.name)) for each in axes)
