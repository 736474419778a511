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
from polyopt.frontend.python.capturing.capture import Function, Table, Unusable, dotted
from polyopt.frontend.python.capturing.forms import fields_of
from polyopt.frontend.python.data import arrays, formulas, sizes, texts, tuples
from polyopt.frontend.python.data.assignments import Picked
from polyopt.frontend.python.data.views import Slice
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.arithmetic import apply
from polyopt.frontend.python.numbers.comparisons import compare
from polyopt.frontend.python.numbers.conversions import to_python_int
from polyopt.frontend.python.numbers.values import Value, boolean, by_case, constant, truth
from polyopt.frontend.python.numbers.wrapping import used
from polyopt.frontend.python.operations import array_calls, indexing, library, shapes, stores
from polyopt.frontend.python.operations.inlining import Caller, at_span
from polyopt.frontend.python.operations.parameters import named_tuple
from polyopt.frontend.python.routines import algebra, building, reductions
from polyopt.frontend.python.state.bindings import leaves
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.refusals import unsupported
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import (
    NONE,
    Array,
    Formula,
    Static,
    Thing,
    describe,
    is_none,
    like,
    number,
    operand,
    reject_none,
    unsuitable,
)
from polyopt.nest import walk
from polyopt.nest.ir import Const, Expr, Node, Resize, type_of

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

    @abstractmethod
    def in_order(self, node: ast.expr, thing: Thing) -> Thing:
        """The value of a node, held if another part of its statement may change it."""

    def things(self, nodes: Sequence[ast.expr]) -> tuple[Thing, ...]:
        """The items of a tuple, or arguments, with any `*` undone."""
        found: list[Thing] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                found.append(self.thing(node))
            elif isinstance(items := self.thing(node.value), tuple):
                found += items
            else:
                raise unsupported(node, self.context.span(node))
        return tuple(found)

    def number(self, node: ast.expr) -> Value:
        return number(self.thing(node), self.context.span(node))

    def operand(self, node: ast.expr) -> Value:
        return operand(self.thing(node), self.context.span(node))

    def condition(self, node: ast.expr) -> Expr:
        """The truth of an expression, for which the types of `and` and `or` do not matter."""
        if not isinstance(node, ast.BoolOp):
            thing, span = self.thing(node), self.context.span(node)
            if formulas.is_numpys(thing):
                thing = self.caller(node).part("truth").run(building.item, thing)
            test = texts.truth_of(thing, span) or truth(number(thing, span))
            if isinstance(test, Const):
                self._evaluate(thing, node)
            return test
        with self.context.visiting(node):
            found = self._junction(node, node.values, lambda n: boolean(self.condition(n)))
            return truth(number(found, self.context.span(node)))

    def _evaluate(self, thing: Thing, node: ast.expr) -> None:
        """For a test whose outcome is known without it. Only its fault ends `while s[i]: ...`."""
        for at, each in enumerate(() if self.context.in_routine else leaves(thing)):
            if isinstance(each, Value) and walk.can_fault(each.expr):
                site = self.context.site(node, "unused", at)
                self.context.hold(each, "unused", site, self.context.span(node))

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
                    return self.things(items)
                case ast.Subscript():
                    return self._subscript_of(node, self._in_memory(self.thing(node.value), node))
                case ast.Slice(start, stop, step):
                    parts = (self.thing(each) if each else NONE for each in (start, stop, step))
                    given = (None if is_none(each) else each for each in parts)
                    return Static(Slice(*given), "a slice")
                case ast.BinOp(left, operator, right):
                    return self.binary(node, operator, self.thing(left), self.thing(right))
                case ast.UnaryOp(ast.Not(), inner):
                    return boolean(build.negate(self.condition(inner)))
                case ast.UnaryOp(ast.UAdd(), inner):
                    return self._each(node, lambda v: _positive(used(v), span), self.thing(inner))
                case ast.UnaryOp(operator, inner):
                    op = Op.NEG if isinstance(operator, ast.USub) else Op.NOT
                    return self._each(node, lambda v: apply(op, [v], span), self.thing(inner))
                case ast.BoolOp(_, operands):
                    return self._junction(node, operands, self.thing)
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
                return like(value, (self.outside(each, span) for each in value))
            case str():
                return texts.literal(str.__str__(value))
            case np.generic() if value.dtype.name in _TYPE_NAMES:
                return constant(value)
            case bool() | int() | float():
                return constant(value)
        return Static(value)

    def caller(self, node: ast.expr, name: str = "array") -> Caller:
        return Caller(Spot.of(self.context, node), node, self.inline, name)

    def binary(
        self, node: ast.expr | ast.AugAssign, operator: ast.operator, left: Thing, right: Thing
    ) -> Thing:
        span = self.context.span(node)
        if isinstance(operator, ast.MatMult) and isinstance(node, ast.expr):
            return self.caller(node, "product").run(algebra.matmul, left, right)
        if type(operator) not in _BINARY:
            raise unsupported(operator, span)
        if isinstance(left, tuple) and isinstance(right, tuple) and isinstance(operator, ast.Add):
            return left + right
        if isinstance(operator, ast.Pow) and indexing.is_mask(left) and formulas.is_numpys(left):
            hint = "Convert it first, with .astype()."
            raise SpecError("the type of a power of an array of bools varies in NumPy", span, hint)
        return self._each(node, lambda *v: apply(_BINARY[type(operator)], v, span), left, right)

    def _each(
        self, node: ast.expr | ast.stmt, compute: Callable[..., Value], *things: Thing
    ) -> Thing:
        """An operator, on numbers or on each element of arrays."""
        reject_none(things, span := self.context.span(node))
        if not any(map(formulas.is_numpys, things)):
            return compute(*(operand(each, span) for each in things))
        spot = Spot.of(self.context, node)
        return formulas.elementwise(spot, compute, shapes.as_arrays(spot, things))

    def store(self, target: ast.Subscript, thing: Thing, span: Span) -> None:
        stores.store(self.caller(target), *self._target(target), thing, span)

    def update(self, node: ast.AugAssign, target: Array | Picked | None = None) -> None:
        """An operator such as `+=` on a subscript, or on the array that is given."""
        caller, span = self.caller(node.target), self.context.span(node)
        if target is None:
            assert isinstance(node.target, ast.Subscript)
            target = indexing.select(caller, *self._target(node.target))
        stores.update(
            caller,
            target,
            lambda old: self.binary(
                node, node.op, self.in_order(node.target, old), self.thing(node.value)
            ),
            span,
        )

    def _target(self, node: ast.Subscript) -> tuple[Array, tuple[Thing, ...]]:
        owner = self._in_memory(self.thing(node.value), node)
        if not isinstance(owner, Array):
            hint = "Make it an array with np.zeros."
            message = f"{describe(owner)} cannot be changed"
            raise unsuitable(owner, message, self.context.span(node), hint, TypeError)
        return owner, self._indices(node)

    def _indices(self, node: ast.Subscript) -> tuple[Thing, ...]:
        found = self.thing(node.slice)
        return (
            shapes.as_arrays(Spot.of(self.context, node), found)
            if isinstance(found, tuple)
            else (found,)
        )

    def _in_memory(self, thing: Thing, node: ast.expr) -> Thing:
        if not isinstance(thing, Formula):
            return thing
        return self.context.hold(thing, "array", self.context.site(node), self.context.span(node))

    def _subscript_of(self, node: ast.Subscript, owner: Thing) -> Thing:
        caller = self.caller(node)
        if isinstance(owner, Array | Formula):
            return indexing.read(caller, owner, self._indices(node))
        return tuples.subscripted(owner, self.thing(node.slice), caller.spot, node)

    def _attribute(self, owner: Thing, name: str, span: Span) -> Thing:
        match owner:
            case Array() | Formula() | Value():
                return array_calls.method(owner, name) or arrays.attribute(owner, name, span)
            case tuple() if name in (fields := fields_of(type(owner))):
                return owner[fields.index(name)]
            case Static(np.iinfo() | np.finfo() | np.dtype() as value) if hasattr(value, name):
                return self.outside(getattr(value, name), span)
        hint = "Bind its value to a name outside the kernel, or pass it as an argument."
        message = f"the attribute {name} of {describe(owner)} is not supported"
        raise unsuitable(owner, message, span, hint, AttributeError)

    def _junction(
        self, node: ast.BoolOp, operands: Sequence[ast.expr], evaluate: Callable[[ast.expr], Thing]
    ) -> Thing:
        first = evaluate(operands[0])
        if len(operands) == 1:
            return used(first) if isinstance(first, Value) else first

        def rest() -> Thing:
            with self.context.visiting(node):
                return self._junction(node, operands[1:], evaluate)

        return self._short_circuit(first, rest, isinstance(node.op, ast.Or), operands[0])

    def _short_circuit(
        self, first: Thing, rest: Callable[[], Thing], is_or: bool, node: ast.expr
    ) -> Thing:
        """`first or rest()`, or `first and rest()`."""
        span, site = self.context.span(node), self.context.site(node, "or")
        if (test := texts.truth_of(first, span)) is None:
            test = truth(first := number(first, span))
        if isinstance(test, Const):
            self._evaluate(first, node)
        if isinstance(first, Value) and type_of(first.expr) is Scalar.BOOL and first.cases:
            cases = tuple(replace(case, low=int(is_or), high=int(is_or)) for case in first.cases)
            first = replace(boolean(constant(is_or).expr, cases), tag=first.tag)
        sides = (lambda: first, rest) if is_or else (rest, lambda: first)
        return self.context.choose(test, *sides, site, span)

    def _chain(self, node: ast.Compare, left: Thing, position: int) -> Thing:
        operator, other = node.ops[position], node.comparators[position]
        if isinstance(operator, ast.In | ast.NotIn) and isinstance(other, ast.List | ast.Set):
            right: Thing = tuple(self.thing(item) for item in other.elts)
        else:
            right = self.thing(other)
        span = self.context.span(node)
        if isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            reject_none((left, right), span)
        elif isinstance(operator, ast.In | ast.NotIn):
            reject_none([right], span)
        result = self._related(other, operator, left, right, node)
        if isinstance(result, Value) and isinstance(result.expr, Const):
            self._evaluate((left, right), other)
        if position + 1 == len(node.ops):
            return result

        def rest() -> Value:
            with self.context.visiting(node):
                return number(self._chain(node, right, position + 1), span)

        return self._short_circuit(number(result, span), rest, False, other)

    def _related(
        self, at: ast.expr, operator: ast.cmpop, left: Thing, right: Thing, node: ast.expr
    ) -> Thing:
        span = self.context.span(node)
        spot = Spot(self.context, self.context.site(at, "compared"), span)
        if isinstance(operator, ast.In | ast.NotIn) and formulas.is_array(right):
            if not isinstance(left, Value | Static):
                hint = "Write a loop that compares each part or row with it."
                raise SpecError(f"`in` cannot look for {describe(left)} here", span, hint)
            caller = Caller(spot, node, self.inline)
            found = truth(number(caller.run(reductions.contains, right, left), span))
            return boolean(found if isinstance(operator, ast.In) else build.negate(found))
        if type(operator) in _COMPARISONS and any(map(formulas.is_numpys, (left, right))):
            test = functools.partial(compare, _COMPARISONS[type(operator)], span=span)
            return formulas.elementwise(spot, test, shapes.as_arrays(spot, (left, right)))
        return _relate(operator, left, right, span)

    def _call(self, node: ast.Call, name: str) -> Thing:
        reject_none([function := self.thing(node.func)], self.context.span(node))
        if not isinstance(function, Static):
            hint = "Subscript an array with square brackets."
            raise SpecError(f"{describe(function)} cannot be called", self.context.span(node), hint)
        return self._called(node, function, name)

    @abstractmethod
    def _argument(self, node: ast.expr, callee: object) -> Thing:
        """As the callee takes it."""

    def _called(self, node: ast.Call, function: Static, name: str) -> Thing:
        positional: tuple[Thing, ...] = ()
        block, start = self.context.block, len(self.context.block)
        for each in node.args:
            is_many = isinstance(each, ast.Starred)
            positional += (
                self.things([each]) if is_many else (self._argument(each, function.value),)
            )
        keywords = {}
        for keyword in node.keywords:
            if keyword.arg is None:
                raise unsupported(keyword, self.context.span(keyword.value))
            keywords[keyword.arg] = self._argument(keyword.value, function.value)
        _require_steady(positional, block[start:], self.context.span(node))
        call = library.Call(self.context, node, function.value, positional, keywords, name)
        if isinstance(function.value, type) and fields_of(function.value):
            return named_tuple(call, lambda value: self.outside(value, call.span))
        if not isinstance(helper := function.value, Function):
            return array_calls.call(self.caller(node, name), call)
        return self.inline(at_span(helper, call.span) if self.context.in_routine else helper, call)


