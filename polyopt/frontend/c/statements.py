"""Translates statements, and inlines the functions that expressions call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from polyopt.base.errors import Span, SpecError
from polyopt.frontend import limits
from polyopt.frontend.c import arrays, library
from polyopt.frontend.c import syntax as c
from polyopt.frontend.c.context import Context, View
from polyopt.frontend.c.expressions import Expressions
from polyopt.frontend.c.loops import emit_loop
from polyopt.frontend.c.targets import Target
from polyopt.frontend.c.values import Value, convert
from polyopt.nest.ir import Access, Const

_COPIED_SIZE = 64  # an argument up to this size stands in for its parameter, and hides no reduction


class Statements(Expressions):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._targets: Mapping[type[c.Jump], Target] = {}
        self._guards = 0  # the `if`s around that have taken in the statements after them

    def function(self, function: c.Function) -> Value | None:
        """Runs the body, whose parameters are bound already."""
        context, span, outer = self.context, function.span, self._targets
        assert function.body is not None
        result = function.returns and context.scalar(f"{function.name}.result", function.returns)
        end = Target(context, "return", result)
        self._targets = {c.Return: end}
        block, value = context.collect(partial(self.run, [function.body], end))
        self._targets = outer
        if end.is_used and result:
            context.emit(Access(result, (), span), Const(result.type.number(0), result.type), span)
            with context.into(block):
                self._give(end, value, span)
            value = Value(Access(result, (), span))
        end.close(block, span)
        return value

    def _give(self, end: Target, value: Value | None, span: Span) -> None:
        if value and end.result:
            value = convert(value, end.result.type, self.facts)
            self.context.emit(Access(end.result, (), span), value.expr, span)

    def inline(self, function: c.Function, call: c.Call) -> Value | None:
        context, span = self.context, call.span
        library.require_count(function.name, len(function.parameters), len(call.arguments), span)
        assert function.body is not None
        if call.is_overloaded:
            self._require_exact(function, call)
        arguments = [
            self.pointer(node) if symbol.type.rank else self.typed(node, symbol.type.scalar)
            for symbol, node in zip(function.parameters, call.arguments, strict=True)
        ]
        is_pure, assigned = c.is_pure(function.body, function.parameters), c.assigned(function.body)
        for symbol, node, given in zip(function.parameters, call.arguments, arguments, strict=True):
            if isinstance(given, View):
                arrays.declare_pointer(self, symbol, given, node)
                continue
            variable = context.slots[symbol] = context.scalar(symbol.name, symbol.type.scalar)
            if is_pure and symbol not in assigned and given.is_smaller_than(_COPIED_SIZE):
                context.known[variable] = given
            else:
                context.write(variable, given, span)
        result = self.function(function)
        return result if is_pure or result is None else context.hold(result, function.name, span)

    def _require_exact(self, function: c.Function, call: c.Call) -> None:
        for symbol, node in zip(function.parameters, call.arguments, strict=True):
            given = self.unevaluated(node)
            if isinstance(given, Value) and given.type is not symbol.type.scalar:
                message = f"this may call `std::{function.name}`, or the file's own"
                raise SpecError(message, call.span, "Give the file's another name.")

    def run(self, statements: Sequence[c.Statement], end: Target | None = None) -> Value | None:
        """If they run up to the `end` of a function or an iteration, a jump there needs no code.

        What follows an `if` goes inside it, unless both sides would need a copy.
        """
        pending = list(statements)[::-1]
        while pending:
            node = pending.pop()
            if isinstance(node, c.For) or not c.jumps(node):
                self._statement(node)
            elif isinstance(node, c.Sequence):
                pending += node.statements[::-1]
            elif isinstance(node, c.Jump):
                with self.context.meter.visiting(node.span, is_statement=True):
                    return self._jump(node, end)
            elif isinstance(node, c.Branch) and not (pending and self._must_join(node)):
                with self.context.meter.visiting(node.span, is_statement=True):
                    return self._branch(node, pending[::-1], end)
            else:
                self._statement(node)
        return None

    def _must_join(self, node: c.Branch) -> bool:
        is_deep = self._guards >= limits.GUARD_DEPTH
        return is_deep or (c.falls_through(node.then) and c.falls_through(node.otherwise))

    def _jump(self, node: c.Jump, end: Target | None) -> Value | None:
        if (target := self._targets.get(type(node))) is None:
            hint = "Set a flag, and put what follows under an `if`."
            raise SpecError("a region cannot be left early", node.span, hint)
        value = None
        if isinstance(node, c.Return) and node.value and target.result:
            value = self.typed(node.value, target.result.type)
        elif isinstance(node, c.Return) and node.value:
            self.effect(node.value)
        if target is end:
            return value
        self._give(target, value, node.span)
        target.jump(node.span)
        return None

    def _branch(
        self, node: c.Branch, rest: Sequence[c.Statement] = (), end: Target | None = None
    ) -> Value | None:
        test = self.condition(node.test)
        self._guards += bool(rest)
        then, otherwise = (partial(self.run, [s, *rest], end) for s in (node.then, node.otherwise))
        value = self.context.choose(test, then, otherwise, node.span)
        self._guards -= bool(rest)
        return value

    def _iteration(self, loop: c.For, after: Target) -> None:
        outer, end = self._targets, Target(self.context, "continue")
        self._targets = {**outer, c.Break: after, c.Continue: end}
        block, _ = self.context.collect(partial(self.run, [loop.body], end))
        self._targets = outer
        end.close(block, loop.span)

    def _statement(self, node: c.Statement) -> None:
        is_counted = not isinstance(node, c.Sequence)
        with self.context.meter.visiting(node.span, is_statement=is_counted):
            match node:
                case c.Sequence(statements):
                    self.run(statements)
                case c.Evaluation(expression):
                    self.effect(expression)
                case c.Assertion(test):
                    self.context.require(self.condition(test), node.span)
                case c.Declaration():
                    self._declaration(node)
                case c.Branch():
                    self._branch(node)
                case c.For():
                    self._statement(node.start)
                    after = Target(self.context, "break")
                    emit_loop(self, node, partial(self._iteration, node, after), after)

    def _infer(self, symbol: c.Symbol, initial: c.Expression) -> None:
        """C and C++ disagree on the type of a narrow result, so it may be read but not assigned."""
        value = self.number(initial)
        is_const = symbol.type.is_const or value.type.size < 4
        symbol.type = replace(symbol.type, scalar=value.type, is_const=is_const)
        variable = self.context.slots[symbol] = self.context.scalar(symbol.name, value.type)
        self.context.write(variable, value, symbol.span)

    def _declaration(self, node: c.Declaration) -> None:
        context, symbol = self.context, node.symbol
        if symbol.type.rank and not symbol.type.is_pointer:
            arrays.declare_array(self, symbol, node.initial)
            return
        initial = None if node.initial is None else arrays.only_value(node.initial)
        if initial and symbol.type.is_inferred:
            self._infer(symbol, initial)
        elif not symbol.type.rank:
            variable = context.slots[symbol] = context.scalar(symbol.name, symbol.type.scalar)
            context.write(variable, None, symbol.span)
            if initial is not None:
                context.write(variable, self.typed(initial, variable.type), node.span)
        elif initial is None:
            hint = "Point it at an array here, as in double *row = a[i], or make it an array."
            raise SpecError("a pointer needs a value where it is declared", symbol.span, hint)
        else:
            arrays.declare_pointer(self, symbol, self.pointer(initial), initial)
