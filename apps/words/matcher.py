"""Finding words in buffers and files from Python."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from polyopt.apps.patterns import pattern_bytes
from polyopt.apps.words.automaton import Automaton
from polyopt.apps.words.records import ROW
from polyopt.apps.words.search import Search, Sizes, thread_count
from polyopt.base.errors import PatternError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from polyopt.apps.sources import Source


class Match(NamedTuple):
    """Byte offsets, the end exclusive, and the word as it was given."""

    start: int
    end: int
    word: str | bytes


class Matcher:
    """A list of words, compiled to find every occurrence of each, ordered by end and then start.

    With `longest` it finds only the leftmost longest ones, which do not overlap. A source is a
    buffer, the path of a file, or a file that is open for reading bytes. A matcher can be pickled,
    and several threads may use it at once.
    """

    def __init__(
        self,
        words: Iterable[str | bytes],
        *,
        ignore_case: bool = False,
        longest: bool = False,
        threads: int | None = None,
    ) -> None:
        if isinstance(words, str | bytes) or not isinstance(words, Iterable):
            raise PatternError(f"the words must be in a list, not one {type(words).__name__}")
        self.words = tuple(words)
        self._options = {"ignore_case": ignore_case, "longest": longest, "threads": threads}
        encoded = list(map(pattern_bytes, self.words))
        if not all(encoded):
            raise PatternError(f"the word at index {encoded.index(b'')} is empty")
        self._threads = thread_count(threads)
        self._automaton = Automaton(encoded, bool(ignore_case), bool(longest), self._threads)
        self._idle: list[Search] = []

    def __repr__(self) -> str:
        return f"<polyopt.Matcher of {len(self.words):,} words, {self._automaton.states:,} states>"

    def __reduce__(self) -> tuple[Any, ...]:
        rebuild: Any = functools.partial(Matcher, **self._options)  # type: ignore[arg-type]
        return rebuild, (self.words,)

    def count(self, source: Source) -> int:
        with self._search() as search:
            return search.count(search.windows.of(source))

    def matches(self, source: Source) -> Iterator[Match]:
        """The source is searched a window at a time, as they are asked for."""
        with self._search() as search:
            for rows in search.rows(search.windows.of(source)):
                words = map(self.words.__getitem__, rows[2::ROW])
                yield from map(Match, rows[::ROW], rows[1::ROW], words)

    def array(self, source: Source) -> NDArray[np.int64]:
        """A row for each match: its start, its end and the index of its word."""
        import numpy as np

        found = bytearray()
        with self._search() as search:
            for rows in search.rows(search.windows.of(source)):
                found += rows
        return np.frombuffer(found, np.int64).reshape(-1, ROW)

    @contextlib.contextmanager
    def _search(self) -> Iterator[Search]:
        try:
            search = self._idle.pop()
        except IndexError:
            search = Search(self._automaton, self._threads, Sizes())
        yield search
        self._idle.append(search)


def match(words: Iterable[str | bytes], source: Source, **options: Any) -> Iterator[Match]:
    """The occurrences of words in a buffer or a file. The options are those of `Matcher`."""
    return Matcher(words, **options).matches(source)
