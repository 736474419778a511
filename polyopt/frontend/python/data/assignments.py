"""Assignment to many elements. The value goes through a temporary only if it may overlap them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from polyopt.base.errors import SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.python.data import arrays, formulas, sizes
from polyopt.frontend.python.numbers.conversions import Route, to_numpy
from polyopt.frontend.python.numbers.values import Value
from polyopt.frontend.python.numbers.wrapping import converted
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import (
    ONE,
    ZERO,
    Array,
    Formula,
    Rule,
    Shape,
    Thing,
    operand,
)
from polyopt.nest.ir import Expr, If, Role


@dataclass(frozen=True)
class Picked:
    """The elements of an array that arrays of subscripts pick. `at` reads those, the `lists`."""

    array: Array
    shape: Shape
    at: Callable[[Sequence[Value]], Array]
    lists: tuple[Array, ...]
    with_copies: Callable[[Spot], Picked]  # of the lists

    def read(self, spot: Spot) -> Formula:
        def element(places: Sequence[Value]) -> Value:
            return arrays.element(self.at(places), (), spot.span)

        rule = Rule(self.shape, element, (self.array, *self.lists))
        return formulas.by_rule(spot, rule, self.array.scalar)


def assign(spot: Spot, target: Array | Picked, thing: Thing) -> None:
    if isinstance(target, Array) or not _may_alias(target.array, target.lists):
        return _assign(spot, target, thing)
    return _by_overlap(
        spot,
        lambda: _assign(spot, target, thing),
        lambda: _assign(spot.part("copied"), target.with_copies(spot.part("places")), thing),
    )


def _by_overlap(spot: Spot, apart: Callable[[], None], overlapping: Callable[[], None]) -> None:
    """The second is for a call whose arguments share memory."""
    first, second = (tuple(spot.context.collect(each)[0]) for each in (apart, overlapping))
    spot.context.block.append(If(build.TRUE, first, second, spot.span, if_apart=True))


def _assign(spot: Spot, target: Array | Picked, thing: Thing) -> None:
    context, span = spot.context, spot.span
    array = target if isinstance(target, Array) else target.array
    arrays.require_writable(context, array, span)

    def write(spot: Spot, value_at: Callable[[Sequence[Value]], Value]) -> None:
        def store(at: Sequence[Value]) -> None:
            place = arrays.located(target, at) if isinstance(target, Array) else target.at(at)
            arrays.store(context, place, value_at(at), span, span)

        spot.each(target.shape, store)

    def copy(spot: Spot, source: Formula) -> None:
        fitted = replace(source, shape=target.shape)
        write(
            spot,
            lambda at: to_numpy(arrays.element(fitted, at, span), array.scalar, Route.CALL, span),
        )

    if not isinstance(thing, Array | Formula):
        value = spot.hold(as_element(spot, thing, array), "value")
        return write(spot, lambda _: value)
    source = _fitted(spot, formulas.lazily(spot.part("source"), thing), target.shape)

    def through_copy(spot: Spot) -> None:
        held = formulas.stored(spot.part("temporary"), source, f"{array.variable.name}.new")
        copy(spot.part("back"), formulas.lazily(spot.part("back"), held))

    def apart() -> None:
        directly = functools.partial(copy, spot.part("directly"), source)
        context.fork(_is_safe(target, source), directly, lambda: through_copy(spot), span)

    if not _may_alias(array, source.reads):
        return apart()
    return _by_overlap(spot, apart, lambda: through_copy(spot.part("overlapping")))


def require_same_kind(spot: Spot, result: Thing, scalar: Scalar) -> None:
    """NumPy's rule for an operation in place."""
    if isinstance(result, Formula) and not np.can_cast(
        result.scalar.value, scalar.value, "same_kind"
    ):
        message = f"NumPy cannot put a result of {result.scalar.value} back in {scalar.value}"
        raise SpecError(message, spot.span, "Convert the array first, with .astype().")


def as_element(spot: Spot, thing: Thing, array: Array) -> Value:
    value = converted(operand(thing, spot.span), array.scalar)
    return to_numpy(value, array.scalar, Route.STORE, spot.span)


def _fitted(spot: Spot, source: Formula, shape: Shape) -> Formula:
    """Tests that it broadcasts to the shape, and drops the axes that it has to spare."""
    message = "could not broadcast the value into the shape that it is assigned to"
    wanted = (ONE,) * (len(source.shape) - len(shape)) + shape
    for at, (own, length) in enumerate(zip(source.shape[::-1], wanted[::-1], strict=False)):
        if sizes.known(own) != 1:
            alike = sizes.expected(sizes.equal(own, length))
            spot.part(at).require(
                build.select(alike, build.TRUE, sizes.equal(own, ONE)), ValueError, message
            )
    while len(source.shape) > len(shape):
        inner = arrays.item(source, ZERO, spot.span)
        if not isinstance(inner, Formula):
            raise SpecError("an array cannot be stored in one element", spot.span, "Subscript it.")
        source = inner
    return source


def _may_alias(array: Array, reads: Sequence[Array]) -> bool:
    """Whether it is one argument, and another is read."""
    others = (each.variable for each in reads if each.variable != array.variable)
    return array.variable.role is Role.ARGUMENT and any(v.role is Role.ARGUMENT for v in others)


def _is_safe(target: Array | Picked, source: Formula) -> Expr:
    """Where no element is read after it has been written."""
    array = target if isinstance(target, Array) else target.array
    tests = []
    for each in source.operands:
        if isinstance(each, Rule):
            tests += [_are_apart(array, read) for read in each.reads]
        elif not (isinstance(target, Array) and _is_in_step(target, each)):
            tests.append(_are_apart(array, each))
    return sizes.all_of(tests)


def _is_in_step(target: Array, other: Array) -> bool:
    """Whether the two are the same elements in the same order, or else have none in common."""

    def course(array: Array) -> list[object]:
        return [
            (each.along, each.step.expr, each.length.expr, array.origin[each.along].expr)
            for each in array.axes
            if each.along is not None
        ]

    places = [[each.along for each in array.axes] for array in (target, other)]
    return (
        target.variable == other.variable
        and places[0] == places[1]
        and course(target) == course(other)
    )


def _are_apart(first: Array, second: Array) -> Expr:
    """Where they lie at different places on an axis along which neither moves."""
    if first.variable != second.variable:
        return build.TRUE
    moving = {each.along for each in first.axes + second.axes}
    found: Expr = build.FALSE
    for axis, (a, b) in enumerate(zip(first.origin, second.origin, strict=True)):
        if axis not in moving and a.affine is not None and b.affine is not None:
            plain = sizes.expected(sizes.all_of(sizes.at_most(ZERO, each) for each in (a, b)))
            differ = sizes.all_of((plain, sizes.differs(a, b)))
            found = build.select(found, build.TRUE, differ)
    return found
