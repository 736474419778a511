"""A call's arguments and results by name, for the calls that Python itself steers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from polyopt.api.arguments import Argument, Array, borrowed
from polyopt.base.errors import SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend.python.capturing.forms import NAMED_TUPLES
from polyopt.nest.ir import (
    SIZE_LIMIT,
    Listing,
    Nest,
    Result,
    Returns,
    Role,
    Variable,
    View,
    extent_name,
    result_variables,
)
from polyopt.runtime.jit import loading
from polyopt.runtime.native.support import OWNER_WORDS


def call_values(nest: Nest, values: Sequence[Any]) -> tuple[dict[str, int], dict[str, Array]]:
    """The sizes, and the other arguments as arrays, by name."""
    require_in_range(nest, values)
    sizes, arrays = {}, {}
    for variable, value in zip(nest.arguments, values, strict=True):
        if variable.role is Role.SIZE:
            sizes[variable.name] = int(value)
        elif variable.shape:
            arrays[variable.name] = value
            sizes |= {extent_name(variable.name, d): n for d, n in enumerate(value.shape)}
        else:
            arrays[variable.name] = np.array(value, variable.type.value)
    return sizes, arrays


def require_in_range(nest: Nest, values: Sequence[Any]) -> None:
    limit = f"2**{SIZE_LIMIT.bit_length() - 1}"
    for variable, value in zip(nest.arguments, values, strict=True):
        subject = f"argument '{variable.name}'"
        if variable.shape:
            if max(value.shape) >= SIZE_LIMIT:
                raise SpecError(f"{subject} has shape {value.shape}; extents must be below {limit}")
        elif variable.role is Role.SIZE:
            if abs(int(value)) >= SIZE_LIMIT:
                raise SpecError(
                    f"{subject} is used as a size, so its magnitude must be below {limit}"
                )
        elif variable.type is Scalar.I64 and not Scalar.I64.lowest <= value <= Scalar.I64.highest:
            wider = "np.uint64" if 0 < value <= Scalar.U64.highest else "float"
            raise SpecError(f"{subject} does not fit in int64; pass {wider}({variable.name})")


def argument_values(
    nest: Nest, arguments: Sequence[Argument]
) -> tuple[dict[str, int], dict[str, Array]]:
    return call_values(nest, [each.given if each.view is None else each.view for each in arguments])


def fresh_results(nest: Nest, sizes: Mapping[str, int]) -> dict[str, Array]:
    """Room for each, where a scalar is an array of no dimensions, and a resized one its words."""
    return {
        each.name: np.zeros(OWNER_WORDS + len(each.shape), np.int64)
        if each.resized
        else np.empty([x.evaluate(sizes) for x in each.shape], each.type.value)
        for each in nest.variables
        if each.role is Role.RESULT
    }


def returned(nest: Nest, given: Sequence[object], results: Mapping[str, Array]) -> Any:
    boxed = dict(zip((each.name for each in nest.arguments), given, strict=True))
    for each in (each for each in nest.variables if each.role is Role.RESULT):
        array = _adopted(results[each.name], each) if each.resized else results[each.name]
        boxed[each.name] = array if each.shape else array.item() if each.weak else array[()]
    return _returned(nest.returns, boxed)


def _adopted(words: Array, variable: Variable) -> Array:
    address, size, *shape = words.tolist()
    if not address:
        return np.empty(shape, variable.type.value)
    interface = {
        "version": 3,
        "data": (address, False),
        "shape": tuple(shape),
        "typestr": np.dtype(variable.type.value).str,
    }
    owner = loading.owner(address, size)
    return np.asarray(SimpleNamespace(owner=owner, __array_interface__=interface))


def _returned(part: Variable | Returns, boxed: Mapping[str, Any]) -> Any:
    match part:
        case Variable(name):
            return boxed[name]
        case Result([items], named=key) if key:
            return tuple.__new__(NAMED_TUPLES[key], _returned(items, boxed))
        case Result(choices, selector):
            return _returned(choices[int(boxed[selector.name]) if selector else 0], boxed)
        case View():
            return _view(part, boxed)
        case Listing(item):
            return as_list(item, [boxed[each.name] for each in result_variables(item)])
    return part and tuple(_returned(each, boxed) for each in part)


def _view(view: View, boxed: Mapping[str, Any]) -> Array:
    def value(number: Variable | int) -> Any:
        return number if isinstance(number, int) else boxed[number.name]

    name = view.variable.name
    if not isinstance(base := borrowed(name, boxed[name]), np.ndarray):
        raise SpecError(f"part of '{name}' cannot be returned, as it is on a GPU")
    corner = base[tuple(slice(value(each), None) for each in view.origin)]
    shape = [value(each.length) for each in view.axes]
    strides = [0 if a.along is None else base.strides[a.along] * value(a.step) for a in view.axes]
    return np.lib.stride_tricks.as_strided(corner, shape, strides, subok=True)


def as_list(item: Returns, arrays: Sequence[Array]) -> list[Any]:
    """The arrays are those of the item's `result_variables`."""
    shape, left = arrays[0].shape, iter(arrays)

    def column(part: Variable | Returns) -> list[Any]:
        if isinstance(part, Variable):
            flat = next(left).reshape(-1)
            return flat.tolist() if part.weak else list(flat)
        if isinstance(part, tuple):
            return list(zip(*map(column, part), strict=True))
        assert isinstance(part, Result)
        choices = list(map(column, part.choices))
        if part.selector is None:
            return choices[0]
        return [choices[which][at] for at, which in enumerate(column(part.selector))]

    items = column(item)
    for axis in range(len(shape) - 1, 0, -1):
        width = shape[axis]
        items = [items[row * width : (row + 1) * width] for row in range(math.prod(shape[:axis]))]
    return items
