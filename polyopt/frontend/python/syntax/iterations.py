"""Reads what a loop runs over: an array, a tuple, or a call such as `range` or `zip`."""

from __future__ import annotations

import ast
import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from polyopt.base.errors import Span, SpecError
from polyopt.base.operators import Op
from polyopt.frontend.python.capturing.capture import dotted
from polyopt.frontend.python.data import arrays, sizes, texts
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.arithmetic import apply
from polyopt.frontend.python.numbers.conversions import to_python_int
from polyopt.frontend.python.numbers.values import Value, constant, hull, integer, truth
from polyopt.frontend.python.state.bindings import leaves
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.refusals import not_iterable
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import (
    ONE,
    ZERO,
    Array,
    Formula,
    Static,
    Thing,
    describe,
    reject_none,
)
from polyopt.frontend.python.syntax.expressions import Expressions
from polyopt.frontend.python.syntax.ranges import Iteration, Range, by_turn, clamped, ranges_of
from polyopt.nest.walk import accesses


def iteration_of(expressions: Expressions, node: ast.expr) -> Iteration:
    context = expressions.context
    spot = Spot.of(context, node).part("iterated")
    if isinstance(node, ast.Call):
        function = callee(expressions, node)
        for known, read in _ITERATORS:
            if function is known:
                with context.visiting(node):
                    return read(_Call(expressions, node, spot))
    if isinstance(node, ast.Attribute) and node.attr == "flat":
        array = _array(spot, expressions.thing(node.value))
        return Iteration(ranges_of(array.shape), lambda at: arrays.element(array, at, spot.span))
    if isinstance(node, ast.List):
        return over(spot, expressions.things(node.elts))
    return over(spot, expressions.thing(node))


def is_iterator(expressions: Expressions, node: ast.expr) -> bool:
    """Whether it is a call such as `zip(...)`. Nothing is evaluated."""
    outside = expressions.context.frame.function.outside
    function = outside.get(dotted(node.func) or "") if isinstance(node, ast.Call) else None
    return any(function is known for known, _ in _ITERATORS)


def callee(expressions: Expressions, node: ast.Call) -> object:
    """What a name refers to. A method gives None, as its owner must not be evaluated twice."""
    outside = expressions.context.frame.function.outside
    if not (isinstance(node.func, ast.Name) or dotted(node.func) in outside):
        return None
    function = expressions.thing(node.func)
    return function.value if isinstance(function, Static) else None


def over(spot: Spot, thing: Thing) -> Iteration:
    if isinstance(thing, Static) and isinstance(thing.value, bytes):
        thing = tuple(map(constant, thing.value))
    if (text := texts.spelling(thing)) is not None:
        thing = tuple(map(texts.literal, text))
    if isinstance(thing, tuple):
        items = spot.context.hold(thing, "item", spot.site, spot.span)
        assert isinstance(items, tuple)
        ranges = ranges_of([constant(len(items))])
        return Iteration(ranges, lambda at: items[sizes.known(at[0]) or 0], len(items), True)
    array = _array(spot, thing)

    def item(at: Sequence[Value]) -> Thing:
        if isinstance(array, Array) and array.items:
            array.items.note_loop(array, spot.site)
        return arrays.item(array, at[0], spot.span)

    return Iteration(ranges_of([arrays.length(array)]), item, is_sequence=True)


def _array(spot: Spot, thing: Thing) -> Array | Formula:
    reject_none([thing], spot.span)
    held = spot.context.hold(thing, "row", spot.site, spot.span)
    if not isinstance(held, Array | Formula):
        raise not_iterable(describe(thing), spot.span)
    return held


