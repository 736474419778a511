"""Reads a file on the threads that will search it, as one alone is slower than their search."""

from __future__ import annotations

import os
from array import array
from typing import TYPE_CHECKING

from polyopt.apps.native.routines import routine

if TYPE_CHECKING:
    from polyopt.codegen import low

_PART = 256 << 10


def read_on_threads(fd: int, room: memoryview, threads: int) -> int:
    """It stops at the first part that is short or fails, so a plain read must judge a 0."""
    offset, counts = os.lseek(fd, 0, os.SEEK_CUR), array("q", bytes(8 * (len(room) // _PART + 1)))
    routine(_read_parts)(
        {}, threads, fd=fd, room=room, size=len(room), offset=offset, counts=counts
    )
    whole = next(at for at, count in enumerate(counts) if count < _PART)
    count = whole * _PART + max(counts[whole], 0)
    os.lseek(fd, count, os.SEEK_CUR)
    return count


def _read_parts() -> low.Function:
    from polyopt.base.scalars import Scalar
    from polyopt.codegen.low.script import Script

    s = Script()
    fd, room, size, offset = map(s.scalar, ("fd", "room", "size", "offset"))
    counts = s.array("counts", Scalar.I64)
    with s.parallel((size + _PART - 1) // _PART, size // 4) as part:
        at = part * _PART
        counts[part] = s.service("read", fd, room + at, (size - at).min(_PART), offset + at)
    return s.function("read_parts")
