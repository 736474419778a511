"""A `while` that only counts, as in `while i < n: ...; i += 1`, becomes the `for` loop that it is.

It reads a nest as a front end leaves it. An integer argument that ends such a loop becomes a size.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace

from polyopt.base.errors import Span
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, affine, all_of
from polyopt.nest.analysis.control import Reach
from polyopt.nest.ir import (
    COEFFICIENT_LIMIT,
    Access,
    Apply,
    Assign,
    Block,
    Const,
    DataLoop,
    Exit,
    Expr,
    If,
    Index,
    Loop,
    Nest,
    Node,
    Role,
    Select,
    Variable,
    While,
    type_of,
)
from polyopt.nest.rewrites.forms import Form, Known
from polyopt.nest.rewrites.lifting import Lifter, without_dead

_MIRRORED = {Op.LT: Op.GT, Op.LE: Op.GE, Op.GT: Op.LT, Op.GE: Op.LE}


def with_counted_loops(nest: Nest) -> Nest:
    taken = {each.name for each in (*nest.arguments, *nest.variables)}
    taken |= {each.variable for each in walk.nodes(nest.body) if isinstance(each, Loop)}
    counters: list[Variable] = []

    def fresh(wanted: str) -> Access:
        names = (f"{wanted.partition('.')[0]}.{n}" for n in itertools.count(1))
        taken.add(name := next(each for each in names if each not in taken))
        return Access(Variable(name, Scalar.I64, Role.LOCAL))

    def counter(wanted: str) -> Access:
        counters.append((found := fresh(wanted)).variable)
        return found

    body = walk.rewrite_nodes(nest.body, lambda node: _as_for(node, counter) or (node,))
    if not counters:
        return nest
    nest = replace(nest, body=body)
    # A size has limits, so an argument becomes one only if that makes its loop affine.
    left = walk.written(_lifted(_with_sizes(nest, counters), lambda name: fresh("trial")).body)
    nest = _lifted(_with_sizes(nest, [each for each in counters if each not in left]), fresh)
    kept = (each for each in counters if each in walk.written(nest.body))
    return replace(nest, variables=(*nest.variables, *kept))


def _lifted(nest: Nest, fresh: Callable[[str], Access]) -> Nest:
    results = {each for each in nest.variables if each.role is Role.RESULT}
    lifter = _Exact(fresh, set())
    lifter.survey(nest.body, results)
    return replace(nest, body=without_dead(lifter.block(nest.body, Reach(), {}), results))


class _Exact(Lifter):
    """It takes only the forms that assume nothing."""

    def form(self, expr: Expr, reach: Reach, known: Known) -> Form | None:
        found = super().form(expr, reach, known)
        return found if found and all_of(*found.needs) == TRUE else None

    def can_hoist(self, expr: Expr, reach: Reach) -> bool:
        return False


def _as_for(node: Node, fresh: Callable[[str], Access]) -> Block | None:
    match node:
        case While(label, (If(test, (*body, Assign() as advance), (Exit(own),)),), Span() as span):
            scalar, inside = advance.target, tuple(body)
        case _:
            return None
    step, ending = _step(advance), _ending(test, scalar)
    if own != label or not (step and ending) or walk.exits(inside):
        return None
    op, limit = ending
    changed = walk.written(inside)
    is_fixed = all(
        not (each.subscripts or each.variable in changed or each == scalar)
        for each in walk.accesses(limit)
    )
    if not is_fixed or scalar.variable in changed or (step > 0) != (op in (Op.LT, Op.LE)):
        return None
    one = Const(1 if step > 0 else -1, Scalar.I64)
    stop = limit if op in (Op.LT, Op.GT) else Apply(Op.ADD, (limit, one), span)
    turn = fresh(scalar.variable.name)
    inside = walk.map_expressions(inside, lambda expr: walk.replace_parts(expr, {scalar: turn}))
    loop: Block = (DataLoop(turn.variable, scalar, stop, step, inside, span),)
    if walk.raises(inside):
        loop = (While(label, (*loop, Exit(label)), span),)
    if abs(step) > 1:
        short = Apply(Op.MOD, (Apply(Op.SUB, (scalar, stop)), Const(step, Scalar.I64)))
        stop = Apply(Op.ADD, (stop, short), span)
    return (*loop, Assign(scalar, Select(test, stop, scalar), span))


def _step(advance: Assign) -> int:
    """Or 0, unless it adds a constant to an int64 scalar."""
    scalar = advance.target
    match advance.value:
        case Apply(Op.ADD | Op.SUB as op, (first, Const(step))) if first == scalar:
            is_plain = not scalar.subscripts and type_of(scalar) is Scalar.I64
            if is_plain and abs(step) <= COEFFICIENT_LIMIT:
                return int(step if op is Op.ADD else -step)
    return 0


def _ending(test: Expr, scalar: Access) -> tuple[Op, Expr] | None:
    match test:
        case Apply(op, (first, second)) if op in _MIRRORED and scalar in (first, second):
            return (op, second) if first == scalar else (_MIRRORED[op], first)
    return None


def _with_sizes(nest: Nest, counters: list[Variable]) -> Nest:
    loops = (each for each in walk.nodes(nest.body) if isinstance(each, DataLoop))
    limits = (a for each in loops if each.variable in counters for a in walk.accesses(each.stop))
    sizes = {each.variable for each in limits if _is_whole_number(each.variable)}

    def named(expr: Expr) -> Expr:
        if isinstance(expr, Access) and expr.variable in sizes:
            return Index(affine(expr.variable.name))
        return walk.map_operands(expr, named)

    arguments = (replace(v, role=Role.SIZE) if v in sizes else v for v in nest.arguments)
    return replace(nest, arguments=tuple(arguments), body=walk.map_expressions(nest.body, named))


def _is_whole_number(variable: Variable) -> bool:
    return variable.role is Role.ARGUMENT and variable.type is Scalar.I64
