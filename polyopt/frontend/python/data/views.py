"""Views of an array: slices, new axes, other orders of its axes, and other shapes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from polyopt.base.errors import SpecError
from polyopt.base.operators import Op
from polyopt.frontend.python.data import arrays, sizes
from polyopt.frontend.python.numbers.values import Value, constant
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import ONE, ZERO, Array, Axis, Shape, Thing
from polyopt.nest.ir import Expr


@dataclass(frozen=True)
class Slice:
    start: Thing | None
    stop: Thing | None
    step: Thing | None


def sliced(spot: Spot, array: Array, axis: int, cut: Slice) -> Array:
    """Bounds are clamped as in Python, but are not expected to need it."""

    def given(thing: Thing, name: str) -> Value:
        value = arrays.whole_number(thing, "a bound of a slice", spot.span)
        return spot.size(sizes.as_int(value, spot.context), name)

    if cut == Slice(None, None, None):
        return array
    own = array.axes[axis]
    step = ONE if cut.step is None else given(cut.step, "step")
    spot.require(sizes.expected(sizes.differs(step, ZERO)), ValueError, "slice step cannot be zero")
    forward = sizes.expected(sizes.at_most(ZERO, step))
    lower = sizes.choose(forward, ZERO, constant(-1))
    upper = sizes.plus(own.length, lower)

    def bound(thing: Thing | None, name: str, ends: tuple[Value, Value]) -> Value:
        if thing is None:
            return sizes.choose(forward, *ends)
        value = given(thing, f"{name}.given")
        from_start = sizes.capped(sizes.not_negative(value), upper, Op.MIN)
        from_end = sizes.capped(sizes.plus(sizes.negative(value), own.length), lower, Op.MAX)
        return spot.size(sizes.choose(_counts_from_start(value), from_start, from_end), name)

    start, stop = bound(cut.start, "start", (lower, upper)), bound(cut.stop, "stop", (upper, lower))
    length = spot.size(sizes.turns(start, stop, step), "length")
    view = arrays.moved(array, axis, start)
    return with_axis(view, axis, Axis(length, own.along, sizes.times(own.step, step)), replacing=1)


def _counts_from_start(bound: Value) -> Expr:
    """A bound such as `-k` is expected to be negative, and any other not to be."""
    is_negated = bound.affine is not None and all(c < 0 for _, c in bound.affine.terms)
    return sizes.expected(sizes.at_most(ZERO, bound), not is_negated)


def with_axis(array: Array, at: int, axis: Axis = Axis(ONE, None), replacing: int = 0) -> Array:  # noqa: B008
    return replace(array, axes=(*array.axes[:at], axis, *array.axes[at + replacing :]))


def permuted(array: Array, order: Sequence[int]) -> Array:
    return replace(array, axes=tuple(array.axes[each] for each in order))


def long_axes(shape: Shape) -> list[int]:
    return [at for at, length in enumerate(shape) if sizes.known(length) != 1]


def new_shape(spot: Spot, old: Shape, wanted: Sequence[Thing]) -> Shape:
    """With the length that -1 stands for, and a test that the elements are as many."""
    given = (arrays.whole_number(each, "a length", spot.span) for each in wanted)
    shape = [
        spot.part(n).size(sizes.as_int(v, spot.context), "length") for n, v in enumerate(given)
    ]
    free = [at for at, each in enumerate(shape) if sizes.known(each) == -1]
    if len(free) > 1 or not shape:
        raise SpecError("this shape is not complete", spot.span, "Give all lengths but one.")
    for at, each in enumerate(shape):
        if at not in free:
            message = "a computed length of a shape is negative: write -1 as a constant"
            spot.part(at).require(sizes.expected(sizes.at_most(ZERO, each)), SpecError, message)
    shape = [ONE if at in free else sizes.as_length(each) for at, each in enumerate(shape)]
    count, message = sizes.product(old), "cannot reshape an array of this size into this shape"
    for at in free:
        rest = sizes.product(shape)
        spot.part("free").require(sizes.expected(sizes.at_most(ONE, rest)), ValueError, message)
        shape[at] = spot.size(sizes.as_length(sizes.quotient(count, rest)), "free")
    spot.require(sizes.expected(sizes.equal(count, sizes.product(shape))), ValueError, message)
    return tuple(shape)


def can_reshape(old: Shape, new: Shape) -> bool:
    """Whether a view will do for any strides: it splits one axis, or moves those of length 1."""
    before, after = ([each[at].expr for at in long_axes(each)] for each in (old, new))
    return len(before) <= 1 or before == after


def reshaped(array: Array, shape: Shape) -> Array:
    old, places = [array.axes[at] for at in long_axes(array.shape)], long_axes(shape)
    axes = [Axis(ONE, None)] * len(shape)
    if len(old) == len(places):
        for at, own in zip(places, old, strict=True):
            axes[at] = own
        return replace(array, axes=tuple(axes))
    own = old[0] if old else Axis(ONE, None)
    for at in places:
        step = functools.reduce(sizes.times, shape[at + 1 :], own.step)
        axes[at] = Axis(shape[at], own.along, step)
    return replace(array, axes=tuple(axes))
