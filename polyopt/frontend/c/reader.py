"""Reads pycparser's statements and expressions into our syntax, and refuses what has no place."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from pycparser import c_ast

from polyopt.base.errors import SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend.c import headers, library, literals
from polyopt.frontend.c import syntax as c
from polyopt.frontend.c.declarations import Declarations, Scope
from polyopt.frontend.c.dialects import ALIGNED, OVERLOADED, QUALIFIED
from polyopt.frontend.c.outline import Item, Region
from polyopt.frontend.c.parse import PORTABLE

_REFUSALS = {
    "Goto": ("`goto` is not supported", "Use `if`, `break`, `continue` or `return`."),
    "Switch": ("`switch` is not supported", "Use `if` and `else if`."),
    "StructRef": ("structs are not supported", "Use an array or a scalar for each member."),
}
_STEPS = ("++", "--", "p++", "p--")
_UNDEFINED = "Define it as a static function, or keep the call outside the #pragma scop region."
_OTHERWISE = ("this is not supported", "Use loops, conditions and assignments of numbers.")
# Hints to a compiler, which change nothing. The arguments of the last are still evaluated.
_HINTS = ("__builtin_assume", "__pencil_assume", "__pencil_kill", "__builtin_prefetch")
_DEAD_ENDS = ("__builtin_unreachable", "__builtin_trap")


class Reader(Declarations):
    def function(self, name: str) -> c.Function:
        function = self.lookup(name, self.globals)
        assert isinstance(function, c.Function)
        return function

    def region(self, function: Item, region: Region) -> tuple[c.Statement, list[c.Symbol]]:
        """The statements, and the variables that they leave in scope."""
        scope = self.enclosing(function, region.declarations)
        [node] = self.parser.parse(region.tokens, scope.typedefs(), "void f(void) {{", "}}")
        items = node.body.block_items[0].block_items or ()
        statements = tuple(self.statement(each, scope) for each in items)
        body = c.Sequence(statements, span=self.parser.outline.span(region.tokens.start - 1))
        return body, [each for each in scope.names.values() if isinstance(each, c.Symbol)]

    def operand(self, function: Item, region: Region) -> c.Expression:
        """The region's tokens as one expression."""
        scope = self.enclosing(function, region.declarations)
        [node] = self.parser.parse(region.tokens, scope.typedefs(), "int f(void) { return (", ");}")
        return self.expression(node.body.block_items[0].expr, scope)

    def statement(self, node: Any, scope: Scope) -> c.Statement:
        span = self.parser.keyword(node)
        nothing = c.Sequence((), span=span)
        match node:
            case c_ast.Compound(block_items=items):
                inner = Scope(scope)
                return c.Sequence(tuple(self.statement(s, inner) for s in items or ()), span=span)
            case c_ast.DeclList(decls=items) | c_ast.ExprList(exprs=items):
                return c.Sequence(tuple(self.statement(s, scope) for s in items), span=span)
            case c_ast.Decl() | c_ast.Typedef():
                return self._declaration(node, scope) or nothing
            case c_ast.If():
                test, then = self.expression(node.cond, scope), self.statement(node.iftrue, scope)
                otherwise = self.statement(node.iffalse, scope) if node.iffalse else nothing
                return c.Branch(test, then, otherwise, span=span)
            case c_ast.For():
                return self._for(node, Scope(scope))
            case c_ast.While():
                test = self.expression(node.cond, scope)
                body, steps = _with_steps_apart(self.statement(node.stmt, scope), test)
                return c.For(nothing, test, steps, body, span=span)
            case c_ast.DoWhile():
                body, test = self.statement(node.stmt, scope), self.expression(node.cond, scope)
                is_once = isinstance(test, c.Literal) and not test.value
                if is_once and c.jumps(body) <= {c.Return}:
                    return body
                return c.For(nothing, test, (), body, tests_first=False, span=span)
            case c_ast.Break():
                return c.Break(span=span)
            case c_ast.Continue():
                return c.Continue(span=span)
            case c_ast.Return():
                return c.Return(node.expr and self.expression(node.expr, scope), span=span)
            case c_ast.Label():
                return self.statement(node.stmt, scope)
            case c_ast.EmptyStatement() | c_ast.StaticAssert():
                return nothing
            case c_ast.FuncCall(name=c_ast.ID(name=name)) if name in _HINTS:
                listed = node.args.exprs if node.args and name == _HINTS[-1] else ()
                return c.Sequence(tuple(self._effects(listed, scope)), span=span)
            case c_ast.FuncCall(name=c_ast.ID(name=headers.ASSERT)):
                [test] = node.args.exprs
                return c.Assertion(self._asserted(test, scope), span=self.parser.span(node))
            case c_ast.FuncCall(name=c_ast.ID(name=name)) if name in _DEAD_ENDS:
                span = self.parser.span(node)
                return c.Assertion(c.Literal(0, Scalar.I32, span=span), span=span)
            case c_ast.TernaryOp() if _is_void(node.iftrue) or _is_void(node.iffalse):
                sides = (self.statement(each, scope) for each in (node.iftrue, node.iffalse))
                return c.Branch(self.expression(node.cond, scope), *sides, span=span)
            case c_ast.Cast(expr=c_ast.BinaryOp()) if _is_void(node):  # as in (void)(&a == &b)
                return c.Sequence(tuple(self._effects([node.expr], scope)), span=span)
            case c_ast.Cast() if _is_void(node):
                return self.statement(node.expr, scope)
            case c_ast.Assignment(op="=", lvalue=c_ast.ID(name=name)):
                if getattr(self._aligned(node.rvalue, scope), "name", None) == name:
                    return nothing
        expression = self.expression(node, scope)
        return c.Evaluation(expression, span=expression.span)

    def expression(self, node: Any, scope: Scope) -> c.Expression:
        def read(child: Any) -> c.Expression:
            return self.expression(child, scope)

        if (kind := type(node).__name__) in _REFUSALS and kind != "StructRef":
            message, hint = _REFUSALS[kind]
            raise SpecError(message, self.parser.outline.span(self.parser.position(node)), hint)
        span = self.parser.span(node)
        if pointer := self._aligned(node, scope):
            return read(pointer)
        one, zero = (c.Literal(value, Scalar.I32, span=span) for value in (1, 0))
        match node:
            case c_ast.Constant():
                return literals.literal(node.value, span)
            case c_ast.ID():
                meaning = self.lookup(node.name, scope)
                if isinstance(meaning, c.Symbol):
                    return c.Name(meaning, span=span)
                if isinstance(meaning, c.Literal):
                    return replace(meaning, span=span)
                if meaning is None:
                    hint = f"Declare it, or if it is a macro, define it: -D{node.name}=100."
                    raise SpecError(f"`{node.name}` is not declared", span, hint)
            case c_ast.ArrayRef():
                return c.Subscript(read(node.name), read(node.subscript), span=span)
            case c_ast.UnaryOp(op="*"):
                return c.Subscript(read(node.expr), zero, span=span)
            case c_ast.UnaryOp() if node.op in _STEPS:
                return c.Assignment(read(node.expr), node.op[-1], one, node.op[0] == "p", span=span)
            case c_ast.UnaryOp(op="sizeof", expr=c_ast.Typename()):
                if not (measured := self.type(node.expr, scope)).rank:
                    return c.Literal(measured.scalar.size, Scalar.U64, span=span)
            case c_ast.UnaryOp(op="+" | "-" | "!" | "~" | "&" | "sizeof"):
                return c.Unary(node.op, read(node.expr), span=span)
            case c_ast.BinaryOp():
                return c.Binary(node.op, read(node.left), read(node.right), span=span)
            case c_ast.ExprList(exprs=[first, *others]):
                whole = read(first)
                for each in others:
                    whole = c.Binary(",", whole, read(each), span=span)
                return whole
            case c_ast.TernaryOp():
                return c.Conditional(*map(read, (node.cond, node.iftrue, node.iffalse)), span=span)
            case c_ast.Assignment():
                target = read(node.lvalue)
                return c.Assignment(target, node.op[:-1] or None, read(node.rvalue), span=span)
            case c_ast.Cast():
                if (wanted := self.type(node.to_type, scope)).rank:
                    hint = "Declare the array with the type it is used at, as in double a[n][m]."
                    raise SpecError("casts of pointers are not supported", span, hint)
                return c.Conversion(wanted.scalar, read(node.expr), span=span)
            case c_ast.Compound():
                match block := self.statement(node, scope):
                    case c.Sequence([*body, c.Evaluation(last)]) if not c.jumps(block):
                        return c.Block(c.Sequence(tuple(body), span=span), last, span=span)
            case c_ast.FuncCall(name=c_ast.ID()):
                return self._call(node, scope)
        message, hint = _REFUSALS.get(kind, _OTHERWISE)
        raise SpecError(message, span, hint)

    def _aligned(self, node: Any, scope: Scope) -> Any:
        """The pointer that this only calls aligned, with or without a cast back to its type."""
        match node:
            case c_ast.FuncCall(name=c_ast.ID(name=name), args=c_ast.ExprList(exprs=[first, *_])):
                return first if name == ALIGNED else None
            case c_ast.Cast(expr=c_ast.FuncCall()) if pointer := self._aligned(node.expr, scope):
                own = isinstance(pointer, c_ast.ID) and self.lookup(pointer.name, scope)
                wanted = self.type(node.to_type, scope)
                if isinstance(own, c.Symbol) and own.type.scalar is wanted.scalar:
                    return pointer if own.type.rank == wanted.rank == 1 else None
        return None

    def _asserted(self, node: Any, scope: Scope) -> c.Expression:
        """What is said about addresses is taken to hold: an array is there, wherever it lies."""
        span = self.parser.span(node)
        if isinstance(node, c_ast.BinaryOp) and node.op in ("&&", "||"):
            sides = (self._asserted(each, scope) for each in (node.left, node.right))
            return c.Binary(node.op, *sides, span=span)
        is_text = isinstance(node, c_ast.Constant) and node.type == "string"
        if isinstance(node, c_ast.UnaryOp) and getattr(node.expr, "type", "") == "string":
            return c.Literal(0, Scalar.I32, span=span)  # as in assert(!"unreachable")
        if not (is_text or self._uses_address(node, scope)):
            return self.expression(node, scope)
        whole: c.Expression = c.Literal(1, Scalar.I32, span=span)
        for each in reversed(list(self._effects([node], scope))):
            whole = c.Binary(",", each.expression, whole, span=span)
        return whole

    def _uses_address(self, node: Any, scope: Scope) -> bool:
        subscripts, root = 0, node
        while _is_subscript(root):
            subscripts, root = subscripts + 1, next(iter(root))
        if isinstance(root, c_ast.ID):
            meaning = self.lookup(root.name, scope)
            return isinstance(meaning, c.Symbol) and meaning.type.rank > subscripts
        if subscripts or isinstance(node, c_ast.FuncCall) or getattr(node, "op", "") == "sizeof":
            return False
        is_taken = isinstance(node, c_ast.UnaryOp) and node.op == "&"
        return is_taken or any(self._uses_address(each, scope) for each in node)

    def _effects(self, nodes: Iterable[Any], scope: Scope) -> Iterator[c.Evaluation]:
        """The parts of these expressions that may change something."""
        for node in nodes:
            sign = getattr(node, "op", "")
            is_choice = sign in ("&&", "||") or isinstance(node, c_ast.TernaryOp)
            is_change = isinstance(node, c_ast.Assignment | c_ast.FuncCall) or sign in _STEPS
            inner = [] if is_change or sign == "sizeof" else list(self._effects(node, scope))
            if is_change or (is_choice and inner):
                yield c.Evaluation(self.expression(node, scope), span=self.parser.span(node))
            else:
                yield from inner

    def _declaration(self, node: Any, scope: Scope) -> c.Statement | None:
        if (symbol := self.declare(node, scope, may_infer=True)) is None:
            return None
        symbol.initial = node.init and self.initialiser(node.init, symbol, scope)
        if symbol.storage is c.Storage.STATIC:
            self.outside.append(symbol)
            self.statics.append(symbol)
            return None
        return c.Declaration(symbol, symbol.initial, span=self.parser.span(node))

    def _for(self, node: Any, scope: Scope) -> c.For:
        span = self.parser.keyword(node)
        start = self.statement(node.init, scope) if node.init else c.Sequence((), span=span)
        always = c.Literal(1, Scalar.I32, span=span)
        test = self.expression(node.cond, scope) if node.cond else always
        listed = node.next.exprs if isinstance(node.next, c_ast.ExprList) else [node.next]
        steps = tuple(self.expression(each, scope) for each in listed if each)
        return c.For(start, test, steps, self.statement(node.stmt, scope), span=span)

    def _call(self, node: Any, scope: Scope) -> c.Call:
        span, written = self.parser.span(node), node.name.name
        name = written.removeprefix(QUALIFIED).removeprefix(OVERLOADED)
        own = None if written.startswith(QUALIFIED) else self.lookup(name, scope)
        function = own or (name if name in library.NAMES else name.removeprefix("__builtin_"))
        if isinstance(function, c.Function) and function.body is None:
            hint = "Fill a table in a loop, from the smallest subproblem up."
            raise SpecError("recursion is not supported", span, hint)
        if not isinstance(function, c.Function) and function not in library.NAMES:
            raise SpecError(
                f"`{name}` is neither defined in this file nor a supported part of math.h",
                self.parser.span(node.name),
                PORTABLE if name.startswith("__builtin_") else _UNDEFINED,
            )
        arguments = tuple(self.expression(each, scope) for each in node.args or ())
        callee = function if isinstance(function, c.Function) else str(function)
        return c.Call(callee, arguments, name != written, span=span)


def _with_steps_apart(
    body: c.Statement, test: c.Expression
) -> tuple[c.Statement, tuple[c.Expression, ...]]:
    """A `while` that ends by changing what it tests is the `for` with that step."""
    statements = body.statements if isinstance(body, c.Sequence) else (body,)
    own = {each.symbol for each in c.parts(body) if isinstance(each, c.Declaration)}
    steps: tuple[c.Expression, ...] = ()
    for node in () if c.Continue in c.jumps(body) else reversed(statements):
        match node:
            case c.Evaluation(c.Assignment(c.Name(symbol)) as step) if not own & c.mentioned(step):
                steps = (step, *steps)
                if symbol in c.mentioned(test):
                    return c.Sequence(statements[: -len(steps)], span=body.span), steps
            case _:
                break
    return body, ()


def _is_void(node: Any) -> bool:
    match node:
        case c_ast.Cast(
            to_type=c_ast.Typename(type=c_ast.TypeDecl(type=c_ast.IdentifierType() as kind))
        ):
            return bool(kind.names == ["void"])
    return False


def _is_subscript(node: Any) -> bool:
    return isinstance(node, c_ast.ArrayRef) or (isinstance(node, c_ast.UnaryOp) and node.op == "*")
