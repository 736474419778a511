"""What the functions on text take as a source: a path, a file open for bytes, or a buffer."""

from __future__ import annotations

import io
import mmap
import os
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from polyopt.apps.io import packing
from polyopt.apps.io.descriptors import Read, waiting
from polyopt.base.errors import InputError

if TYPE_CHECKING:
    from typing import BinaryIO

    from _typeshed import ReadableBuffer

Source: TypeAlias = "ReadableBuffer | str | os.PathLike[str] | BinaryIO"


def reader(source: Any) -> Read | None:
    """If it is an open file, what reads as much as is ready, and gives 0 only at the end."""
    if isinstance(source, io.TextIOBase):
        raise InputError("the file is open for text: open it with mode 'rb', or pass its path")
    once = getattr(source, "readinto1", None) or getattr(source, "readinto", None)
    return waiting(once, source) if once else None


def chunks_of(read: Read, before: bytes = b"") -> Iterator[bytes]:
    if before:
        yield before
    # To clear a bytearray would take longer than all the rest of a small file's reading.
    room = memoryview(mmap.mmap(-1, packing.CHUNK_BYTES, flags=mmap.MAP_PRIVATE))
    while count := read(room):
        yield bytes(room[:count])


def reader_of(chunks: Iterator[bytes]) -> Read:
    rest = memoryview(b"")

    def read(room: memoryview) -> int:
        nonlocal rest
        rest = rest or memoryview(next(chunks, b""))
        count = min(len(room), len(rest))
        room[:count], rest = rest[:count], rest[count:]
        return count

    return read


def unpacking(read: Read) -> Read:
    """Plain text still goes straight into the room."""
    current: Read

    def first(room: memoryview) -> int:
        nonlocal current
        count, current = read(room), read
        if count and packing.may_be_packed(bytes(room[: min(count, packing.HEAD_BYTES)])):
            current = reader_of(packing.unpacked(chunks_of(read, bytes(room[:count]))))
            return current(room)
        return count

    current = first
    return lambda room: current(room)


def warn_if_packed(head: bytes) -> None:
    """For a function that has found nothing in a source that starts so."""
    if cause := packing.why_unmatched(head):
        from polyopt.api.variants import PolyoptWarning  # slow to import

        warnings.warn(f"nothing matched: {cause}", PolyoptWarning, stacklevel=3)


def as_bytes(source: Any) -> memoryview:
    """A buffer's bytes, in place if they are contiguous."""
    from polyopt.runtime import memory  # slow to import

    try:
        view = memoryview(source)
    except TypeError:
        kind = type(source).__name__
        raise InputError(f"cannot read a {kind}: pass a buffer, a path or a file") from None
    memory.require_bytes(view)
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
