"""Profiles: a problem's own line of a table, copied before the loop that looks things up in it.

In `score[query[i], letter]` under a loop over `i`, only the letter differs between problems. With
`score[:, letter]` in a private array, a lookup is one vector where it was a gather. So is a read of
concatenated data, `letters[start + j]`, once the problem's stretch is copied. It assumes that any
fault may be reported, if the source would meet it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from polyopt.base.errors import Span
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine
from polyopt.nest.analysis.control import Reach, reached_expressions
from polyopt.nest.analysis.dependences import Box
from polyopt.nest.analysis.divergence import (
    Divergence,
    counter_of,
    differs,
    if_entered,
    mentioned,
    varying_in,
)
from polyopt.nest.analysis.scalars import exposure
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    Const,
    DataLoop,
    Expr,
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
        body = _with(node.body, lookups)
        for at, inner in enumerate(body):
            for copy, read, own in (
                self._stretches(node, inner, varying) if isinstance(inner, DataLoop) else ()
            ):
                fills += (copy,)
                body = (*body[:at], *_with(body[at : at + 1], {read: own}), *body[at + 1 :])
        loop = walk.map_blocks(node, lambda _: self.block(body, varying, path))
        return (*if_entered(node, fills), loop)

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
        line, entry = self._line(array, axis), Index(affine(counter))
        subscripts = (*access.subscripts[:axis], entry, *access.subscripts[axis + 1 :])
        copy = Assign(line(entry, access.span), replace(access, subscripts=subscripts), access.span)
        fill = Loop(counter, affine(0), array.shape[axis], 1, (copy,), access.span)
        return fill, line(access.subscripts[axis], access.span)

    def _line(self, array: Variable, axis: int) -> Callable[[Expr, Span | None], Access]:
        """The elements of a new private array, which is as long as that axis and faults alike."""
        extents = tuple(n if at == axis else affine(1) for at, n in enumerate(array.shape))
        copies, zero = self.make(array, ((affine(0),) * len(extents), extents)), Index(affine(0))

        def element(subscript: Expr, span: Span | None) -> Access:
            own = tuple(subscript if at == axis else zero for at in range(len(extents)))
            return copies.place(Access(array, own, span))

        return element

    def _stretches(
        self, outer: Loop | DataLoop, inner: DataLoop, varying: frozenset[str]
    ) -> Iterator[tuple[DataLoop, Access, Access]]:
        """The reads that each run of the inner loop repeats, each with a loop that copies it.

        The copy is as long as a private row that the same counter walks, so it has room.
        """
        counter = Access(inner.variable)
        moving = {counter_of(outer), *(each.name for each in walk.written(outer.body))}
        if inner.variable in exposure(outer.body)[0] | walk.written(inner.body):
            return
        if differs(inner.start, varying | moving) or differs(inner.stop, moving):
            return
        if not _counts_up(inner):  # a negative counter would share its place with another
            return
        parts = (part for part, reach in reached_expressions(inner.body) if reach == Reach())
        sure = list(dict.fromkeys(each for each in parts if isinstance(each, Access)))
        row = next(
            (each for each in sure if each.variable.copies and counter in each.subscripts), None
        )
        if row is None or row.variable.stands_for is None:
            return
        skipped = row.variable.copies
        for each in sure:
            is_shifted = any(
                differs(s, varying) and counter in walk.accesses(s) for s in each.subscripts
            )
            if is_shifted and mentioned(each) & moving == {inner.variable.name}:
                like = replace(
                    row.variable.stands_for,
                    type=each.variable.type,
                    shape=row.variable.shape[skipped:],
                )
                copy = self._line(like, row.subscripts.index(counter) - skipped)(counter, row.span)
                yield replace(inner, body=(Assign(copy, each, each.span),)), each, copy


def _counts_up(loop: DataLoop) -> bool:
    """Whether it does so from a number that is not negative."""
    match loop.start:
        case Const(first) | Index(Affine((), first)):
            return first >= 0 and loop.step > 0
    return False


def _with(block: Block, parts: dict[Expr, Expr]) -> Block:
    return walk.map_expressions(block, lambda expr: walk.replace_parts(expr, parts))
