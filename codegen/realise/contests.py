"""A contest in lanes: one pass finds the best value, and another the iteration that wins with it.

Then the contest runs as written, for that iteration alone. It assumes that nothing else in the loop
uses what the contest sets, or changes what it has read.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import affine
from polyopt.nest.analysis.reductions import Contest, as_contest, neutral
from polyopt.nest.ir import Access, Apply, Assign, Block, If, Index, Loop, Node, Reduce, Variable


def best_of(statement: Block) -> Variable | None:
    contests = filter(None, map(as_contest, walk.nodes(statement)))
    return next((each.reduction.target.variable for each in contests), None)


def in_two_passes(
    loop: Loop, bests: Collection[Variable], scratch: Scratch, in_lanes: Callable[[Loop], Loop]
) -> tuple[Block, Loop, Block]:
    """What comes before the loop, the loop with reductions for its contests, and what follows."""
    contests = filter(None, map(as_contest, walk.nodes(loop.body)))
    found = {each.reduction.target.variable: each for each in contests}
    before: Block = ()
    after: Block = ()
    for best in (each for each in found if each in bests):
        op = found[best].reduction.op
        top = scratch.scalar(f"{best.name}.best", best.type)
        before += (Assign(top, neutral(op, best.type)),)
        after += _winner(loop, found[best], top, scratch, in_lanes)

        def entered(_: Node, entry: Reduce, top: Access = top) -> Node:
            return replace(entry, target=top)

        loop = replace(loop, body=_changed(loop.body, best, entered, keep_others=True))
    return before, loop, after


def _winner(
    loop: Loop, contest: Contest, top: Access, scratch: Scratch, in_lanes: Callable[[Loop], Loop]
) -> Block:
    best = contest.reduction.target.variable
    winner = scratch.scalar(f"{best.name}.winner", Scalar.I64)
    op = Op.MAX if contest.last_wins_ties == (loop.step > 0) else Op.MIN
    nobody, here = neutral(op, Scalar.I64), Index(affine(loop.variable))

    def matched(_: Node, entry: Reduce) -> Node:
        return If(Apply(Op.EQ, (entry.value, top)), (Reduce(winner, op, here),), (), entry.span)

    search = in_lanes(replace(loop, body=_changed(loop.body, best, matched)))
    alone = _changed(loop.body, best, lambda node, _: node)
    won = walk.substitute(alone, {loop.variable: winner.variable.name})
    return Assign(winner, nobody), search, If(Apply(Op.NE, (winner, nobody)), won)


def _changed(
    block: Block, best: Variable, change: Callable[[Node, Reduce], Node], keep_others: bool = False
) -> Block:
    """The block with each contest for this variable changed, under the tests around it."""
    found: list[Node] = []
    for node in block:
        if (contest := as_contest(node)) and contest.reduction.target.variable == best:
            found.append(change(node, contest.reduction))
        elif best in walk.written((node,)):
            found.append(walk.map_blocks(node, lambda b: _changed(b, best, change, keep_others)))
        elif keep_others:
            found.append(node)
    return tuple(found)
