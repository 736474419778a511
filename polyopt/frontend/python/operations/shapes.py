"""NumPy's functions that give a view of an array, or its elements as another type."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from polyopt.base.errors import SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend.python.data import arrays, formulas, sizes, views
from polyopt.frontend.python.data.allocation import allocate
from polyopt.frontend.python.data.assignments import assign
from polyopt.frontend.python.numbers.conversions import Route, to_numpy
from polyopt.frontend.python.numbers.values import Value, constant
from polyopt.frontend.python.operations.library import Call
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import (
    Array,
    Formula,
    Shape,
    Thing,
    describe,
    is_none,
    unsuitable,
)
from polyopt.nest.ir import Role

_SNAPSHOT = "It may or may not share memory with the array that it came from: .copy() it."


def array_of(site: Call, thing: Thing) -> Array | Formula:
    if isinstance(thing, tuple):
        return from_items(site.spot, thing, None, site.result_name)
    if not isinstance(thing, Array | Formula):
        raise unsuitable(thing, f"{site.name} needs an array, not {describe(thing)}", site.span)
    return formulas.lazily(site.spot, thing) if _is_weak(thing) else thing


def _is_weak(thing: Thing) -> bool:
    return isinstance(thing, Array) and not thing.is_numpys


def common_type(thing: Thing, spot: Spot, weak: bool = True) -> Scalar:
    """As NumPy promotes numbers, arrays and dtypes. Python's numbers yield if they are `weak`."""

    def kinds(thing: Thing) -> list[object]:
        match thing:
            case tuple():
                return [kind for each in thing for kind in kinds(each)]
            case Array() | Formula():
                return [np.dtype(thing.scalar.value)]
            case Value(cases=cases):
                return [
                    c.scalar.number(0) if c.weak and weak else np.dtype(c.scalar.value)
                    for c in cases
                ]
        return [np.dtype(arrays.scalar_type(thing, spot.span).value)]

    return Scalar(np.result_type(*(kinds(thing) or [0.0])).name)  # type: ignore[arg-type]


def from_items(spot: Spot, items: tuple[Thing, ...], scalar: Scalar | None, name: str) -> Array:
    """An array of the numbers, tuples or arrays in a tuple."""

    def shape_of(thing: Thing) -> Shape:
        if isinstance(thing, tuple):
            return (constant(len(thing)), *(shape_of(thing[0]) if thing else ()))
        return thing.shape if isinstance(thing, Array | Formula) else ()

    def fill(spot: Spot, part: Array, thing: Thing) -> None:
        message = "the items of an array must have the same shape"
        if len(shape_of(thing)) != len(part.shape):
            raise SpecError(message, spot.span)
        alike = sizes.all_of(map(sizes.equal, shape_of(thing), part.shape))
        spot.require(sizes.expected(alike), ValueError, message)
        if not isinstance(thing, tuple):
            return assign(spot, part, thing)
        for at, each in enumerate(thing):
            fill(spot.part(at), arrays.fixed(part, 0, constant(at)), each)
        return None

    scalar = scalar or common_type(items, spot, weak=False)
    array = allocate(spot.part("items"), shape_of(items), scalar, None, name)
    fill(spot, array, items)
    return array


def as_arrays(spot: Spot, things: Sequence[Thing]) -> tuple[Thing, ...]:
    """With an array for each that is a tuple."""
    return tuple(
        from_items(spot.part("items", at), each, None, "items") if isinstance(each, tuple) else each
        for at, each in enumerate(things)
    )


def converted(spot: Spot, thing: Thing, scalar: Scalar) -> Thing:
    return formulas.elementwise(spot, lambda v: to_numpy(v, scalar, Route.CALL, spot.span), [thing])


def snapshot(spot: Spot, copy: Array | Formula, source: Array | Formula) -> Array | Formula:
    """A copy where NumPy may give a view. Once it has a name, neither may be written."""
    if isinstance(source, Formula):
        return copy
    lazy = formulas.lazily(spot, copy)

    def held(own: Formula, name: str) -> Array | Formula:
        if spot.context.in_routine:
            return own
        spot.context.freeze(source.variable)
        is_whole = isinstance(copy, Array) and own.operands is lazy.operands
        array = copy if is_whole else lazy.held(own, name)
        assert isinstance(array, Array)
        return replace(array, read_only=_SNAPSHOT)

    return replace(lazy, held=held)


