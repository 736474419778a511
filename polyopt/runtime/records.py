"""Records of int64 words, through which Python and native code talk.

    class Listing(Record):
        cursor: int
        count: int

An instance is a buffer, zero but for the fields given. On the class a field stands for the number
of its word, as an index into a table of such records: `Listing.count` is 1.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from _ctypes import _PyCStructType
else:
    _PyCStructType = type(ctypes.Structure)


class _Layout(_PyCStructType):
    def __init__(cls, *definition: Any) -> None:
        super().__init__(*definition)
        cls._places = {name: at for at, name in enumerate(cls.__annotations__)}
        cls._fields_ = [(name, ctypes.c_int64) for name in cls._places]

    def __getattribute__(cls, name: str) -> Any:
        own = type.__getattribute__(cls, "__dict__").get("_places", ())
        return own[name] if name in own else type.__getattribute__(cls, name)


class Record(ctypes.Structure, metaclass=_Layout):
    """A subclass annotates its fields."""

    def __iter__(self) -> Iterator[int]:
        return iter(memoryview(self).cast("B").cast("q"))


def places(layout: type[Record]) -> dict[str, int]:
    """The word of each field."""
    found: dict[str, int] = vars(layout)["_places"]
    return found


def words(layout: type[Record]) -> int:
    return len(places(layout))
