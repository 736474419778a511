"""Settles the local arrays once a function has been translated: their roles, and their room.

An array whose shape is affine in the loops around it comes with a `Resize`, though it is not yet
resized, and it is used only through views that test their own subscripts. So it may be given the
largest of its shapes once and for all, which keeps those subscripts affine.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from polyopt.nest import affine as af
from polyopt.nest import results, walk
from polyopt.nest.affine import Affine, Atom, Choice, Extremum, Quotient
from polyopt.nest.ir import (
    Block,
    Exit,
    If,
    Loop,
    Nest,
    Node,
    Raise,
    Resize,
    Role,
    Variable,
    result_variables,
)


def settled(nest: Nest) -> Nest:
    returned = {each for each in result_variables(nest.returns) if each.role is Role.LOCAL}
    body, changes = with_bounded_rooms(nest.body, returned)
    variables = tuple(changes.get(each, each) for each in nest.variables)
    returns = results.with_variables(nest.returns, changes)
    return replace(nest, body=body, variables=variables, returns=returns)


def with_bounded_rooms(
    body: Block, returned: Collection[Variable] = ()
) -> tuple[Block, dict[Variable, Variable]]:
    """Also gives what has become of each array that changed."""
    changes: dict[Variable, Variable] = {}
    for array, path in _unsettled(body, ()):
        room = _room(array.shape, path)
        bounded = replace(array, shape=room or array.shape)
        is_bounded = room and array not in returned and changes.get(array, bounded) == bounded
        changes[array] = bounded if is_bounded else replace(array, resized=True)
    changes |= {each: replace(changes.get(each, each), role=Role.RESULT) for each in returned}

    def needed(node: Node) -> Block:
        return () if isinstance(node, Resize) and not node.target.variable.resized else (node,)

    if changes:
        body = walk.rewrite_nodes(walk.with_variables(body, changes), needed)
    return body, changes


def _unsettled(block: Block, path: tuple[Node, ...]) -> Iterator[tuple[Variable, tuple[Node, ...]]]:
    for node in block:
        if isinstance(node, Resize) and not node.target.variable.resized:
            yield node.target.variable, path
        for inner in walk.blocks(node):
            yield from _unsettled(inner, (*path, node))


def _room(shape: tuple[Affine, ...], path: Sequence[Node]) -> tuple[Affine, ...] | None:
    """None if the function may never come near the bound, which could then be too much to have."""
    is_tested, varying = False, set[int]()
    for node in reversed(path):
        is_tested |= isinstance(node, If)
        if not isinstance(node, Loop):
            continue
        if own := {at for at, each in enumerate(shape) if node.variable in each.names()}:
            varying |= own
            is_left = any(isinstance(each, Exit | Raise) for each in walk.nodes(node.body))
            if is_left or (is_tested and len(shape) > 1):
                return None
            shape = tuple(_end(each, node, is_high=True) for each in shape)
    return tuple(af.maximum(n, 0) if at in varying else n for at, n in enumerate(shape))


def _end(value: Affine, loop: Loop, is_high: bool) -> Affine:
    """A bound on the value over the loop's iterations."""
    ends = (_atom_end(atom, loop, is_high == (c > 0)) * c for atom, c in value.terms)
    return af.total(ends) + value.constant


def _atom_end(atom: Atom, loop: Loop, is_high: bool) -> Affine:
    if loop.variable not in (alone := Affine(((atom, 1),))).names():
        return alone
    match atom:
        case Quotient(dividend, divisor):
            return _end(dividend, loop, is_high) // divisor
        case Extremum(kind, operands):
            ends = (_end(each, loop, is_high) for each in operands)
            return (af.minimum if kind == "min" else af.maximum)(*ends)
        case Choice(_, then, otherwise):
            ends = (_end(each, loop, is_high) for each in (then, otherwise))
            return (af.maximum if is_high else af.minimum)(*ends)
    if is_high != (loop.step > 0):
        return loop.start
    return loop.stop - 1 if is_high else loop.stop + 1
