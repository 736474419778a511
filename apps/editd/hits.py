"""The hits in a text: first in columns, and then one by one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polyopt.apps.editd.letters import COMPLEMENT
from polyopt.apps.editd.pieces import Numbers

_ROWS = 4096  # that are Python objects at one time


class Hit(NamedTuple):
    """`start` and `end` are on the forward text. `cigar` aligns the pattern as it was given with
    `region`, which on the strand `-` is the reverse complement of the text between them."""

    pattern: int
    text: int
    cost: int
    strand: str
    start: int
    end: int
    region: str
    cigar: str


class Found(NamedTuple):
    """In the order of the output."""

    patterns: Numbers
    records: Numbers
    costs: Numbers
    is_reverse: Numbers
    starts: Numbers
    spans: Numbers
    origins: Numbers  # of the records, in the letters
    cigars: NDArray[np.object_]
    onsets: Numbers  # where the run of equal costs begins that each hit ends

    def hits(self, letters: bytes | bytearray) -> Iterator[Hit]:
        for at in range(0, len(self.costs), _ROWS):
            rows = zip(*(column[at : at + _ROWS].tolist() for column in self[:-1]), strict=True)
            for pattern, record, cost, strand, start, span, origin, cigar in rows:
                stretch = letters[origin + start : origin + start + span]
                region = (stretch[::-1].translate(COMPLEMENT) if strand else stretch).decode()
                yield Hit(pattern, record, cost, "+-"[strand], start, start + span, region, cigar)


NOTHING = Found._make(np.empty(0, np.int64) for _ in Found._fields)
