"""A list of arrays, or a ragged list of lists, whose items are views of the call's copy of it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

from polyopt.base.errors import Span, SpecError
from polyopt.base.scalars import Holder, Scalar
from polyopt.frontend.python import arrays, sizes
from polyopt.frontend.python.things import Array, Axis, Rule, Thing
from polyopt.frontend.python.values import Value, constant, unknown

COPIED = (
    "A kernel gets a copy of a list of arrays, or of rows of several lengths. "
    "To share their memory, pass one array or a tuple of them."
)


@dataclass(frozen=True)
class Pieces:
    """The `Items` of such a list. Its own variable is the layout, if it has one."""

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
        return replace(elements, origin=(start,), axes=tuple(axes))

    def store(self, place: Array, thing: Thing, span: Span) -> None:
        raise SpecError("this list cannot be changed", span, COPIED)

    def as_numpys(self, array: Array, span: Span) -> tuple[Rule, Scalar]:
        raise SpecError("an array is needed here, not a list of them", span, "Loop over it.")

    def note_loop(self, array: Array, site: Hashable) -> None:
        pass  # its length cannot change


def listed(elements: Array, layout: Array | None, columns: int) -> Array:
    own, items = layout or elements, Pieces(replace(elements, read_only=COPIED), columns)
    return replace(own, axes=own.axes[:1], read_only=COPIED, holder=Holder.LIST, items=items)
