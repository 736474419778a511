"""Taking what a short inner loop pays at each entry out of the loops around it.

It reads a realised nest. It assumes that where a vector loop gathers into partial results, nothing
else in that loop touches their targets.
"""

from __future__ import annotations

from dataclasses import replace

from polyopt.base.sizes import Sizes
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Condition, all_of
from polyopt.nest.analysis.control import iterations
from polyopt.nest.analysis.outlines import typical
from polyopt.nest.ir import Access, Assign, Block, Const, Holds, If, Loop, Mode, Node, Reduce, Role
from polyopt.nest.points import where

SHORT_LANES = 64  # iterations: the rows that so many lanes sweep stay in the first cache


def with_fewer_entries(block: Block, sizes: Sizes) -> Block:
    """A test that skips the inner loop is made once, and its lanes are folded once."""

    def changed(node: Node) -> Block:
        if not (isinstance(node, Loop) and node.mode is Mode.SERIAL):
            return (node,)
        condition, body = _affine_tests(node.body)
        match body:
            case (If(Access(flag, ()), then, ()) as test,) if flag not in walk.written(
                then
            ) and any(map(_is_vector, walk.nodes(then))):
                inside = changed(replace(node, body=walk.when(condition, then)))
                return walk.when(_somewhere(node, condition), (replace(test, then=inside),))
        return _lanes_outside(node, condition, body, sizes) or (node,)

    return walk.rewrite_nodes(block, changed)


def with_joined_tests(block: Block) -> Block:
    """Neighbouring copies of a sunk test become one, so that a scalar is seen to be set first."""
    found: list[Node] = []
    for node in (walk.map_blocks(each, with_joined_tests) for each in block):
        match found[-1:], node:
            case [If(test, first, (), sunk=True) as last], If(again, second, (), sunk=True) if (
                test == again
                and walk.written(first).isdisjoint(each.variable for each in walk.accesses(test))
            ):
                found[-1] = replace(last, then=with_joined_tests(first + second))
            case _:
                found.append(node)
    return tuple(found)


def _affine_tests(block: Block) -> tuple[Condition, Block]:
    """Those that govern the whole block, and what is inside them."""
    match block:
        case (If(Holds(outer), then, ()),):
            inner, body = _affine_tests(then)
            return all_of(outer, inner), body
    return TRUE, block


def _is_vector(node: Node) -> bool:
    return isinstance(node, Loop) and node.mode is Mode.VECTOR and not node.in_step


def _somewhere(loop: Loop, condition: Condition) -> Condition:
    return where(all_of(iterations(loop), condition)).without([loop.variable]).condition()


def _lanes_outside(outer: Loop, condition: Condition, body: Block, sizes: Sizes) -> Block | None:
    """If the body starts partial results, gathers them in short lanes, and hands them on."""
    at = next((at for at, each in enumerate(body) if _is_vector(each)), 0)
    if not (at and isinstance(lanes := body[at], Loop)):
        return None
    before, after = body[:at], body[at + 1 :]
    starts = (each for each in before if isinstance(each, Assign) and isinstance(each.value, Const))
    partials = {each.target.variable for each in starts}
    inside = list(walk.nodes(lanes.body))
    gathered = {each.target.variable for each in inside if isinstance(each, Reduce)}
    if (
        len(partials) < len(before)
        or gathered != partials
        or any(each.shape or each.role is not Role.SCRATCH for each in partials)
        or any(each.shape for each in walk.written(lanes.body))
        or not all(_hands_on(each, outer) for each in walk.nodes(after))
        or not {each.variable for each in walk.block_accesses(after)}
        <= partials | walk.written(after)
        or outer.variable in lanes.start.names() | lanes.stop.names()
        or typical(lanes.stop - lanes.start, sizes) > SHORT_LANES * lanes.step
        or _names_scalars((outer,))
    ):
        return None
    swapped = replace(lanes, body=(replace(outer, body=walk.when(condition, lanes.body)),))
    return walk.when(_somewhere(outer, condition), (*before, swapped, *after))


def _hands_on(node: Node, outer: Loop) -> bool:
    """Whether it does the same in each iteration of the loop, and may as well do it once."""
    if any(outer.variable in walk.names(each) for each in walk.own_expressions(node)):
        return False
    return isinstance(node, Reduce) or (isinstance(node, If) and not node.otherwise)


def _names_scalars(block: Block) -> bool:
    """Whether an affine expression reads a scalar that the block sets."""
    loops = (each for each in walk.nodes(block) if isinstance(each, Loop))
    named = set().union(
        *map(walk.names, walk.expressions(block)),
        *(each.start.names() | each.stop.names() for each in loops),
    )
    return any(each.name in named for each in walk.written(block))
