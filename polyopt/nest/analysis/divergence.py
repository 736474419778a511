"""What differs between the iterations of a loop that run abreast, one in each vector lane.

A scalar is alike in all lanes if it is computed from what is, and no lane that skipped an
assignment reads it afterwards. It assumes that no scalar which the loop sets is live outside it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from polyopt.base.operators import Op
from polyopt.nest import walk
from polyopt.nest.analysis.control import runs
from polyopt.nest.analysis.scalars import exposure
from polyopt.nest.ir import (
    Apply,
    Assign,
    Block,
    DataLoop,
    Expr,
    If,
    Index,
    Loop,
    Node,
    Reduce,
    Variable,
)


def mentioned(expr: Expr) -> frozenset[str]:
    """The names of its counters, sizes and variables."""
    return walk.names(expr).union(each.variable.name for each in walk.accesses(expr))


def bounds_of(loop: Loop | DataLoop) -> tuple[Expr, Expr]:
    if isinstance(loop, Loop):
        return Index(loop.start), Index(loop.stop)
    return loop.start, loop.stop


def counter_of(loop: Loop | DataLoop) -> str:
    return loop.variable if isinstance(loop, Loop) else loop.variable.name


def if_entered(loop: Loop | DataLoop, block: Block) -> Block:
    if isinstance(loop, Loop):
        return walk.when(runs(loop), block)
    test = Apply(Op.LT if loop.step > 0 else Op.GT, bounds_of(loop))
    return (If(test, block),) if block else ()


def differs(expr: Expr, varying: Collection[str]) -> bool:
    return not mentioned(expr).isdisjoint(varying)


def is_ragged(loop: Loop | DataLoop, varying: Collection[str]) -> bool:
    return any(differs(each, varying) for each in bounds_of(loop))


def varying_in(node: Node, varying: frozenset[str]) -> frozenset[str]:
    """The names that vary in the node's blocks, given those that do around it."""
    is_shifted = isinstance(node, Loop) and differs(Index(node.start), varying)
    return varying | {node.variable} if is_shifted and isinstance(node, Loop) else varying


class Divergence:
    """`varying` names the loop's counter and scalars that differ between lanes.

    `needed` has, for each inner loop, the variables that a lane which has left it may still read.
    """

    def __init__(self, loop: Loop) -> None:
        self.varying = frozenset((loop.variable,))
        self.needed: dict[Node, set[Variable]] = defaultdict(set)
        before: frozenset[str] = frozenset()
        while before != self.varying:
            before = self.varying
            self._block(loop.body, frozenset(), set(), set())

    def _block(
        self, block: Block, counters: frozenset[str], live: set[Variable], held: set[Variable]
    ) -> None:
        """`live` may be read after the block, and `held` by lanes that a test keeps out of it."""
        for at, node in enumerate(block):
            varying = self.varying | counters
            if isinstance(node, Assign | Reduce):
                if not node.target.subscripts and differs(node.value, varying):
                    self.varying |= {node.target.variable.name}
                continue
            rest = block[at + 1 :]
            after = exposure(rest)[0] | (live - exposure(rest)[1]) | _arrays(rest, live)
            again = after | exposure((node,))[0]
            if isinstance(node, Loop | DataLoop):
                self.needed[node] |= after | held
                if isinstance(node, DataLoop) and differs(node.start, varying):
                    self.varying |= {node.variable.name}
            if _parts_lanes(node, varying):
                self.varying |= {
                    each.name for each in walk.written((node,)) & again if not each.shape
                }
            again |= _arrays((node,), set())
            for inner in walk.blocks(node):
                kept = held | again if isinstance(node, If) else held
                self._block(inner, varying_in(node, varying) - self.varying, again, kept)


def _arrays(block: Block, others: set[Variable]) -> set[Variable]:
    """A write to one element leaves the rest of an array live."""
    used = others.union(each.variable for each in walk.block_accesses(block))
    return {each for each in used if each.shape}


def _parts_lanes(node: Node, varying: frozenset[str]) -> bool:
    if isinstance(node, If):
        return differs(node.condition, varying)
    return isinstance(node, Loop | DataLoop) and is_ragged(node, varying)
