"""Cuts a buffer, a file or a pipe into windows, so that memory is bounded however long it is."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from polyopt.apps.io import descriptors, sources
from polyopt.apps.io.descriptors import Read
from polyopt.apps.io.packing import HEAD_BYTES
from polyopt.base.errors import InputError
from polyopt.runtime import memory

_GROWTH = 4


class Window(NamedTuple):
    """`text[start:stop]` is new, and is good until the next window is asked for."""

    text: memoryview  # all of the input that is at hand
    start: int
    stop: int
    origin: int  # the offset of the text in the input


class Rules(NamedTuple):
    """What an application needs of its windows. The last one stops where the input does."""

    # Given a text, `start`, `low` and `high`: the last place up to `high` where a window may stop,
    # or any place up to `start` if there is none. There was none up to `low`.
    stop: Callable[[memoryview, int, int, int], int] = lambda text, start, low, high: high
    # Given a text and a window's start: the first byte that must be at hand.
    first: Callable[[memoryview, int], int] = lambda text, start: start
    # The bytes that must be at hand after the stop, unless the input or a settled text ends first.
    ahead: int = 0
    settled: Callable[[memoryview], bool] = lambda text: False
    ahead_in_file: int = 0  # more, where holding them back cannot keep anyone waiting


class Windows:
    """For one input at a time, as it owns the buffer. Each read makes a window, if it can.

    A window has up to `size` new bytes, or `in_place` of a buffer, unless it cannot stop within
    them. Sizes grow from `first_size`, so that a search that ends early wastes little.
    """

    def __init__(
        self, rules: Rules, size: int, threads: int = 1, first_size: int = 0, in_place: int = 0
    ) -> None:
        self._rules, self._threads = rules, threads
        self._size, self._first_size, self._in_place = size, first_size, in_place or size
        self._buffer = memoryview(b"")
        self.head = b""  # the first bytes of the latest input

    def of(self, source: Any, unpack: bool = False) -> Iterator[Window]:
        """With `unpack`, a file that is given by its path may be compressed or UTF-16."""
        if isinstance(source, str | os.PathLike):
            with open(source, "rb", buffering=0) as file:
                yield from self.descriptor(file.fileno(), unpack)
        else:
            yield from self.cut(sources.reader(source) or sources.as_bytes(source))

    def descriptor(
        self, fd: int, unpack: bool = False, status: os.stat_result | None = None
    ) -> Iterator[Window]:
        status = status or os.fstat(fd)
        read = descriptors.reader(fd, status, self._threads)
        return self.cut(sources.unpacking(read) if unpack else read, stat.S_ISREG(status.st_mode))

    def cut(self, source: Read | memoryview, is_file: bool = False) -> Iterator[Window]:
        """A failure to read is raised after the windows that the text before it makes."""
        rules, self.head = self._rules, b""
        if isinstance(source, memoryview):
            read, text, most = None, source, self._in_place
        else:
            read, text, most = source, self._buffer[:0], self._size
        ahead = rules.ahead + rules.ahead_in_file * is_file
        size = reach = min(self._first_size or most, most)
        start = seen = origin = 0
        failure = None
        while read or start < len(text):
            if read and len(text) < start + reach + ahead:
                if start + reach + ahead > len(self._buffer):
                    dropped = rules.first(text, start)
                    text = self._moved(text[dropped:], start - dropped, max(reach, most) + ahead)
                    start, seen, origin = start - dropped, seen - dropped, origin + dropped
                try:
                    count = read(self._buffer[len(text) : start + reach + ahead])
                except (OSError, InputError) as error:
                    count, failure = 0, error
                read, text = read if count else None, self._buffer[: len(text) + count]
            if origin <= len(self.head) < HEAD_BYTES:
                self.head += text[len(self.head) - origin : HEAD_BYTES - origin]
            held = ahead if read and not rules.settled(text) else 0
            high = min(start + reach, len(text) - held)
            is_last = not read and high == len(text)
            stop = high if is_last and not failure else rules.stop(text, start, seen, high)
            if stop > start:
                yield Window(text, start, stop, origin)
                size = reach = min(_GROWTH * size, most)
                start = seen = stop
            elif is_last:
                break
            else:
                seen, reach = max(seen, high), 2 * reach if high == start + reach else reach
        if failure:
            raise failure

    def _moved(self, kept: memoryview, start: int, needed: int) -> memoryview:
        """What is spare makes moves rare on a slow pipe, however much lies before the start."""
        if 2 * start + needed > len(self._buffer):
            self._buffer = memory.zeros(3 * start + needed + needed // 4, huge_pages=True)
        self._buffer[: len(kept)] = kept
        return self._buffer[: len(kept)]
