"""Replacing a local array by its contracted form."""

from __future__ import annotations

from dataclasses import replace

from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, choose
from polyopt.nest.control import within
from polyopt.nest.ir import Access, Block, Expr
from polyopt.nest.points import where
from polyopt.partitions.plan import Contraction, subscript_names

# Lines of an array are a multiple of this many bytes, so that they are aligned alike.
_ALIGNMENT = 64


def contract(body: Block, contraction: Contraction) -> Block:
    array, names = contraction.array, subscript_names(contraction.array)
    touched = where(within(array, names))
    _, *axes = contraction.place(tuple(map(affine, names)))
    origin = [affine(0), *(touched.least(axis, names) for axis in axes)]
    extents = [
        touched.greatest(a, names) - low + 1 for a, low in zip(axes, origin[1:], strict=True)
    ]
    per_line = _ALIGNMENT // array.type.size
    extents[-1] = (extents[-1] + per_line - 1) // per_line * per_line
    used = touched.without(names).condition()
    shape = (affine(contraction.period), *(choose(used, each, Affine()) for each in extents))
    folded = replace(array, shape=shape)

    def moved(expr: Expr) -> Expr:
        if isinstance(expr, Access) and expr.variable == array:
            place = contraction.place(walk.affine_subscripts(expr) or ())
            element = walk.element(folded, *(v - low for v, low in zip(place, origin, strict=True)))
            return replace(element, span=expr.span)
        return walk.map_operands(expr, moved)

    return walk.map_expressions(body, moved)
