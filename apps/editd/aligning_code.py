"""Native code that aligns hits of known cost, by Ukkonen's furthest-reaching diagonals.

It works from the anchor towards the pattern's first letter, so that the way back spells the CIGAR
in the pattern's order. A front has, for one cost and each diagonal, the most letters of the pattern
that can be consumed; on the diagonal d, the text has given d letters more.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polyopt.apps.editd.tables import Lane
from polyopt.apps.native.buffers import Bytes, Longs
from polyopt.runtime import records

_UNREACHED = -(1 << 30)
_LANE = records.words(Lane)


class Hits(NamedTuple):
    """`reaches` says how far each one's record goes from its anchor."""

    numbers: Longs
    anchors: Longs
    costs: Longs
    reaches: Longs
    slot_ends: Longs
    spans: Longs
    cigars: Bytes


class Letters(NamedTuple):
    text: Bytes
    text_masks: Bytes
    masks: Bytes


class _Fronts(NamedTuple):
    table: NDArray[np.int32]
    length: int
    reach: int


def align(
    part: int,
    parts: int,
    total: int,
    cells: int,
    highest: int,
    hits: Hits,
    lanes: Longs,
    letters: Letters,
) -> None:
    """Gives each hit its `span` in the text, and its CIGAR, set to the right of its slot.

    The fronts up to the `highest` cost have so many `cells`.
    """
    table, runs = np.empty(cells, np.int32), np.empty(4 * highest + 4, np.int64)
    for hit in range(total * part // parts, total * (part + 1) // parts):
        lane, cost = hits.numbers[hit] * _LANE, hits.costs[hit]
        length, is_reverse = lanes[lane + Lane.length], lanes[lane + Lane.is_reverse]
        fronts = _Fronts(table, length, hits.reaches[hit])
        nearest, last_letter = (
            hits.anchors[hit] + is_reverse - 1,
            lanes[lane + Lane.masks] + length - 1,
        )
        _fill(fronts, cost, letters, nearest, 2 * is_reverse - 1, last_letter)
        chosen = 0  # tried in the order 0, -1, 1, -2, 2
        while _at(fronts, cost, chosen) != length and chosen < cost:
            chosen = -chosen if chosen < 0 else -1 - chosen
        hits.spans[hit] = length + chosen
        _spell(runs, _trace(fronts, cost, chosen, runs), hits.cigars, hits.slot_ends[hit])


def _fill(
    fronts: _Fronts, cost: int, letters: Letters, nearest: int, step: int, last_letter: int
) -> None:
    for spent in range(cost + 1):
        for diagonal in range(-spent, spent + 1):
            taken, end = _entry(fronts, spent, diagonal)[0], _end(fronts, diagonal)
            while 0 <= taken < end:
                base = letters.text_masks[letters.text[nearest + step * (taken + diagonal)]]
                if not base & letters.masks[last_letter - taken]:
                    break
                taken += 1
            fronts.table[spent * (spent + 1) + diagonal] = taken


def _end(fronts: _Fronts, diagonal: int) -> int:
    """Where the diagonal leaves the pattern or the record."""
    return min(fronts.length, fronts.reach - diagonal)


def _at(fronts: _Fronts, cost: int, diagonal: int) -> int:
    exists = -cost <= diagonal <= cost
    stored = int(fronts.table[cost * (cost + 1) + diagonal if exists else 0])
    return stored if exists else _UNREACHED


def _entry(fronts: _Fronts, cost: int, diagonal: int) -> tuple[int, int, int]:
    """How far one more edit gets on the diagonal, its letter, and the diagonal it leaves."""
    best, letter, origin = _UNREACHED if cost else 0, 0, diagonal
    for edit, turn, consumed in (ord("X"), 0, 1), (ord("I"), 1, 1), (ord("D"), -1, 0):
        taken = _at(fronts, cost - 1, diagonal + turn) + consumed
        if max(best, -1) < taken <= _end(fronts, diagonal):
            best, letter, origin = taken, edit, diagonal + turn
    return best, letter, origin


def _trace(fronts: _Fronts, cost: int, diagonal: int, runs: NDArray[np.int64]) -> int:
    """Fills `runs` with pairs of a letter and its count, after one blank pair. Gives the last."""
    runs[0] = last = 0
    for spent in range(cost, -1, -1):
        entry, letter, origin = _entry(fronts, spent, diagonal)
        last = _add(runs, last, ord("="), _at(fronts, spent, diagonal) - entry)
        last = _add(runs, last, letter, min(spent, 1))
        diagonal = origin
    return last


def _add(runs: NDArray[np.int64], last: int, letter: int, count: int) -> int:
    if count > 0:
        if runs[last] != letter:
            last += 2
            runs[last], runs[last + 1] = letter, 0
        runs[last + 1] += count
    return last


def _spell(runs: NDArray[np.int64], last: int, cigars: Bytes, end: int) -> None:
    at = end - 1
    cigars[at] = ord(" ")
    for run in range(last, 0, -2):
        at -= 1
        cigars[at], count = int(runs[run]), int(runs[run + 1])
        while count > 0:
            at -= 1
            cigars[at] = count % 10 + ord("0")
            count //= 10
