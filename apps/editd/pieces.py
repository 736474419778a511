"""Cuts patterns into the pieces that a filter looks for.

A match within k edits has, of any s disjoint pieces of the pattern, one within k // s edits. So has
any part of that piece. That is why no filter loses a hit.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polyopt.apps.editd import band
from polyopt.apps.editd.letters import ANY_BASE

Numbers = NDArray[np.int64]
Spelled = tuple[bytes, int]  # the masks of a piece, and where it ends
Grouping = Callable[[Sequence[Spelled], int], Iterable[list[Spelled]]]

_GROUP_CELLS = 600  # the code of so many stays in the instruction cache
_GROUP_PIECES = 8


class Pieces(NamedTuple):
    counts: Numbers  # for each word
    starts: Numbers  # among the masks
    lengths: Numbers


def cut(
    masks: NDArray[np.uint8], starts: Numbers, lengths: Numbers, limits: Numbers, edits: int
) -> Pieces:
    """Pieces of each word, of which a match within its limit leaves one within so many edits."""
    counts = limits // (edits + 1) + 1
    word = np.repeat(np.arange(len(counts)), counts)
    number = np.arange(len(word)) - (np.cumsum(counts) - counts)[word]
    first, end = (starts[word] + lengths[word] * (number + at) // counts[word] for at in (0, 1))
    while (is_idle := (masks[first] == ANY_BASE) & (first + 1 < end)).any():
        first += is_idle  # rows for a leading N would filter nothing
    return Pieces(counts, first, np.minimum(end - first, band.depth(edits)))


def grouped(pieces: Sequence[Spelled], edits: int) -> Iterator[list[Spelled]]:
    """Pieces to compile together: those with the shortest common prefix that leaves few enough."""
    most = max(1, min(_GROUP_PIECES, _GROUP_CELLS // band.cells(band.guards(edits)[0], edits)))

    def split(group: list[Spelled], prefix: int) -> Iterator[list[Spelled]]:
        if len(group) <= most or group[0][0] == group[-1][0]:
            yield from (group[at : at + most] for at in range(0, len(group), most))
        else:
            for _, alike in itertools.groupby(group, lambda piece: piece[0][:prefix]):
                yield from split(list(alike), prefix + 1)

    return split(sorted(pieces), 1)
