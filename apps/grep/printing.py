"""Prints lines in GNU grep's format."""

from __future__ import annotations

import ctypes
import itertools
import struct
from collections.abc import Callable, Mapping
from typing import NamedTuple

from polyopt.apps.grep import programs
from polyopt.apps.grep.listing import Table
from polyopt.apps.grep.pieces import Input, Piece
from polyopt.apps.grep.records import AFTER_GAP, SLACK, STRINGS, Printing
from polyopt.runtime import memory

_WIDEST_NUMBER = 19


class Style(NamedTuple):
    numbers: bool = False
    offsets: bool = False
    only_matching: bool = False
    null_after_name: bool = False
    tabs: bool = False
    group_separator: bytes | None = None
    colours: Mapping[bytes, bytes] = {}  # by their names in GREP_COLORS

    def switches(self, part: bytes) -> tuple[bytes, bytes]:
        """What turns the colour of that part on, and off."""
        if not (colour := self.colours.get(part)):
            return b"", b""
        erase = b"" if b"ne" in self.colours else b"\33[K"
        return b"\33[%bm%b" % (colour, erase), b"\33[m" + erase

    def paint(self, part: bytes, text: bytes) -> bytes:
        return text.join(self.switches(part))

    def name(self, input: Input, separator: bytes) -> bytes:
        return self.paint(b"fn", input.name) + (b"\0" if self.null_after_name else separator)


class Printer:
    def __init__(
        self,
        style: Style,
        invert: bool,
        terminator: int,
        size: int,
        write: Callable[[memoryview], object],
    ) -> None:
        self.any_group = False  # the first group of lines has no separator before it
        self._style = style
        self._write = write
        self._record = Printing(style.numbers, style.offsets, style.only_matching, invert)
        self._record.terminator = terminator
        self._sets = self._strings(b":", invert), self._strings(b"-", invert)
        self._separators = style.paint(b"se", b":"), style.paint(b"se", b"-")
        self._input: Input | None = None
        self._reserve(size)

    def print(self, piece: Piece, table: Table, spans: memoryview | None) -> None:
        if piece.input is not self._input:
            self._start(piece.input)
        if not self.any_group:
            table.labels[0] &= ~AFTER_GAP
            self.any_group = True
        record, run = self._record, programs.routine("print_lines")
        record.origin, record.text_size = piece.origin, len(piece.text)
        record.lines, record.spans = len(table.labels), len(spans) // 2 if spans else 0
        record.line, record.span, record.done = 0, 0, -1
        arrays = [*map(memory.address, (piece.text, *table)), memory.address(spans) if spans else 0]
        while True:
            places = *arrays, *self._string_addresses, self._out_address
            run(struct.pack("8Q", ctypes.addressof(record), *places), 1)
            self._write(self._out[: record.used])
            if not record.needed:
                return
            if record.needed > record.room:
                self._reserve(2 * record.needed)

    def _reserve(self, size: int) -> None:
        self._out = memory.zeros(size)
        self._out_address, self._record.room = memory.address(self._out), size

    def _start(self, input: Input) -> None:
        style, record, self._input = self._style, self._record, input
        strings: list[bytes] = []
        for fixed, separator in zip(self._sets, self._separators, strict=True):
            own = dict(fixed)
            if input.named:
                own["head"] = style.name(input, separator) + own["head"]
            if style.tabs and (input.named or style.numbers or style.offsets):
                own["tab"] = b"\t"
            strings += (own.get(name, b"") for name in STRINGS)
        starts = [0, *itertools.accumulate(map(len, strings))]
        self._tables = b"".join(strings) + bytes(SLACK), struct.pack(f"{len(starts)}q", *starts)
        self._string_addresses = tuple(map(memory.address, self._tables))
        record.overhead = starts[-1] + 2 * _WIDEST_NUMBER + 2 + SLACK
        if style.tabs:
            size = input.size
            record.width = _WIDEST_NUMBER if size is None else len(str(size + style.numbers))

    def _strings(self, mark: bytes, invert: bool) -> dict[str, bytes]:
        """What goes around the parts of a selected line, or of a context line, in any input."""
        style, selected = self._style, mark == b":"
        separator = style.paint(b"se", mark)
        number = style.switches(b"ln") if style.numbers else (b"", b"")
        offset = style.switches(b"bn") if style.offsets else (b"", b"")
        line = style.switches(b"sl" if selected != (invert and b"rv" in style.colours) else b"cx")
        match = style.switches(b"ms" if selected else b"mc")
        gap = style.group_separator
        return {
            "gap": b"" if gap is None else style.paint(b"se", gap) + b"\n",
            "head": number[0] if style.numbers else offset[0],
            "after_number": number[1] + separator + offset[0],
            "after_offset": offset[1] + separator,
            "line_on": line[0],
            "line_off": line[1],
            "match_on": match[0],
            "match_off": match[1],
        }
