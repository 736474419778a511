"""Cuts inputs into batches of pieces, each of whole lines, which can be searched independently."""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

from polyopt.apps.io.descriptors import map_file, read_into, release_pages
from polyopt.apps.schedule import Sizes
from polyopt.runtime import memory

_KIB, _MIB = 1 << 10, 1 << 20
_WORTH_A_THREAD = 16 * _MIB
_MOST_PIECES = 512
_MOST_MAPPED = 32  # each mapping holds a file descriptor


class Input:
    """A file or a buffer. Whoever takes its pieces sets `done` when no more are wanted."""

    size: int | None = None  # if it is a regular file
    position = 0  # of its descriptor at first
    opened = True
    done = False
    error: OSError | None = None

    def __init__(self, name: bytes = b"", named: bool = False) -> None:
        self.name = name
        self.named = named  # whether its lines are printed with its name


class Piece(NamedTuple):
    """The lines `text[start:stop]`, which the pipeline reads at `address`.

    `text` is all of the input that is at hand, and begins at the offset `origin` in it. If the last
    line has no terminator, `stop` is one past the end of `text`, and there is one at `address`.
    """

    input: Input
    text: memoryview
    start: int
    stop: int
    origin: int
    address: int
    last: bool = False
    copy: bytes | None = None  # keeps the memory at `address` alive

    @property
    def text_address(self) -> int:
        return memory.address(self.text) if self.copy else self.address - self.start


Batches = Iterator[list[Piece]]


