"""Translates statements, and inlines the helper functions that expressions call.

An expression is evaluated only when its statement runs. That assumes that the statements which it
needs first write nothing that it has read: helpers only read, and a right side with several targets
is held before any is assigned.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace

from polyopt.base.errors import Span, SpecError
from polyopt.frontend.python import wrapping
from polyopt.frontend.python.capture import Function
from polyopt.frontend.python.context import Frame
from polyopt.frontend.python.expressions import Expressions
from polyopt.frontend.python.library import Call
from polyopt.frontend.python.loops import emit_loop
from polyopt.frontend.python.refusals import unsupported
from polyopt.frontend.python.things import NONE, Array, Thing, describe, like
from polyopt.frontend.python.values import Value
from polyopt.frontend.python.webs import UNBOUND, Binding
from polyopt.nest.ir import Access, Const

_HELPERS_ONLY_READ = "A helper may only read its arguments: return the value, and store it outside."


class Statements(Expressions):
    def block(self, body: Sequence[ast.stmt]) -> None:
        """Statements that run to the end of a function, or of one iteration of a loop."""
        for position, node in enumerate(body):
            with self.context.visiting(node):
                if isinstance(node, ast.Continue):
                    return
                if isinstance(node, ast.If) and contains([node], ast.Continue, ast.Break):
                    self._if(node, body[position + 1 :])
                    return
                self._statement(node)
                if isinstance(node, ast.Break):
                    return

    def inline(self, helper: Function, call: Call) -> Thing:
        context, caller = self.context, self.context.frame
        callers = (*caller.callers, caller.function)
        if helper in callers:
            hint = "Fill a table in a loop, from the smallest subproblem up."
            raise SpecError("recursion is not supported", call.span, hint)
        span = call.span
        arguments = self._match_arguments(helper, call)
        context.frame = Frame(helper, (*caller.calls, call.node), callers)
        context.clear_flags(span)
        assigned = {
            node.id
            for node in helper.definition.walk()
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        for name, thing in arguments.items():
            if name not in assigned and _is_variable(thing):
                # Nothing can change the caller's variable before the result has been used.
                context.frame.bindings[name] = Binding(known=thing)
            else:
                context.bind(name, _read_only(thing), context.site(call.node, name), span)
        result = self.result(helper.definition.body)
        context.frame = caller
        return result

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

    def result(self, body: Sequence[ast.stmt]) -> Thing:
        """What a helper returns if it goes on with these statements."""
        context = self.context
        for position, node in enumerate(body):
            with context.visiting(node):
                if isinstance(node, ast.Return):
                    return NONE if node.value is None else self.thing(node.value)
                if isinstance(node, ast.If) and contains([node], ast.Return):
                    return self._result_of_if(node, body[position + 1 :])
                self._statement(node)
        return NONE

    def _result_of_if(self, node: ast.If, rest: Sequence[ast.stmt]) -> Thing:
        return self.context.choose(
            self.condition(node.test),
            lambda: self.result([*node.body, *rest]),
            lambda: self.result([*node.orelse, *rest]),
            self.context.site(node),
            self.context.span(node),
        )

    def _if(self, node: ast.If, rest: Sequence[ast.stmt]) -> None:
        self.context.fork(
            self.condition(node.test),
            lambda: self.block([*node.body, *rest]),
            lambda: self.block([*node.orelse, *rest]),
            self.context.span(node),
        )

    def _statement(self, node: ast.stmt) -> None:
        context, span = self.context, self.context.span(node)
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
                pass
            case ast.Assign(targets, value):
                self._assignment(targets, value, span)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assignment([target], value, span)
            case ast.AugAssign(ast.Subscript()):
                self.update(node)
            case ast.AugAssign(ast.Name()) if self.updated_in_place(node):
                pass
            case ast.AugAssign(ast.Name() as target, operator, value):
                new = self.binary(node, operator, self.thing(target), self.thing(value))
                if isinstance(new, Value):
                    new = self._updated(target.id, operator, new, span)
                self._assign(target, new, span)
            case ast.AugAssign(target):
                raise unsupported(target, span)
            case ast.If():
                self._if(node, ())
            case ast.For(orelse=[first, *_]):
                hint = "Without `break` it always runs: put it after the loop."
                raise SpecError("`else` on a loop is not supported", context.span(first), hint)
            case ast.For(target, _, body):

                def iteration(item: Thing) -> None:
                    self._assign(target, item, context.span(target))
                    self.block(body)

                with context.finishing_totals(node):
                    emit_loop(self, node, iteration, may_break=contains(body, ast.Break))
            case ast.Expr(value):
                self.thing(value)
                hint = "Assign it to something, or remove the line."
                raise SpecError("the value of this expression is not used", span, hint)
            case _:
                raise unsupported(node, span)

    def _assignment(self, targets: Sequence[ast.expr], node: ast.expr, span: Span) -> None:
        first = targets[0]
        thing = self.thing(node, first.id if isinstance(first, ast.Name) else "array")
        match first, node, thing:
            case ast.Name(name), ast.BinOp(op=operator), Value() as new if _reads(node, name):
                thing = self._updated(name, operator, new, span)
        if len(targets) > 1 or isinstance(first, ast.Tuple | ast.List):
            thing = self.context.hold(thing, "value", self.context.site(node, "held"), span)
        for target in targets:
            self._assign(target, thing, span)

    def _updated(self, name: str, operator: ast.operator, new: Value, span: Span) -> Value:
        """Arithmetic on a name for a Python constant starts a total, even with no loop round it."""
        old = self.context.frame.bindings.get(name, UNBOUND).known
        is_start = isinstance(old, Value) and isinstance(old.expr, Const) and old.cases[0].weak
        is_sum = isinstance(operator, ast.Add | ast.Sub | ast.Mult)
        return wrapping.as_total(new, span) if is_start and is_sum else new

    def _assign(self, target: ast.expr, thing: Thing, span: Span) -> None:
        context = self.context
        match target:
            case ast.Name(name):
                context.bind(name, thing, context.site(target), span)
            case ast.Subscript():
                self.store(target, thing, span)
            case ast.Tuple(targets) | ast.List(targets):
                for each in targets:
                    if isinstance(each, ast.Starred):
                        raise unsupported(each, context.span(each))
                if not isinstance(thing, tuple) or len(thing) != len(targets):
                    found = describe(thing)
                    if isinstance(thing, tuple):
                        found = f"{len(thing)} value{'s' * (len(thing) != 1)}"
                    hint = "Give the right side one item for each name."
                    raise SpecError(f"cannot unpack {found} into {len(targets)}", span, hint)
                for each, item in zip(targets, thing, strict=True):
                    self._assign(each, item, span)
            case _:
                raise unsupported(target, context.span(target))


def contains(body: Sequence[ast.stmt], *kinds: type[ast.stmt]) -> bool:
    """Whether there is a statement of one of these kinds, outside any loop."""
    pending = list(body)
    for each in pending:
        if isinstance(each, ast.If):
            pending += each.body + each.orelse
    return any(isinstance(each, kinds) for each in pending)


def _reads(node: ast.expr, name: str) -> bool:
    return any(isinstance(each, ast.Name) and each.id == name for each in ast.walk(node))


def _is_variable(thing: Thing) -> bool:
    return isinstance(thing, Value) and isinstance(thing.expr, Access) and not thing.expr.subscripts


def _read_only(thing: Thing) -> Thing:
    if isinstance(thing, tuple):
        return like(thing, map(_read_only, thing))
    if isinstance(thing, Array):
        return replace(thing, read_only=thing.read_only or _HELPERS_ONLY_READ)
    return thing
