"""The cost model, which picks a filter for each pattern. No choice changes the hits."""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from polyopt.apps.editd import band
from polyopt.apps.editd.letters import ANY_BASE, PATTERN_MASKS
from polyopt.apps.editd.patterns import Pattern
from polyopt.base.errors import InputError

METHODS = ("auto", "base", "segments", "data", "unfiltered")

# Few, so that patterns of all lengths and limits share a few programs.
_PIECE_EDITS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 19, 24, 31)

# In cycles. Those of a scan are for one vector of positions.
_PER_CELL = {"base": 2.6, "segments": 2.6, "data": 2.8}
_CROWDED_CELLS = 800  # so many take twice as long each, as code and carries outgrow the caches
_PER_PIECE = 12
_PER_COLUMN, _PER_WORD = 6, 7
_TO_COMPILE, _TO_COMPILE_A_CELL = 1e8, 5e6
_REUSES = 100  # of a program that has no pattern in it, by later searches

_BITS_TOLD = [2 - math.log2(mask.bit_count() or 4) for mask in range(ANY_BASE + 1)]
_HALF_BITS = bytes(round(2 * _BITS_TOLD[mask]) for mask in PATTERN_MASKS)


class Filter(NamedTuple):
    method: str
    edits: int = 0  # allowed in each piece


class _Shape(NamedTuple):
    length: int
    limit: int
    worth: int  # its length in unambiguous letters

    def pieces(self, edits: int) -> int:
        return self.limit // (edits + 1) + 1


def require_method(method: str, patterns: Sequence[Pattern], target: str = "cpu") -> None:
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; the methods are {', '.join(METHODS)}")
    if method == "unfiltered" and target != "cpu":
        raise InputError("the method unfiltered has no bit program to run on a GPU; use another")
    if method == "base" and any(each.limit > band.MOST_COLUMNS for each in patterns):
        raise InputError(f"the method base allows {band.MOST_COLUMNS} edits at most; use another")


def choose(patterns: Sequence[Pattern], method: str, positions: int, block: int) -> list[Filter]:
    """The filters that should be done soonest, compilation included, with so much text.

    `positions` counts each strand, and `block` is how many fit in a vector.
    """
    shapes = [
        _Shape(_coarse(len(letters)), limit, _coarse(_worth(letters)))
        for letters, limit in patterns
    ]
    counts = collections.Counter(shapes)
    costs = {shape: dict(_options(shape, method, positions, block)) for shape in counts}
    shared = sorted({each for shape in counts for each in costs[shape] if each.method == "data"})

    # Start from what needs no shared program, and add the one that saves most while any does.
    best = {
        shape: min(((c, f) for f, c in costs[shape].items() if f.method != "data"), default=None)
        or (1e30, Filter("data"))
        for shape in counts
    }

    def saving(option: Filter) -> float:
        gains = (n * (best[s][0] - costs[s].get(option, math.inf)) for s, n in counts.items())
        compiling = _compiling(band.depth(option.edits), option.edits) / _REUSES
        return sum(gain for gain in gains if gain > 0) - compiling

    while shared and saving(option := max(shared, key=saving)) > 0:
        for shape in counts:
            best[shape] = min(best[shape], (costs[shape].get(option, math.inf), option))
    return [best[shape][1] for shape in shapes]


def _worth(letters: bytes) -> int:
    ambiguous = letters.translate(None, b"ACGT")
    return len(letters) - len(ambiguous) + sum(ambiguous.translate(_HALF_BITS)) // 4


def _coarse(number: int) -> int:
    """Its first five bits, so that many reads have few shapes."""
    dropped = max(0, number.bit_length() - 5)
    return number >> dropped << dropped


def _options(
    shape: _Shape, method: str, positions: int, block: int
) -> Iterator[tuple[Filter, float]]:
    """Each filter that the method allows, with its cycles apart from shared compilation."""
    length, limit, worth = shape
    words = min(-(-length // 64), 1 + limit // 28)  # that Ukkonen's cut-off leaves
    column = _PER_COLUMN + _PER_WORD * words
    if method in ("auto", "unfiltered"):
        yield Filter("unfiltered"), positions * column
    enough = next((edits for edits in _PIECE_EDITS if edits >= limit), limit)
    options = [Filter("data", edits) for edits in _PIECE_EDITS if edits <= enough]
    if method != "auto" or positions * column > _TO_COMPILE:
        options += [Filter("segments", edits) for edits in _PIECE_EDITS if edits < max(limit, 1)]
        options += [Filter("base", limit)] * (limit <= band.MOST_COLUMNS)
    for option in options:
        if method in ("auto", option.method):
            edits, is_data = option.edits, option.method == "data"
            pieces, depth = shape.pieces(edits), band.depth(edits)
            letters = min(length // pieces, depth)
            rows = depth if is_data else letters
            cell = _PER_CELL[option.method] * (1 + band.cells(rows, edits) / _CROWDED_CELLS)
            scan = _PER_PIECE + cell * band.cells_run(rows, edits)
            marks = pieces * _chance(letters * worth // length, edits)
            verifying = column * min(1, marks * (length + 3 * limit))
            cycles = positions * (pieces * scan / block + verifying)
            yield option, cycles + (0 if is_data else 2 * pieces * _compiling(rows, edits))


_chance = functools.cache(band.chance)


def _compiling(rows: int, edits: int) -> float:
    return _TO_COMPILE + _TO_COMPILE_A_CELL * band.cells(rows, edits)
