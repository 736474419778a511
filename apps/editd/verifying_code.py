"""Native code for the exact cost at each anchor of a stretch: Myers's bit vectors.

It runs only as many 64-letter words as can hold a cost within the limit (Ukkonen's cut-off). The
first word is filled up in front with letters that match anything and cost nothing.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polyopt.apps.editd.tables import BETWEEN_RECORDS, CODES, Lane
from polyopt.apps.native.buffers import Bytes, Longs, Sink, Words
from polyopt.apps.native.idioms_code import ones
from polyopt.runtime import records

_WORD = 64
_NONE, _FULL = np.uint64(0), ~np.uint64(0)
_LANE = records.words(Lane)


class Tables(NamedTuple):
    text: Bytes
    size: int
    codes: Bytes  # of each byte
    vectors: Words  # for each word of a pattern and each code, the letters that match it
    lanes: Longs


def verify(tables: Tables, number: int, first: int, last: int, column: Words, found: Sink) -> None:
    """Notes the cost of each anchor from `first` to `last` that is within that lane's limit.

    `column` has room for two words for each of the pattern's.
    """
    lanes, lane = tables.lanes, number * _LANE
    length, limit = lanes[lane + Lane.length], lanes[lane + Lane.limit]
    is_reverse, words = lanes[lane + Lane.is_reverse], lanes[lane + Lane.words]
    final_word, filling, reach = length - 1 >> 6, -length & _WORD - 1, length + limit
    if is_reverse:
        at, stop, step = min(last + reach, tables.size) - 1, first - 1, -1
    else:
        at, stop, step = max(first - reach, 0), last, 1

    while at != stop:  # once for each record
        # Where the cost rises and falls down the column. The first word stays in registers.
        rises, falls = _FULL << filling, _NONE
        active = min(limit + filling >> 6, final_word)
        cost = (active + 1) * _WORD - filling  # at the foot of the active words
        for word in range(1, active + 1):
            column[2 * word], column[2 * word + 1] = _FULL, _NONE
        while at != stop:
            code = tables.codes[tables.text[at]]
            at += step
            if code == BETWEEN_RECORDS:
                break
            if (cost <= limit) & (active < final_word):
                active, cost = active + 1, cost + _WORD
                column[2 * active], column[2 * active + 1] = _FULL, _NONE
            equal = tables.vectors[words + code]
            rises, falls, gain, loss = _advance(equal, rises, falls, _NONE, _NONE)
            for word in range(1, active + 1):
                equal, up = tables.vectors[words + code + word * CODES], 2 * word
                new = _advance(equal, column[up], column[up + 1], gain, loss)
                column[up], column[up + 1], gain, loss = new
            cost += int(gain) - int(loss)
            while active > 0 and cost > limit + _WORD:
                cost += ones(column[2 * active + 1]) - ones(column[2 * active])
                active -= 1
            if active == final_word and cost <= limit:
                _note(found, at + is_reverse, cost, first, last)


def _note(found: Sink, anchor: int, cost: int, first: int, last: int) -> None:
    if first <= anchor <= last:
        found[anchor] = cost


def _advance(
    equal: np.uint64, rises: np.uint64, falls: np.uint64, gain: np.uint64, loss: np.uint64
) -> tuple[np.uint64, np.uint64, np.uint64, np.uint64]:
    """A word of the next column. It takes the change along the row above, and gives its last's."""
    vertical, equal = equal | falls, equal | loss
    horizontal = ((equal & rises) + rises) ^ rises | equal
    gains, losses = falls | ~(horizontal | rises), rises & horizontal
    gained, lost = gains << 1 | gain, losses << 1 | loss
    return lost | ~(vertical | gained), gained & vertical, gains >> 63, losses >> 63
