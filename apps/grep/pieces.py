"""Cuts inputs into batches of pieces, each of whole lines, which can be searched independently."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from polyopt.apps.batch.schedule import Sizes
from polyopt.apps.io import descriptors, sources
from polyopt.apps.io.windows import Rules, Window, Windows
from polyopt.runtime import memory

# An input is binary from the start of the stretch of this size that holds its first NUL.
BINARY_WINDOW = 96 << 10

_MIB = 1 << 20
_MOST_PIECES = 512
_AMPLE_PIECE = _MIB  # each costs time in Python, so smaller ones are only to keep threads busy
_FEWEST_PER_THREAD = 4


class Input:
    """A file or a buffer. Whoever takes its pieces sets `done` when no more are wanted."""

    size: int | None = None  # if it is a regular file
    position = 0  # of its descriptor at first
    opened = True
    done = False
    error: OSError | None = None

    def __init__(self, name: bytes = b"", named: bool = False, nested: bool = False) -> None:
        self.name = name
        self.named = named  # whether its lines are printed with its name
        self.nested = nested  # whether it was found in a folder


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

    A window is cut into about `chunks` at most. `history` earlier lines stay in a piece's text.
    With `whole_files`, a small file is never cut, and a batch has one for each thread.
    """

    def __init__(
        self,
        terminators: bytes,
        sizes: Sizes,
        threads: int,
        chunks: int,
        history: int,
        whole_files: bool = False,
    ) -> None:
        self._terminators = terminators
        self._sizes = sizes
        self._chunks, self._fewest = chunks, _FEWEST_PER_THREAD * threads
        self._history = history
        self._batch: list[Piece] = []
        self._whole_files, self._fewest_files = whole_files, threads if whole_files else 1
        room = sizes.buffer + self._fewest_files * (sizes.small_file + 2)
        self._arena = memory.zeros(room, sparse=whole_files)
        self._arena_address = memory.address(self._arena)
        self._used = 0
        rules = Rules(self._line_start, self._forgettable, ahead_in_file=BINARY_WINDOW)
        size = min(sizes.buffer * threads, sizes.batch)
        self.windows = Windows(rules, size, threads, sizes.first_batch, in_place=sizes.batch)

    def flush(self) -> Batches:
        if self._batch:
            yield self._batch
        self._batch, self._used = [], 0

    def end(self, input: Input) -> None:
        self._batch.append(Piece(input, self._arena[:0], 0, 0, 0, 0, True))

    def descriptor(self, input: Input, fd: int, status: os.stat_result, shared: bool) -> Batches:
        """A `shared` descriptor is one that others have used, or will."""
        if stat.S_ISREG(status.st_mode):
            input.size = status.st_size
            if shared:
                input.position = os.lseek(fd, 0, os.SEEK_CUR)
            elif input.size <= self._sizes.small_file:
                return self._small(input, fd, status)
        return self.batches(input, self.windows.descriptor(fd, status=status))

    def batches(self, input: Input, windows: Iterable[Window]) -> Batches:
        """Each window makes one."""
        yield from self.flush()
        try:
            for text, start, stop, origin in windows:
                whole = self._line_start(text, start, start, stop) or start
                if whole > start:
                    self._cut(
                        Piece(input, text, start, whole, origin, memory.address(text) + start)
                    )
                if whole < stop:
                    copy = b"".join((text[whole:], self._terminators[:1]))
                    place = whole, stop + 1, origin, memory.address(copy)
                    self._batch.append(Piece(input, text, *place, copy=copy))
                yield from self.flush()
                if input.done:
                    break
        except OSError as error:
            input.error = error
        self.end(input)
        yield from self.flush()

    def _small(self, input: Input, fd: int, status: os.stat_result) -> Batches:
        """Many such files share a batch."""
        at = self._used
        try:
            count = os.readv(fd, [self._arena[at : at + self._sizes.small_file + 1]])
        except OSError as error:
            input.error, count = error, 0
        text = self._arena[at : at + count]
        if not count:
            self.end(input)
        elif count == input.size:
            self._arena[at + count] = self._terminators[0]
            stop = count + (text[-1] not in self._terminators)
            add = self._batch.append if self._whole_files else self._cut
            add(Piece(input, text, 0, stop, 0, self._arena_address + at, True))
            self._used += stop
        else:  # it is changing, or its size is made up as in /proc
            chunks = sources.chunks_of(descriptors.reader(fd, status), bytes(text))
            yield from self.batches(input, self.windows.cut(sources.reader_of(chunks)))
        is_full = self._used > self._sizes.buffer and len(self._batch) >= self._fewest_files
        if is_full or len(self._batch) >= _MOST_PIECES:
            yield from self.flush()

    def _cut(self, piece: Piece) -> None:
        input, text, start, stop, origin, address, last, _ = piece
        ample = min(_AMPLE_PIECE, (stop - start) // self._fewest)
        size = max(self._sizes.chunk, (stop - start) // self._chunks, ample)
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

    def _line_start(self, text: memoryview, start: int, low: int, high: int) -> int:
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
