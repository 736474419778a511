"""What an innermost loop of a batch keeps in registers, where LLVM would go back to memory.

It assumes that an affine subscript is in range in every iteration that no affine test excludes.
"""

from __future__ import annotations

from collections.abc import Iterator

from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, affine
from polyopt.nest.analysis.control import Reach, reached_expressions, runs
from polyopt.nest.analysis.divergence import mentioned
from polyopt.nest.ir import Access, Assign, Block, DataLoop, Expr, Loop, Node, Reduce, Variable


def with_registers(node: Node, own: tuple[Variable, ...], scratch: Scratch) -> Block:
    inner = walk.nodes(node.body) if isinstance(node, Loop) else ()
    if not isinstance(node, Loop) or any(isinstance(each, Loop | DataLoop) for each in inner):
        return (node,)
    held: dict[Expr, Expr] = {}
    first: list[Node] = []
    last: list[Node] = []
    for subscript in dict.fromkeys(_fixed_subscripts(node)):
        held[subscript] = scalar = scratch.scalar("subscript", Scalar.I64)
        first.append(Assign(scalar, subscript))
    for target, read in _carried(node, own):
        held[read] = carry = scratch.scalar(f"{target.variable.name}.carry", target.variable.type)
        first.append(Assign(carry, walk.substitute_expression(read, {node.variable: node.start})))
        last.append(Assign(carry, target))
    if not held:
        return (node,)
    body = walk.map_expressions(node.body, lambda expr: walk.replace_parts(expr, held))
    return walk.when(runs(node), (*first, walk.map_blocks(node, lambda _: (*body, *last))))


def _fixed_subscripts(loop: Loop) -> Iterator[Expr]:
    """Those that each iteration looks up, and finds the same."""
    moving = {loop.variable, *(each.name for each in walk.written(loop.body))}
    for part, reach in reached_expressions(loop.body):
        for each in part.subscripts if isinstance(part, Access) and reach == Reach() else ():
            if any(a.subscripts for a in walk.accesses(each)) and moving.isdisjoint(
                mentioned(each)
            ):
                yield each


def _carried(loop: Loop, own: tuple[Variable, ...]) -> Iterator[tuple[Access, Expr]]:
    """An element that one iteration writes, with the next one's read of it."""
    targets = [n.target for n in walk.nodes(loop.body) if isinstance(n, Assign | Reduce)]
    in_range = {part for part, reach in reached_expressions(loop.body) if reach.condition == TRUE}
    for target in dict.fromkeys(each for each in targets if each.variable in own):
        read = walk.substitute_expression(
            target, {loop.variable: affine(loop.variable) - loop.step}
        )
        moves = any(each.slope(loop.variable) for each in walk.affine_subscripts(target) or ())
        is_alone = all(each == target for each in targets if each.variable == target.variable)
        if moves and is_alone and {target, read} <= in_range:
            yield target, read
