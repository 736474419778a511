"""Holds what has been read of a file, for a reader that takes it by the block or by the line."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

CODEC = ("utf-8", "surrogateescape")


class Line(NamedTuple):
    text: str  # without the white space around it
    number: int
    end: int  # in the data, as it was when the line was seen


class Lines:
    """Every line ends with LF, whatever the file has, and so does the last."""

    def __init__(self, chunks: Iterator[bytes], block_bytes: int) -> None:
        self.data = bytearray()  # read, and not yet taken
        self.number = 1  # of the line in which the data starts
        self._chunks, self._block_bytes = _with_line_feeds(chunks), block_bytes
        self._ready = memoryview(b"")

    def fill(self) -> bool:
        """Makes the data up to a block, and says whether there is any. It waits only if none is."""
        if self.data and not self._ready:
            return True
        return self._more(max(0, self._block_bytes - len(self.data)))

    def arrived(self) -> bytearray:
        """All that can be seen without waiting."""
        return self.data + self._ready

    def head(self, size: int) -> bytes:
        return bytes(memoryview(self.data)[:size])

    def ahead(self) -> Iterator[Line]:
        """The lines to come, none of which is taken."""
        start, number = 0, self.number
        while line := self._line(start, number):
            yield line
            start, number = line.end, number + 1

    def peek(self) -> Line | None:
        return self._line(0, self.number)

    def take(self, size: int, breaks: int) -> None:
        del self.data[:size]
        self.number += breaks

    def take_through(self, line: Line) -> None:
        self.take(line.end, line.number + 1 - self.number)

    def _more(self, size: int) -> bool:
        ready = self._ready or memoryview(next(self._chunks, b""))
        self.data += ready[:size]
        self._ready = ready[size:]
        return bool(ready)

    def _line(self, start: int, number: int) -> Line | None:
        searched = start
        while not (end := self.data.find(b"\n", searched) + 1):
            searched = len(self.data)
            if not self._more(self._block_bytes):
                return None
        return Line(self.data[start:end].decode(*CODEC).strip(), number, end)


def _with_line_feeds(chunks: Iterator[bytes]) -> Iterator[bytes]:
    last = b"\n"
    for chunk in chunks:
        follows_return, last = last == b"\r", chunk[-1:]
        if follows_return:
            chunk = chunk.removeprefix(b"\n")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if chunk:
            yield chunk
    if last not in b"\r\n":
        yield b"\n"
