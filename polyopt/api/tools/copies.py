"""Copies a call's arguments so that they keep their strides, alignment and overlaps."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import byte_bounds

from polyopt.api.arguments import Argument, Array
from polyopt.api.mapped import common_shift
from polyopt.api.remote import Remote
from polyopt.base.errors import SpecError

_CACHE_LINE = 64


def copy_arguments(arguments: Sequence[Argument]) -> list[object]:
    """Values that behave as the given ones do, in memory of their own."""
    for each in arguments:
        if isinstance(each.view, Remote):
            raise SpecError(
                f"argument '{each.name}' is on the GPU, and this works on copies on the host; "
                "pass a NumPy array"
            )
    views = {
        at: each.view
        for at, each in enumerate(arguments)
        if each.view is not None and not isinstance(each.given, bytes | str | list | tuple)
    }
    copied: dict[int, object] = {}  # lists that are shared stay so
    values = [_copy_of_lists(each.given, copied) for each in arguments]
    for low, high, members in regions_of(views):
        block = np.empty(high - low + _CACHE_LINE, np.uint8)
        start = (low - block.ctypes.data) % _CACHE_LINE
        for at in members:
            view, offset = views[at], 0
            if view.size:
                (first, last), shift = byte_bounds(view), start - low + common_shift(view)
                ctypes.memmove(block.ctypes.data + first + shift, first, last - first)
                offset = view.ctypes.data + shift
            twin: Array = np.ndarray(view.shape, view.dtype, block, offset, view.strides)
            twin.flags.writeable = view.flags.writeable
            values[at] = twin.data if arguments[at].type.weak else twin
    return values


def _copy_of_lists(value: object, copied: dict[int, object]) -> object:
    if isinstance(value, list | tuple) and id(value) not in copied:
        is_nested = value and isinstance(value[0], list | tuple)
        items = [_copy_of_lists(each, copied) for each in value] if is_nested else list(value)
        copied[id(value)] = tuple(items) if isinstance(value, tuple) else items
    return copied.get(id(value), value)


def regions_of(views: dict[int, Array]) -> list[tuple[int, int, list[int]]]:
    """Disjoint address ranges, each with the positions of the arrays that lie in it.

    Maps of one file count as being at the same addresses.
    """
    regions: list[tuple[int, int, list[int]]] = []
    for (low, high), at in sorted((_bounds(v), at) for at, v in views.items() if v.size):
        members = [at]
        if regions and low < regions[-1][1]:
            low, reached, earlier = regions.pop()
            high, members = max(high, reached), [*earlier, at]
        regions.append((low, high, members))
    return [*regions, (0, 0, [at for at, view in views.items() if not view.size])]


def _bounds(view: Array) -> tuple[int, int]:
    (low, high), shift = byte_bounds(view), common_shift(view)
    return low + shift, high + shift
