"""Replacing a local array by its contracted form."""

from __future__ import annotations

from dataclasses import replace

from polyopt.nest import walk
from polyopt.nest.affine import affine
from polyopt.nest.analysis.control import within
from polyopt.nest.ir import Access, Block, Expr
from polyopt.nest.points import where
from polyopt.partitions.plan.plans import Contraction, subscript_names

# Lines of an array are a multiple of this many bytes, so that they are aligned alike.
_ALIGNMENT = 64


def contract(body: Block, contraction: Contraction) -> Block:
    array, names = contraction.array, subscript_names(contraction.array)
    _, *axes = contraction.place(tuple(map(affine, names)))
    lows, (*extents, last) = where(within(array, names)).box(axes, names)
    per_line = _ALIGNMENT // array.type.size
    shape = (affine(contraction.period), *extents, (last + per_line - 1) // per_line * per_line)
    origin = (affine(0), *lows)
    folded = replace(array, shape=shape)

    def moved(expr: Expr) -> Expr:
        if isinstance(expr, Access) and expr.variable == array:
            place = contraction.place(walk.affine_subscripts(expr) or ())
            element = walk.element(folded, *(v - low for v, low in zip(place, origin, strict=True)))
            return replace(element, span=expr.span)
        return walk.map_operands(expr, moved)

    return walk.map_expressions(body, moved)
