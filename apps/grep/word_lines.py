"""Selects lines with an Aho-Corasick automaton, when the patterns are many plain strings."""

from __future__ import annotations

import functools
from array import array
from collections.abc import Iterator
from typing import TYPE_CHECKING

from polyopt.apps.batch.schedule import Schedule
from polyopt.apps.grep.pieces import Cutter, Piece
from polyopt.apps.grep.programs import Search
from polyopt.apps.grep.records import Delimiting, Job, Marks
from polyopt.apps.match.automaton import Automaton, TooLarge
from polyopt.apps.match.records import BLOCK, Shape
from polyopt.apps.native.routines import routine
from polyopt.frontend.regex.query import Query
from polyopt.runtime import host, memory
from polyopt.runtime.products import remembered
from polyopt.runtime.records import words

if TYPE_CHECKING:
    from polyopt.codegen import low

_OPERATORS = b"\\[](){}|*+?.^$"
_PIECES_PER_THREAD = 12
_JOB = words(Job)


@functools.lru_cache(4)
def automaton_for(query: Query, threads: int | None) -> Automaton | None:
    """None if an automaton cannot give the same lines as the bit streams would."""
    letters = b"".join(query.patterns)
    special = query.terminators + (b"" if query.syntax == "fixed" else _OPERATORS)
    if any(byte in letters for byte in special) or (query.whole_words and b"" in query.patterns):
        return None
    try:
        if query.utf8:
            b"\n".join(query.patterns).decode()  # a stray byte would match within a character
        given = list(filter(None, query.patterns))
        return Automaton(
            given, query.ignore_case, False, threads or host.default_threads(), query.utf8
        )
    except (UnicodeDecodeError, TooLarge):
        return None


class LineScanner:
    """Stands in for the `Scanner` of bit streams. It is for one thread at a time."""

    def __init__(self, automaton: Automaton, search: Search, schedule: Schedule) -> None:
        query, reach = search.query, automaton.reach(automaton.shape.folded)
        self.threads = schedule.threads or host.default_threads()
        self._automaton, self._sizes = automaton, schedule.sizes
        delimiting: Delimiting = (
            "lines" if query.whole_lines else "words" if query.whole_words else "none"
        )
        self._select = routine(_select_lines, automaton.shape, delimiting)
        self._word_characters = _word_characters(query.utf8) if delimiting == "words" else b""
        self._arguments = automaton.arguments | {
            "reach": reach,
            "tile": automaton.tile(reach),
            "end": query.terminators[0],
            "other_end": query.terminators[-1],
            "inverted": -search.invert,
            "empty": -(b"" in query.patterns),
            "word_characters": memory.address(self._word_characters),
        }
        self._bitmaps = memory.zeros(0)

    def cutter(self, terminators: bytes, history: int = 0) -> Cutter:
        chunks = _PIECES_PER_THREAD * self.threads
        return Cutter(terminators, self._sizes, self.threads, chunks, history)

    def scan(self, batch: list[Piece]) -> Iterator[tuple[Piece, Marks]]:
        """The bitmaps are good until the next scan."""
        base = min((piece.address for piece in batch if piece.stop > piece.start), default=0)
        jobs, used = array("q"), 0
        for piece in batch:
            if size := piece.stop - piece.start:
                jobs.extend((piece.address - base, size, used, 0, 0, 0))
                used += 2 * -(-size // BLOCK)
        if 8 * used > len(self._bitmaps):
            self._bitmaps = memory.zeros(16 * used)
        bitmaps, count = memory.address(self._bitmaps), len(jobs) // _JOB
        work = {"text": base, "bitmaps": bitmaps, "count": count, "size": used * BLOCK // 2}
        self._select(self._arguments | work, self.threads, jobs=jobs)
        rows = zip(*[iter(jobs)] * _JOB, strict=True)
        for piece in batch:
            if piece.stop > piece.start:
                _, size, at, selected, nuls, lines = next(rows)
                place = bitmaps + 8 * at
                yield piece, Marks(selected, nuls, lines, place, place + 8 * -(-size // BLOCK))
            else:
                yield piece, Marks()


def _select_lines(shape: Shape, delimiting: Delimiting) -> low.Function:
    from polyopt.apps.grep.word_lines_code import select_lines

    return select_lines(shape, delimiting)


@functools.cache
def _word_characters(utf8: bool) -> bytes:
    """A bit for each code point."""

    def build() -> bytes:
        from polyopt.apps.native.utf8_code import CODE_POINTS
        from polyopt.frontend.regex import unicode

        bits = sum((2 << last) - (1 << first) for first, last in unicode.word(utf8))
        return bits.to_bytes(CODE_POINTS // 8, "little")

    return remembered(("word characters", utf8), build)
