"""Prints lines in GNU grep's format."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from polyopt.apps.grep import programs
from polyopt.apps.grep.listing import Table
from polyopt.apps.grep.pieces import Input, Piece
from polyopt.apps.grep.records import AFTER_GAP, SLACK, STRINGS, Printing
from polyopt.apps.native.routines import Routine, addresses, routine
from polyopt.base.locks import cached_property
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
        return text.join(self.switches(part)) if self.colours else text

    def name(self, input: Input, separator: bytes) -> bytes:
        return self.paint(b"fn", input.name) + (b"\0" if self.null_after_name else separator)


class Printer:
    def __init__(self, style: Style, invert: bool, terminator: int, size: int) -> None:
        self.any_group = False  # the first group of lines has no separator before it
        self._style = style
        self._record = Printing(style.numbers, style.offsets, style.only_matching, invert)
        self._record.terminator = terminator
        self._sets = [self._string_table(invert, named) for named in (False, True)]
        self._set_addresses = [addresses(each) for each in self._sets]
        self._arguments = addresses({"record": self._record})
        self._overhead = SLACK + len(self._sets[True]["strings"]) + 2 * _WIDEST_NUMBER + 2
        self._name = bytearray()
        self._input: Input | None = None
        self._reserve(size)

    def blocks(self, piece: Piece, table: Table, spans: memoryview | None) -> Iterator[memoryview]:
        """The output for these lines. Blocks are good until the next `rewind`."""
        if piece.input is not self._input:
            self._start(piece.input)
        if not self.any_group:
            table.labels[0] &= ~AFTER_GAP
            self.any_group = True
        record, given = self._record, self._arguments
        record.origin, record.text_size = piece.origin, len(piece.text)
        record.lines, record.spans = len(table.labels), len(spans) // 2 if spans else 0
        record.line, record.span, record.done = 0, 0, -1
        given |= table.addresses
        given["text"], given["spans"] = piece.text_address, memory.address(spans) if spans else 0
        while True:
            at, record.room = self._used, len(self._out) - self._used
            given["out"] = self._address + at
            self._routine.run(given)
            self._used += record.used
            yield self._out[at : self._used]
            if not record.needed:
                return
            if record.needed > len(self._out) - self._used:
                self._reserve(max(len(self._out), 2 * record.needed))

    def rewind(self) -> None:
        self._used = 0

    @cached_property
    def _routine(self) -> Routine:
        return routine(programs.print_lines)

    def _reserve(self, size: int) -> None:
        self._out = memory.zeros(size)
        self._address, self._used = memory.address(self._out), 0

    def _start(self, input: Input) -> None:
        style, record, self._input = self._style, self._record, input
        name = style.paint(b"fn", input.name) if input.named else b""
        if (length := len(name)) + SLACK > len(self._name):  # to find an address is slow
            self._name = bytearray(2 * length + SLACK)
            self._arguments["name"] = memory.address(self._name)
        self._name[:length] = name
        record.name_size, record.overhead = length, length + self._overhead
        self._arguments |= self._set_addresses[input.named]
        if style.tabs:
            size = input.size
            record.width = _WIDEST_NUMBER if size is None else len(str(size + style.numbers))

    def _string_table(self, invert: bool, named: bool) -> dict[str, bytes]:
        """The strings end to end, and where each starts."""
        sets = (self._strings(mark, invert, named) for mark in (b":", b"-"))
        strings = [each[name] for each in sets for name in STRINGS]
        starts = [0, *itertools.accumulate(map(len, strings))]
        packed = struct.pack(f"{len(starts)}q", *starts)
        return {"strings": b"".join(strings) + bytes(SLACK), "string_starts": packed}

    def _strings(self, mark: bytes, invert: bool, named: bool) -> dict[str, bytes]:
        """What goes around the parts of a selected line, or of a context line."""
        style, selected = self._style, mark == b":"
        separator = style.paint(b"se", mark)
        number = style.switches(b"ln") if style.numbers else (b"", b"")
        offset = style.switches(b"bn") if style.offsets else (b"", b"")
        line = style.switches(b"sl" if selected != (invert and b"rv" in style.colours) else b"cx")
        match = style.switches(b"ms" if selected else b"mc")
        gap, after_name = style.group_separator, b"\0" if style.null_after_name else separator
        return {
            "gap": b"" if gap is None else style.paint(b"se", gap) + b"\n",
            "head": after_name * named + (number[0] if style.numbers else offset[0]),
            "after_number": number[1] + separator + offset[0],
            "after_offset": offset[1] + separator,
            "tab": b"\t" * (style.tabs and (named or style.numbers or style.offsets)),
            "line_on": line[0],
            "line_off": line[1],
            "match_on": match[0],
            "match_off": match[1],
        }
