"""How soon random text stops matching a pattern, and so which cells of Lin's table to compute.

A cell (i, j) marks where the first i letters match with at most j edits. These estimates decide
only speed.
"""

from __future__ import annotations

import functools
import itertools
import math

MOST_COLUMNS = 100  # of edits in one bit program, so that a chunk's lead-in covers all its rows

_NEGLIGIBLE = 1e-9  # marks so rare cost less to verify than to follow further
_GUARDED = (0.07, 0.001)  # the shares of blocks that should get past each guard
_BLOCK = 1024


def chance(letters: float, edits: int) -> float:
    """That so many random letters match up to a given position. It is fitted to simulations."""
    if letters <= 1.5 * edits:
        return 1.0
    places = math.lgamma(letters + 1) - math.lgamma(edits + 1) - math.lgamma(letters - edits + 1)
    kinds = 4.6 + 1.6 / (1 + (edits / 10) ** 1.5)
    return math.exp(min(0.0, places + edits * math.log(kinds) - letters * math.log(4)))


@functools.cache
def depth(edits: int, rarity: float = _NEGLIGIBLE) -> int:
    """The row at which a column's marks have become so rare. By default, its last row."""
    return next(row for row in itertools.count(edits + 1) if chance(row, edits) <= rarity)


def guards(edits: int) -> list[int]:
    """The rows after which a block is tested for marks."""
    return [depth(edits, share / _BLOCK) for share in _GUARDED]


@functools.cache
def cells(rows: int, edits: int) -> int:
    """Those in the band. Where j >= i a cell is all marks, and needs no code."""
    return sum(max(0, min(rows, depth(column)) - column) for column in range(edits + 1))


@functools.cache
def cells_run(rows: int, edits: int) -> float:
    """How many of them an average block of random text runs."""
    ends = [0, *(cells(min(rows, row), edits) for row in (*guards(edits), rows))]
    stretches = zip((1.0, *_GUARDED), itertools.pairwise(ends), strict=True)
    return sum(share * (end - start) for share, (start, end) in stretches)
