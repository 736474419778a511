"""What a loop runs over: some nested ranges, and the item at each place in them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from polyopt.base.errors import Span
from polyopt.base.operators import Op
from polyopt.frontend import build
from polyopt.frontend.python.data import sizes
from polyopt.frontend.python.numbers.arithmetic import apply
from polyopt.frontend.python.numbers.values import Value, constant, hull
from polyopt.frontend.python.state.refusals import not_iterable
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import ONE, ZERO, Thing
from polyopt.nest.ir import Expr


@dataclass(frozen=True)
class Range:
    """Of Python ints."""

    start: Value
    stop: Value
    step: int = 1

    def count(self, span: Span) -> Value:
        if self.step == 1 and sizes.known(self.start) == 0:
            return clamped(self.stop)
        ends = (self.stop, self.start) if self.step > 0 else (self.start, self.stop)
        distance, stride = apply(Op.SUB, ends, span), abs(self.step)
        if stride > 1:
            distance = apply(Op.ADD, (distance, constant(stride - 1)), span)
            distance = apply(Op.FLOORDIV, (distance, constant(stride)), span)
        return clamped(distance)

    def at(self, turn: Value) -> Value:
        return self.inside(sizes.plus(self.start, sizes.times(constant(self.step), turn)))

    def turn(self, counter: Value, span: Span) -> Value:
        distance = (
            counter if sizes.known(self.start) == 0 else apply(Op.SUB, (counter, self.start), span)
        )
        if self.step != 1:
            distance = apply(Op.FLOORDIV, (distance, constant(self.step)), span)
        return sizes.within(distance, 0, hull(distance.cases)[1]) if distance.cases else distance

    @property
    def bounds(self) -> tuple[int, int]:
        """On the ints in it."""
        first, stop = hull(self.start.cases), hull(self.stop.cases)
        low, high = (first[0], stop[1] - 1) if self.step > 0 else (stop[0] + 1, first[1])
        return low, max(low, high)

    def inside(self, value: Value) -> Value:
        return value if sizes.known(value) is not None else sizes.within(value, *self.bounds)

    @property
    def is_filled(self) -> Expr:
        small, large = (self.start, self.stop) if self.step > 0 else (self.stop, self.start)
        return build.negate(sizes.at_most(large, small))

    def held(self, spot: Spot) -> Range:
        return replace(
            self, start=spot.size(self.start, "start"), stop=spot.size(self.stop, "stop")
        )


@dataclass(frozen=True)
class Iteration:
    """With `unrolled`, the first range counts to at most that, and items need constant places."""

    ranges: tuple[Range, ...]
    item: Callable[[Sequence[Value]], Thing] | None = None  # None for the int of the one range
    unrolled: int | None = None
    is_sequence: bool = False

    def at(self, counters: Sequence[Value]) -> Thing:
        return counters[0] if self.item is None else self.item(counters)

    def held(self, spot: Spot) -> Iteration:
        return replace(self, ranges=tuple(r.held(spot.part(n)) for n, r in enumerate(self.ranges)))


def ranges_of(shape: Sequence[Value]) -> tuple[Range, ...]:
    return tuple(Range(ZERO, length) for length in shape)


def clamped(count: Value) -> Value:
    return count if hull(count.cases)[0] >= 0 else sizes.untested(Op.MAX, count, ZERO)


def by_turn(iteration: Iteration, span: Span) -> Iteration:
    """The same over one range, which starts at 0 and has a step of 1."""
    if iteration.unrolled is not None and len(iteration.ranges) > 1:
        raise not_iterable("this", span)
    counts = [each.count(span) for each in iteration.ranges]

    def item(at: Sequence[Value]) -> Thing:
        turn, turns = at[0], []
        for count in counts[:0:-1]:
            divisor = sizes.untested(Op.MAX, count, ONE)
            turns.append(sizes.untested(Op.MOD, turn, divisor))
            turn = sizes.untested(Op.FLOORDIV, turn, divisor)
        return iteration.at(list(map(Range.at, iteration.ranges, [turn, *turns[::-1]])))

    total = functools.reduce(lambda a, b: apply(Op.MUL, (a, b), span), counts or [ONE])
    return Iteration(ranges_of([total]), item, iteration.unrolled)