@dataclass(frozen=True)
class _Call:
    expressions: Expressions
    node: ast.Call
    spot: Spot

    def arguments(self, least: int, most: int, *keywords: str) -> list[ast.expr]:
        """The positional ones."""
        if not least <= len(self.node.args) <= most or any(
            each.arg not in keywords for each in self.node.keywords
        ):
            name = self.spot.context.span(self.node.func).text
            message = f"these arguments of {name} are not supported"
            raise SpecError(message, self.spot.span, "Call it as Python's manual does.")
        return self.node.args

    def keyword(self, name: str) -> ast.expr | None:
        return next((each.value for each in self.node.keywords if each.arg == name), None)

    def iteration(self, node: ast.expr) -> Iteration:
        """Safe from whatever the later arguments and the loop do."""
        return iteration_of(self.expressions, node).held(Spot.of(self.spot.context, node))

    def bound(self, node: ast.expr) -> Value:
        return _python_int(self.expressions.thing(node), self.spot.context.span(node))


def _python_int(thing: Thing, span: Span) -> Value:
    value = arrays.whole_number(thing, "the argument of range", span)
    if value.affine is None:
        return to_python_int(value, span)
    low, high = hull(value.cases)
    if value.may_wrap:
        low, high = -(1 << 57), 1 << 57  # the bound is the value before any wrapping
    return integer(value.affine, low, high)


def _range(call: _Call) -> Iteration:
    bounds = list(map(call.bound, call.arguments(1, 3)))
    start, stop, step = (*[ZERO][len(bounds) - 1 :], *bounds, ONE)[:3]
    if known := sizes.known(step):
        return Iteration((Range(start, stop, known),), is_sequence=True)
    spot, span = call.spot, call.spot.span
    start, stop, step = (
        spot.size(*each) for each in ((start, "start"), (stop, "stop"), (step, "step"))
    )
    spot.require(truth(step), ValueError, "range() arg 3 must not be zero")
    behind = apply(Op.FLOORDIV, (apply(Op.SUB, (start, stop), span), step), span)
    count = spot.size(clamped(apply(Op.NEG, [behind], span)), "count")
    lowest, highest = hull(step.cases)
    way = Range(start, stop, 1 if lowest >= 0 else -1)
    bounds_ = way.bounds if lowest >= 0 or highest <= 0 else hull(start.cases + stop.cases)

    def item(at: Sequence[Value]) -> Value:
        return sizes.within(sizes.plus(start, sizes.times(at[0], step)), *bounds_)

    return Iteration(ranges_of([count]), item, is_sequence=True)


def _reversed(call: _Call) -> Iteration:
    span, forward = call.spot.span, iteration_of(call.expressions, *call.arguments(1, 1))
    if not forward.is_sequence:
        raise SpecError("this cannot be reversed", span, "Reverse the ranges or arrays inside it.")
    [own] = forward.ranges

    def plus(value: Value, amount: int) -> Value:
        return apply(Op.ADD, (value, constant(amount)), span)

    sign = 1 if own.step > 0 else -1
    last = plus(own.stop, -sign)
    if forward.unrolled is not None:
        return replace(forward, item=lambda at: forward.at([sizes.minus(last, at[0])]))
    if own.step != sign:
        distance = apply(Op.SUB, (last, own.start), span)
        last = apply(Op.SUB, (last, apply(Op.MOD, (distance, constant(own.step)), span)), span)
    return replace(forward, ranges=(Range(last, plus(own.start, -sign), -own.step),))


def _enumerate(call: _Call) -> Iteration:
    spot, given = call.spot, call.keyword("start")
    node, *rest = call.arguments(1, 1 if given else 2, "start")
    inner, given = call.iteration(node), given or next(iter(rest), None)
    first = spot.size(call.bound(given), "first") if given else ZERO

    def pair(at: Sequence[Value]) -> Thing:
        count = ZERO
        for own, counter in zip(inner.ranges, at, strict=True):
            before = ZERO if count is ZERO else sizes.times(count, own.count(spot.span))
            count = sizes.plus(before, own.turn(counter, spot.span))
        return apply(Op.ADD, (count, first), spot.span), inner.at(at)

    return replace(inner, item=pair, is_sequence=False)


