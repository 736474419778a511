"""Marking each scalar's accesses with what the source promises of them, for the verifier.

It asks nothing of the planner's analysis, so that a mistake in that does not hide itself.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from polyopt.nest import walk
from polyopt.nest.affine import affine
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    DataLoop,
    Expr,
    If,
    Iteration,
    Loop,
    Nest,
    Node,
    Origin,
    Role,
    Variable,
)


def with_origins(nest: Nest) -> Nest:
    lives: dict[Variable, int] = {}
    _survey(nest.body, 0, {}, lives)
    return replace(nest, body=_Marker(lives).block(nest.body, ()))


def operands_read(node: Node) -> tuple[Expr, ...]:
    if isinstance(node, Assign):
        return (node.value, *node.target.subscripts)
    return walk.own_expressions(node)


def scalars_read(node: Node) -> Iterator[Access]:
    parts = operands_read(node)
    return (each for part in parts for each in walk.accesses(part) if is_register(each))


def is_register(access: Access) -> bool:
    return not access.subscripts and access.variable.role is not Role.ARGUMENT


def _survey(
    block: Block,
    depth: int,
    last_set: dict[Variable, int],
    lives: dict[Variable, int],
    step: int = 1,
) -> None:
    """Finds for each scalar how many loops no value of it crosses an iteration of.

    `last_set` has the depth of the latest assignment that is sure to have run. The loops in a
    data-dependent loop are never reordered, and so do not count.
    """
    for node in block:
        for each in scalars_read(node):
            found = last_set.get(each.variable, 0)
            lives[each.variable] = min(found, lives.get(each.variable, found))
        match node:
            case Assign(target):
                last_set[target.variable] = depth
            case If(_, then, otherwise):
                first, second = dict(last_set), dict(last_set)
                _survey(then, depth, first, lives, step)
                _survey(otherwise, depth, second, lives, step)
                last_set |= {each: min(first[each], second.get(each, 0)) for each in first}
            case Loop(body=body):
                _survey(body, depth + step, dict(last_set), lives, step)
            case DataLoop(counter, body=body):
                lives[counter] = 0
                _survey(body, depth, dict(last_set), lives, 0)


@dataclass(frozen=True)
class _Marker:
    lives: Mapping[Variable, int]
    numbers: Iterator[int] = field(default_factory=itertools.count)

    def block(self, block: Block, loops: Iteration) -> Block:
        return tuple(self._node(node, loops) for node in block)

    def _node(self, node: Node, loops: Iteration) -> Node:
        number = next(self.numbers)

        def marked(expr: Expr) -> Expr:
            if not (isinstance(expr, Access) and is_register(expr)):
                return walk.map_operands(expr, marked)
            depth = self.lives.get(expr.variable, 0)
            return replace(expr, origin=Origin(frozenset((number,)), loops, depth))

        inner = loops
        if isinstance(node, Loop):
            inner += ((number, affine(node.variable) * (1 if node.step > 0 else -1)),)
        return walk.map_blocks(
            walk.map_own_expressions(node, marked), lambda body: self.block(body, inner)
        )
