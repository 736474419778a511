"""What an innermost loop of a batch keeps in registers, where LLVM would go back to memory.

It assumes that an affine subscript is in range in every iteration that no affine test excludes.
"""

from __future__ import annotations

from collections.abc import Iterator

from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, affine
from polyopt.nest.analysis.control import Reach, reached_expressions
from polyopt.nest.analysis.divergence import Divergence, counter_of, differs, if_entered, mentioned
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    DataLoop,
    Expr,
    Loop,
    Node,
    Reduce,
    Role,
    Variable,
)


def with_registers(batch: Loop, own: tuple[Variable, ...], scratch: Scratch) -> Block:
    """The body of the batch."""
    varying = Divergence(batch).varying

    def change(node: Node) -> Block:
        if not isinstance(node, Loop | DataLoop) or any(
            isinstance(each, Loop | DataLoop) for each in walk.nodes(node.body)
        ):
            return (node,)
        held: dict[Expr, Expr] = {}
        first: list[Node] = []
        last: list[Node] = []
        for read in (each for each in _fixed_reads(node) if differs(each, varying)):
            held[read] = scalar = scratch.scalar(f"{read.variable.name}.held", read.variable.type)
            first.append(Assign(scalar, read))
        for target, read, start in _carried(node, own) if isinstance(node, Loop) else ():
            held[read] = carry = scratch.scalar(f"{read.variable.name}.carry", read.variable.type)
            first.append(Assign(carry, start))
            last.append(Assign(carry, target))
        body = walk.map_expressions(node.body, lambda expr: walk.replace_parts(expr, held))
        loop = walk.map_blocks(node, lambda _: (*body, *last))
        return if_entered(node, (*first, loop)) if held else (node,)

    return walk.rewrite_nodes(batch.body, change)


def _fixed_reads(loop: Loop | DataLoop) -> list[Access]:
    """Those of shared arrays that each iteration makes, and finds the same."""
    moving = {counter_of(loop), *(each.name for each in walk.written(loop.body))}
    parts = (part for part, reach in reached_expressions(loop.body) if reach == Reach())
    reads = [
        each
        for each in dict.fromkeys(parts)
        if isinstance(each, Access) and each.subscripts and moving.isdisjoint(mentioned(each))
        if each.variable.role is Role.ARGUMENT
    ]
    inner = {a for each in reads for subscript in each.subscripts for a in walk.accesses(subscript)}
    return [each for each in reads if each not in inner]


def _carried(loop: Loop, own: tuple[Variable, ...]) -> Iterator[tuple[Access, Access, Expr]]:
    """An element that one iteration writes, the next one's read of it, and the first one's."""
    targets = [n.target for n in walk.nodes(loop.body) if isinstance(n, Assign | Reduce)]
    in_range = {part for part, reach in reached_expressions(loop.body) if reach.condition == TRUE}
    for target in dict.fromkeys(each for each in targets if each.variable in own):
        read = walk.substitute_expression(
            target, {loop.variable: affine(loop.variable) - loop.step}
        )
        moves = any(each.slope(loop.variable) for each in walk.affine_subscripts(target) or ())
        is_alone = all(each == target for each in targets if each.variable == target.variable)
        if moves and is_alone and {target, read} <= in_range and isinstance(read, Access):
            yield target, read, walk.substitute_expression(read, {loop.variable: loop.start})
