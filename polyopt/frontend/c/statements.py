"""Translates statements, and inlines the functions that expressions call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from polyopt.base.errors import SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend.c import arrays, library
from polyopt.frontend.c import syntax as c
from polyopt.frontend.c.context import Context, View
from polyopt.frontend.c.expressions import Expressions
from polyopt.frontend.c.loops import emit_loop
from polyopt.frontend.c.values import Value

_COPIED_SIZE = 64  # an argument up to this size stands in for its parameter, and hides no reduction


class Statements(Expressions):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._returns: Scalar | None = None
        self._may_return = False
        self._may_continue = False

    def function(self, function: c.Function) -> Value | None:
        """Runs the body, whose parameters are bound already."""
        assert function.body is not None
        outer = self._returns, self._may_return, self._may_continue
        self._returns, self._may_return, self._may_continue = function.returns, True, False
        result = self.run([function.body])
        self._returns, self._may_return, self._may_continue = outer
        return result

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
            given = self._unevaluated(node)
            if isinstance(given, Value) and given.type is not symbol.type.scalar:
                message = f"this may call `std::{function.name}`, or the file's own"
                raise SpecError(message, call.span, "Give the file's another name.")

    def run(self, statements: Sequence[c.Statement]) -> Value | None:
        """Statements that run to the end of a function, or of one iteration of a loop."""
        for position, node in enumerate(statements):
            if not c.leaves_early(node):
                self._statement(node)
                continue
            with self.context.meter.visiting(node.span, is_statement=True):
                return self._leave(node, statements[position + 1 :])
        return None

    def _leave(self, node: c.Statement, rest: Sequence[c.Statement]) -> Value | None:
        match node:
            case c.Sequence(statements):
                return self.run([*statements, *rest])
            case c.Branch():
                return self._branch(node, rest)
            case c.Return(value) if self._may_return:
                if value is not None and self._returns is not None:
                    return self.typed(value, self._returns)
                if value is not None:
                    self.effect(value)
            case c.Continue() if self._may_continue:
                pass
            case _:
                hint = "Set a flag, and put what follows under an `if`."
                raise SpecError("a loop or a region cannot be left early", node.span, hint)
        return None

    def _branch(self, node: c.Branch, rest: Sequence[c.Statement]) -> Value | None:
        return self.context.choose(
            self.condition(node.test),
            lambda: self.run([node.then, *rest]),
            lambda: self.run([node.otherwise, *rest]),
            node.span,
        )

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
                    self._branch(node, ())
                case c.For():
                    self._statement(node.start)
                    outer = self._may_return, self._may_continue
                    self._may_return, self._may_continue = False, True
                    emit_loop(self, node, lambda: self.run([node.body]))
                    self._may_return, self._may_continue = outer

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
