"""Assignments through a subscript, and operators that change an array in place."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from polyopt.base.errors import Span, SpecError
from polyopt.base.scalars import Holder
from polyopt.frontend.python.data import arrays, formulas, sizes, views
from polyopt.frontend.python.data.assignments import Picked, as_element, assign, require_same_kind
from polyopt.frontend.python.numbers import values
from polyopt.frontend.python.numbers.values import Value, truth
from polyopt.frontend.python.operations import indexing, shapes
from polyopt.frontend.python.operations.inlining import Caller
from polyopt.frontend.python.state.bindings import leaves
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import Array, Formula, Thing


def store(caller: Caller, owner: Array, indices: Sequence[Thing], thing: Thing, span: Span) -> None:
    mask = indices[0] if len(indices) == 1 else None
    if isinstance(mask, Array | Formula) and indexing.is_mask(mask) and isinstance(thing, Value):
        return _under_mask(caller, owner, mask, thing)
    return put(caller, indexing.select(caller, owner, indices), thing, span)


def put(caller: Caller, target: Array | Picked, thing: Thing, span: Span) -> None:
    spot = caller.spot.part("store")
    if isinstance(target, Array) and not target.axes:
        return arrays.store(spot.context, target, thing, spot.span, span)
    if isinstance(target, Array) and target.is_buffer:
        _require_as_many(spot.part("buffer"), target, thing)
    if isinstance(thing, tuple):
        array = target if isinstance(target, Array) else target.array
        if any(
            isinstance(each, Array) and each.variable == array.variable for each in leaves(thing)
        ):
            message = "NumPy copies these parts one by one, over those that it has yet to read"
            raise SpecError(message, span, "Join them first, with np.array().")
        thing = shapes.from_items(spot.part("items"), thing, array.scalar, "items")
    return assign(spot, _held(caller, target), thing)


def _require_as_many(spot: Spot, target: Array, thing: Thing) -> None:
    """Nothing is broadcast into a buffer. A bytearray would change its length."""
    if isinstance(thing, tuple):
        count = values.constant(len(thing))
    elif isinstance(thing, Array) and (
        thing.scalar is target.scalar or thing.holder is Holder.LIST
    ):
        count = arrays.length(thing)
    else:
        hint = "Pass np.frombuffer of it, or write a loop."
        raise SpecError("a slice of a buffer takes a sequence of its own type", spot.span, hint)
    fits = sizes.expected(sizes.equal(count, arrays.length(target)))
    spot.require(fits, SpecError, "a slice of a buffer can only be given as many items as it has")


def update(
    caller: Caller, target: Array | Picked, change: Callable[[Thing], Thing], span: Span
) -> None:
    """An operator such as `+=`."""
    spot = caller.spot.part("update")
    if isinstance(target, Array) and not target.axes:
        return put(caller, target, change(arrays.load(target, spot.span)), span)
    target = _held(caller.part("update"), target)
    old = target if isinstance(target, Array) else target.read(spot)
    require_same_kind(spot, new := change(old), old.scalar)
    return put(caller, target, new, span)


def _held(caller: Caller, target: Array | Picked) -> Array | Picked:
    if isinstance(target, Picked):
        return target
    spot = caller.spot
    held = spot.context.hold(target, "target", (spot.site, "target"), spot.span)
    assert isinstance(held, Array)
    return held


def _under_mask(caller: Caller, owner: Array, mask: Array | Formula, value: Value) -> None:
    """One value needs no list of the places."""
    spot = caller.spot
    indexing.require_mask(spot, mask, owner.shape)
    test: Thing = mask
    for axis in range(len(mask.shape), len(owner.shape)):
        assert isinstance(test, Array | Formula)
        test = arrays.viewed(test, functools.partial(views.with_axis, at=axis), spot.span)

    def chosen(is_set: Value, new: Value, old: Value) -> Value:
        return values.select(truth(is_set), new, old, spot.span)

    parts = [test, as_element(spot, value, owner), owner]
    put(caller, owner, formulas.elementwise(spot.part("mask"), chosen, parts), spot.span)
