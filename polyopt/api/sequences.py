"""Sees strings and lists as arrays, and puts into a list what a kernel has written."""

from __future__ import annotations

import ctypes
import functools
import sys
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polyopt.base.errors import SpecError
from polyopt.frontend.python.capturing.forms import table_shape
from polyopt.frontend.python.capturing.gathering import NUMBERS

# A string's header has its length, its hash, and then a byte with these.
LENGTH = object.__basicsize__
STATE = LENGTH + 16
WIDTH_SHIFT, WIDTH_MASK, COMPACT, ASCII = 2, 7, 0x20, 0x40


class Headers(NamedTuple):
    """The bytes before a compact string's letters."""

    ascii: int
    other: int


@functools.cache
def string_headers() -> Headers | None:
    """None unless this process keeps its strings as described."""
    if sys.implementation.name != "cpython" or "t" in sys.abiflags:
        return None
    samples = [chr(code) * 3 for code in (0x61, 0xE9, 0x20AC, 0x1F600)]
    headers = Headers(*(each.__sizeof__() - 4 for each in samples[:2]))
    for text, width in zip(samples, (1, 1, 2, 4), strict=True):
        start = headers.ascii if text.isascii() else headers.other
        if (
            _place(text, headers) != (id(text) + start, width)
            or ctypes.c_ssize_t.from_address(id(text) + LENGTH).value != 3
            or ctypes.string_at(id(text) + start, width) != ord(text[0]).to_bytes(width, "little")
        ):
            return None
    return headers


def _place(text: str, headers: Headers) -> tuple[int, int] | None:
    """The address of the letters, and the bytes in each."""
    state = ctypes.c_uint8.from_address(id(text) + STATE).value
    start = id(text) + (headers.ascii if state & ASCII else headers.other)
    return (start, state >> WIDTH_SHIFT & WIDTH_MASK) if state & COMPACT else None


def letters(text: str) -> NDArray[Any]:
    """The code points, where the string itself has them if that can be known."""
    text = str.__str__(text)
    if (headers := string_headers()) is None or (place := _place(text, headers)) is None:
        return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    data, kind = (place[0], True), f"u{place[1]}"
    interface = {"version": 3, "data": data, "shape": (len(text),), "typestr": f"={kind}"}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=text))


def numbers(subject: str, table: Any, rank: int = 1) -> tuple[NDArray[Any], bool]:
    """A copy of nested lists, and whether it has Python's own numbers. An empty one has `rank`."""
    if (found := table_shape(table)) is None:
        raise SpecError(
            f"{subject} is not a rectangular table: its rows must be plain lists or tuples of one "
            "length; pad them, or pass one flat array and the rows' offsets"
        )
    shape, kinds = found
    if not kinds:
        return np.zeros((*shape, *[0] * (rank - len(shape))), np.int64), True
    kind, *others = sorted(kinds, key=lambda each: each.__name__)
    if others or not (kind in NUMBERS or issubclass(kind, np.number | np.bool)):
        raise SpecError(
            f"{subject} must hold numbers of one type, but holds "
            f"{' and '.join(each.__name__ for each in (kind, *others))}; "
            + ("write 0.0 for 0, or " if kinds == {int, float} else "")
            + "make it an array with np.array"
        )
    try:
        return np.array(table, NUMBERS.get(kind, kind)), kind in NUMBERS
    except OverflowError:
        raise SpecError(f"{subject} holds an int that does not fit in int64; use floats") from None


def rows(table: Any) -> list[Any]:
    """The innermost lists or tuples."""
    level = [table]
    while level[0] and isinstance(level[0][0], list | tuple):
        level = [row for each in level if isinstance(each, list | tuple) for row in each]
    return level


def has_tuples(table: Any) -> bool:
    """Whether it is one, or its innermost rows are."""
    return isinstance(table, tuple) or tuple in map(type, rows(table))


def write_back(table: Any, array: NDArray[Any], weak: bool) -> None:
    if array.size:
        flat = array.reshape(-1, array.shape[-1])
        for row, items in zip(rows(table), flat.tolist() if weak else flat, strict=False):
            row[:] = items


def nested(array: NDArray[Any], weak: bool) -> Any:
    """Fresh lists of the array's elements."""
    if weak:
        return array.tolist()
    return list(array) if array.ndim == 1 else [nested(row, weak) for row in array]