class Cutter:
    """Gathers pieces until there are enough. A batch is good until the next one is asked for.

    With `chunks`, a stretch of text is cut into about so many. `history` earlier lines stay in a
    piece's text. With `whole_files`, a mapped file is one piece, in a batch with others.
    """

    def __init__(
        self, terminators: bytes, sizes: Sizes, chunks: int, history: int, whole_files: bool
    ) -> None:
        self._terminators = terminators
        self._sizes = sizes
        self._chunks = chunks
        self._history = history
        self._whole_files = whole_files
        self._batch: list[Piece] = []
        self._arena = memory.zeros(sizes.buffer + sizes.small_file + 2)
        self._arena_address = memory.address(self._arena)
        self._used = self._mapped = 0

    def flush(self) -> Batches:
        if self._batch:
            yield self._batch
        self._batch, self._used, self._mapped = [], 0, 0

    def end(self, input: Input) -> None:
        self._batch.append(Piece(input, self._arena[:0], 0, 0, 0, 0, True))

    def descriptor(self, input: Input, fd: int, status: os.stat_result, shared: bool) -> Batches:
        """A `shared` descriptor is one that others have used, or will."""
        ahead = b""
        if stat.S_ISREG(status.st_mode):
            input.size = status.st_size
            input.position = os.lseek(fd, 0, os.SEEK_CUR) if shared else 0
            if input.size - input.position > self._sizes.small_file:
                if (text := map_file(fd)) is not None:
                    yield from self.buffer(input, text, fd)
                    return
            elif not shared:
                room = self._arena[self._used : self._used + self._sizes.small_file + 1]
                try:
                    count = os.readv(fd, [room])
                except OSError as error:
                    input.error, count = error, 0
                if count in (0, input.size):
                    self._small(input, count)
                    if self._used > self._sizes.buffer or len(self._batch) >= _MOST_PIECES:
                        yield from self.flush()
                    return
                ahead = bytes(room[:count])  # it is growing, or its size is made up as in /proc
        elif stat.S_ISFIFO(status.st_mode) and hasattr(fcntl, "F_SETPIPE_SZ"):
            with contextlib.suppress(OSError):  # the writer can then work while we do
                fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, _MIB)
        yield from self.stream(input, lambda room: read_into(fd, room), ahead)

    def buffer(self, input: Input, text: memoryview, fd: int | None = None) -> Batches:
        base, start, step = memory.address(text), input.position, self._sizes.first_batch
        if self._whole_files:
            step = len(text)
        whole = self._line_start(text, start, len(text)) or start
        while start < whole and not input.done:
            stop = self._line_end(text, min(start + step, whole) - 1)
            self._cut(Piece(input, text, start, stop, -input.position, base + start))
            searched, start, step = text[start:stop], stop, min(4 * step, self._sizes.batch)
            if start < whole:
                yield from self.flush()
                if fd is None:
                    continue
                if len(searched) >= _WORTH_A_THREAD:
                    threading.Thread(target=release_pages, args=(searched,)).start()
                if os.fstat(fd).st_size < len(text):
                    input.error = OSError("the file shrank while it was being read")
                    input.done = True
        if start < len(text) and not input.done:
            copy = b"".join((text[start:], self._terminators[:1]))
            place = start, len(text) + 1, -input.position, memory.address(copy)
            self._batch.append(Piece(input, text, *place, copy=copy))
        self.end(input)
        self._mapped += 1
        if not self._whole_files or self._mapped >= _MOST_MAPPED:
            yield from self.flush()

    def stream(
        self, input: Input, read: Callable[[memoryview], int], ahead: bytes = b""
    ) -> Batches:
        """Each read makes a batch of the lines that it completes."""
        yield from self.flush()
        buffer, start, filled, origin = self._arena, 0, len(ahead), 0
        buffer[:filled] = ahead
        while not input.done:
            if filled > len(buffer) * 3 // 4:
                dropped = self._forgettable(buffer, start)
                kept = buffer[dropped:filled]
                if len(kept) > len(buffer) // 2:
                    buffer = memory.zeros(2 * len(buffer))
                buffer[: len(kept)] = kept
                start, filled, origin = start - dropped, len(kept), origin + dropped
                del kept
            try:
                count = read(buffer[filled:])
            except OSError as error:
                input.error = error
                break
            stop = self._line_start(buffer, filled, filled + count)
            filled += count
            if not count and filled > start:
                stop = self._terminate(buffer, filled)
            if stop:
                address = memory.address(buffer) + start
                self._cut(Piece(input, buffer[:filled], start, stop, origin, address))
                yield from self.flush()
                start = stop
            if not count:
                break
        self.end(input)
        yield from self.flush()

    def _small(self, input: Input, count: int) -> None:
        if not count:
            self.end(input)
            return
        at = self._used
        self._used = self._terminate(self._arena, at + count)
        text, address = self._arena[at : at + count], self._arena_address + at
        self._cut(Piece(input, text, 0, self._used - at, 0, address, True))

    def _terminate(self, buffer: memoryview, end: int) -> int:
        if buffer[end - 1] in self._terminators:
            return end
        buffer[end] = self._terminators[0]
        return end + 1

    def _cut(self, piece: Piece) -> None:
        input, text, start, stop, origin, address, last, _ = piece
        size = max(self._sizes.chunk, (stop - start) // self._chunks)
        while start + size + size // 2 < stop:
            if (end := self._line_end(text, start + size - 1)) >= stop:
                break
            self._batch.append(Piece(input, text, start, end, origin, address))
            start, address = end, address + end - start
            piece = Piece(input, text, start, stop, origin, address, last)
        self._batch.append(piece)

    def _line_end(self, text: memoryview, at: int) -> int:
        """Just past the first terminator from `at` on, or past the one that the text lacks."""
        step = 256
        while at < len(text):
            window = bytes(text[at : at + step])
            if ends := [end for each in self._terminators if (end := window.find(each) + 1)]:
                return at + min(ends)
            at, step = at + step, min(4 * step, _MIB)
        return len(text) + 1

    def _line_start(self, text: memoryview, low: int, high: int) -> int:
        """Just past the last terminator in `text[low:high]`, or else 0."""
        step = 256
        while high > low:
            at = max(low, high - step)
            if end := max(map(bytes(text[at:high]).rfind, self._terminators)) + 1:
                return at + end
            high, step = at, min(4 * step, _MIB)
        return 0

    def _forgettable(self, buffer: memoryview, start: int) -> int:
        """How much of the text before `start` can go, with the history left."""
        lines, step = 0, 256
        while self._history and lines <= self._history and start:
            window = bytes(buffer[max(start - step, 0) : start])
            lines += sum(map(window.count, self._terminators))
            start, step = start - len(window), min(2 * step, _MIB)
        return start
