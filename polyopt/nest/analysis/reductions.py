"""Recognising the statements that fold a value into their target.

It goes by spelling, and so says only that the statement has the form of an update. Whether another
access names the same element is for the dependences to say.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

from polyopt.base.errors import Span
from polyopt.base.operators import Op, identity
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.analysis.control import Reach, has_affine_part, reached_parts
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Checked,
    Const,
    Expr,
    If,
    Node,
    Reduce,
    Select,
)

_TRUE, _FALSE = Const(True, Scalar.BOOL), Const(False, Scalar.BOOL)
_NAN_LOSES = {Op.MIN: Op.FMIN, Op.MAX: Op.FMAX}
PLAIN = {loses: plain for plain, loses in _NAN_LOSES.items()}
SELECTIVE = (Op.MIN, Op.MAX)
_NOWHERE = Span("", 0, 0, 0, "")


def as_reduction(node: Node, reassociate: bool) -> Reduce | None:
    """The node as an update that commutes with others like it, if it is one."""
    match node:
        case Assign(target, value):
            found = _update(target, value)
        case If(test, (Assign(target, value),), ()) if exists_regardless(target, test):
            found = _update(target, Select(test, value, target))
        case _:
            return None
    if found is None:
        return None
    op, operand = found
    # Part of a product can overflow or vanish, though no running total comes near doing so.
    keeps_order = target.variable.type.is_float and (op is Op.MUL or not reassociate)
    if keeps_order or target in walk.accesses(operand):
        return None
    spelled = {
        part.op
        for expr in walk.expressions((node,))
        for part in walk.subexpressions(expr)
        if isinstance(part, Apply)
    }
    return Reduce(target, op, operand, node.span, op in PLAIN and op not in spelled)


@dataclass(frozen=True)
class Contest:
    """`if e < best: best = e; where = k`: a minimum or maximum that keeps a note of its winner.

    Its updates do not commute, but running only the winner's has the effect of running them all.
    """

    reduction: Reduce
    last_wins_ties: bool


def as_contest(node: Node) -> Contest | None:
    if not isinstance(node, If) or node.otherwise or not isinstance(node.condition, Apply):
        return None
    notes = [each for each in node.then if isinstance(each, Assign)]
    if len(notes) < max(len(node.then), 2):
        return None
    changed = walk.written(node.then)
    for best in notes:
        found = _update(best.target, Select(node.condition, best.value, best.target))
        inputs = [*(note.value for note in notes), *(s for n in notes for s in n.target.subscripts)]
        read = {access for expr in inputs for access in walk.accesses(expr)}
        if (
            found
            and found[0] in SELECTIVE
            and len(changed) == len(notes)
            and not any(each.variable in changed - {best.target.variable} for each in read)
            and best.target not in read
            and all(_is_plain_note(note, best) for note in notes if note is not best)
        ):
            reduction = Reduce(best.target, found[0], best.value, node.span)
            return Contest(reduction, node.condition.op in (Op.LE, Op.GE))
    return None


def _is_plain_note(note: Assign, best: Assign) -> bool:
    reads_best = any(each.variable == best.target.variable for each in walk.accesses(note.value))
    return not (reads_best or walk.can_fault(note.value) or walk.can_fault(note.target))


def _unplaced(expr: Expr) -> Expr:
    """The expression without the places in the source that its faults would name."""
    expr = walk.map_operands(expr, _unplaced)
    if isinstance(expr, Checked):
        return replace(expr, fault=expr.fault._replace(span=_NOWHERE))
    return replace(expr, strict=_NOWHERE) if isinstance(expr, Apply) and expr.strict else expr


def exists_regardless(target: Access, test: Expr) -> bool:
    """Whether a target is in range even where the test that guards it fails."""
    if not target.subscripts or any(
        part == target and reach == Reach() for part, reach in reached_parts(test, Reach())
    ):
        return True
    return not (has_affine_part(test) or walk.can_fault(target))


def _update(target: Access, value: Expr) -> tuple[Op, Expr] | None:
    kind = target.variable.type
    match value:
        case Select(test, then, other) if kind is Scalar.BOOL:
            return _logical_update(target, test, then, other)
        case Select(Apply(Op.LT | Op.LE | Op.GT | Op.GE as op, (left, right)), then, other):
            compared, chosen = (
                [_unplaced(left), _unplaced(right)],
                [_unplaced(then), _unplaced(other)],
            )
            if compared not in (chosen, chosen[::-1]) or target not in (then, other):
                return _chosen_update(target, value.condition, then, other)
            keeps_smaller = (op in (Op.LT, Op.LE)) == (compared == chosen)
            return _update(target, Apply(Op.MIN if keeps_smaller else Op.MAX, (other, then)))
        case Select(test, then, other):
            return _chosen_update(target, test, then, other)
        case Apply(Op.ADD | Op.SUB, strict=None):
            op, terms = Op.ADD, _summands(value)
        case Apply(op, strict=None) if identity(op, kind) is not None:
            terms = _chain(op, value)
        case _:
            return None
    if terms.count(target) != 1:
        return None
    others = [term for term in terms if term != target]
    if kind.is_float and op in SELECTIVE:
        # Python's min and max skip a NaN unless it comes first. Where the target does not come
        # first, which NaNs survive depends on the order; of all orders, take one where none does.
        op = op if terms[0] == target else _NAN_LOSES[op]
        if len(others) > 1 and op in SELECTIVE:
            others.insert(0, neutral(op, kind))
    return op, functools.reduce(lambda left, right: Apply(op, (left, right)), others)


def _chosen_update(target: Access, test: Expr, then: Expr, other: Expr) -> tuple[Op, Expr] | None:
    """`t + a if p else t + b` is `t + (a if p else b)`."""
    first, second = _update(target, then), _update(target, other)
    if first and second and first[0] is second[0]:
        return first[0], Select(test, first[1], second[1])
    return None


def _logical_update(target: Access, test: Expr, then: Expr, other: Expr) -> tuple[Op, Expr] | None:
    if test == target:
        # The source skips the operand once the target is decided, and so would skip its faults.
        if then in (_TRUE, target) and not walk.can_fault(other):
            return Op.OR, other
        if other in (_FALSE, target) and not walk.can_fault(then):
            return Op.AND, then
    elif other == target and then in (_TRUE, _FALSE):
        return (Op.OR, test) if then == _TRUE else (Op.AND, Apply(Op.NOT, (test,)))
    elif (then, other) == (target, _FALSE):
        return Op.AND, test
    return None


def _chain(op: Op, expr: Expr) -> list[Expr]:
    """The operands of `a op b op c`, which groups to the left."""
    if isinstance(expr, Apply) and expr.op is op and expr.strict is None:
        return [*_chain(op, expr.operands[0]), expr.operands[1]]
    return [expr]


def _summands(expr: Expr) -> list[Expr]:
    match expr:
        case Apply(Op.ADD, (left, right), None):
            return [*_summands(left), right]
        case Apply(Op.SUB, (left, right), None):
            return [*_summands(left), Apply(Op.NEG, (right,))]
    return [expr]


def neutral(op: Op, kind: Scalar) -> Const:
    value = identity(op, kind)
    assert value is not None
    return Const(value, kind)
