"""Translates a captured Python function into a nest, for the types of its arguments."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TypeVar

from polyopt.base.errors import InternalError, Span, SpecError
from polyopt.base.scalars import ArrayType, NumberType, Scalar, Signature
from polyopt.frontend import build, limits
from polyopt.frontend.names import Names
from polyopt.frontend.python import allocation, wrapping
from polyopt.frontend.python.capture import Capture
from polyopt.frontend.python.cases import Case, anything
from polyopt.frontend.python.context import Context
from polyopt.frontend.python.statements import Statements
from polyopt.frontend.python.things import Array, Static, Thing, describe
from polyopt.frontend.python.values import TAG, Value, split, unknown
from polyopt.frontend.python.webs import Facts
from polyopt.nest.affine import affine
from polyopt.nest.ir import (
    SIZE_LIMIT,
    Access,
    Assign,
    Const,
    Index,
    Nest,
    Result,
    Role,
    Variable,
    extent_name,
    type_of,
)

T = TypeVar("T")

_MOST_ROUNDS = 100
TABLES_ONLY_READ = "An array from outside is only read: pass it as an argument to write to it."


def translate(source: Capture, signature: Signature) -> Nest:
    """The signature has the types of the parameters, followed by those of the source's tables."""
    names = (*source.parameters, *(name for name, _ in source.tables))
    if len(names) != len(signature):
        raise InternalError(f"{len(signature)} types for the arguments {names}")
    types = dict(zip(names, signature, strict=True))
    integers = {
        name
        for name, kind in types.items()
        if isinstance(kind, NumberType) and kind.scalar.is_integer
    }

    def settled(sizes: Collection[str]) -> tuple[Nest, set[str]]:
        """Also gives the names that were used as sizes."""
        return settle(source, types, lambda c: (_round(c, source, types, sizes), c.sizes))

    # Taking every integer for a size shows which of them have to be.
    nest, sizes = settled(integers)
    return nest if integers <= sizes else settled(integers & sizes)[0]


def settle(source: Capture, names: Collection[str], one_round: Callable[[Context], T]) -> T:
    """Translates until the facts stop growing. The names are those of the arguments."""
    definition = source.function.definition
    loops = [
        name.id
        for node in definition.walk()
        if isinstance(node, ast.For) and isinstance(node.iter, ast.Call)
        for name in (node.target.elts[:1] if isinstance(node.target, ast.Tuple) else [node.target])
        if isinstance(name, ast.Name)
    ]
    facts = Facts()
    for _ in range(_MOST_ROUNDS):
        facts.start_round()
        context = Context(source.function, facts, Names(names, loops))
        try:
            result = one_round(context)
            facts.totals.spread_wants()
        except RecursionError:  # the caller may have left little of the stack
            span = definition.span(definition.node)
            raise SpecError("this is nested too deeply", span, limits.SPLIT_EXPRESSION) from None
        if not (facts.changed or facts.totals.changed):
            if context.unassigned is not None:
                raise context.unassigned
            return result
    message = "the types of the variables depend on one another in too long a chain"
    raise SpecError(message, definition.span(definition.node), limits.SPLIT_KERNEL)


def _round(
    context: Context,
    source: Capture,
    types: dict[str, NumberType | ArrayType],
    sizes: Collection[str],
) -> Nest:
    definition = source.function.definition
    span = definition.span(definition.node)
    context.clear_flags(span)
    arguments = []
    for name, kind in types.items():
        variable, thing = _argument(name, kind, name in sizes)
        arguments.append(variable)
        if name in source.parameters:
            context.bind(name, thing, context.site(definition.node, name), span)
        elif isinstance(thing, Array):
            context.tables[name] = replace(thing, read_only=TABLES_ONLY_READ)
    statements = Statements(context)
    *body, last = definition.body
    returns: Result | tuple[Result, ...] | None = None
    statements.block(body if isinstance(last, ast.Return) else definition.body)
    if isinstance(last, ast.Return) and last.value is not None:
        at = context.span(last)
        match statements.thing(last.value, "result"):
            case Static(None):
                pass
            case tuple(items):
                returns = tuple(_result(context, item, n, at) for n, item in enumerate(items))
            case other:
                returns = _result(context, other, 0, at)
    variables = tuple(context.webs.variables.values())
    return Nest(definition.name, tuple(arguments), variables, tuple(context.block), returns, span)


def _argument(name: str, kind: NumberType | ArrayType, is_size: bool) -> tuple[Variable, Thing]:
    if isinstance(kind, ArrayType):
        shape = tuple(affine(extent_name(name, axis)) for axis in range(kind.rank))
        variable = Variable(name, kind.scalar, Role.ARGUMENT, shape, kind.unit_axis, kind.weak)
        return variable, Array.whole(variable)
    variable = Variable(name, kind.scalar, Role.SIZE if is_size else Role.ARGUMENT, weak=kind.weak)
    if not is_size:
        return variable, unknown(Access(variable), kind.weak)
    whole = anything(kind.scalar, kind.weak)
    case = Case(kind.scalar, kind.weak, max(whole.low, -SIZE_LIMIT), min(whole.high, SIZE_LIMIT))
    expr = build.cast(Index(affine(name)), kind.scalar)
    return variable, Value(expr, (case,), affine(name), has_size=not kind.weak)


def _result(context: Context, thing: Thing, position: int, span: Span) -> Result:
    if isinstance(thing, Value):
        return _scalar_result(context, wrapping.used(thing), position, span)
    if isinstance(thing, Array) and thing.is_whole:
        allocation.mark_returned(context, thing.variable)
        return Result((thing.variable,))
    what = "part of an array" if isinstance(thing, Array) else describe(thing)
    hint = "Return numbers and whole arrays, alone or in one tuple."
    raise SpecError(f"{what} cannot be returned here", span, hint)


def _scalar_result(context: Context, value: Value, position: int, span: Span) -> Result:
    def declare(name: str, scalar: Scalar, weak: bool) -> Variable:
        template = Variable(name, scalar, Role.RESULT, weak=weak)
        return context.webs.declare(("result", position, name, scalar, weak), template)

    def store(value: Value, weak: bool) -> Variable:
        variable = declare("result", type_of(value.expr), weak)
        context.emit(Assign(Access(variable, (), span), value.expr, span))
        return variable

    if len(value.cases) <= 1 or _is_nearly_uniform(value):
        return Result((store(value, all(case.weak for case in value.cases)),))
    selector = declare("result.type", TAG, False)
    choices: list[Variable] = []

    def choose(value: Value) -> None:
        if len(value.cases) == 1:
            context.emit(Assign(Access(selector), Const(len(choices), TAG), span))
            choices.append(store(value, value.cases[0].weak))
        else:
            test, one, others = split(value)
            context.fork(test, lambda: choose(one), lambda: choose(others), span)

    choose(value)
    return Result(tuple(choices), selector)


def _is_nearly_uniform(value: Value) -> bool:
    """Whether it has the carrier's type, but for constants such as the 0 that a sum starts from.

    Those are returned in that type too. To tell them apart would slow down every reduction.
    """
    scalar = type_of(value.expr)
    others = [case for case in value.cases if case.weak or case.scalar is not scalar]
    return len(others) < len(value.cases) and all(
        case.weak and case.values is not None and case.fits(scalar) for case in others
    )
