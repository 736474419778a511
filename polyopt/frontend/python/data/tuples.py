"""The subscripts and slices of tuples, whose lengths are known."""

from __future__ import annotations

import ast

from polyopt.base.errors import SpecError
from polyopt.frontend.python.data import arrays, sizes, texts
from polyopt.frontend.python.data.views import Slice
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.values import Value, constant
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import Static, Thing, describe, unsuitable


def items_of(thing: Thing) -> tuple[Thing, ...] | None:
    match thing:
        case tuple():
            return thing
        case Static(bytes(data)):
            return tuple(map(constant, data))
    return None


def subscripted(owner: Thing, index: Thing, spot: Spot, node: ast.Subscript) -> Thing:
    span = spot.span
    if texts.is_text(owner):
        return _of_text(owner, index, spot)
    if (items := items_of(owner)) is None:
        hint = "Pass an array with an axis for each subscript."
        raise unsuitable(owner, f"{describe(owner)} cannot be subscripted", span, hint, TypeError)
    if isinstance(index, Static) and isinstance(cut := index.value, Slice):
        return items[_fixed(cut, spot)]
    place = arrays.whole_number(index, "a subscript", span)
    numbers = [each for each in items if isinstance(each, Value)]
    if sizes.known(place) is None and 0 < len(numbers) == len(items):
        return _chosen(numbers, sizes.as_int(place, spot.context), spot)
    if not -len(items) <= (position := _constant(place, spot)) < len(items):
        hint = f"Its length is {len(items)}."
        raise SpecError(f"{spot.context.span(node.value).text} has no such item", span, hint)
    return items[position]


def _of_text(owner: Thing, index: Thing, spot: Spot) -> Thing:
    """Of a constant, or of a character."""
    text, count = texts.spelling(owner), texts.length(owner)
    if isinstance(index, Static) and isinstance(cut := index.value, Slice) and text is not None:
        return texts.literal(text[_fixed(cut, spot)])
    place = sizes.as_int(arrays.whole_number(index, "a subscript", spot.span), spot.context)
    if count is None:
        raise SpecError("this may be a number, which has no items", spot.span, "Give it one type.")
    if text and sizes.known(place) in range(-len(text), len(text)):
        return texts.literal(text[sizes.known(place) or 0])
    if text:
        return _chosen([x for x in map(texts.literal, text) if isinstance(x, Value)], place, spot)
    spot.hold(sizes.position(place, count, spot.span), "place")
    return owner


def _fixed(cut: Slice, spot: Spot) -> slice:
    bounds = (None if x is None else _constant(x, spot) for x in (cut.start, cut.stop, cut.step))
    if (found := slice(*bounds)).step == 0:
        raise SpecError("the step of a slice cannot be zero", spot.span, "Give it another.")
    return found


def _constant(thing: Thing, spot: Spot) -> int:
    position = arrays.whole_number(thing, "a subscript", spot.span).affine
    if position is None or not position.is_constant:
        hint = "Loop over the tuple itself, or make it an array."
        raise SpecError("the subscript of this tuple must be a constant", spot.span, hint)
    return position.constant


def _chosen(items: list[Value], given: Value, spot: Spot) -> Value:
    place = spot.hold(sizes.position(given, constant(len(items)), spot.span), "place")
    chosen = items[0]
    for at, item in enumerate(items[1:], 1):
        chosen = wrapping.select(sizes.equal(place, constant(at)), item, chosen, spot.span)
    return chosen
