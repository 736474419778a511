"""NumPy's subscripts: integers, slices, `None`, `...`, arrays of integers, and masks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from polyopt.base.errors import SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend.python.data import arrays, formulas, sizes, views
from polyopt.frontend.python.data.assignments import Picked
from polyopt.frontend.python.data.lists import require_no_tuple
from polyopt.frontend.python.data.views import Slice
from polyopt.frontend.python.numbers.values import Value
from polyopt.frontend.python.operations.inlining import Caller
from polyopt.frontend.python.routines import building
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import (
    BUFFER_SLICE,
    Array,
    Formula,
    Static,
    Thing,
    is_none,
)

_ALL = Static(Slice(None, None, None))


def read(caller: Caller, array: Array | Formula, indices: Sequence[Thing]) -> Thing:
    spot = caller.spot
    if not any(map(formulas.is_array, indices)):
        return arrays.viewed(array, lambda whole: _view(caller, whole, indices), spot.span)
    if isinstance(array, Formula):
        array = formulas.stored(spot.part("owner"), array, "array")
    found = select(caller, array, indices)
    assert isinstance(found, Picked)
    return found.read(spot)


def _view(caller: Caller, array: Array, indices: Sequence[Thing]) -> Array:
    found = select(caller, array, indices)
    assert isinstance(found, Array)
    is_slice = array.is_buffer and len(found.axes) == len(array.axes)
    return replace(found, read_only=found.read_only or BUFFER_SLICE) if is_slice else found


def select(caller: Caller, array: Array, indices: Sequence[Thing]) -> Array | Picked:
    """A view, or an element that is not yet read, or what arrays of subscripts pick."""
    spot, axis = caller.spot, 0
    if len(indices) == 1:  # a tuple has one for each axis
        require_no_tuple(indices[0], "a subscript", spot.span)
    indices = _spelled_out(spot, array, indices)
    is_listed = any(map(formulas.is_array, indices))
    lists: dict[int, Thing] = {}
    for at, index in enumerate(indices):
        part = caller.part(at)
        match index:
            case Static(None):
                array, axis = views.with_axis(array, axis), axis + 1
            case Static(Slice() as cut):
                array, axis = views.sliced(part.spot, array, axis, cut), axis + 1
            case Array() | Formula() if is_mask(index):
                require_mask(part.spot, index, array.shape[axis:])
                found = part.run(building.nonzero, index)
                assert isinstance(found, tuple)
                lists |= enumerate(found, axis)
                axis += len(found)
            case _ if is_listed:
                lists[axis], axis = index, axis + 1
            case _:
                array = _at(spot, array, index, axis)
    return _picked(spot, array, lists) if lists else array


def is_mask(index: Thing) -> bool:
    return isinstance(index, Array | Formula) and index.scalar is Scalar.BOOL


def require_mask(spot: Spot, mask: Array | Formula, shape: Sequence[Value]) -> None:
    if len(mask.shape) > len(shape):
        raise SpecError("this mask has more axes than the array", spot.span, "Reduce it first.")
    alike = sizes.all_of(map(sizes.equal, mask.shape, shape))
    spot.require(sizes.expected(alike), IndexError, "the mask's shape is not that of the array")


def _spelled_out(spot: Spot, array: Array, indices: Sequence[Thing]) -> list[Thing]:
    """Without `...`."""
    dots = [at for at, each in enumerate(indices) if isinstance(each, Static) and each.value is ...]
    used = sum(
        len(each.shape)
        if isinstance(each, Array | Formula) and is_mask(each)
        else not is_none(each)
        for each in indices
    )
    spare = len(array.axes) - used + len(dots)
    if spare < 0 or len(dots) > 1:
        raise arrays.too_many_subscripts(array, spot.span)
    if not dots:
        return list(indices)
    if not spare and 0 < dots[0] < len(indices) - 1 and any(map(formulas.is_array, indices)):
        raise SpecError("this `...` stands for no axis", spot.span, "Remove it.")
    return [*indices[: dots[0]], *[_ALL] * spare, *indices[dots[0] + 1 :]]


def _at(spot: Spot, array: Array, index: Thing, axis: int) -> Array:
    context = spot.context
    if context.in_routine:  # whose subscripts are in range
        place = sizes.as_int(arrays.whole_number(index, "a subscript", spot.span), context)
        if (sizes.known(place) or 0) >= 0:
            return arrays.fixed(array, axis, place)
    return arrays.subscript(context, array, index, spot.span, axis)


def _picked(spot: Spot, array: Array, given: dict[int, Thing]) -> Picked:
    """The lists' axes take the place of the array's if those are neighbours, and else go first."""
    context, span = spot.context, spot.span
    held = context.hold(array, "picked", (spot.site, "picked"), span)
    assert isinstance(held, Array)
    lists = {axis: _list(spot.part("list", axis), each, held) for axis, each in given.items()}
    arrayed = [each for each in lists.values() if isinstance(each, Formula)]
    common = formulas.broadcast(spot, [each.shape for each in arrayed], IndexError)
    first = min(lists) if max(lists) - min(lists) < len(lists) else 0
    kept = tuple(length for axis, length in enumerate(held.shape) if axis not in lists)

    def at(places: Sequence[Value]) -> Array:
        own, part = places[first : first + len(common)], held
        for axis, each in sorted(lists.items(), reverse=True):
            index = each if isinstance(each, Value) else arrays.stretched(each, common, own, span)
            part = arrays.subscript(context, part, index, span, axis)
        return arrays.located(part, (*places[:first], *places[first + len(common) :]))

    def with_copies(spot: Spot) -> Picked:
        copies: dict[int, Thing] = {
            axis: each if isinstance(each, Value) else formulas.stored(spot.part(axis), each, "at")
            for axis, each in lists.items()
        }
        return _picked(spot, held, copies)

    reads = tuple(read for each in arrayed for read in each.reads)
    return Picked(held, (*kept[:first], *common, *kept[first:]), at, reads, with_copies)


def _list(spot: Spot, index: Thing, array: Array) -> Value | Formula:
    if not isinstance(index, Array | Formula):
        return spot.hold(arrays.whole_number(index, "a subscript", spot.span), "place")
    if not index.scalar.is_integer:
        hint = "Convert them with .astype(np.int64)."
        raise SpecError("an array of subscripts must hold integers or bools", spot.span, hint)
    own = formulas.lazily(spot, index)
    if any(each.variable == array.variable for each in own.reads):  # a store could change it
        return formulas.lazily(spot.part("copy"), formulas.stored(spot, own, "places"))
    return own
