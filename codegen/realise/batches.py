"""A batch's loop: its problems in groups that run abreast, and those of like length together.

It assumes that the iterations are independent, and that no scalar which they set outlives one.
"""

from __future__ import annotations

from dataclasses import replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.carries import with_registers
from polyopt.codegen.realise.private import by_lane
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import affine
from polyopt.nest.analysis.control import trip_count
from polyopt.nest.analysis.divergence import Divergence, is_ragged
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Cast,
    Const,
    DataLoop,
    Expr,
    Index,
    Loop,
    Mode,
    Node,
    Scope,
    Variable,
)
from polyopt.partitions.plan.batches import Batch

# Lengths are told apart by their logarithms.
_CLASSES_PER_OCTAVE, _CLASSES = 16, 384


def in_batches(
    loop: Loop, batch: Batch, on_threads: bool, own: tuple[Variable, ...], scratch: Scratch
) -> Block:
    def groups(problems: Loop) -> Loop:
        body = with_registers(problems, own, scratch)
        lanes = replace(problems, body=body, mode=Mode.VECTOR, abreast=batch.lanes)
        blocks = by_lane(lanes, batch.lanes, own, scratch)
        return replace(blocks, mode=Mode.THREADS) if on_threads else blocks

    length = _length(loop) if batch.is_sorted else None
    if length is None:
        return (groups(loop),)
    order = scratch.array(f"{loop.variable}.order", Scalar.I64, [trip_count(loop)])
    problem = scratch.scalar(f"{loop.variable}.problem", Scalar.I64)
    place = scratch.name(f"{loop.variable}.place")
    body = (
        Assign(problem, walk.element(order, affine(place))),
        *walk.substitute(loop.body, {loop.variable: problem.variable.name}),
    )
    problems = Loop(place, affine(0), trip_count(loop), 1, body, loop.span)
    return (Scope((order,), (_sorting(loop, length, order, scratch), groups(problems))),)


def _length(loop: Loop) -> Expr | None:
    """Roughly that of a ragged loop which every problem enters, if it is known beforehand."""
    varying, changed = Divergence(loop).varying, walk.written(loop.body)
    known: dict[Expr, Expr] = {}
    for node in loop.body:
        if isinstance(node, DataLoop) and is_ragged(node, varying):
            ends = (node.stop, node.start) if node.step > 0 else (node.start, node.stop)
            length = Apply(
                Op.SUB, tuple(Cast(walk.replace_parts(e, known), Scalar.F32) for e in ends)
            )
            if changed.isdisjoint(each.variable for each in walk.accesses(length)):
                return length
        if isinstance(node, Assign) and not node.target.subscripts:
            known[node.target] = walk.replace_parts(node.value, known)
        else:
            for each in walk.written((node,)):
                known.pop(Access(each), None)
    return None


def _sorting(loop: Loop, length: Expr, order: Variable, scratch: Scratch) -> Scope:
    """Fills `order` with the loop's values, by counting."""
    classes = scratch.array(f"{loop.variable}.classes", Scalar.I64, order.shape)
    starts = scratch.array(f"{loop.variable}.starts", Scalar.I64, [_CLASSES + 1])
    counter = scratch.name(f"{loop.variable}.class")

    def number(value: float) -> Const:
        return Const(value, Scalar.F32)

    def add(target: Access, value: Expr) -> Assign:
        return Assign(target, Apply(Op.ADD, (target, value)))

    def each_class(first: int, node: Node) -> Loop:
        return Loop(counter, affine(first), affine(_CLASSES + 1), 1, (node,))

    octaves = Apply(Op.LOG2, (Apply(Op.MAX, (length, number(1))),))
    scaled = Apply(Op.MUL, (octaves, number(_CLASSES_PER_OCTAVE)))
    found = Cast(Apply(Op.MIN, (scaled, number(_CLASSES - 1))), Scalar.I64)
    own, one = (
        walk.element(classes, (affine(loop.variable) - loop.start) // loop.step),
        Const(1, Scalar.I64),
    )
    start, beyond = Access(starts, (own,)), Access(starts, (Apply(Op.ADD, (own, one)),))
    here, previous = (walk.element(starts, affine(counter) - back) for back in (0, 1))
    put = Assign(Access(order, (start,)), Index(affine(loop.variable)))
    body = (
        each_class(0, Assign(here, Const(0, Scalar.I64))),
        replace(loop, body=(Assign(own, found), add(beyond, one))),
        each_class(1, add(here, previous)),
        replace(loop, body=(put, add(start, one))),
    )
    return Scope((classes, starts), body)