def _zip(call: _Call) -> Iteration:
    spot = call.spot
    parts = [by_turn(call.iteration(each), spot.span) for each in call.arguments(1, 64, "strict")]
    counts = [each.ranges[0].stop for each in parts]
    if (strict := call.keyword("strict")) and sizes.known(call.expressions.number(strict)) != 0:
        hint = "Assert that the lengths are equal before the loop."
        raise SpecError("a strict zip is not supported", spot.span, hint)
    shortest = functools.reduce(functools.partial(sizes.untested, Op.MIN), counts)
    unrolled = min((each.unrolled for each in parts if each.unrolled is not None), default=None)
    return Iteration(ranges_of([shortest]), lambda at: tuple(p.at(at) for p in parts), unrolled)


def _ndindex(call: _Call) -> Iteration:
    spot, shape = call.spot, call.expressions.things(call.arguments(0, 64))
    if len(shape) == 1 and isinstance(shape[0], tuple):
        shape = shape[0]
    lengths = [spot.part(n).size(_python_int(x, spot.span), "stop") for n, x in enumerate(shape)]
    for at, each in enumerate(lengths):
        message = "negative dimensions are not allowed"
        spot.part(at).require(sizes.expected(sizes.at_most(ZERO, each)), ValueError, message)
    return Iteration(ranges_of(lengths), tuple)


def _ndenumerate(call: _Call) -> Iteration:
    array, span = _array(call.spot, call.expressions.thing(call.arguments(1, 1)[0])), call.spot.span
    return Iteration(
        ranges_of(array.shape), lambda at: (tuple(at), arrays.element(array, at, span))
    )


def _product(call: _Call) -> Iteration:
    """Python takes all the items first, which an array's elements would have to be copied for."""
    spot, repeat = call.spot, call.keyword("repeat")
    parts = [_snapshot(call, each) for each in call.arguments(0, 64, "repeat")]
    times = sizes.known(call.bound(repeat)) if repeat else 1
    if times is None or not 0 <= times <= 64:
        hint = "Write one `for` loop for each variable."
        raise SpecError("`repeat` must be a small constant", spot.span, hint)
    parts *= times

    def item(at: Sequence[Value]) -> Thing:
        rest = iter(at)
        return tuple(each.at([*itertools.islice(rest, len(each.ranges))]) for each in parts)

    return Iteration(functools.reduce(operator.add, (each.ranges for each in parts), ()), item)


def _snapshot(call: _Call, node: ast.expr) -> Iteration:
    """A factor of a product, whose items cannot change while it runs."""
    context, found = call.spot.context, call.iteration(node)
    spot = Spot.of(context, node).part("factor")
    if found.unrolled is not None:
        items = [found.at([constant(at)]) for at in range(found.unrolled)]
        numbers = [each for each in items if isinstance(each, Value)]
        if len(numbers) == len(items) and len(found.ranges) == 1:
            return Iteration(found.ranges, lambda at: _picked(numbers, at[0], spot.span))
    elif not _reads_arrays(found, context):
        return found
    hint = "Give it ranges or tuples of numbers, or write one `for` loop for each variable."
    raise SpecError("itertools.product cannot run over this", spot.span, hint)


def _picked(numbers: Sequence[Value], place: Value, span: Span) -> Value:
    chosen = numbers[-1] if numbers else ZERO
    for at in reversed(range(len(numbers) - 1)):
        chosen = wrapping.select(sizes.equal(place, constant(at)), numbers[at], chosen, span)
    return chosen


def _reads_arrays(iteration: Iteration, context: Context) -> bool:
    _, sample = context.collect(lambda: iteration.at([each.start for each in iteration.ranges]))
    values = (each for each in leaves(sample) if isinstance(each, Value))
    return any(each.subscripts for value in values for each in accesses(value.expr))


_ITERATORS: list[tuple[object, Callable[[_Call], Iteration]]] = [
    (range, _range),
    (reversed, _reversed),
    (enumerate, _enumerate),
    (zip, _zip),
    (np.ndindex, _ndindex),
    (np.ndenumerate, _ndenumerate),
    (itertools.product, _product),
]
