"""Profiles: a problem's own line of a table, copied before the loop that looks things up in it.

In `score[query[i], letter]` under a loop over `i`, only the letter differs between problems. With
`score[:, letter]` in a private array, a lookup is one vector where it was a gather. It assumes that
the line is no longer than the loop, and so only costs time where that is not so.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from polyopt.base.operators import Op
from polyopt.nest import walk
from polyopt.nest.affine import affine
from polyopt.nest.analysis.control import Reach, reached_expressions, runs
from polyopt.nest.analysis.dependences import Box
from polyopt.nest.analysis.divergence import (
    Divergence,
    counter_of,
    differs,
    mentioned,
    varying_in,
)
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    DataLoop,
    Expr,
    If,
    Index,
    Loop,
    Node,
    Variable,
)
from polyopt.nest.rewrites.privatisation import Copies

# Whether a line along this axis of an array is worth copying for the last of these loops.
Judge = Callable[[Variable, int, tuple[Loop | DataLoop, ...]], bool]


def with_profiles(
    batch: Loop, pays: Judge, make: Callable[[Variable, Box], Copies], fresh: Callable[[str], str]
) -> Block:
    """The body of the batch."""
    finder = _Profiles(frozenset(walk.written(batch.body)), pays, make, fresh)
    return finder.block(batch.body, Divergence(batch).varying, ())


@dataclass(frozen=True)
class _Profiles:
    changed: frozenset[Variable]
    pays: Judge
    make: Callable[[Variable, Box], Copies]
    fresh: Callable[[str], str]

    def block(
        self, block: Block, varying: frozenset[str], path: tuple[Loop | DataLoop, ...]
    ) -> Block:
        return tuple(new for node in block for new in self._node(node, varying, path))

    def _node(
        self, node: Node, varying: frozenset[str], path: tuple[Loop | DataLoop, ...]
    ) -> Block:
        if not isinstance(node, Loop | DataLoop):
            return (walk.map_blocks(node, lambda side: self.block(side, varying, path)),)
        varying, path = varying_in(node, varying), (*path, node)
        fills: Block = ()
        lookups: dict[Expr, Expr] = {}
        for access, axis in dict(self._lookups(node, varying)).items():
            if self.pays(access.variable, axis, path):
                fill, lookups[access] = self._profile(access, axis)
                fills += (fill,)
        body = walk.map_expressions(node.body, lambda expr: walk.replace_parts(expr, lookups))
        loop = walk.map_blocks(node, lambda _: self.block(body, varying, path))
        return (*_if_entered(node, fills), loop)

    def _lookups(
        self, loop: Loop | DataLoop, varying: frozenset[str]
    ) -> Iterator[tuple[Access, int]]:
        """Those that each iteration makes, so that a fault in copying is one of the source's."""
        moving = {counter_of(loop), *(each.name for each in walk.written(loop.body))}
        for part, reach in reached_expressions(loop.body):
            if isinstance(part, Access) and reach == Reach() and part.variable not in self.changed:
                own = [at for at, s in enumerate(part.subscripts) if mentioned(s) & moving]
                if len(own) == 1 and not part.variable.copies and differs(part, varying):
                    subscript = part.subscripts[own[0]]
                    if not (isinstance(subscript, Index) or differs(subscript, varying)):
                        yield part, own[0]

    def _profile(self, access: Access, axis: int) -> tuple[Loop, Access]:
        array, counter = access.variable, self.fresh("entry")
        extents = tuple(n if at == axis else affine(1) for at, n in enumerate(array.shape))
        copies, zero = self.make(array, ((affine(0),) * len(extents), extents)), Index(affine(0))

        def at(subscript: Expr, others: tuple[Expr, ...]) -> Access:
            return Access(array, (*others[:axis], subscript, *others[axis + 1 :]), access.span)

        entry, zeros = Index(affine(counter)), (zero,) * len(extents)
        copy = Assign(copies.place(at(entry, zeros)), at(entry, access.subscripts), access.span)
        fill = Loop(counter, affine(0), array.shape[axis], 1, (copy,), access.span)
        return fill, copies.place(at(access.subscripts[axis], zeros))


def _if_entered(loop: Loop | DataLoop, block: Block) -> Block:
    if isinstance(loop, Loop) or not block:
        return walk.when(runs(loop), block) if isinstance(loop, Loop) else ()
    return (If(Apply(Op.LT if loop.step > 0 else Op.GT, (loop.start, loop.stop)), block),)
