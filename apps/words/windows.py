"""Cuts an input into overlapping windows, so that memory is bounded however long its lines are."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from typing import Any, NamedTuple

from polyopt.apps.io.descriptors import map_file, read_into, release_pages
from polyopt.apps.io.sources import Read, as_bytes, reader
from polyopt.apps.schedule import Sizes
from polyopt.runtime import memory

_SMALL_FILE = Sizes().small_file


class Window(NamedTuple):
    """`text[start:stop]` is new, and the rest is there for the words that reach out of it."""

    text: memoryview
    start: int
    stop: int
    origin: int  # the offset of the text in the input


class Windows:
    """A window has up to `size` new bytes, and is good until the next one is asked for.

    No match goes past a byte that is not among the `joining` ones, so a stream that pauses after
    such a byte, as at the end of a line, has nothing held back.
    """

    def __init__(self, size: int, behind: int, ahead: int, joining: bytes) -> None:
        self._size, self._behind, self._ahead, self._joining = size, behind, ahead, joining
        self._buffer = memory.zeros(behind + size + ahead)

    def of(self, source: Any) -> Iterator[Window]:
        if isinstance(source, str | os.PathLike):
            with open(source, "rb", buffering=0) as file:
                yield from self.descriptor(file.fileno())
        elif read := reader(source):
            yield from self._stream(read)
        else:
            yield from self._whole(as_bytes(source))

    def descriptor(self, fd: int) -> Iterator[Window]:
        status = os.fstat(fd)
        large = stat.S_ISREG(status.st_mode) and status.st_size > _SMALL_FILE
        if not large or (text := map_file(fd)) is None:
            yield from self._stream(lambda room: read_into(fd, room))
            return
        for window in self._whole(text[os.lseek(fd, 0, os.SEEK_CUR) :]):
            if os.fstat(fd).st_size < len(text):
                raise OSError("the file shrank while it was being read")
            yield window
            release_pages(window.text)
        os.lseek(fd, len(text), os.SEEK_SET)

    def cuts(self, length: int, size: int) -> Iterator[tuple[int, int, int, int]]:
        """Where each window of an input begins, where its new bytes start and stop, and its end."""
        for start in range(0, length, size):
            stop = min(start + size, length)
            yield max(start - self._behind, 0), start, stop, min(stop + self._ahead, length)

    def _whole(self, text: memoryview) -> Iterator[Window]:
        for origin, start, stop, end in self.cuts(len(text), self._size):
            yield Window(text[origin:end], start - origin, stop - origin, origin)

    def _stream(self, read: Read) -> Iterator[Window]:
        buffer, start, filled, origin = self._buffer, 0, 0, 0
        while True:
            count = read(buffer[filled : start + self._size + self._ahead])
            filled += count
            settled = not count or (buffer[filled - 1] not in self._joining)
            stop = min(filled if settled else filled - self._ahead, start + self._size)
            if stop > start:
                yield Window(buffer[:filled], start, stop, origin)
                dropped = max(stop - self._behind, 0)
                buffer[: filled - dropped] = buffer[dropped:filled]
                start, filled, origin = stop - dropped, filled - dropped, origin + dropped
            if not count and start == filled:
                return
