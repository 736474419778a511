"""Translates a captured Python function into a nest, for the types of its arguments."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TypeVar

from polyopt.base.errors import InternalError, SpecError
from polyopt.base.scalars import ArrayType, NumberType, Signature
from polyopt.frontend import build, limits
from polyopt.frontend.names import Names
from polyopt.frontend.python.capturing.capture import Capture
from polyopt.frontend.python.data import rooms
from polyopt.frontend.python.data.items import give_up_waiting
from polyopt.frontend.python.numbers.cases import Case, anything
from polyopt.frontend.python.numbers.values import Value, unknown
from polyopt.frontend.python.operations.parameters import parameters
from polyopt.frontend.python.results import Returns
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.things import Array, Thing
from polyopt.frontend.python.state.webs import Facts
from polyopt.frontend.python.syntax.statements import Statements
from polyopt.nest.affine import affine
from polyopt.nest.ir import (
    SIZE_LIMIT,
    Access,
    Index,
    Nest,
    Role,
    Variable,
    extent_name,
)
from polyopt.nest.rewrites.counters import with_counted_loops

T = TypeVar("T")

_MOST_ROUNDS = 100
TABLES_ONLY_READ = "An array from outside is only read: pass it as an argument to write to it."


def translate(source: Capture, signature: Signature, *, is_rough: bool = False) -> Nest:
    """The signature has the types of the parameters, followed by those of the source's tables.

    A rough one is not for the planner, and takes a third of the time. Every integer is a size, and
    needless checks stay.
    """
    names = (*source.leaves, *(name for name, _ in source.tables))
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
        return settle(source, types, lambda c: (_round(c, source, types, sizes), c.sizes), is_rough)

    # Taking every integer for a size shows which of them have to be.
    nest, sizes = settled(integers)
    nest = rooms.settled(nest if is_rough or integers <= sizes else settled(integers & sizes)[0])
    return nest if is_rough else with_counted_loops(nest)


def settle(
    source: Capture,
    names: Collection[str],
    one_round: Callable[[Context], T],
    is_rough: bool = False,
) -> T:
    """Translates until the facts stop growing. The names are those of the arguments."""
    definition = source.function.definition
    loops = [
        name.id
        for node in definition.walk()
        if isinstance(node, ast.For) and isinstance(node.iter, ast.Call)
        for name in (node.target.elts[:1] if isinstance(node.target, ast.Tuple) else [node.target])
        if isinstance(name, ast.Name)
    ]
    facts = Facts(is_rough)
    for _ in range(_MOST_ROUNDS):
        facts.start_round()
        context = Context(source.function, facts, Names(names, loops))
        for items in facts.lists.values():
            items.start_round(context)
        try:
            result = one_round(context)
            facts.totals.spread_wants()
        except RecursionError:  # the caller may have left little of the stack
            span = definition.span(definition.node)
            raise SpecError("this is nested too deeply", span, limits.SPLIT_EXPRESSION) from None
        if not (facts.changed or facts.totals.changed):
            if give_up_waiting(facts.lists.values()):
                continue
            if refusal := context.refusals.error():
                raise refusal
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
    arguments, leaves = [], {}
    for name, kind in types.items():
        variable, thing = _argument(name, kind, name in sizes)
        arguments.append(variable)
        if name in source.leaves:
            leaves[name] = thing
        elif isinstance(thing, Array):
            context.tables[name] = replace(thing, read_only=TABLES_ONLY_READ)
    statements = Statements(context)
    given = parameters(context, source, leaves, lambda value: statements.outside(value, span))
    for name, thing in given.items():
        context.bind(name, thing, context.site(definition.node, name), span)
    returns = Returns(context)
    statements.run(definition.body, returns.add)
    returned = returns.finish()
    variables = tuple(context.webs.variables.values())
    return Nest(
        definition.name,
        tuple(arguments),
        variables,
        tuple(context.block),
        returned,
        span,
        wraps=True,
    )


def _argument(name: str, kind: NumberType | ArrayType, is_size: bool) -> tuple[Variable, Thing]:
    if isinstance(kind, ArrayType):
        shape = tuple(affine(extent_name(name, axis)) for axis in range(kind.rank))
        variable = Variable(name, kind.scalar, Role.ARGUMENT, shape, kind.unit_axis, kind.weak)
        return variable, replace(Array.whole(variable), holder=kind.holder)
    variable = Variable(name, kind.scalar, Role.SIZE if is_size else Role.ARGUMENT, weak=kind.weak)
    if not is_size:
        return variable, unknown(Access(variable), kind.weak)
    whole = anything(kind.scalar, kind.weak)
    case = Case(kind.scalar, kind.weak, max(whole.low, -SIZE_LIMIT), min(whole.high, SIZE_LIMIT))
    expr = build.cast(Index(affine(name)), kind.scalar)
    return variable, Value(expr, (case,), affine(name), has_size=not kind.weak)
