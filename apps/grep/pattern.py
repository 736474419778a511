"""Searching buffers and files from Python."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, get_args

from polyopt.apps.batch.schedule import Schedule
from polyopt.apps.grep import programs
from polyopt.apps.grep.listing import Lister, Table
from polyopt.apps.grep.pieces import Input, Piece
from polyopt.apps.grep.programs import Search
from polyopt.apps.grep.records import FLAG_BITS, Marks
from polyopt.apps.grep.scanner import Scanner, word_scanner
from polyopt.apps.io import sources
from polyopt.apps.io.patterns import pattern_bytes
from polyopt.apps.io.sources import Source
from polyopt.base.errors import PatternError
from polyopt.frontend.regex.query import Query, Syntax
from polyopt.runtime.pipeline.runner import Pipeline

if TYPE_CHECKING:
    from polyopt.apps.grep.gpu_scanner import GpuScanner
    from polyopt.apps.grep.word_lines import LineScanner

Patterns: TypeAlias = str | bytes | Iterable[str | bytes]


class Line(NamedTuple):
    """A selected line: its number from 1, its byte offset, and its bytes without the terminator."""

    number: int
    offset: int
    text: bytes


class Pattern:
    """One or more regular expressions, which select the lines that any of them matches.

    A source is a buffer of text, the path of a file, or a file that is open for reading bytes.
    Without `utf8`, each byte of the patterns and the text is a character, as in the C locale.
    A pattern can be pickled, and several threads may use it at once.
    """

    def __init__(
        self,
        patterns: Patterns,
        *,
        syntax: Syntax = "extended",
        ignore_case: bool = False,
        whole_words: bool = False,
        whole_lines: bool = False,
        invert: bool = False,
        null_data: bool = False,
        utf8: bool = True,
        mode: str = "auto",
        threads: int | None = None,
        target: str = "cpu",
    ) -> None:
        if syntax not in get_args(Syntax):
            raise PatternError(f"the syntax must be extended, perl, basic or fixed, not {syntax!r}")
        listed = [patterns] if isinstance(patterns, str | bytes) else patterns
        if not isinstance(listed, Iterable):
            raise PatternError(f"a pattern must be str or bytes, not {type(patterns).__name__}")
        lines = tuple(
            line for each in listed for line in pattern_bytes(each).removesuffix(b"\n").split(b"\n")
        )
        flags = bool(ignore_case), bool(whole_words), bool(whole_lines)
        query = Query(lines, syntax, *flags, b"\0" if null_data else b"\n", utf8=bool(utf8))
        self._search = Search(query, bool(invert), locate=True, target=target)
        self._schedule = Schedule(mode, threads).checked()
        self._scanner(self._search)  # so that a malformed pattern is refused here

    def __repr__(self) -> str:
        patterns = [each.decode(errors="backslashreplace") for each in self._search.query.patterns]
        return f"<polyopt.Pattern {patterns[0] if len(patterns) == 1 else patterns!r}>"

    def count(self, source: Source) -> int:
        """The number of selected lines."""
        search = self._search._replace(locate=False)
        return sum(marks.selected for _, marks in self._scan(search, source))

    def lines(self, source: Source) -> Iterator[Line]:
        """The selected lines. The source is searched a batch at a time, as they are asked for."""
        for piece, (bounds, labels, _) in self._tables(source):
            text, origin = piece.text, piece.origin
            for label, start, end in zip(labels, bounds[::2], bounds[1::2], strict=True):
                yield Line(label >> FLAG_BITS, origin + start, text[start:end].tobytes())

    def spans(self, source: Source) -> Iterator[tuple[int, int]]:
        """The start and end offsets of what `grep -o` prints: non-empty, leftmost and longest."""
        extents = _extents(self._search.query)
        for piece, table in self._tables(source):
            offsets = map(piece.origin.__add__, extents.find(piece.text, table.bounds).tolist())
            yield from zip(offsets, offsets, strict=True)

    def explain(self) -> str:
        """The kernels and their bit programs."""
        return self._search.explain()

    def _tables(self, source: Source) -> Iterator[tuple[Piece, Table]]:
        lister = Lister(self._search.query.terminators[0], self._schedule.sizes.table)
        for piece, marks in self._scan(self._search, source):
            if marks.selected:
                for table in lister.tables(piece, marks, piece.stop):
                    yield piece, table
            else:
                lister.pass_over(marks.lines)

    def _scanner(self, search: Search) -> Scanner | LineScanner | GpuScanner:
        schedule = self._schedule
        if search.target != "cpu":
            from polyopt.apps.grep import gpu_scanner  # slow to import

            return gpu_scanner.GpuScanner(search, schedule)
        return word_scanner(search, schedule) or Scanner(_pipeline(search), schedule)

    def _scan(self, search: Search, source: Source) -> Iterator[tuple[Piece, Marks]]:
        scanner, input = self._scanner(search), Input()
        cutter = scanner.cutter(search.query.terminators)
        selected = 0
        for batch in cutter.batches(input, cutter.windows.of(source)):
            for piece, marks in scanner.scan(batch):
                selected += marks.selected
                yield piece, marks
        if input.error:
            raise input.error
        if not selected:
            sources.warn_if_packed(cutter.windows.head)


def grep(patterns: Patterns, source: Source, **options: Any) -> Iterator[Line]:
    """The lines of a buffer or a file that match. The options are those of `Pattern`."""
    return Pattern(patterns, **options).lines(source)


_extents = functools.lru_cache(64)(programs.extents)


@functools.lru_cache(64)
def _pipeline(search: Search) -> Pipeline:
    return Pipeline(programs.compiled_graph(search))
