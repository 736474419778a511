"""What the functions on text take as a source: a path, a file open for bytes, or a buffer."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from polyopt.base.errors import InputError
from polyopt.runtime import memory

if TYPE_CHECKING:
    from typing import BinaryIO

    from _typeshed import ReadableBuffer

Source: TypeAlias = "ReadableBuffer | str | os.PathLike[str] | BinaryIO"
Read = Callable[[memoryview], int]


def reader(source: Any) -> Read | None:
    """If it is an open file, what reads as much as is ready, and gives 0 only at the end."""
    if isinstance(source, io.TextIOBase):
        raise InputError("the file is open for text: open it with mode 'rb', or pass its path")
    once = getattr(source, "readinto1", None) or getattr(source, "readinto", None)
    if once is None:
        return None

    def read(room: memoryview) -> int:
        while (count := once(room)) is None:  # the file is non-blocking, and has nothing yet
            import select

            select.select([source], [], [])
        return int(count)

    return read


def as_bytes(source: Any) -> memoryview:
    """A buffer's bytes, in place if they are contiguous."""
    try:
        view = memoryview(source)
    except TypeError:
        kind = type(source).__name__
        raise InputError(f"cannot read a {kind}: pass a buffer, a path or a file") from None
    memory.require_bytes(view)
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
