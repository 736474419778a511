"""Translates expressions. Any statements that one needs first go into the current block."""

from __future__ import annotations

import ast
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from polyopt.base.errors import Span, SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.python import arrays, library, wrapping
from polyopt.frontend.python.arithmetic import apply
from polyopt.frontend.python.capture import Function, Table, Unusable, dotted
from polyopt.frontend.python.comparisons import compare
from polyopt.frontend.python.context import Context
from polyopt.frontend.python.conversions import to_python_int
from polyopt.frontend.python.refusals import unsupported
from polyopt.frontend.python.things import Array, Static, Thing, describe, number, operand
from polyopt.frontend.python.values import Value, boolean, by_case, constant, truth
from polyopt.nest.ir import Expr, type_of

_BINARY: dict[type[ast.AST], Op] = {
    ast.Add: Op.ADD,
    ast.Sub: Op.SUB,
    ast.Mult: Op.MUL,
    ast.Div: Op.DIV,
    ast.FloorDiv: Op.FLOORDIV,
    ast.Mod: Op.MOD,
    ast.Pow: Op.POW,
    ast.LShift: Op.SHL,
    ast.RShift: Op.SHR,
    ast.BitAnd: Op.AND,
    ast.BitOr: Op.OR,
    ast.BitXor: Op.XOR,
}
_COMPARISONS: dict[type[ast.AST], Op] = {
    ast.Lt: Op.LT,
    ast.LtE: Op.LE,
    ast.Gt: Op.GT,
    ast.GtE: Op.GE,
    ast.Eq: Op.EQ,
    ast.NotEq: Op.NE,
}
_TYPE_NAMES = frozenset(scalar.value for scalar in Scalar)


class Expressions(ABC):
    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def inline(self, helper: Function, call: library.Call) -> Thing:
        """The result of a helper, whose body has statements."""

    def number(self, node: ast.expr) -> Value:
        return number(self.thing(node), self.context.span(node))

    def operand(self, node: ast.expr) -> Value:
        return operand(self.thing(node), self.context.span(node))

    def condition(self, node: ast.expr) -> Expr:
        """The truth of an expression, for which the types of `and` and `or` do not matter."""
        if not isinstance(node, ast.BoolOp):
            return truth(self.number(node))
        with self.context.visiting(node):
            return truth(self._junction(node, node.values, lambda n: boolean(self.condition(n))))

    def thing(self, node: ast.expr, name: str = "array") -> Thing:
        """`name` is what to call an array that the expression makes."""
        context, span = self.context, self.context.span(node)
        with context.visiting(node):
            match node:
                case ast.Constant(value):
                    return self.outside(value, span)
                case ast.Name(local) if local in context.frame.function.definition.local_names:
                    return context.read(local, span)
                case ast.Name() | ast.Attribute() if dotted(node) in context.frame.function.outside:
                    return self.outside(context.frame.function.outside[dotted(node) or ""], span)
                case ast.Attribute(owner, attribute):
                    return self._attribute(self.thing(owner), attribute, span)
                case ast.Tuple(items):
                    return tuple(self.thing(item) for item in items)
                case ast.Subscript():
                    found = self.element(node)
                    return arrays.load(found, span) if isinstance(found, Array) else found
                case ast.BinOp(op=ast.MatMult() as operator):
                    raise unsupported(operator, span)
                case ast.BinOp(left, operator, right):
                    return self.binary(operator, self.operand(left), self.operand(right), span)
                case ast.UnaryOp(ast.Not(), inner):
                    return boolean(build.negate(self.condition(inner)))
                case ast.UnaryOp(ast.UAdd(), inner):
                    return _positive(self.number(inner), span)
                case ast.UnaryOp(operator, inner):
                    op = Op.NEG if isinstance(operator, ast.USub) else Op.NOT
                    return apply(op, [self.operand(inner)], span)
                case ast.BoolOp(_, operands):
                    return self._junction(node, operands, self.number)
                case ast.Compare(left):
                    return self._chain(node, self.thing(left), 0)
                case ast.IfExp(test, then, otherwise):
                    return context.choose(
                        self.condition(test),
                        lambda: self.thing(then),
                        lambda: self.thing(otherwise),
                        context.site(node),
                        span,
                    )
                case ast.Call():
                    return self._call(node, name)
            raise unsupported(node, span)

    def outside(self, value: object, span: Span) -> Thing:
        match value:
            case Unusable(message, hint):
                raise SpecError(message, span, hint)
            case Table(name):
                return self.context.tables[name]
            case tuple():
                return tuple(self.outside(each, span) for each in value)
            case np.generic() if value.dtype.name in _TYPE_NAMES:
                return constant(value)
            case bool() | int() | float():
                return constant(value)
        return Static(value)

    def binary(self, operator: ast.operator, left: Value, right: Value, span: Span) -> Value:
        if type(operator) not in _BINARY:
            raise unsupported(operator, span)
        return apply(_BINARY[type(operator)], (left, right), span)

    def element(self, node: ast.Subscript) -> Thing:
        """What a subscript picks out. The element of an array is not yet read."""
        span = self.context.span(node)
        owner = self.thing(node.value)
        if isinstance(owner, Array):
            indices = self.thing(node.slice)
            for index in indices if isinstance(indices, tuple) else [indices]:
                owner = arrays.subscript(self.context, owner, index, span)
            return owner
        items = _items(owner)
        if items is None:
            hint = "Pass an array with an axis for each subscript."
            raise SpecError(f"{describe(owner)} cannot be subscripted", span, hint)
        position = arrays.whole_number(self.thing(node.slice), "a subscript", span).affine
        if position is None or not position.is_constant:
            hint = "Bind the table to a name outside the kernel, and subscript that name."
            raise SpecError("the subscript of this tuple must be a constant", span, hint)
        if not -len(items) <= position.constant < len(items):
            hint = f"Its length is {len(items)}."
            raise SpecError(f"{self.context.span(node.value).text} has no such item", span, hint)
        return items[position.constant]

    def _attribute(self, owner: Thing, name: str, span: Span) -> Thing:
        match owner:
            case Array():
                return arrays.attribute(owner, name, span)
            case Static(np.iinfo() | np.finfo() | np.dtype() as value) if hasattr(value, name):
                return self.outside(getattr(value, name), span)
        hint = "Bind its value to a name outside the kernel, or pass it as an argument."
        raise SpecError(f"the attribute {name} of {describe(owner)} is not supported", span, hint)

    def _junction(
        self, node: ast.BoolOp, operands: Sequence[ast.expr], evaluate: Callable[[ast.expr], Value]
    ) -> Value:
        first = evaluate(operands[0])
        if len(operands) == 1:
            return first

        def rest() -> Value:
            with self.context.visiting(node):
                return self._junction(node, operands[1:], evaluate)

        return self._short_circuit(first, rest, isinstance(node.op, ast.Or), operands[0])

    def _short_circuit(
        self, first: Value, rest: Callable[[], Value], is_or: bool, node: ast.expr
    ) -> Value:
        """`first or rest()`, or `first and rest()`."""
        span, site, test = self.context.span(node), self.context.site(node, "or"), truth(first)
        if type_of(first.expr) is Scalar.BOOL and first.cases:
            cases = tuple(replace(case, low=int(is_or), high=int(is_or)) for case in first.cases)
            first = replace(boolean(constant(is_or).expr, cases), tag=first.tag)
        sides = (lambda: first, rest) if is_or else (rest, lambda: first)
        return number(self.context.choose(test, *sides, site, span), span)

    def _chain(self, node: ast.Compare, left: Thing, position: int) -> Value:
        operator, other = node.ops[position], node.comparators[position]
        if isinstance(operator, ast.In | ast.NotIn) and isinstance(other, ast.List | ast.Set):
            right: Thing = tuple(self.thing(item) for item in other.elts)
        else:
            right = self.thing(other)
        result = _relate(operator, left, right, self.context.span(node))
        if position + 1 == len(node.ops):
            return result

        def rest() -> Value:
            with self.context.visiting(node):
                return self._chain(node, right, position + 1)

        return self._short_circuit(result, rest, False, other)

    def _call(self, node: ast.Call, name: str) -> Thing:
        function = self.thing(node.func)
        if not isinstance(function, Static):
            hint = "Subscript an array with square brackets."
            raise SpecError(f"{describe(function)} cannot be called", self.context.span(node), hint)
        # A list is as good as a tuple for a shape, or for the operands of `min`.
        positional = tuple(
            tuple(map(self.thing, each.elts)) if isinstance(each, ast.List) else self.thing(each)
            for each in node.args
        )
        keywords = {}
        for keyword in node.keywords:
            if keyword.arg is None:
                raise unsupported(keyword, self.context.span(keyword.value))
            keywords[keyword.arg] = self.thing(keyword.value)
        call = library.Call(self.context, node, function.value, positional, keywords, name)
        if isinstance(function.value, Function):
            return self.inline(function.value, call)
        return library.call(call)


