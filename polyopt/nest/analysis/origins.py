"""Marking each scalar's accesses with what the source promises of them, for the verifier.

It asks nothing of the planner's analysis, so that a mistake in that does not hide itself.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from polyopt.nest import walk
from polyopt.nest.affine import affine
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    DataLoop,
    Exit,
    Expr,
    If,
    Iteration,
    Loop,
    Nest,
    Node,
    Origin,
    Raise,
    Role,
    Variable,
    While,
)


def with_origins(nest: Nest) -> Nest:
    survey = _Survey()
    survey.block(nest.body, 0, {})
    return replace(nest, body=_Marker(survey.lives).block(nest.body, ()))


def operands_read(node: Node) -> tuple[Expr, ...]:
    if isinstance(node, Assign):
        return (node.value, *node.target.subscripts)
    return walk.own_expressions(node)


def scalars_read(node: Node) -> Iterator[Access]:
    parts = operands_read(node)
    return (each for part in parts for each in walk.accesses(part) if is_register(each))


def is_register(access: Access) -> bool:
    return not access.subscripts and access.variable.role is not Role.ARGUMENT


def surely_set(node: Node) -> set[Variable]:
    """The variables that have been set whenever the node comes to its end."""
    return set(_Survey().block((node,), 0, {}) or ())


# The depth of each variable's latest sure assignment, or None if nothing leads here.
_LastSet = dict[Variable, int] | None


def _joined(ways: Iterable[_LastSet]) -> _LastSet:
    if not (reached := [each for each in ways if each is not None]):
        return None
    shared = (each for each in reached[0] if all(each in way for way in reached))
    return {each: min(way[each] for way in reached) for each in shared}


@dataclass(frozen=True)
class _Survey:
    """Finds for each scalar how many loops no value of it crosses an iteration of.

    The loops in a data-dependent loop are never reordered, and so do not count.
    """

    lives: dict[Variable, int] = field(default_factory=dict)
    at_exits: dict[str, _LastSet] = field(default_factory=dict)

    def block(self, block: Block, depth: int, before: _LastSet, step: int = 1) -> _LastSet:
        last_set = None if before is None else dict(before)
        for node in block:
            if last_set is None:
                break
            for each in scalars_read(node):
                found = last_set.get(each.variable, 0)
                self.lives[each.variable] = min(found, self.lives.get(each.variable, found))
            last_set = self._node(node, depth, last_set, step)
        return last_set

    def _node(self, node: Node, depth: int, last_set: dict[Variable, int], step: int) -> _LastSet:
        match node:
            case Assign(target):
                last_set[target.variable] = depth
            case If():
                return _joined(self.block(e, depth, last_set, step) for e in walk.blocks(node))
            case Loop(_, start, stop, stride, body):
                inside = self.block(body, depth + step, last_set, step)
                length = (stop - start) * stride
                if not step and length.is_constant and length.constant > 0:
                    return inside
            case DataLoop(counter, body=body):
                self.lives[counter] = 0
                self.block(body, depth, last_set, 0)
            case While(label, body):
                self.block(body, depth, last_set, 0)
                return self.at_exits.pop(label, None)
            case Exit(label):
                self.at_exits[label] = _joined([self.at_exits.get(label), last_set])
        return None if isinstance(node, Exit | Raise) else last_set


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
