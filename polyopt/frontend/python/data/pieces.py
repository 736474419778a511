"""A given list of arrays, strings, uneven lists or tuples, which is read from the call's copy."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polyopt.base.errors import Span, SpecError
from polyopt.base.scalars import Holder, Scalar
from polyopt.frontend.python.data import arrays, sizes
from polyopt.frontend.python.data.items import tabulated
from polyopt.frontend.python.numbers.values import Value, constant, unknown
from polyopt.frontend.python.state.things import Array, Axis, Rule, Thing

COPIED = (
    "A kernel gets a copy of a list of tuples, strings, arrays or uneven rows. Use what list() or "
    "sorted() makes of it, or to share memory, pass one array or a tuple of them."
)


class _Copied:
    def store(self, place: Array, thing: Thing, span: Span) -> None:
        raise SpecError("this list cannot be changed", span, COPIED)

    def note_loop(self, array: Array, site: Hashable) -> None:
        pass  # its length cannot change


@dataclass(frozen=True)
class Pieces(_Copied):
    """The `Items` of a gathered list. Its own variable is the layout, if it has one."""

    elements: Array
    columns: int  # of the layout

    def load(self, place: Array, span: Span) -> Thing:
        elements = self.elements
        if not self.columns:
            return replace(elements, origin=place.origin, axes=elements.axes[1:])

        def field(column: int) -> Value:
            cell = replace(place, origin=(place.origin[0], constant(column)))
            return sizes.as_length(unknown(arrays.access(cell, span), weak=True))

        start, *shape = map(field, range(self.columns))
        axes = (Axis(length, 0, sizes.product(shape[at + 1 :])) for at, length in enumerate(shape))
        return replace(elements, origin=(start, *elements.origin[1:]), axes=tuple(axes))

    def as_numpys(self, array: Array, span: Span) -> tuple[Rule, Scalar]:
        raise SpecError("an array is needed here, not a list of them", span, "Loop over it.")


@dataclass(frozen=True)
class Columns(_Copied):
    """The `Items` of a list of tuples. Its own variable is the first column."""

    kind: type[tuple[Any, ...]]
    columns: tuple[Array, ...]

    def load(self, place: Array, span: Span) -> Thing:
        cells = (replace(each, origin=place.origin, axes=()) for each in self.columns)
        return tuple.__new__(self.kind, [arrays.load(each, span) for each in cells])

    def as_numpys(self, array: Array, span: Span) -> tuple[Rule, Scalar]:
        scalar = Scalar(np.result_type(*(each.scalar.value for each in self.columns)).name)
        return tabulated(array, len(self.columns), scalar, span), scalar


def listed(elements: Array, layout: Array | None, columns: int) -> Array:
    own, items = layout or elements, Pieces(replace(elements, read_only=COPIED), columns)
    return replace(own, axes=own.axes[:1], read_only=COPIED, holder=Holder.LIST, items=items)


def zipped(kind: type[tuple[Any, ...]], columns: tuple[Array, ...]) -> Array:
    return replace(columns[0], read_only=COPIED, items=Columns(kind, columns))
