"""A first attempt at a group of problems in 16-bit lanes, since most scores are small.

It notes whether any value leaves the range in which sums cannot wrap. Until that is known it writes
only the problems' own memory, and nothing that can fault depends on such a value.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.lower.narrowing import Narrowing, own_integers, stored, stored_ranges, stores
from polyopt.codegen.lower.ranges import limits, range_of
from polyopt.nest import ir, walk
from polyopt.nest.analysis.divergence import Divergence, bounds_of, mentioned

_NARROW = Scalar.I16
_CAPS = ((1 << 14) - 1, (1 << 13) - 1, (1 << 12) - 1)  # for sums of two, four and eight terms
_FAILED = ir.Access(ir.Variable("attempt%failed", Scalar.BOOL, ir.Role.LOCAL))
_EXTREMES = {
    op: ir.Access(ir.Variable(f"attempt%{op.value}", _NARROW, ir.Role.LOCAL))
    for op in (Op.MIN, Op.MAX)
}


@dataclass(frozen=True)
class Attempt:
    """The `tail` is right unless the `head` has set `failed` in some lane."""

    arrays: tuple[ir.Variable, ...]
    head: ir.Block
    tail: ir.Block
    failed: ir.Access = _FAILED


def attempt_at(loop: ir.Loop) -> Attempt | None:
    """There is one for a recurrence of minima or maxima that would then be all in narrow lanes."""
    shares = [any(v.shape and not v.by_lane for v in walk.written((n,))) for n in loop.body]
    end = shares.index(True) if any(shares) else len(shares)
    head, tail = loop.body[:end], loop.body[end:]
    steering, varying = _steering(head), Divergence(loop).varying
    chosen = [
        each
        for each in own_integers(loop.body)
        if each.type.size > _NARROW.size and (each.shape or each.name in varying)
        if each.name not in steering and each not in walk.written(tail)
    ]
    if not any(each.shape for each in chosen):
        return None
    head, constants = _with_own_constants(head, chosen)
    attempts = (_attempt(head, tail, chosen + constants, cap) for cap in _CAPS)
    return next(filter(None, attempts), None)


def _steering(block: ir.Block) -> set[str]:
    """The names on which some subscript or bound depends."""
    loops = (each for each in walk.nodes(block) if isinstance(each, ir.Loop | ir.DataLoop))
    values = [bound for each in loops for bound in bounds_of(each)]
    values += (s for each in walk.block_accesses(block) for s in each.subscripts)
    found: set[str] = set()
    while new := set().union(*map(mentioned, values)) - found:
        found |= new
        values = [value for target, value in stores(block) if target.variable.name in new]
    return found


def _with_own_constants(
    block: ir.Block, chosen: list[ir.Variable]
) -> tuple[ir.Block, list[ir.Variable]]:
    """Scalar arguments in the scores, such as the cost of a gap, are tested once."""
    copies: dict[ir.Expr, ir.Access] = {}

    def copied(expr: ir.Expr) -> ir.Expr:
        if not isinstance(expr, ir.Access):
            return walk.map_operands(expr, copied)
        kind, name = expr.variable.type, f"{expr.variable.name}%copy"
        is_constant = expr.variable.role is ir.Role.ARGUMENT and not expr.subscripts
        if is_constant and kind.is_integer and kind.is_signed and kind.size > _NARROW.size:
            return copies.setdefault(expr, ir.Access(ir.Variable(name, kind, ir.Role.LOCAL)))
        return expr

    def change(node: ir.Node) -> ir.Block:
        is_chosen = isinstance(node, ir.Assign | ir.Reduce) and node.target.variable in chosen
        return (walk.map_own_expressions(node, copied) if is_chosen else node,)

    block = walk.rewrite_nodes(block, change)
    first = tuple(ir.Assign(copy, value) for value, copy in copies.items())
    return first + block, [each.variable for each in copies.values()]


def _attempt(head: ir.Block, tail: ir.Block, chosen: list[ir.Variable], cap: int) -> Attempt | None:
    caps = {each: limits(each.type) for each in own_integers(head + tail)}
    ranges = stored_ranges(head + tail, caps | dict.fromkeys(chosen, (-cap, cap)))
    narrowing = Narrowing.of(_NARROW, chosen, ranges)
    bounds = [
        range_of(value, ranges) for target, value in stores(head) if target.variable in chosen
    ]
    if any(least > cap or most < -cap for least, most in bounds):
        return None
    watched = walk.rewrite_nodes(
        head, functools.partial(_watched, narrowing, cap, itertools.count())
    )
    narrow = list(narrowing.variables.values())
    if not _is_harmless(watched, {each.name for each in narrow}) or not _is_all_narrow(watched):
        return None
    start = (
        ir.Assign(each, ir.Const(0, each.variable.type)) for each in (_FAILED, *_EXTREMES.values())
    )
    end = (_failing(op, each, cap) for op, each in _EXTREMES.items())
    arrays = tuple(each for each in narrow if each.shape)
    return Attempt(arrays, (*start, *watched, *end), walk.rewrite_nodes(tail, narrowing.node))


def _watched(narrowing: Narrowing, cap: int, serials: Iterator[int], node: ir.Node) -> ir.Block:
    if not (
        isinstance(node, ir.Assign | ir.Reduce) and node.target.variable in narrowing.variables
    ):
        return narrowing.node(node)
    value, target = stored(node), narrowing.access(node.target)
    least, most = range_of(value, narrowing.ranges)
    sides = [op for op, is_open in ((Op.MIN, least < -cap), (Op.MAX, most > cap)) if is_open]
    is_narrow = narrowing.fits(value)
    kind = _NARROW if is_narrow else ir.type_of(value)
    held = ir.Access(ir.Variable(f"attempt%{next(serials)}{kind.value}", kind, ir.Role.LOCAL))
    notes = [
        ir.Assign(_EXTREMES[op], ir.Apply(op, (_EXTREMES[op], held)))
        if is_narrow
        else _failing(op, held, cap)
        for op in sides
    ]
    first = ir.Assign(held, narrowing.narrowed(value) if is_narrow else narrowing.simplified(value))
    return (first, *notes, ir.Assign(target, ir.Cast(held, _NARROW), node.span))


def _failing(side: Op, value: ir.Access, cap: int) -> ir.Assign:
    op, limit = (Op.GT, cap) if side is Op.MAX else (Op.LT, -cap)
    is_beyond = ir.Apply(op, (value, ir.Const(limit, value.variable.type)))
    return ir.Assign(_FAILED, ir.Apply(Op.OR, (_FAILED, is_beyond)))


def _is_harmless(block: ir.Block, doubtful: set[str]) -> bool:
    """Whether wrong values of these variables can lead to no fault, and lengthen no loop."""
    nodes = list(walk.nodes(block))
    while True:
        tests = [n for n in nodes if isinstance(n, ir.If) and mentioned(n.condition) & doubtful]
        found = {t.variable.name for t, value in stores(block) if mentioned(value) & doubtful}
        found |= {each.name for each in walk.written(tuple(tests))}
        if found <= doubtful:
            break
        doubtful = doubtful | found
    parts = [part for expr in walk.expressions(block) for part in walk.subexpressions(expr)]
    choices = [p for p in parts if isinstance(p, ir.Select) and mentioned(p.condition) & doubtful]
    governed = [e for each in tests for e in walk.expressions(each.then + each.otherwise)]
    governed += (side for each in choices for side in (each.then, each.otherwise))
    return not (
        doubtful & _steering(block)
        or any(map(walk.can_fault, governed))
        or any(walk.faults_here(p) and _inputs(p) & doubtful for p in parts)
    )


def _inputs(expr: ir.Expr) -> set[str]:
    return set().union(*map(mentioned, walk.operands(expr)))


def _is_all_narrow(block: ir.Block) -> bool:
    """Whether the deepest loops select, and compute on nothing wide but their subscripts."""

    def values(expr: ir.Expr) -> Iterator[ir.Expr]:
        yield expr
        if not isinstance(expr, ir.Access):
            yield from (each for operand in walk.operands(expr) for each in values(operand))

    def is_scoring(loop: ir.Loop | ir.DataLoop) -> bool:
        parts = [each for expr in walk.expressions(loop.body) for each in values(expr)]
        read = {a.variable for _, value in stores(loop.body) for a in walk.accesses(value)}
        return (
            any(each.shape for each in read & walk.written(loop.body))
            and any(isinstance(p, ir.Apply) and p.op in _EXTREMES for p in parts)
            and all(ir.type_of(p).size <= _NARROW.size for p in parts)
        )

    return any(map(is_scoring, _deepest(block)))


def _deepest(block: ir.Block) -> list[ir.Loop | ir.DataLoop]:
    level: list[ir.Loop | ir.DataLoop] = []
    inner = [each for each in walk.nodes(block) if isinstance(each, ir.Loop | ir.DataLoop)]
    while inner:
        level = inner
        nodes = (node for each in level for node in walk.nodes(each.body))
        inner = [each for each in nodes if isinstance(each, ir.Loop | ir.DataLoop)]
    return level
