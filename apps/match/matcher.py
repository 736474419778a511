"""Finding words in buffers and files from Python."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from polyopt.apps.io.patterns import pattern_bytes
from polyopt.apps.io.sources import warn_if_packed
from polyopt.apps.match.automaton import Automaton
from polyopt.apps.match.records import ROW
from polyopt.apps.match.search import Search, Searcher, Sizes, stream_count, thread_count
from polyopt.base.errors import PatternError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from polyopt.apps.io.sources import Source


class Match(NamedTuple):
    """Byte offsets, the end exclusive, and the word as it was given."""

    start: int
    end: int
    word: str | bytes


class Matcher:
    """A list of words, compiled to find every occurrence of each, ordered by end and then start.

    With `longest` it finds only the leftmost longest ones, which do not overlap. A source is a
    buffer, the path of a file, or a file that is open for reading bytes. Given by its path, a file
    may be gzipped or UTF-16. A matcher can be pickled, and several threads may use it at once.

    With the `target` "cuda" or "cuda-sim" it searches on a GPU, through so many `streams`, and a
    source may also be an array on that GPU.
    """

    def __init__(
        self,
        words: Iterable[str | bytes],
        *,
        ignore_case: bool = False,
        longest: bool = False,
        threads: int | None = None,
        target: str = "cpu",
        streams: int | None = None,
    ) -> None:
        if isinstance(words, str | bytes) or not isinstance(words, Iterable):
            raise PatternError(f"the words must be in a list, not one {type(words).__name__}")
        self.words = tuple(words)
        self._options: dict[str, Any] = {"ignore_case": ignore_case, "longest": longest}
        self._options.update(threads=threads, target=target, streams=streams)
        encoded = list(map(pattern_bytes, self.words))
        if not all(encoded):
            raise PatternError(f"the word at index {encoded.index(b'')} is empty")
        threads, streams = thread_count(threads), stream_count(target, streams)
        self._automaton = Automaton(encoded, bool(ignore_case), bool(longest), threads)
        self._idle: list[Searcher[Any]] = []
        self._another: Callable[[Sizes], Searcher[Any]]
        if target == "cpu":
            self._another = functools.partial(Search, self._automaton, threads)
        else:
            from polyopt.apps.match.gpu_search import GpuSearch
            from polyopt.apps.match.gpu_tables import Tables

            tables = Tables(self._automaton, target)
            self._another = functools.partial(GpuSearch, tables, threads, streams)

    def __repr__(self) -> str:
        return f"<polyopt.Matcher of {len(self.words):,} words, {self._automaton.states:,} states>"

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Matcher, **self._options), (self.words,)

    def count(self, source: Source) -> int:
        with self._search() as search:
            if not (count := search.count(search.cut(source))):
                warn_if_packed(search.windows.head)
        return count

    def matches(self, source: Source) -> Iterator[Match]:
        """The source is searched a window at a time, as they are asked for."""
        for rows in self._rows(source):
            words = map(self.words.__getitem__, rows[2::ROW])
            yield from map(Match, rows[::ROW], rows[1::ROW], words)

    def array(self, source: Source) -> NDArray[np.int64]:
        """A row for each match: its start, its end and the index of its word."""
        import numpy as np

        found = bytearray()
        for rows in self._rows(source):
            found += rows
        return np.frombuffer(found, np.int64).reshape(-1, ROW)

    def _rows(self, source: Source) -> Iterator[memoryview]:
        with self._search() as search:
            rows = None
            for rows in search.rows(search.cut(source)):
                yield rows
            if rows is None:
                warn_if_packed(search.windows.head)

    @contextlib.contextmanager
    def _search(self) -> Iterator[Searcher[Any]]:
        try:
            search = self._idle.pop()
        except IndexError:
            search = self._another(Sizes())
        search.windows.head = b""  # a text on a GPU has none
        yield search
        self._idle.append(search)


def match(words: Iterable[str | bytes], source: Source, **options: Any) -> Iterator[Match]:
    """The occurrences of words in a buffer or a file. The options are those of `Matcher`."""
    return Matcher(words, **options).matches(source)