def _array(site: Call) -> Thing:
    """`np.array`, which copies, and the functions that do so only to change the type."""
    thing, dtype = site.arguments("a", "dtype", optional=1)
    scalar = None if is_none(dtype) else arrays.scalar_type(dtype, site.span)
    if isinstance(thing, tuple):
        return from_items(site.spot, thing, scalar, site.result_name)
    if isinstance(thing, Value) and site.function is np.ascontiguousarray:
        return from_items(site.spot, (thing,), scalar, site.result_name)
    if isinstance(thing, Value):  # a scalar stands for an array of no axes
        return converted(site.spot, thing, scalar or common_type(thing, site.spot, weak=False))
    array = array_of(site, thing)
    if site.function is np.array or scalar not in (None, array.scalar):
        return converted(site.spot, array, scalar or array.scalar)
    if site.function is np.ascontiguousarray and not _is_dense(array):
        return snapshot(site.spot, array, array)
    return array


def _is_dense(array: Array | Formula) -> bool:
    if isinstance(array, Formula) or (array.is_whole and array.variable.role is not Role.ARGUMENT):
        return True
    first, *others = array.axes
    return not others and first.along == array.variable.unit_axis and sizes.known(first.step) == 1


def _astype(site: Call) -> Thing:
    thing, dtype = site.arguments("a", "dtype")
    return converted(site.spot, thing, arrays.scalar_type(dtype, site.span))


def _reshape(site: Call) -> Thing:
    first, *wanted = site.positional if len(site.positional) > 2 else site.arguments("a", "shape")
    array, spot = array_of(site, first), site.spot
    lengths = wanted[0] if len(wanted) == 1 and isinstance(wanted[0], tuple) else wanted
    shape = views.new_shape(spot, array.shape, lengths)
    if views.can_reshape(array.shape, shape):
        return arrays.viewed(array, lambda whole: views.reshaped(whole, shape), site.span)
    count = spot.size(sizes.as_length(sizes.product(array.shape)), "count")
    line = allocate(spot.part("line"), count, array.scalar, None, site.result_name)
    assign(spot.part("line"), views.reshaped(line, array.shape), array)
    return snapshot(spot, views.reshaped(line, shape), array)


def axis_of(site: Call, thing: Thing, rank: int) -> int:
    axis = sizes.known(thing) if isinstance(thing, Value) and not thing.has_float else None
    if axis is None or not -rank <= axis < rank:
        hint = f"Write a number from {-rank} to {rank - 1}, or a name for one outside the kernel."
        raise SpecError("an axis must be one constant that the array has", site.span, hint)
    return axis % rank


def _reordered(site: Call, array: Array | Formula, order: Sequence[int]) -> Thing:
    if sorted(order) != list(range(len(array.shape))):
        raise SpecError("these axes do not match the array", site.span, "Name each axis once.")
    return arrays.viewed(array, lambda whole: views.permuted(whole, order), site.span)


def _transpose(site: Call) -> Thing:
    first, *axes = (
        site.positional if len(site.positional) > 2 else site.arguments("a", "axes", optional=1)
    )
    array = array_of(site, first)
    if is_none(axes[0]):
        return _reordered(site, array, range(len(array.shape))[::-1])
    given = axes[0] if isinstance(axes[0], tuple) else axes
    return _reordered(site, array, [axis_of(site, each, len(array.shape)) for each in given])


def _move_axis(site: Call) -> Thing:
    is_swap = site.function is np.swapaxes
    names = ("axis1", "axis2") if is_swap else ("source", "destination")
    first, *axes = site.arguments("a", *names)
    array = array_of(site, first)
    source, target = (axis_of(site, each, len(array.shape)) for each in axes)
    order = list(range(len(array.shape)))
    if is_swap:
        order[source], order[target] = target, source
    else:
        order.insert(target, order.pop(source))
    return _reordered(site, array, order)


def _expand_dims(site: Call) -> Thing:
    first, given = site.arguments("a", "axis")
    array = array_of(site, first)
    axis = axis_of(site, given, len(array.shape) + 1)
    return arrays.viewed(array, lambda whole: views.with_axis(whole, axis), site.span)


def _attribute(name: str) -> Callable[[Call], Thing]:
    return lambda site: arrays.attribute(site.arguments("a")[0], name, site.span)


HANDLERS: dict[object, Callable[[Call], Thing]] = {
    **dict.fromkeys((np.array, np.asarray, np.asanyarray, np.ascontiguousarray), _array),
    **dict.fromkeys((np.moveaxis, np.swapaxes), _move_axis),
    **{getattr(np, name): _attribute(name) for name in ("shape", "ndim", "size")},
    np.astype: _astype,
    np.reshape: _reshape,
    np.transpose: _transpose,
    np.expand_dims: _expand_dims,
}
