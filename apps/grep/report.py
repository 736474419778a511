"""Reports on each input as GNU grep does: its lines, their number or its name, and its errors."""

from __future__ import annotations

import collections
import contextlib
import os
from collections.abc import Callable, Iterable
from typing import BinaryIO, Literal, NamedTuple

from polyopt.apps.batch.schedule import Sizes
from polyopt.apps.grep.files import Notice, StandardInput
from polyopt.apps.grep.listing import UNLIMITED, Lister
from polyopt.apps.grep.pieces import BINARY_WINDOW, Input, Piece
from polyopt.apps.grep.press import Press
from polyopt.apps.grep.printing import Style
from polyopt.apps.grep.programs import Search
from polyopt.apps.grep.records import Marks
from polyopt.apps.io.packing import HEAD_BYTES, why_unmatched


class Wanted(NamedTuple):
    output: Literal["lines", "count", "matching", "others", "nothing"] = "lines"
    limit: int = UNLIMITED
    before: int = 0
    after: int = 0
    binary_files: Literal["binary", "text", "without-match"] = "binary"
    errors: bool = True  # whether unreadable files are mentioned
    binary_notice: bool = True
    notes: bool = True  # whether to say that an input without matches is compressed or UTF-16

    @property
    def needs_places(self) -> bool:
        # With a limit, standard input is left just after the last line that was counted.
        limited = self.output == "count" and self.limit < UNLIMITED
        return self.output == "lines" or limited or self.binary_files == "without-match"


class Report:
    """Takes the pieces of all inputs in order."""

    # Of the current input.
    _count: int
    _binary: bool
    _binary_matches: bool
    _listing: bool
    _head: bytes

    def __init__(
        self,
        search: Search,
        wanted: Wanted,
        style: Style,
        sizes: Sizes,
        threads: int,
        out: BinaryIO,
        complain: Callable[[bytes], None],
    ) -> None:
        self._any_selected = self._any_error = False
        self._note: bytes | None = None  # on the first packed file that was found in a folder
        self._search, self._wanted, self._style = search, wanted, style
        self._out, self._complain = out, complain
        self._prints = wanted.output == "lines"
        self._limit = min(wanted.limit, UNLIMITED if wanted.output in ("lines", "count") else 1)
        self._minds_nuls = wanted.binary_files == "without-match" or (
            wanted.binary_files == "binary" and self._prints
        )
        context = bool(wanted.before or wanted.after)
        self._pieces_interact = (
            context or self._limit < UNLIMITED or style.group_separator is not None
        )
        self._lister = Lister(search.query.terminators[0], sizes.table, wanted.before, wanted.after)
        self._press = Press(search, style, context, sizes, threads, out)
        self._restart()

    def take_all(self, batches: Iterable[Iterable[tuple[Piece, Marks]]]) -> int:
        """The exit status."""
        quiet = self._wanted.output == "nothing"
        with contextlib.closing(self._press):
            for batch in batches:
                for piece, marks in batch:
                    self._take(piece, marks)
                    if quiet and self._any_selected:
                        return 0
                self._press.drain()
                self._out.flush()
        if self._note and not self._any_selected:
            self._complain(self._note)
        return 2 if self._any_error else 0 if self._any_selected else 1

    def _take(self, piece: Piece, marks: Marks) -> None:
        input = piece.input
        if piece.stop and not input.done:
            if not piece.origin + piece.start:
                self._head = bytes(piece.text[:HEAD_BYTES])
            if not self._search.locate:
                self._count = min(self._count + marks.selected, self._limit)
                input.done = self._count == self._limit
            elif self._binary:
                self._take_binary(input, marks.selected)
            elif marks.selected or not piece.last or self._count:
                self._take_text(piece, marks)
        if piece.last:
            self._finish(input)

    def _restart(self) -> None:
        self._count, self._head = 0, b""
        self._binary = self._binary_matches = self._listing = False

    def _take_text(self, piece: Piece, marks: Marks) -> None:
        lister, input = self._lister, piece.input
        if not self._listing:
            lister.restart(self._limit)
            self._listing = True
        shows = marks.selected or lister.pending
        stop = piece.stop
        if self._minds_nuls and (shows or marks.nuls):
            stop = self._text_stop(piece, marks)
        left, press = lister.left, self._press
        if not shows or stop == piece.start:
            lister.pass_over(marks.lines)
        elif not self._prints:
            collections.deque(lister.tables(piece, marks, stop), maxlen=0)
        elif stop == piece.stop and not self._pieces_interact and press.worth_sharing(piece, marks):
            press.share(piece, marks, lister.pass_over(marks.lines))
            self._count += marks.selected
        else:
            press.print(lister, piece, marks, stop)
        self._count += (taken := left - lister.left)
        input.done = taken == left and not lister.pending
        if stop < piece.stop and not input.done:
            self._binary = True
            self._take_binary(input, marks.selected - taken)

    def _take_binary(self, input: Input, selected: int) -> None:
        if self._wanted.binary_files == "without-match":
            self._count, input.done = 0, True
        elif self._count == self._limit:
            input.done = True
        elif selected and not self._binary_matches:
            self._binary_matches = True
            self._press.count_as_group()
            if self._wanted.binary_notice:
                self._mention(b"%b: binary file matches" % input.name)
            # A pipe is read to its end all the same, or its writer would fail.
            input.done = not (isinstance(input, StandardInput) and input.size is None)

    def _text_stop(self, piece: Piece, marks: Marks) -> int:
        """The end of the piece's last line before the input turns binary."""
        text, origin = piece.text, piece.origin
        start = piece.start if marks.nuls else piece.stop
        horizon = min(piece.stop + -(origin + piece.stop) % BINARY_WINDOW, len(text))
        while start < horizon:
            window = start - (origin + start) % BINARY_WINDOW
            if 0 in bytes(text[start : window + BINARY_WINDOW]):
                lines = bytes(text[piece.start : max(window, piece.start)])
                return piece.start + lines.rfind(b"\n") + 1
            start = window + BINARY_WINDOW
        return piece.stop

    def _finish(self, input: Input) -> None:
        wanted, style, found = self._wanted, self._style, self._count or self._binary_matches
        if error := input.error:
            self._any_error |= not isinstance(input, Notice)
            if wanted.errors:
                self._mention(b"%b: %b" % (input.name, os.fsencode(error.strerror or str(error))))
        if found:
            self._any_selected = True
        elif wanted.notes and (cause := why_unmatched(self._head)):
            note = b"note: %b: %b" % (input.name, cause.encode())
            if input.nested:
                self._note = self._note or note
            else:
                self._mention(note)
        if not input.opened:
            pass
        elif wanted.output == "count":
            name = style.name(input, style.paint(b"se", b":")) if input.named else b""
            self._out.write(b"%b%d\n" % (name, self._count))
        elif wanted.output == ("matching" if found else "others"):
            self._out.write(style.name(input, b"\n"))
        if isinstance(input, StandardInput) and input.size and wanted.output in ("lines", "count"):
            end = input.position + self._lister.selected_end
            with contextlib.suppress(OSError):
                size = os.lseek(0, 0, os.SEEK_END)
                os.lseek(0, min(end, size) if self._count == self._limit else size, os.SEEK_SET)
        self._restart()

    def _mention(self, message: bytes) -> None:
        self._press.drain()
        self._out.flush()
        self._complain(message)
