"""Substituting the scalar temporaries that hide a reduction.

A temporary is substituted only if it has one assignment, every other mention follows that in the
same block, and nothing that its value reads is written before the last of them.
"""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from polyopt.nest import walk
from polyopt.nest.affine import TRUE
from polyopt.nest.analysis.control import Reach, reached_parts
from polyopt.nest.analysis.reductions import exists_regardless
from polyopt.nest.analysis.scalars import is_temporary, mentions
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    Const,
    Expr,
    Holds,
    If,
    Index,
    Loop,
    Nest,
    Node,
    Select,
    Variable,
)

# Substitution copies an expression, so it stops at this many operations.
_LARGEST_COPY, _LARGEST_MERGED = 200, 60
# A value this small is recomputed in the loops that use it, which leaves them free to move.
_LARGEST_INVARIANT = 12


def substitute_temporaries(nest: Nest) -> Nest:
    """Turns `c = e; if c < best: best = c` into one statement that mentions `e`."""
    body = walk.rewrite_nodes(nest.body, _normalised)
    while True:
        body = _in_inner_blocks(body, _merged)
        everywhere = mentions(body)
        changed = tuple(_inside(node, everywhere) for node in body)
        if changed == body:
            return replace(nest, body=body)
        body = changed


def _in_inner_blocks(body: Block, change: Callable[[Block], Block]) -> Block:
    return walk.rewrite_nodes(body, lambda node: (walk.map_blocks(node, change),))


def _normalised(node: Node) -> Block:
    match node:
        case If(Select(Holds() as first, Const(True), second), (Assign(),) as then, ()):
            # `if k == i or cost < best` is a first assignment, and then a reduction.
            return (If(first, then, (replace(node, condition=second),), node.span),)
        case If(test, (Assign(target, then),), (Assign(other, otherwise),)) if (
            target == other and exists_regardless(target, test)
        ):
            return (Assign(_both(target, other), Select(test, then, otherwise), node.span),)
    return (node,)


def _merged(block: Block) -> Block:
    """Turns `c = a; if p: c += b` into one assignment."""
    for at, (first, second) in enumerate(itertools.pairwise(block)):
        if not isinstance(first, Assign) or not is_temporary(first.target):
            continue
        match second:
            case Assign(first.target as again, value):
                pass
            case If(test, (Assign(first.target as again, then),), ()):
                value = Select(test, then, first.target)
            case _:
                continue
        merged = walk.replace_parts(value, {first.target: first.value})
        if not walk.can_fault(first.value) and _size(merged) <= _LARGEST_MERGED:
            single = Assign(_both(first.target, again), merged, second.span)
            return _merged((*block[:at], single, *block[at + 2 :]))
    return block


def _both(first: Access, second: Access) -> Access:
    """The target of an assignment that stands for two."""
    if first.origin is None or second.origin is None:
        return first
    statements = first.origin.statements | second.origin.statements
    return replace(first, origin=replace(first.origin, statements=statements))


def _size(expr: Expr) -> int:
    return sum(1 for _ in walk.subexpressions(expr))


def _inside(node: Node, everywhere: Counter[Variable]) -> Node:
    compared = walk.operands(node.condition) if isinstance(node, If) else ()
    return walk.map_blocks(node, lambda block: _substituted(block, everywhere, compared))


def _substituted(block: Block, everywhere: Counter[Variable], compared: tuple[Expr, ...]) -> Block:
    """Substitution changes how often a block mentions a scalar, but not which blocks do."""
    own = {each for each, count in mentions(block).items() if count == everywhere[each]}
    block = tuple(_inside(node, everywhere) for node in block)
    for at in reversed(range(len(block))):
        before, node, rest = block[:at], block[at], block[at + 1 :]
        if (
            isinstance(node, Assign)
            and node.target.variable in own
            and _can_substitute(node, rest, node.value in compared)
            and mentions((*before, node))[node.target.variable] == 1
        ):
            change: dict[Expr, Expr] = {node.target: node.value}
            put = functools.partial(walk.replace_parts, replacements=change)
            return before + walk.map_expressions(rest, put)
    return block


def _can_substitute(definition: Assign, rest: Block, is_compared: bool) -> bool:
    """A value that the test around it has just compared may be the entry of a contest."""
    temporary, value = definition.target, definition.value
    if temporary.variable in walk.written(rest):
        return False
    users = [at for at, node in enumerate(rest) if temporary in walk.block_accesses((node,))]
    if not users:
        return False
    later = sum(access == temporary for access in walk.block_accesses(rest))
    size = _size(value)
    if later * size > _LARGEST_COPY:
        return False
    hides_reduction = any(_feeds_itself(n) for at in users for n in walk.nodes((rest[at],)))
    enters_loop = any(isinstance(node, Loop) for at in users for node in walk.nodes((rest[at],)))
    is_copy = isinstance(value, Index) or (isinstance(value, Access) and not value.subscripts)
    if not (
        hides_reduction or is_compared or is_copy or (enters_loop and size <= _LARGEST_INVARIANT)
    ):
        return False
    inputs = {access.variable for access in walk.accesses(value)}
    if not _reads_before_writing(rest, temporary, inputs):
        return False
    is_sure = _is_sure_to_read(rest[users[0]], temporary) and not walk.has_jumps(rest[: users[0]])
    return is_sure or not walk.can_fault(value)


def _feeds_itself(node: Node) -> bool:
    """Whether the node updates something from its own old value."""
    match node:
        case Assign(target, value):
            return target in walk.accesses(value)
        case If(test, then):
            return any(isinstance(n, Assign) and n.target in walk.accesses(test) for n in then)
    return False


def _reads_before_writing(block: Block, temporary: Access, inputs: set[Variable]) -> bool:
    """Whether every use of the temporary comes before any write to its inputs."""
    users = [at for at, node in enumerate(block) if temporary in walk.block_accesses((node,))]
    if not users:
        return True
    before, last = block[: users[-1]], block[users[-1]]
    if isinstance(last, Assign | If):
        inside = (_reads_before_writing(side, temporary, inputs) for side in walk.blocks(last))
        return not inputs & walk.written(before) and all(inside)
    return not inputs & walk.written((*before, last))


def _is_sure_to_read(node: Node, temporary: Access) -> bool:
    return any(
        part == temporary and reach.certain and reach.condition == TRUE
        for expr in walk.own_expressions(node)
        for part, reach in reached_parts(expr, Reach())
    )
