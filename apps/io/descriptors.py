"""Reads an open descriptor into a buffer.

No file is mapped: one that shrank, as a rotated log does, would end the process with SIGBUS.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
from collections.abc import Callable
from typing import Any

Read = Callable[[memoryview], int]  # gives what is ready, and 0 only at the end

_PIPE_BYTES = 1 << 20
_WORTH_THREADS = 2 << 20


def reader(fd: int, status: os.stat_result, threads: int = 1) -> Read:
    """It is an `OSError` if a file ends before the size that it had in `status`."""
    size = status.st_size if stat.S_ISREG(status.st_mode) else 0
    if stat.S_ISFIFO(status.st_mode):
        widen_pipe(fd)
    read_once = waiting(lambda room: os.readv(fd, [room]), fd)

    def read(room: memoryview) -> int:
        if threads > 1 and min(size, len(room)) >= _WORTH_THREADS:
            from polyopt.apps.io.threaded import read_on_threads  # slow to import

            if count := read_on_threads(fd, room, threads):
                return count
        count = read_once(room)
        # Sizes in /sys are made up, but do not change.
        if not count and size and max(os.fstat(fd).st_size, os.lseek(fd, 0, os.SEEK_CUR)) < size:
            raise OSError("the file shrank while it was being read")
        return count

    return read


def widen_pipe(fd: int) -> None:
    """The other end can then work while this one does."""
    with contextlib.suppress(OSError, AttributeError):  # only Linux can
        fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def waiting(read: Callable[[memoryview], int | None], file: Any) -> Read:
    """Whoever shares the file may have made it non-blocking, so that `read` finds nothing yet."""

    def read_when_ready(room: memoryview) -> int:
        while True:
            with contextlib.suppress(BlockingIOError):
                if (count := read(room)) is not None:
                    return count
            import select

            select.select([file], [], [])

    return read_when_ready
