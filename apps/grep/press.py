"""Turns the marks in pieces into output, on several threads where pieces do not interact."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from polyopt.apps.batch.schedule import Sizes
from polyopt.apps.grep import programs
from polyopt.apps.grep.listing import Lister
from polyopt.apps.grep.pieces import Piece
from polyopt.apps.grep.printing import Printer, Style
from polyopt.apps.grep.programs import Search
from polyopt.apps.grep.records import Marks
from polyopt.base.locks import cached_property

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

    from polyopt.apps.grep.extents import Extents

_LONGEST_SHARED = 4 << 20  # as the output of a piece is held until its turn comes
_SPANS_COST = 8  # how many times longer a line takes if its matches must be found
_SHARED_SCALE = 16  # threads take longer steps, as each ends in a wait for the GIL

_Rendered = tuple[Lister, Printer, list[memoryview]]


class Press:
    """Writes in the order of the calls. `drain` must come before anything else is written."""

    def __init__(
        self, search: Search, style: Style, context: bool, sizes: Sizes, threads: int, out: BinaryIO
    ) -> None:
        self._search, self._style, self._sizes = search, style, sizes
        self._threads, self._out = threads, out
        coloured = style.colours.get(b"mc" if search.invert else b"ms")
        self._needs_spans = (style.only_matching or coloured) and (context or not search.invert)
        self._printer = self._new_printer()
        self._idle: list[tuple[Lister, Printer]] = []
        self._waiting: deque[Future[_Rendered]] = deque()

    def print(self, lister: Lister, piece: Piece, marks: Marks, stop: int) -> None:
        self.drain()
        for block in self._blocks(lister, self._printer, piece, marks, stop):
            self._out.write(block)
            self._printer.rewind()

    def count_as_group(self) -> None:
        """What is printed next gets a separator, as if lines had been printed."""
        self._printer.any_group = True

    def worth_sharing(self, piece: Piece, marks: Marks) -> bool:
        work = marks.selected * (_SPANS_COST if self._needs_spans else 1)
        busy = work >= self._sizes.shared_lines and not piece.last
        return busy and self._threads > 1 and piece.stop - piece.start <= _LONGEST_SHARED

    def share(self, piece: Piece, marks: Marks, number: int) -> None:
        """Prints all selected lines of a piece whose first line has this number, with no groups."""
        if self._needs_spans:
            _ = self._extents  # compiled here, where it can be interrupted
        self._waiting.append(self._pool.submit(self._render, piece, marks, number))
        self.drain(keep=self._threads + 1)

    def drain(self, keep: int = 0) -> None:
        while len(self._waiting) > keep:
            lister, printer, blocks = self._waiting.popleft().result()
            self._out.writelines(blocks)
            printer.rewind()
            self._idle.append((lister, printer))

    def close(self) -> None:
        """Waits for the threads, which read memory that is the caller's."""
        if "_pool" in vars(self):
            self._pool.shutdown(cancel_futures=True)

    def _render(self, piece: Piece, marks: Marks, number: int) -> _Rendered:
        try:
            lister, printer = self._idle.pop()
        except IndexError:
            lister = Lister(self._search.query.terminators[0], self._sizes.table * _SHARED_SCALE)
            printer = self._new_printer(_SHARED_SCALE)
        lister.restart(number=number)
        return lister, printer, [*self._blocks(lister, printer, piece, marks, piece.stop)]

    def _blocks(
        self, lister: Lister, printer: Printer, piece: Piece, marks: Marks, stop: int
    ) -> Iterator[memoryview]:
        for table in lister.tables(piece, marks, stop):
            spans = self._extents.find(piece.text, table.bounds) if self._needs_spans else None
            yield from printer.blocks(piece, table, spans)

    def _new_printer(self, scale: int = 1) -> Printer:
        terminator = self._search.query.terminators[0]
        return Printer(self._style, self._search.invert, terminator, self._sizes.output * scale)

    @cached_property
    def _extents(self) -> Extents:
        return programs.extents(self._search.query)

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor(self._threads)
