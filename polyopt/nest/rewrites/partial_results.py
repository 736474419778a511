"""Giving each block of an outermost loop its own partial results, so that blocks are independent.

The blocks depend only on the sizes, and are combined in order, so the result does not depend on
how many threads share them. It assumes that the loop does nothing to a target but update it by one
operator or one contest, and that combining a target with the identity leaves it as it was.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, maximum, minimum
from polyopt.nest.analysis.dependences import (
    Computation,
    among,
    analyse,
    crossing,
    touched_box,
)
from polyopt.nest.analysis.outlines import lengths, typical
from polyopt.nest.analysis.reductions import Contest, as_contest, as_reduction, neutral
from polyopt.nest.analysis.statements import Statement, Use, rewrite_placed
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Const,
    Expr,
    If,
    Index,
    Loop,
    Node,
    Role,
    Variable,
)
from polyopt.nest.scanning import fresh_name

# A block has so many operations, and so many for each element of its results.
_LONE_BLOCK, _UPDATES_PER_ELEMENT = 1 << 14, 16
# One that reduces into an array has so many iterations, if that leaves a few blocks. With long
# loops inside, one that reduces into scalars has a single iteration, so that they may be skewed.
_ARRAY_BLOCK, _FEW_BLOCKS = 128, 8
_BLOCK = "partial.block"

_Namer = Callable[[Variable], str]


def with_partial_results(computation: Computation, *, lone: bool) -> Computation:
    """Rewrites either the plain loops with no others inside them, or the rest."""
    body = computation.nest.body
    taken = {access.variable.name for access in walk.block_accesses(body)}

    def name(target: Variable) -> str:
        taken.add(fresh := fresh_name(f"{target.name}.by_block", taken.__contains__))
        return fresh

    rewritten = rewrite_placed(body, functools.partial(_rewrite, computation, lone, name))
    if rewritten == body:
        return computation
    result = analyse(replace(computation.nest, body=rewritten), computation.reassociate)
    # Conditions are already sunk, which hides some private scalars from a fresh analysis.
    return computation if computation.private.keys() - result.private.keys() else result


def _rewrite(
    computation: Computation, lone: bool, name: _Namer, position: tuple[int, ...], loop: Node
) -> Block:
    if not isinstance(loop, Loop) or loop.step != 1 or loop.variable == _BLOCK:
        return (loop,)
    if any(_BLOCK in walk.names(each) for each in walk.expressions(loop.body)):
        return (loop,)  # a region, within a block of the plan around it
    statements = [each for each in computation.statements if each.position[:1] == position]
    targets = _pure_reductions(statements, computation)
    contests = [each for each in statements if _is_pure_contest(each, statements, computation)]
    is_scattered = any(_is_scattered(each, statements) for each in targets)
    is_lone = not is_scattered and all(len(each.loops) == 1 for each in statements)
    if not (targets or contests) or lone != is_lone:
        return (loop,)
    gathered = {*targets, *walk.written(tuple(each.node for each in contests))}
    size = _block_size(statements, targets)
    if size > 1 and not _is_otherwise_parallel(statements, gathered, computation):
        return (loop,)
    count = maximum((loop.stop - loop.start + size - 1) // size, 0)
    block = affine(loop.variable) - loop.start if size == 1 else affine(_BLOCK)
    parts: list[_Partial | _Heats] = [
        *(_Partial.of(each, op, name(each), statements, count) for each, op in targets.items()),
        *(_Heats.of(each, name, count) for each in contests),
    ]

    def redirect(node: Node) -> Block:
        own = (each.redirect(node, block, computation.reassociate) for each in parts)
        return (next(filter(None, own), node),)

    main = replace(loop, body=walk.rewrite_nodes(loop.body, redirect))
    if size > 1:
        first = loop.start + block * size
        inner = replace(main, start=first, stop=minimum(first + size, loop.stop))
        main = Loop(_BLOCK, affine(0), count, 1, (inner,), loop.span)

    def for_blocks(body: Block) -> Node:
        return Loop(_BLOCK, affine(0), count, 1, body, loop.span)

    starts, ends = zip(*((each.start(loop), each.combine(loop)) for each in parts), strict=True)
    return (*map(for_blocks, starts), main, *map(for_blocks, ends))


def _block_size(statements: Sequence[Statement], targets: Collection[Variable]) -> int:
    sizes = statements[0].sizes
    trips = [lengths(each.loops, sizes) for each in statements]
    work = max(math.prod(each[1:]) for each in trips)
    count = sum(math.prod(typical(n, sizes) for n in each.shape) for each in targets if each.shape)
    if not count and work > _ARRAY_BLOCK:
        return 1
    least = max(_LONE_BLOCK, _UPDATES_PER_ELEMENT * count) / work
    return 1 << int(max(least, min(_ARRAY_BLOCK, trips[0][0] / _FEW_BLOCKS), 2) - 1).bit_length()


def _is_otherwise_parallel(
    statements: Sequence[Statement], gathered: Collection[Variable], computation: Computation
) -> bool:
    own = (
        each for each in among(computation.dependences, statements) if each.variable not in gathered
    )
    return not crossing(own, {each: each.progress(0) for each in statements})


def _is_scattered(target: Variable, statements: Sequence[Statement]) -> bool:
    own = (r for each in statements for r in each.references if r.variable == target)
    return len(target.shape) > 1 or any(each.subscripts is None for each in own)


def _pure_reductions(
    statements: Sequence[Statement], computation: Computation
) -> dict[Variable, Op]:
    """What all iterations may update, and the loop only updates.

    A whole table for each block is too much unless its size is known.
    """
    found = {}
    uses = [(statement, each) for statement in statements for each in statement.references]
    for variable in dict.fromkeys(each.variable for _, each in uses):
        own = [(s, each) for s, each in uses if each.variable == variable]
        op = own[0][1].op
        if (
            op
            and not variable.resized
            and (computation.nest.sizes.typical or not _is_scattered(variable, statements))
            and variable not in computation.private
            and all(
                each.use is Use.UPDATE
                and each.op is op
                and not any(value and s.variables[0] in value.names() for value in each.element)
                for s, each in own
            )
        ):
            found[variable] = op
    return found


def _is_pure_contest(
    statement: Statement, statements: Sequence[Statement], computation: Computation
) -> bool:
    targets = walk.written((statement.node,))
    others = (r.variable for each in statements if each is not statement for r in each.references)
    return (
        isinstance(statement.core, Contest)
        and not any(each.shape or each in computation.private for each in targets)
        and targets.isdisjoint(others)
    )


@dataclass(frozen=True)
class _Partial:
    target: Variable
    op: Op
    array: Variable
    lows: tuple[Affine, ...]  # the first element of the target that is updated

    @classmethod
    def of(
        cls, target: Variable, op: Op, name: str, statements: Sequence[Statement], count: Affine
    ) -> _Partial:
        own = [(s, each) for s in statements for each in s.references if each.variable == target]
        lows, extents = touched_box(own)
        array = Variable(
            name, target.type, Role.LOCAL, (count, *extents), stands_for=target, added_axes=1
        )
        return cls(target, op, array, lows)

    def redirect(self, node: Node, block: Affine, reassociate: bool) -> Node | None:
        update = as_reduction(node, reassociate)
        if update is None or update.target.variable != self.target:
            return None
        place = walk.shifted(update.target.subscripts, self.lows)
        own = Access(self.array, (Index(block), *place), update.target.span)
        return Assign(own, Apply(update.op, (own, update.value)), update.span)

    def start(self, loop: Loop) -> Block:
        return self._for_all(Assign(self._own, neutral(self.op, self.target.type), loop.span))

    def combine(self, loop: Loop) -> Block:
        places = zip(self._counters, self.lows, strict=True)
        total = walk.element(self.target, *(low + name for name, low in places))
        return self._for_all(Assign(total, Apply(self.op, (total, self._own)), loop.span))

    @property
    def _counters(self) -> list[str]:
        return [f"partial.element{axis or ''}" for axis in range(len(self.lows))]

    @property
    def _own(self) -> Access:
        return walk.element(self.array, *map(affine, (_BLOCK, *self._counters)))

    def _for_all(self, statement: Assign) -> Block:
        body: Block = (statement,)
        axes = zip(self._counters, self.array.shape[1:], strict=True)
        for name, extent in reversed(list(axes)):
            body = (Loop(name, affine(0), extent, 1, body, statement.span),)
        return body


@dataclass(frozen=True)
class _Heats:
    """A contest in each block, and a final among their winners.

    If the last of equals wins, an entry may win with the identity, so a block notes that one has.
    """

    contest: Contest
    arrays: dict[Variable, Variable]
    has_winner: Variable | None

    @classmethod
    def of(cls, statement: Statement, name: _Namer, count: Affine) -> _Heats:
        contest = statement.core
        assert isinstance(contest, Contest)
        targets = sorted(walk.written((statement.node,)), key=lambda each: each.name)
        arrays = {each: Variable(name(each), each.type, Role.LOCAL, (count,)) for each in targets}
        flag = Variable(name(targets[0]), Scalar.BOOL, Role.LOCAL, (count,))
        return cls(contest, arrays, flag if contest.last_wins_ties else None)

    def redirect(self, node: Node, block: Affine, reassociate: bool) -> Node | None:
        contest = as_contest(node)
        if not contest or contest.reduction.target != self.contest.reduction.target:
            return None
        own: dict[Expr, Expr] = {Access(s): walk.element(a, block) for s, a in self.arrays.items()}
        (heat,) = walk.map_expressions((node,), lambda expr: walk.replace_parts(expr, own))
        assert isinstance(heat, If)
        return replace(heat, then=heat.then + self._note(block, True))

    def start(self, loop: Loop) -> Block:
        entry = self.contest.reduction
        best = walk.element(self.arrays[entry.target.variable], affine(_BLOCK))
        nothing = neutral(entry.op, best.variable.type)
        return Assign(best, nothing, loop.span), *self._note(affine(_BLOCK), False)

    def combine(self, loop: Loop) -> Block:
        own = {Access(s): walk.element(a, affine(_BLOCK)) for s, a in self.arrays.items()}
        best = Access(self.contest.reduction.target.variable)
        sides = (own[best], best) if self.contest.reduction.op is Op.MIN else (best, own[best])
        notes = tuple(Assign(scalar, element, loop.span) for scalar, element in own.items())
        final = If(Apply(Op.LE if self.has_winner else Op.LT, sides), notes, (), loop.span)
        if self.has_winner:
            return (If(walk.element(self.has_winner, affine(_BLOCK)), (final,), (), loop.span),)
        return (final,)

    def _note(self, block: Affine, value: bool) -> Block:
        if self.has_winner is None:
            return ()
        return (Assign(walk.element(self.has_winner, block), Const(value, Scalar.BOOL)),)
