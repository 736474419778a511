"""The statements that stand for a split reduction, which may start before its target is ready."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest.affine import Affine
from polyopt.nest.analysis.reductions import Contest, neutral
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Const,
    Expr,
    If,
    Index,
    Node,
    Reduce,
    Select,
)
from polyopt.nest.rewrites.accumulation import accumulation

NewScalar = Callable[[str, Scalar], Access]

_NO_WINNER = Const(Scalar.I64.highest, Scalar.I64)
_TRUE, _FALSE = Const(True, Scalar.BOOL), Const(False, Scalar.BOOL)


@dataclass(frozen=True)
class Gathering:
    """What runs once before a point's updates, as each of them, and once after them."""

    start: Block
    update: Node
    finish: Block


def in_place(statement: Statement) -> Gathering:
    return Gathering((), statement.node, ())


def gathered(statement: Statement, position: Affine, scalar: NewScalar) -> Gathering:
    """The updates go to a private accumulator. `position` grows in their source order."""
    if isinstance(statement.core, Contest):
        return _contest(statement, statement.core, position, scalar)
    assert statement.core is not None
    parts = accumulation(statement.core, never_empty=True)
    partial = scalar("partial", parts.type)
    update = _assignment(Reduce(partial, parts.op, parts.value, statement.span))
    start, finish = Assign(partial, parts.start), _assignment(parts.combine(partial))
    if not statement.guards:
        return Gathering((start,), update, (finish,))
    # If the guards let no update through, the target need not even exist.
    updated = scalar("updated", Scalar.BOOL)
    return Gathering(
        (start, Assign(updated, _FALSE)),
        _guarded(statement, update, Assign(updated, _TRUE)),
        (If(updated, (finish,), span=statement.span),),
    )


def _contest(
    statement: Statement, contest: Contest, position: Affine, scalar: NewScalar
) -> Gathering:
    """The winner's notes travel with its value, and its place in the source order breaks ties."""
    target, op, value = contest.reduction.target, contest.reduction.op, contest.reduction.value
    node = statement.node
    while isinstance(node, If) and isinstance(node.then[0], If):
        node = node.then[0]
    assert isinstance(node, If)
    notes = [each for each in node.then if isinstance(each, Assign) and each.target != target]
    partial, winner = scalar("partial", target.variable.type), scalar("winner", Scalar.I64)
    kept = [scalar("note", each.target.variable.type) for each in notes]
    rank = Index(-position if contest.last_wins_ties else position)

    better, as_good = (Op.LT, Op.LE) if op is Op.MIN else (Op.GT, Op.GE)
    wins = Select(
        Apply(Op.LT, (rank, winner)),
        Apply(as_good, (value, partial)),
        Apply(better, (value, partial)),
    )
    noted = (Assign(copy, note.value) for copy, note in zip(kept, notes, strict=True))
    update = If(wins, (*noted, Assign(partial, value), Assign(winner, rank)), span=statement.span)

    beats_target = Apply(as_good if contest.last_wins_ties else better, (partial, target))
    copied = (Assign(note.target, copy) for copy, note in zip(kept, notes, strict=True))
    finish = If(
        Select(Apply(Op.NE, (winner, _NO_WINNER)), beats_target, _FALSE),
        (Assign(target, partial), *copied),
        span=statement.span,
    )
    start = (Assign(partial, neutral(op, target.variable.type)), Assign(winner, _NO_WINNER))
    return Gathering(start, _guarded(statement, update), (finish,))


def _assignment(reduction: Assign | Reduce) -> Assign:
    if isinstance(reduction, Assign):
        return reduction
    value: Expr = Apply(reduction.op, (reduction.target, reduction.value))
    return Assign(reduction.target, value, reduction.span)


def _guarded(statement: Statement, *body: Node) -> Node:
    for guard in reversed(statement.guards):
        body = (If(guard, body, span=statement.span),)
    [node] = body
    return node
