"""Runs an automaton over the windows of an input, and counts, lists or prints its matches."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from polyopt.apps.batch.schedule import Schedule
from polyopt.apps.io.columns import escaped
from polyopt.apps.io.windows import Window
from polyopt.apps.match import writers
from polyopt.apps.match.automaton import Automaton
from polyopt.apps.match.records import NO_WORD, ROW, SLACK, Listing, Printing
from polyopt.apps.match.windows import Overlapping
from polyopt.apps.native.routines import addresses, routine
from polyopt.base.errors import ScheduleError
from polyopt.base.options import require_device_target
from polyopt.runtime import host, memory

_LONGEST_CHARACTER = 4
_LONGEST_LINE = 1 << 18  # of output, without the file's name
_USUAL_STREAMS = 4
_MOST_STREAMS = 32  # a GPU has no more queues for work

W = TypeVar("W")


class Sizes(NamedTuple):
    """None of them changes the result."""

    window: int = 8 << 20  # a hit takes 8 bytes, and there may be one at each byte of a window
    chunk: int = 64 << 10  # what a thread takes at a time, rounded up to whole tiles
    rows: int = 8 << 10
    fetched: int = 256 << 10  # the hits that come from a GPU at a time
    in_place: int = 256 << 20  # the window on a GPU where nothing is stored for each byte


def thread_count(wanted: int | None) -> int:
    return Schedule(threads=wanted).checked().threads or host.default_threads()


def stream_count(target: str, wanted: int | None) -> int:
    require_device_target(target)
    if wanted is None:
        return _USUAL_STREAMS
    if not (isinstance(wanted, int) and 1 <= wanted <= _MOST_STREAMS):
        raise ScheduleError(f"streams must be an integer from 1 to {_MOST_STREAMS}, not {wanted!r}")
    if target == "cpu":
        raise ScheduleError("streams are for the targets cuda and cuda-sim; the CPU has threads")
    return wanted


def margins(automaton: Automaton) -> tuple[int, int]:
    """The bytes that a window needs behind its new ones, and ahead of them."""
    backwards, folded = automaton.shape.backwards, automaton.shape.folded
    overlap, letter = automaton.reach(folded) - 1, _LONGEST_CHARACTER * folded
    return letter + overlap * (not backwards), letter + overlap * backwards


class Searcher(ABC, Generic[W]):
    """Makes matches of the hits that a subclass finds. It is for one thread at a time."""

    def __init__(self, automaton: Automaton, threads: int, sizes: Sizes) -> None:
        self._automaton, self._threads, self._sizes = automaton, threads, sizes
        self._longest, joining = automaton.shape.backwards, automaton.used
        if automaton.shape.folded:
            joining += joining.upper() + bytes(range(0x80, 0x100))
        self.windows = Overlapping(sizes.window, *margins(automaton), joining, threads)
        self._widest = sizes.window + sum(margins(automaton))
        self._rows = memory.zeros(8 * ROW * sizes.rows).cast("q")

    @abstractmethod
    def cut(self, source: Any) -> Iterator[W]:
        """The windows of any source that this can search."""

    def count(self, windows: Iterable[W]) -> int:
        if self._longest:
            return sum(map(len, self.rows(windows))) // ROW
        return self._count_all(windows)

    def rows(self, windows: Iterable[W]) -> Iterator[memoryview]:
        """Tables of int64 rows, each good until the next is made."""
        record = Listing(word=NO_WORD)
        own = addresses({"record": record, "rows": self._rows, "room": self._sizes.rows})
        for found in self._find(windows):
            record.task, arguments = 0, self._automaton.arguments | found | own
            while record.task < found["tasks"]:
                routine(writers.list_matches, self._longest)(arguments)
                if record.count:
                    yield self._rows[: ROW * record.count]

    @abstractmethod
    def _count_all(self, windows: Iterable[W]) -> int:
        """The matches, overlapping ones included."""

    @abstractmethod
    def _find(self, windows: Iterable[W]) -> Iterator[dict[str, int]]:
        """Batches of hits in order, each as the arguments with which it can be listed."""


class Search(Searcher[Window]):
    """On the CPU."""

    def __init__(self, automaton: Automaton, threads: int, sizes: Sizes) -> None:
        super().__init__(automaton, threads, sizes)
        self._folded = memory.zeros(self._widest * automaton.shape.folded)
        self._padded = bytearray(self._widest // sizes.chunk + 1)
        self._counts, self._sums = (array("q", bytes(8 * len(self._padded))) for _ in range(2))
        self._hits = memory.zeros(8 * sizes.window)
        own = {"counts": self._counts, "sums": self._sums, "hits": self._hits}
        self._arguments = automaton.arguments | addresses(own)

    def cut(self, source: Any) -> Iterator[Window]:
        return self.windows.of(source)

    def _count_all(self, windows: Iterable[Window]) -> int:
        return sum(sum(self._sums[: self._scan(each, kept=False)["tasks"]]) for each in windows)

    def _find(self, windows: Iterable[Window]) -> Iterator[dict[str, int]]:
        return (self._scan(each, kept=True) | {"origin": each.origin} for each in windows)

    def _scan(self, window: Window, kept: bool) -> dict[str, int]:
        """The arguments with which the hits can be listed."""
        automaton, chunk, (text, start, stop, _) = self._automaton, self._sizes.chunk, window
        found = dict(self._arguments, text=memory.address(text), size=len(text), padded=0)
        if automaton.shape.folded:
            fold = routine(writers.fold_text)
            fold(found, self._threads, chunk=chunk, folded=self._folded, padded=self._padded)
            found["padded"] = any(self._padded[: -(-len(text) // chunk)])
            found["text"] = memory.address(self._folded)
        reach = automaton.reach(bool(found["padded"]))
        tile = automaton.tile(reach)
        chunk += -chunk % tile
        found.update(start=start, stop=stop, kept=kept, reach=reach, tile=tile, chunk=chunk)
        routine(writers.scan, automaton.shape)(found, self._threads)
        return found | {"tasks": -(-(stop - start) // chunk)}


class Printer:
    def __init__(self, words: Sequence[bytes]) -> None:
        if escaped(letters := b"".join(words)) != letters:  # quicker than to ask of each
            words = list(map(escaped, words))
        self._spellings = b"\n".join([*words, bytes(SLACK)])
        self._starts = array("i", itertools.accumulate((len(w) + 1 for w in words), initial=0))
        self._out = memory.zeros(0)

    def lines(self, rows: memoryview, prefix: bytes) -> Iterator[memoryview]:
        """Blocks of whole lines, each good until the next is made."""
        if len(self._out) < len(prefix) + _LONGEST_LINE:
            self._out = memory.zeros(len(prefix) + 2 * _LONGEST_LINE)
        record = Printing()
        while record.row < len(rows) // ROW:
            routine(writers.print_matches)(
                record=record,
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
