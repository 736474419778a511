"""Private arrays in memory: one copy for each task of the threads, and in it one for each lane."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace

from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, maximum, minimum
from polyopt.nest.ir import Access, Block, Expr, Index, Loop, Node, Scope, Variable
from polyopt.nest.storage import Storage
from polyopt.partitions.plan.lives import homes
from polyopt.partitions.plan.plans import Contraction, Level, Region, subscript_names


class PrivateArrays:
    def __init__(self, region: Region, scratch: Scratch) -> None:
        self._homes = {each: homes(each, region.step) or () for each in region.folded}
        self._rows = {each.array: each for each in region.contractions if each.array.copies}
        self._single = {each: _one_copy(each, self._rows.get(each)) for each in region.folded}
        scratch.storage += map(Storage.of, self._single.values())

    def unshared(self, level: Level) -> tuple[Variable, ...]:
        """Those that the level's threads or lanes must not share."""
        inside = (each for each, path in self._homes.items() if any(x is level for x in path))
        return tuple(self._single[each] for each in inside if level.threads or level.vector)

    def redirect(self, body: Block) -> Block:
        def inside(access: Access) -> tuple[Expr, ...]:
            if (rows := self._rows.get(access.variable)) is None:
                return access.subscripts[access.variable.copies :]
            place = rows.place(walk.affine_subscripts(access) or ())
            first, *middle, last = place[:1] + place[1 + access.variable.copies :]
            return tuple(map(Index, (first, *middle, last + _slide(rows)[0])))

        return _moved(body, self._single, inside) if self._single else body

    def around(self, body: Block) -> Block:
        """Gives each array a scope, if some of its uses have none."""
        for array in self._single.values():
            body = _scoped(body, array)
        return body


def _one_copy(array: Variable, rows: Contraction | None) -> Variable:
    shape = array.shape[array.copies :]
    if rows:
        shape = (affine(rows.period), *shape[1:-1], shape[-1] + _slide(rows)[1])
    return replace(array, shape=shape, added_axes=0, copies=0)


def _slide(rows: Contraction) -> tuple[Affine, Affine]:
    """How far the last axis of a private table's rows goes back, and how far it moves in all."""
    array = rows.array
    distance = maximum(array.shape[array.copies] - 1, 0) * abs(rows.shift)
    sign = rows.axes[0].coefficient(subscript_names(array)[array.copies])
    return distance * (sign * rows.shift > 0), distance


def with_own(body: Block, arrays: tuple[Variable, ...]) -> Block:
    """The body in a scope of those arrays that it still uses."""
    used = {each.variable for each in walk.block_accesses(body)}
    own = tuple(each for each in arrays if each in used)
    return (Scope(own, body),) if own else body


def in_blocks(loop: Loop, iterations: int, scratch: Scratch) -> Loop:
    step = iterations * loop.step
    block = scratch.name(f"{loop.variable}.block")
    inner = replace(loop, start=affine(block), stop=minimum(affine(block) + step, loop.stop))
    return Loop(block, loop.start, loop.stop, step, (inner,), loop.span)


def by_lane(loop: Loop, count: int, arrays: tuple[Variable, ...], scratch: Scratch) -> Loop:
    """The loop in blocks, each with arrays of its own in which the lane is the last subscript."""
    blocks = in_blocks(loop, count, scratch)
    lane = (affine(loop.variable) - blocks.variable) // loop.step
    wide = {
        each: replace(
            each, name=scratch.name(each.name), shape=(*each.shape, affine(count)), by_lane=True
        )
        for each in arrays
    }
    moved = _moved(blocks.body, wide, lambda access: (*access.subscripts, Index(lane)))
    return replace(blocks, body=with_own(moved, tuple(wide.values())))


def _moved(
    body: Block, arrays: Mapping[Variable, Variable], place: Callable[[Access], tuple[Expr, ...]]
) -> Block:
    def moved(expr: Expr) -> Expr:
        if isinstance(expr, Access) and (array := arrays.get(expr.variable)):
            expr = Access(array, place(expr), expr.span)
        return walk.map_operands(expr, moved)

    return walk.map_expressions(body, moved)


def _scoped(block: Block, array: Variable) -> Block:
    """Scopes of one array do not nest, so it has one for each stretch between those of threads."""

    def has_scope(node: Node) -> bool:
        return any(isinstance(n, Scope) and array in n.variables for n in walk.nodes((node,)))

    def inside(node: Node) -> Node:
        if isinstance(node, Scope) and array in node.variables:
            return node
        return walk.map_blocks(node, lambda inner: _scoped(inner, array))

    found: Block = ()
    for is_divided, group in itertools.groupby(block, has_scope):
        nodes = tuple(group)
        found += tuple(map(inside, nodes)) if is_divided else with_own(nodes, (array,))
    return found
