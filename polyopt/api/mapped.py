"""Finds arrays that share memory at different addresses, because they map one file."""

from __future__ import annotations

import mmap
import weakref
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAPS = Path("/proc/self/maps")
# Where a file is taken to start when two views of it are compared. NumPy refuses a null address.
_ORIGIN = 1 << 12


@dataclass(frozen=True)
class Place:
    """What the system says is behind a map."""

    file: tuple[int, int, int]  # its device's two numbers, and its inode
    shift: int  # from an address to its offset in the file
    is_shared: bool  # or else writes stay in this map, though it may still see those of others


_places: weakref.WeakKeyDictionary[mmap.mmap, tuple[int, Place | None]]
_places = weakref.WeakKeyDictionary()


def map_of(array: object) -> mmap.mmap | None:
    """The map that an array is a view of, by way of any other arrays and buffers."""
    while array is not None:
        if isinstance(array, mmap.mmap):
            return array
        array = array.obj if type(array) is memoryview else getattr(array, "base", None)
    return None


def root_of(value: Any) -> Any:
    """What a plain array is a view of, by way of other plain arrays."""
    while type(value) is np.ndarray and value.base is not None:
        value = value.base
    return value


def may_be_mapped(value: object) -> bool:
    """Whether any value whose root is of the same type may be a view of a map."""
    root = root_of(value)
    has_base = type(root) is not np.ndarray and hasattr(root, "base")
    return has_base or isinstance(root, memoryview | mmap.mmap)


def place_of(owner: mmap.mmap) -> Place | None:
    """None if the system does not say."""
    start = np.frombuffer(owner, np.uint8).ctypes.data  # `resize` may have moved it
    known = _places.get(owner)
    if known is None or known[0] != start:
        known = _places[owner] = start, _look_up(start)
    return known[1]


def _look_up(address: int) -> Place | None:
    try:
        lines = _MAPS.read_bytes().split(b"\n")
    except OSError:
        return None
    for line in filter(None, lines):
        span, access, offset, device, inode = line.split()[:5]
        low, high = (int(each, 16) for each in span.split(b"-"))
        if low <= address < high:
            major, minor = (int(each, 16) for each in device.split(b":"))
            return Place((major, minor, int(inode)), int(offset, 16) - low, access.endswith(b"s"))
    return None


def may_share_file(first: NDArray[Any], second: NDArray[Any], effort: Any = 0) -> bool:
    """Whether they may reach one byte through two maps. Maps of unknown files are taken to."""
    if (one := map_of(first)) is None or (other := map_of(second)) is None or one is other:
        return False
    here, there = place_of(one), place_of(other)
    if here is None or there is None:
        return True
    if here.file != there.file or not (here.is_shared or there.is_shared):
        return False
    return bool(np.may_share_memory(_in_file(first, here), _in_file(second, there), effort))


def _in_file(view: NDArray[Any], place: Place) -> NDArray[Any]:
    """An array whose addresses stand for offsets in the file. It must never be read."""
    data = (view.ctypes.data + place.shift + _ORIGIN, True)
    return np.asarray(
        SimpleNamespace(__array_interface__=view.__array_interface__ | {"data": data})
    )


def common_shift(view: NDArray[Any]) -> int:
    """What to add to an array's addresses so that each byte of a shared file has only one."""
    place = None if (owner := map_of(view)) is None else place_of(owner)
    if place is None or not place.is_shared:
        return 0
    major, minor, inode = place.file
    return place.shift + (((major << 32 | minor) << 64 | inode) + 1 << 64)
