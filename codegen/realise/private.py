"""Private arrays in memory: one copy for each task of the threads, and in it one for each lane."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import replace

from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine
from polyopt.nest.ir import Access, Block, Expr, Index, Node, Scope, Variable
from polyopt.nest.storage import Storage
from polyopt.partitions.plan.lives import homes
from polyopt.partitions.plan.plans import Level, Region


class PrivateArrays:
    def __init__(self, region: Region, scratch: Scratch) -> None:
        self._homes = {each: homes(each, region.step) or () for each in region.folded}
        self._single = {
            each: replace(each, shape=each.shape[each.copies :], added_axes=0, copies=0)
            for each in region.folded
        }
        scratch.storage += map(Storage.of, self._single.values())

    def unshared(self, level: Level) -> tuple[Variable, ...]:
        """Those that the level's threads or lanes must not share."""
        inside = (each for each, path in self._homes.items() if any(x is level for x in path))
        return tuple(self._single[each] for each in inside if level.threads or level.vector)

    def redirect(self, body: Block) -> Block:
        return _moved(body, self._single, ()) if self._single else body

    def around(self, body: Block) -> Block:
        """Gives each array a scope, if some of its uses have none."""
        for array in self._single.values():
            body = _scoped(body, array)
        return body


def with_own(body: Block, arrays: tuple[Variable, ...]) -> Block:
    """The body in a scope of those arrays that it still uses."""
    used = {each.variable for each in walk.block_accesses(body)}
    own = tuple(each for each in arrays if each in used)
    return (Scope(own, body),) if own else body


def by_lane(
    body: Block, arrays: tuple[Variable, ...], lane: Affine, count: int, scratch: Scratch
) -> Block:
    """The body, with arrays of its own in which the lane is the last subscript."""
    wide = {
        each: replace(each, name=scratch.name(each.name), shape=(*each.shape, affine(count)))
        for each in arrays
    }
    return with_own(_moved(body, wide, (Index(lane),)), tuple(wide.values()))


def _moved(body: Block, arrays: Mapping[Variable, Variable], last: tuple[Expr, ...]) -> Block:
    def moved(expr: Expr) -> Expr:
        if isinstance(expr, Access) and (array := arrays.get(expr.variable)):
            expr = Access(array, expr.subscripts[expr.variable.copies :] + last, expr.span)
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