def _require_steady(arguments: Sequence[Thing], needed: Sequence[Node], span: Span) -> None:
    """NumPy's view of a list has the length that it had when it was named."""
    read = {a.variable for each in arguments if isinstance(each, Formula) for a in each.reads}
    for node in walk.nodes(tuple(needed)):
        if isinstance(node, Resize) and node.keeps and node.target.variable in read:
            hint = "Compute that argument first, in a statement of its own."
            raise SpecError(
                "an argument changes the length of a list that another reads", span, hint
            )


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
        case (ast.Is() | ast.IsNot(), _, _) if is_none(left) or is_none(right):
            return constant((is_none(left) == is_none(right)) != negated)
        case (ast.Is() | ast.IsNot(), Static(first), Static(second)):
            return constant((first is second) != negated)
        case (ast.Is() | ast.IsNot(), _, _):
            raise unsupported(operator, span)
        case (ast.Eq() | ast.NotEq(), tuple(ones), tuple(others)):
            pairs = (
                texts.relation(ast.Eq(), a, b, {}, span) or _relate(ast.Eq(), a, b, span)
                for a, b in zip(ones, others, strict=False)
            )
            same = sizes.all_of(map(truth, pairs)) if len(ones) == len(others) else build.FALSE
            return boolean(build.negate(same) if negated else same)
        case (ast.In() | ast.NotIn(), _, _):
            if not (items := tuples.items_of(right)):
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
