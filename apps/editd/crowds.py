"""Searches in parts a text that has too many hits to hold, and gives them in the same order.

The output goes by record, pattern and start, so those are what is divided, in turn.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from polyopt.apps.editd.hits import Found, Hit
from polyopt.apps.editd.running import Crowded
from polyopt.apps.editd.searcher import Searcher
from polyopt.apps.editd.texts import Text


def hits_of(searcher: Searcher, text: Text, found: Found | Crowded, threads: int) -> Iterator[Hit]:
    """The hits, given what a search of the whole text came to."""
    if isinstance(found, Found):
        return found.hits(text.letters)
    if len(text.headers) == len(searcher.patterns) == 1:
        return _by_stretches(searcher, text, 0, len(text.letters), found.parts, threads)
    return itertools.chain.from_iterable(
        hits_of(each, part, each.search(part, threads), threads)
        for each, part in _divided(searcher, text, found.parts)
    )


def _divided(searcher: Searcher, text: Text, parts: int) -> Iterator[tuple[Searcher, Text]]:
    letters, headers, place, first = text
    if parts == 1:
        yield searcher, text
    elif len(headers) == 1:
        for start, end in _ranges(0, len(searcher.patterns), parts):
            yield searcher.only(start, end), text
    else:
        bounds = text.bounds()
        for start, end in _ranges(0, len(headers), parts):
            some = letters[bounds[start] : bounds[end] - 1]
            yield searcher, Text(some, headers[start:end], place, first + start)


def _by_stretches(
    searcher: Searcher, text: Text, start: int, end: int, parts: int, threads: int
) -> Iterator[Hit]:
    """The hits of one pattern in one record that start in that range."""
    (pattern,), size = searcher.patterns, len(text.letters)
    reach = len(pattern.letters) + pattern.limit + 1  # a cost is exact this far from a cut
    for first, stop in _ranges(start, end, min(parts, 1 + (end - start) // reach)):
        margin = 2 * reach
        while True:
            low, high = max(0, first - margin), min(size, stop + margin)
            piece = text._replace(letters=text.letters[low:high])
            found = searcher.search(piece, threads, is_divisible=stop - first > margin)
            if isinstance(found, Crowded):
                yield from _by_stretches(searcher, text, first, stop, found.parts, threads)
                break
            starts = found.starts + low
            is_kept = (first <= starts) & (starts < stop)
            onsets = found.onsets[is_kept] + low
            # What makes a run a local minimum lies before its onset, however far off that is.
            if ((low > 0) & (onsets < low + reach) | (high < size) & (onsets > high - reach)).any():
                margin *= 4
                continue
            moved = found._replace(starts=starts)
            yield from Found._make(column[is_kept] for column in moved).hits(text.letters)
            break


def _ranges(start: int, end: int, parts: int) -> Iterator[tuple[int, int]]:
    parts = max(1, min(parts, end - start))
    return itertools.pairwise(start + (end - start) * at // parts for at in range(parts + 1))