def _items(thing: Thing) -> tuple[Thing, ...] | None:
    match thing:
        case tuple():
            return thing
        case Static(bytes(data)):
            return tuple(map(constant, data))
    return None


def _positive(value: Value, span: Span) -> Value:
    if all(case.scalar is not Scalar.BOOL for case in value.cases):
        return value
    if any(case.scalar is Scalar.BOOL and not case.weak for case in value.cases):
        raise SpecError("`+` is not defined for np.bool", span, "Convert with int() first.")
    return by_case(
        [value], lambda v: to_python_int(v, span) if type_of(v.expr) is Scalar.BOOL else v, span
    )


def _relate(operator: ast.cmpop, left: Thing, right: Thing, span: Span) -> Value:
    negated = isinstance(operator, ast.IsNot | ast.NotIn | ast.NotEq)
    match operator, left, right:
        case (ast.Is() | ast.IsNot(), _, Static(None)):
            return constant((isinstance(left, Static) and left.value is None) != negated)
        case (ast.Is() | ast.IsNot(), _, _):
            raise unsupported(operator, span)
        case (ast.Eq() | ast.NotEq(), Static(str(first)), Static(str(second))):
            return constant((first == second) != negated)
        case (ast.In() | ast.NotIn(), _, _):
            if not (items := _items(right)):
                hint = "Write a loop, or look the value up in a table of bools."
                raise SpecError("`in` needs a tuple of numbers or a bytes constant", span, hint)
            value = number(left, span)
            tests = [compare(Op.EQ, value, number(item, span), span) for item in items]
            found = functools.reduce(
                lambda a, b: apply(Op.OR, (a, b), span), (boolean(truth(test)) for test in tests)
            )
            return boolean(build.negate(found.expr)) if negated else found
    sides = wrapping.compared(operand(left, span), operand(right, span))
    return compare(_COMPARISONS[type(operator)], *sides, span)
