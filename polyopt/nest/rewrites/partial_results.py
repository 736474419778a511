"""Giving each block of an outermost loop its own partial results, so that blocks are independent.

The blocks depend only on the sizes, and are combined in order, so the result does not depend on
how many threads share them. It assumes that the loop does nothing to a target but update it by one
operator, and that combining a target with that operator's identity leaves it as it was.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from polyopt.base.operators import Op
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, maximum, minimum
from polyopt.nest.analysis.dependences import Computation, analyse
from polyopt.nest.analysis.reductions import as_reduction, neutral
from polyopt.nest.analysis.statements import Statement, Use, rewrite_placed
from polyopt.nest.ir import Access, Apply, Assign, Block, Loop, Node, Role, Variable
from polyopt.nest.points import union
from polyopt.nest.scanning import fresh_name

# Iterations in a block: of a loop with only short ones inside, and of a nest that reduces into a
# vector. Other nests have a block for each iteration, which leaves their loops free to be skewed.
_LONE_BLOCK, _VECTOR_BLOCK = 1 << 14, 128
_BLOCK, _ELEMENT = "partial.block", "partial.element"


def with_partial_results(computation: Computation, *, lone: bool) -> Computation:
    """Rewrites either the loops with no others inside them, or the rest."""
    body = computation.nest.body
    taken = {access.variable.name for access in walk.block_accesses(body)}
    rewritten = rewrite_placed(body, functools.partial(_rewrite, computation, lone, taken))
    if rewritten == body:
        return computation
    result = analyse(replace(computation.nest, body=rewritten), computation.reassociate)
    # Conditions are already sunk, which hides some private scalars from a fresh analysis.
    return computation if computation.private.keys() - result.private.keys() else result


def _rewrite(
    computation: Computation, lone: bool, taken: set[str], position: tuple[int, ...], loop: Node
) -> Block:
    if not isinstance(loop, Loop) or loop.step != 1 or loop.variable == _BLOCK:
        return (loop,)
    statements = [each for each in computation.statements if each.position[:1] == position]
    targets = _pure_reductions(statements, computation)
    if not targets or lone != all(len(each.loops) == 1 for each in statements):
        return (loop,)
    lengths = (each.stop - each.start for statement in statements for each in statement.loops[1:])
    size = _VECTOR_BLOCK if any(each.shape for each in targets) else 1
    size = _LONE_BLOCK if all(length.is_constant for length in lengths) else size
    count = maximum((loop.stop - loop.start + size - 1) // size, 0)
    partials = {}
    for target, op in targets.items():
        name = fresh_name(f"{target.name}.by_block", taken.__contains__)
        taken.add(name)
        partials[target] = _Partial.of(target, op, name, statements, count, loop)
    block = affine(loop.variable) - loop.start if size == 1 else affine(_BLOCK)

    def redirect(node: Node) -> Block:
        update = as_reduction(node, computation.reassociate)
        if update is None or update.target.variable not in partials:
            return (node,)
        own = partials[update.target.variable].element(block, walk.affine_subscripts(update.target))
        return (Assign(own, Apply(update.op, (own, update.value)), update.span),)

    main = replace(loop, body=walk.rewrite_nodes(loop.body, redirect))
    if size > 1:
        first = loop.start + block * size
        inner = replace(main, start=first, stop=minimum(first + size, loop.stop))
        main = Loop(_BLOCK, affine(0), count, 1, (inner,), loop.span)
    parts = partials.values()
    return (*(each.start() for each in parts), main, *(each.combine() for each in parts))


def _pure_reductions(
    statements: Sequence[Statement], computation: Computation
) -> dict[Variable, Op]:
    """The scalars and vectors that all iterations update, and that the loop only updates."""
    found = {}
    uses = [(statement, each) for statement in statements for each in statement.references]
    for variable in dict.fromkeys(each.variable for _, each in uses):
        own = [(s, each) for s, each in uses if each.variable == variable]
        op = own[0][1].op
        if (
            op
            and len(variable.shape) <= 1
            and variable not in computation.private
            and all(
                each.use is Use.UPDATE
                and each.op is op
                and each.subscripts is not None
                and s.variables[0] not in walk.names(each.access)
                for s, each in own
            )
        ):
            found[variable] = op
    return found


@dataclass(frozen=True)
class _Partial:
    target: Variable
    op: Op
    array: Variable
    low: Affine  # the first element of the target that is updated
    loop: Loop

    @classmethod
    def of(
        cls,
        target: Variable,
        op: Op,
        name: str,
        statements: Sequence[Statement],
        count: Affine,
        loop: Loop,
    ) -> _Partial:
        low = affine(0)
        extents: tuple[Affine, ...] = ()
        if target.shape:
            touched = union(
                each.points.image({_ELEMENT: each.subscripts[0]}, statement.variables)
                for statement in statements
                for each in statement.references
                if each.variable == target and each.subscripts
            )
            (low,), extents = touched.box([affine(_ELEMENT)], [_ELEMENT])
        array = Variable(name, target.type, Role.LOCAL, (count, *extents))
        return cls(target, op, array, low, loop)

    def element(self, block: Affine, subscripts: tuple[Affine, ...] | None) -> Access:
        return walk.element(self.array, block, *(each - self.low for each in subscripts or ()))

    def start(self) -> Node:
        return self._for_all(Assign(self._own, neutral(self.op, self.target.type), self.loop.span))

    def combine(self) -> Node:
        total = walk.element(self.target, *[affine(_ELEMENT) + self.low] * len(self.target.shape))
        return self._for_all(Assign(total, Apply(self.op, (total, self._own)), self.loop.span))

    @property
    def _own(self) -> Access:
        return walk.element(self.array, *map(affine, (_BLOCK, _ELEMENT)[: len(self.array.shape)]))

    def _for_all(self, node: Node) -> Node:
        for name, extent in reversed(list(zip((_BLOCK, _ELEMENT), self.array.shape, strict=False))):
            node = Loop(name, affine(0), extent, 1, (node,), self.loop.span)
        return node
