"""Runs an automaton over the windows of an input, and counts, lists or prints its matches."""

from __future__ import annotations

import ctypes
import itertools
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from polyopt.apps.routines import addresses
from polyopt.apps.schedule import Schedule
from polyopt.apps.words.automaton import Automaton
from polyopt.apps.words.records import ROW, Listing, Printing
from polyopt.apps.words.routines import NO_WORD, SLACK, routine
from polyopt.apps.words.windows import Window, Windows
from polyopt.runtime import host, memory

_LONGEST_CHARACTER = 4
_LONGEST_LINE = 1 << 17  # of output, without the file's name


class Sizes(NamedTuple):
    """None of them changes the result."""

    window: int = 8 << 20  # a hit takes 8 bytes, and there may be one at each byte of a window
    chunk: int = 64 << 10  # what a thread takes at a time, rounded up to whole tiles
    rows: int = 8 << 10


def thread_count(wanted: int | None) -> int:
    return Schedule(threads=wanted).checked().threads or host.default_threads()


class Search:
    """For one thread at a time, as it owns the memory that the scan writes."""

    def __init__(self, automaton: Automaton, threads: int, sizes: Sizes) -> None:
        self._automaton, self._threads, self._sizes = automaton, threads, sizes
        self._longest, folded = automaton.shape.backwards, automaton.shape.folded
        overlap, letter = automaton.reach(folded) - 1, _LONGEST_CHARACTER * folded
        behind, ahead = letter + overlap * (not self._longest), letter + overlap * self._longest
        joining = automaton.used
        if folded:
            joining += joining.upper() + bytes(range(0x80, 0x100))
        self.windows = Windows(sizes.window, behind, ahead, joining)
        size = behind + sizes.window + ahead
        self._folded, self._padded = memory.zeros(size * folded), bytearray(size // sizes.chunk + 1)
        self._counts, self._sums = (array("q", bytes(8 * len(self._padded))) for _ in range(2))
        self._rows = memory.zeros(8 * ROW * sizes.rows).cast("q")
        self._hits = memory.zeros(8 * sizes.window)
        own = {"counts": self._counts, "sums": self._sums, "rows": self._rows, "hits": self._hits}
        self._arguments = automaton.arguments | addresses(own)

    def count(self, windows: Iterable[Window]) -> int:
        if self._longest:
            return sum(map(len, self.rows(windows))) // ROW
        return sum(sum(self._sums[: self._scan(each, kept=False)["tasks"]]) for each in windows)

    def rows(self, windows: Iterable[Window]) -> Iterator[memoryview]:
        """Tables of int64 rows, each good until the next is made."""
        record, room = Listing(word=NO_WORD), self._sizes.rows
        for window in windows:
            found = self._scan(window, kept=True)
            found.update(record=ctypes.addressof(record), room=room, origin=window.origin)
            record.task = 0
            while record.task < found["tasks"]:
                routine("report_code.list_matches", self._longest)(found)
                if record.count:
                    yield self._rows[: ROW * record.count]

    def _scan(self, window: Window, kept: bool) -> dict[str, int]:
        """The arguments with which the hits can be listed."""
        automaton, chunk, (text, start, stop, _) = self._automaton, self._sizes.chunk, window
        found = dict(self._arguments, text=memory.address(text), size=len(text), padded=0)
        if automaton.shape.folded:
            fold = routine("cases_code.fold_text")
            fold(found, self._threads, chunk=chunk, folded=self._folded, padded=self._padded)
            found["padded"] = any(self._padded[: -(-len(text) // chunk)])
            found["text"] = memory.address(self._folded)
        reach = automaton.reach(bool(found["padded"]))
        tile = automaton.tile(reach)
        chunk += -chunk % tile
        found.update(start=start, stop=stop, kept=kept, reach=reach, tile=tile, chunk=chunk)
        routine("scan_code.scan", automaton.shape)(found, self._threads)
        return found | {"tasks": -(-(stop - start) // chunk)}


class Printer:
    def __init__(self, words: Sequence[bytes]) -> None:
        self._spellings = b"\n".join([*words, bytes(SLACK)])
        self._starts = array("i", itertools.accumulate((len(w) + 1 for w in words), initial=0))
        self._out = memory.zeros(0)

    def lines(self, rows: memoryview, prefix: bytes) -> Iterator[memoryview]:
        """Blocks of whole lines, each good until the next is made."""
        if len(self._out) < len(prefix) + _LONGEST_LINE:
            self._out = memory.zeros(len(prefix) + 2 * _LONGEST_LINE)
        record = Printing()
        while record.row < len(rows) // ROW:
            routine("report_code.print_matches")(
                record=ctypes.addressof(record),
                rows=rows,
                count=len(rows) // ROW,
                spellings=self._spellings,
                starts=self._starts,
                prefix=prefix + bytes(SLACK),
                prefix_size=len(prefix),
                out=self._out,
                room=len(self._out),
            )
            yield self._out[: record.used]
