"""Translates the body of a function, and inlines the helpers that expressions call."""

from __future__ import annotations

import ast
import functools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from polyopt.base.errors import Span, SpecError
from polyopt.frontend import jumps, limits
from polyopt.frontend.python.capturing.capture import Function
from polyopt.frontend.python.numbers.values import Value
from polyopt.frontend.python.operations.library import Call
from polyopt.frontend.python.state.bindings import FAILED, UNBOUND, Site
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.paths import Frame, Target
from polyopt.frontend.python.state.repeats import names_in
from polyopt.frontend.python.state.things import NONE, Thing
from polyopt.frontend.python.syntax.expressions import Expressions
from polyopt.nest.ir import Access
from polyopt.nest.walk import falls_through

OnReturn = Callable[[Thing, Site, Span], None]


@dataclass
class _Ending:
    """What a `return` does. If only one is ever reached, a helper's value needs no name."""

    target: Target
    name: str
    on_return: OnReturn | None = None
    only: Thing | None = None


class Helpers(Expressions):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._endings: list[_Ending] = []

    @abstractmethod
    def block(self, body: Sequence[ast.stmt]) -> None:
        """Statements, as far as they can be reached."""

    def run(self, body: Sequence[ast.stmt], on_return: OnReturn) -> None:
        """The kernel itself. `on_return` is called at each `return`, and at the end."""
        context = self.context
        ending = _Ending(context.target("call"), context.hidden("result", ()), on_return)
        long = len(context.facts.long)
        try:
            self._body(body, ending)
        except limits.TooMuchError:
            if len(context.facts.long) == long:  # else the next round copies less
                raise
        context.drop_spare_stores()
        context.block[:] = jumps.enclose_raises(tuple(context.block), lambda: context.label("loop"))
        context.lifetimes.finish()

    def inline(self, helper: Function, call: Call) -> Thing:
        context, caller, span = self.context, self.context.frame, call.span
        if any(frame.function is helper for frame in caller.chain()):
            hint = "Fill a table in a loop, from the smallest subproblem up."
            raise SpecError("recursion is not supported", span, hint)
        arguments, definition = self._match_arguments(helper, call), helper.definition
        if helper.is_vectorized and not all(isinstance(x, Value) for x in arguments.values()):
            hint = "Call it on each element, in a loop."
            raise SpecError(
                f"in a kernel, the vectorized {call.name} takes only numbers", span, hint
            )
        name = context.hidden(definition.name, context.site(call.node, "result"))
        ending = _Ending(context.target("call"), name)
        frame = context.frame = Frame(helper, (*caller.calls, call.node), caller)
        try:
            context.clear_flags(span)
            assigned = names_in(definition.node, ast.Store)
            for parameter, thing in arguments.items():
                if isinstance(thing, Value) and parameter not in assigned and _is_variable(thing):
                    # Nothing can change the caller's variable before the result has been used.
                    context.alias(parameter, thing)
                else:
                    context.bind(parameter, thing, context.site(call.node, parameter), span)
            self._body(_with_a_choice_last(definition.body), ending)
        finally:
            context.frame = caller
        if ending.only is not None:
            return ending.only
        return context.outcome(name, frame.bindings.get(name, UNBOUND), span)

    def _body(self, body: Sequence[ast.stmt], ending: _Ending) -> None:
        context, node = self.context, self.context.frame.function.definition.node
        span = context.span(node)

        def translate() -> None:
            self.block(body)
            if falls_through(tuple(context.block)):
                self.returning(NONE, context.site(node, "end"), span)

        self._endings.append(ending)
        try:
            context.up_to(ending.target, translate, span)
        finally:
            self._endings.pop()

    def returning(self, thing: Thing | None, site: Site, span: Span) -> None:
        """None stands for a value that has been refused."""
        context, ending = self.context, self._endings[-1]
        if thing is None:
            context.frame.bindings[ending.name] = FAILED
        elif ending.on_return:
            ending.on_return(thing, site, span)
        elif ending.target.arrivals or len(context.path) > ending.target.depth:
            context.bind(ending.name, thing, site, span)
        else:
            ending.only = thing
        context.jump(ending.target, span)

    def _match_arguments(self, helper: Function, call: Call) -> dict[str, Thing]:
        definition = helper.definition
        names = definition.parameters
        positional = names[: len(names) - len(definition.node.args.kwonlyargs)]
        given = dict(zip(positional, call.positional, strict=False))
        by_keyword = set(names[len(definition.node.args.posonlyargs) :]) - given.keys()
        if (
            len(call.positional) > len(positional)
            or not call.keywords.keys() <= by_keyword
            or not set(names) <= {*given, *call.keywords, *helper.defaults}
        ):
            hint = f"It is defined as {definition.name}({ast.unparse(definition.node.args)})."
            raise SpecError(f"the arguments do not match {call.name}", call.span, hint)
        given |= call.keywords
        for name in names:
            if name not in given:
                given[name] = self.outside(helper.defaults[name], call.span)
        return given


def _is_variable(value: Value) -> bool:
    return isinstance(value.expr, Access) and not value.expr.subscripts


@functools.lru_cache(maxsize=1024)
def _with_a_choice_last(body: tuple[ast.stmt, ...]) -> tuple[ast.stmt, ...]:
    """Makes one expression of the last statements, if they only choose what to return.

    So a helper that picks the larger of two numbers is seen to be a maximum.
    """
    for at in range(max(len(body) - limits.GUARD_DEPTH, 0), len(body)):
        if isinstance(body[at], ast.If) and (value := _returned(body[at:], limits.GUARD_DEPTH)):
            return (*body[:at], ast.copy_location(ast.Return(value), body[at]))
    return body


def _returned(body: Sequence[ast.stmt], depth: int) -> ast.expr | None:
    match body:
        case [ast.Return(value), *_]:
            return value
        case [ast.If(test, then, otherwise) as node, *rest] if depth:
            first, second = _returned(then, depth - 1), _returned([*otherwise, *rest], depth - 1)
            if first and second:
                return ast.copy_location(ast.IfExp(test, first, second), node)
    return None
