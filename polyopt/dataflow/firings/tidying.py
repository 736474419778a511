"""Rewrites that turn a firing into straight code on scalars, which can run in vector lanes.

They assume that `guarded` came first, so that a constant subscript is in range, and that no local
variable carries a value from one firing to the next.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import replace

from polyopt.base.scalars import Scalar
from polyopt.dataflow.firings.firing import Firing
from polyopt.nest import walk
from polyopt.nest.affine import FALSE, TRUE
from polyopt.nest.analysis import bounds
from polyopt.nest.analysis.control import trip_count
from polyopt.nest.ir import (
    Access,
    Block,
    Cast,
    Expr,
    Holds,
    If,
    Index,
    Loop,
    Nest,
    Node,
    Role,
    Variable,
)

LONGEST_UNROLLED = 16
MOST_NODES = 400
_MOST_SCALARS = 64


def size(block: Block) -> int:
    return sum(1 for _ in walk.nodes(block))


def guarded(firing: Firing) -> Firing:
    """If some affine subscript may be out of range, all are tested where they are used."""

    def without_ports(expr: Expr) -> Expr:
        if isinstance(expr, Access) and expr.variable in firing.ports:
            return Access(expr.variable, tuple(Cast(each, Scalar.I64) for each in expr.subscripts))
        return walk.map_operands(expr, without_ports)

    def disguised(expr: Expr) -> Expr:
        expr = walk.map_operands(expr, disguised)
        if isinstance(expr, Access) and expr.variable not in firing.ports:
            hidden = (Cast(s, Scalar.I64) if isinstance(s, Index) else s for s in expr.subscripts)
            return replace(expr, subscripts=tuple(hidden))
        return expr

    body = walk.map_expressions(firing.body, without_ports)
    nest = Nest("firing", tuple(firing.arguments), (), body, None, firing.span)
    if all(
        each.violated == FALSE for each in (*bounds.certain_faults(nest), *bounds.assumptions(nest))
    ):
        return firing
    return replace(firing, body=walk.map_expressions(firing.body, disguised))


def unrolled(block: Block, arrays: Collection[Variable]) -> Block:
    """Short loops that store to these arrays, or read those that are not ports, are written out."""
    result: list[Node] = []
    for node in block:
        match node:
            case If(Holds(condition), then, otherwise) if condition in (TRUE, FALSE):
                result += unrolled(then if condition == TRUE else otherwise, arrays)
            case Loop(name, start, _, step, body) if _is_worth_unrolling(node, arrays):
                for turn in range(trip_count(node).constant):
                    result += unrolled(walk.substitute(body, {name: start + turn * step}), arrays)
            case _:
                result.append(walk.map_blocks(node, lambda inner: unrolled(inner, arrays)))
    return tuple(result)


def _is_worth_unrolling(loop: Loop, arrays: Collection[Variable]) -> bool:
    count = trip_count(loop)
    read = {
        each.variable for each in walk.block_accesses(loop.body) if each.variable.role is Role.LOCAL
    }
    return (
        count.is_constant
        and count.constant <= LONGEST_UNROLLED
        and count.constant * size(loop.body) <= MOST_NODES
        and not (read | walk.written(loop.body)).isdisjoint(arrays)
    )


def scalar_for(array: Variable, subscripts: tuple[int, ...]) -> Access:
    """A port's are marked, as a kernel fused before it may have had a local array of its name."""
    mark = "" if array.role is Role.LOCAL else "%item"
    return Access(Variable(f"{array.name}{mark}{list(subscripts)}", array.type, Role.LOCAL))


def scalarised(block: Block, arrays: Collection[Variable]) -> tuple[Block, set[Variable]]:
    """Each of these arrays whose subscripts are all constants becomes scalars. Says which did."""
    done = set(arrays)
    for access in walk.block_accesses(block):
        subscripts = walk.affine_subscripts(access)
        if subscripts is None or not all(each.is_constant for each in subscripts):
            done.discard(access.variable)

    def moved(expr: Expr) -> Expr:
        if isinstance(expr, Access) and expr.variable in done:
            subscripts = walk.affine_subscripts(expr) or ()
            return scalar_for(expr.variable, tuple(each.constant for each in subscripts))
        return walk.map_operands(expr, moved)

    return walk.map_expressions(block, moved), done


def tidied(firing: Firing) -> Firing:
    small = [
        v for v in firing.local_arrays if math.prod(e.constant for e in v.shape) <= _MOST_SCALARS
    ]
    body = unrolled(firing.body, [*firing.ports, *small])
    return replace(firing, body=walk.rewrite_nodes(scalarised(body, small)[0], _marked))


def _marked(node: Node) -> Block:
    """A loop's name must not be that of a variable in a kernel that it is fused with."""
    if not isinstance(node, Loop):
        return (node,)
    name = f"{node.variable}%loop"
    return (replace(node, variable=name, body=walk.substitute(node.body, {node.variable: name})),)
