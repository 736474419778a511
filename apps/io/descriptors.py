"""Reading an open file, by mapping it or into a buffer."""

from __future__ import annotations

import ctypes
import mmap
import os

from polyopt.runtime import memory


def map_file(fd: int) -> memoryview | None:
    try:
        return memoryview(mmap.mmap(fd, 0, access=mmap.ACCESS_READ))
    except (OSError, ValueError):
        return None


def release_pages(text: memoryview) -> None:
    """Unmaps pages of a file beside the search. At the end, one thread would do it alone."""
    start = memory.address(text)
    place = ctypes.c_void_p(start - start % mmap.PAGESIZE), ctypes.c_size_t(len(text))
    ctypes.CDLL(None).madvise(*place, mmap.MADV_DONTNEED)  # `mmap.madvise` would keep the GIL


def read_into(fd: int, room: memoryview) -> int:
    while True:
        try:
            return os.readv(fd, [room])
        except BlockingIOError:  # whoever shares the descriptor has made it non-blocking
            import select

            select.select([fd], [], [])
