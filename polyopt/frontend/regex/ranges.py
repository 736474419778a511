"""Sets of code points, as sorted ranges."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain

from polyopt.frontend.regex.tree import Ranges

LAST = 0x10FFFF
EVERYTHING: Ranges = ((0, 0xD7FF), (0xE000, LAST))
ASCII: Ranges = ((0, 0x7F),)
BYTES: Ranges = ((0, 0xFF),)


def normal(pairs: Iterable[tuple[int, int]]) -> Ranges:
    """Inclusive pairs in any order, which may overlap and may cover surrogates."""
    return intersection(union(pairs), EVERYTHING)


def of(characters: str) -> Ranges:
    return normal((ord(each), ord(each)) for each in characters)


def union(*sets: Iterable[tuple[int, int]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for pair in sorted(chain(*sets)):
        first, last = pair
        if not merged or first > merged[-1][1] + 1:
            merged.append(pair)
        elif last > merged[-1][1]:
            merged[-1] = (merged[-1][0], last)
    return tuple(merged)


def intersection(left: Ranges, right: Ranges) -> Ranges:
    common = []
    i = j = 0
    while i < len(left) and j < len(right):
        (a, b), (c, d) = left[i], right[j]
        if a <= d and c <= b:
            common.append((a if a > c else c, b if b < d else d))
        if b < d:
            i += 1
        else:
            j += 1
    return tuple(common)


def complement(ranges: Ranges) -> Ranges:
    firsts = [0, *(last + 1 for _, last in ranges)]
    lasts = [*(first - 1 for first, _ in ranges), LAST]
    gaps = tuple((first, last) for first, last in zip(firsts, lasts, strict=True) if first <= last)
    return intersection(gaps, EVERYTHING)


def difference(left: Ranges, right: Ranges) -> Ranges:
    return intersection(left, complement(right))


def contains(ranges: Ranges, point: int) -> bool:
    after = bisect_right(ranges, (point, LAST))
    return after > 0 and point <= ranges[after - 1][1]
