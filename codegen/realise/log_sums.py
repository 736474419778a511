"""Sums in log space with one exponential for each term.

A first pass finds the largest term, and a second adds up the exponentials of the others' distances
from it. An infinite or undefined largest term shifts nothing, and comes out by itself. It assumes
that the loop's `Reduce` nodes are into scalars that nothing else in it touches.
"""

from __future__ import annotations

import math
from dataclasses import replace

from polyopt.base.operators import Op
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.analysis.control import trip_count
from polyopt.nest.ir import Apply, Assign, Block, Const, If, Loop, Node, Reduce, Select

_FUNCTIONS = {Op.LOGADDEXP: (Op.EXP, Op.LOG), Op.LOGADDEXP2: (Op.EXP2, Op.LOG2)}
_FEWEST_TERMS = 3


def by_exponentials(loop: Loop, scratch: Scratch) -> Block:
    """The two passes, if the loop does nothing but reduce. Its scalars start as the identity."""
    nodes, count = list(walk.nodes(loop.body)), trip_count(loop)
    sums = [each for each in nodes if isinstance(each, Reduce) and each.op in _FUNCTIONS]
    if not sums or not all(isinstance(each, Reduce | If) for each in nodes):
        return ()
    if scratch.machine.is_gpu or (count.is_constant and count.constant < _FEWEST_TERMS):
        return ()
    totals = {
        each.target: scratch.scalar(f"{each.target.variable.name}.sum", each.target.variable.type)
        for each in sums
    }

    def largest(node: Node) -> Block:
        if not isinstance(node, Reduce):
            return (node,)
        return (replace(node, op=Op.MAX),) if node in sums else ()

    def exponential(node: Node) -> Block:
        if not (isinstance(node, Reduce) and node in sums):
            return (node,)
        term = Apply(_FUNCTIONS[node.op][0], (Apply(Op.SUB, (node.value, node.target)),))
        return (Reduce(totals[node.target], Op.ADD, term, node.span),)

    between: list[Node] = []
    after: list[Node] = []
    for each in sums:
        top, total, kind = each.target, totals[each.target], each.target.variable.type
        is_finite = Apply(Op.LT, (Apply(Op.ABS, (top,)), Const(math.inf, kind)))
        between += (
            Assign(top, Select(is_finite, top, Const(0, kind))),
            Assign(total, Const(0, kind)),
        )
        after.append(Assign(top, Apply(Op.ADD, (top, Apply(_FUNCTIONS[each.op][1], (total,))))))
    first, second = (
        replace(loop, body=walk.rewrite_nodes(loop.body, f)) for f in (largest, exponential)
    )
    return (first, *between, second, *after)
