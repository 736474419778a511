"""Works out what a `for` statement iterates over, and emits the loop."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

from polyopt.base.errors import Span, SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build, limits
from polyopt.frontend.python import arrays
from polyopt.frontend.python.arithmetic import apply
from polyopt.frontend.python.cases import Case
from polyopt.frontend.python.conversions import to_python_int
from polyopt.frontend.python.expressions import Expressions
from polyopt.frontend.python.refusals import not_iterable
from polyopt.frontend.python.things import Array, Static, Thing, describe, number
from polyopt.frontend.python.values import Value, constant, hull, integer
from polyopt.nest import affine as af
from polyopt.nest.ir import COEFFICIENT_LIMIT, Access, DataLoop, Loop, Role, Variable


@dataclass(frozen=True)
class Iteration:
    """A range of Python ints, and what the loop's target is given for each of them."""

    start: Value
    stop: Value
    step: int
    item: Callable[[Value], Thing] | None = None  # None for the int itself

    def at(self, counter: Value) -> Thing:
        return counter if self.item is None else self.item(counter)


def emit_loop(
    expressions: Expressions, node: ast.For, body: Callable[[Thing], None], may_break: bool
) -> None:
    context = expressions.context
    span = context.span(node)
    limits.check_loop_depth(len(context.loops), span)
    iteration = _iteration(expressions, node.iter)
    start, stop, step = iteration.start, iteration.stop, iteration.step
    (first_low, first_high), (stop_low, stop_high) = hull(start.cases), hull(stop.cases)
    low, high = (first_low, stop_high - 1) if step > 0 else (stop_low + 1, first_high)
    high = max(low, high)
    runs = first_high < stop_low if step > 0 else first_low > stop_high
    name = _counter_name(node, iteration)

    def translate(variable: str, counter: Value) -> None:
        context.loops.append(variable)
        with context.repeating(node, runs):
            body(iteration.at(counter))
        context.loops.pop()

    is_regular = abs(step) <= COEFFICIENT_LIMIT and not may_break
    if start.affine is not None and stop.affine is not None and is_regular:
        name = context.names.loop(name, context.loops)
        block, _ = context.collect(lambda: translate(name, integer(af.affine(name), low, high)))
        bounds = context.as_size(start.affine), context.as_size(stop.affine)
        context.block += build.sink_flags(
            Loop(name, *bounds, step, tuple(block), span), context.webs.flags
        )
        return
    template = Variable(name, Scalar.I64, Role.LOCAL)
    variable = context.webs.declare(context.site(node), template, of_loop=True)
    context.counters.add(variable)
    counter = Value(Access(variable, (), span), (Case(Scalar.I64, True, low, high),))
    block, _ = context.collect(lambda: translate(variable.name, counter))
    first, last = (build.cast(bound.expr, Scalar.I64) for bound in (start, stop))
    for bound in (first, last):
        limits.check_expression(bound, span)
    context.block.append(DataLoop(variable, first, last, step, tuple(block), span))


def _counter_name(node: ast.For, iteration: Iteration) -> str:
    match node.target:
        case ast.Name(name):
            return name if iteration.item is None else f"{name}.at"
        case ast.Tuple([ast.Name(name), _]):
            return name
    return "i"


def _iteration(expressions: Expressions, node: ast.expr) -> Iteration:
    context = expressions.context
    span = context.span(node)
    function = expressions.thing(node.func) if isinstance(node, ast.Call) else None
    if isinstance(node, ast.Call) and isinstance(function, Static):
        arguments = node.args
        if function.value is range and 1 <= len(arguments) <= 3 and not node.keywords:
            return _range(expressions, arguments)
        if function.value is reversed and len(arguments) == 1 and not node.keywords:
            with context.visiting(node):
                return _reversed(_iteration(expressions, arguments[0]), span)
        if function.value is enumerate:
            arguments = arguments + [k.value for k in node.keywords if k.arg == "start"]
            if 1 <= len(arguments) <= 2 and len(arguments) == len(node.args) + len(node.keywords):
                with context.visiting(node):
                    return _enumerate(expressions, arguments, span)
        if any(function.value is each for each in (range, reversed, enumerate)):
            raise not_iterable("this", span)
        if function.value is zip:
            raise not_iterable("zip", span)
        for name in ("product", "combinations"):
            if function.value is getattr(itertools, name):
                raise not_iterable(f"itertools.{name}", span)
    thing = expressions.thing(node)
    if not isinstance(thing, Array):
        raise not_iterable(describe(thing), span)
    array = context.hold(thing, "row", context.site(node, "row"), span)
    assert isinstance(array, Array)

    return Iteration(constant(0), arrays.length(array), 1, lambda at: arrays.item(array, at, span))


def _bound(expressions: Expressions, node: ast.expr) -> Value:
    span = expressions.context.span(node)
    value = arrays.whole_number(expressions.thing(node), "the argument of range", span)
    if value.affine is None:
        return to_python_int(value, span)
    low, high = hull(value.cases)
    if value.may_wrap:
        low, high = -(1 << 57), 1 << 57  # the bound is the value before any wrapping
    return integer(value.affine, low, high)


def _range(expressions: Expressions, arguments: list[ast.expr]) -> Iteration:
    bounds = [_bound(expressions, argument) for argument in arguments]
    if len(bounds) == 1:
        return Iteration(constant(0), bounds[0], 1)
    step = bounds[2].affine if len(bounds) == 3 else af.affine(1)
    if step is None or not step.is_constant or step.constant == 0:
        raise SpecError(
            "the step of a range must be a constant other than 0",
            expressions.context.span(arguments[2]),
            "Count the steps instead: `for q in range(count): i = start + q * step`.",
        )
    return Iteration(bounds[0], bounds[1], step.constant)


def _reversed(forward: Iteration, span: Span) -> Iteration:
    def plus(value: Value, amount: int) -> Value:
        return apply(Op.ADD, (value, constant(amount)), span)

    sign = 1 if forward.step > 0 else -1
    last = plus(forward.stop, -sign)
    if forward.step != sign:
        distance = apply(Op.SUB, (last, forward.start), span)
        last = apply(Op.SUB, (last, apply(Op.MOD, (distance, constant(forward.step)), span)), span)
    return replace(forward, start=last, stop=plus(forward.start, -sign), step=-forward.step)


def _enumerate(expressions: Expressions, arguments: list[ast.expr], span: Span) -> Iteration:
    context = expressions.context
    inner = _iteration(expressions, arguments[0])
    first = _bound(expressions, arguments[1]) if len(arguments) == 2 else constant(0)
    held = context.hold((inner.start, first), "start", context.site(arguments[0], "start"), span)
    assert isinstance(held, tuple)
    start, first = (number(each, span) for each in held)

    def pair(counter: Value) -> Thing:
        distance = apply(Op.SUB, (counter, start), span)
        count = apply(Op.FLOORDIV, (distance, constant(inner.step)), span)
        return apply(Op.ADD, (count, first), span), inner.at(counter)

    return replace(inner, start=start, item=pair)
