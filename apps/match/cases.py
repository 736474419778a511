"""Ignores case by folding both the words and the text, so that the automaton does not grow.

A letter becomes the shortest of its cases. Where that takes fewer bytes, as `k` does for the Kelvin
sign, fillers go before it, so every offset in the folded text is the same as in the original.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from typing import NamedTuple

from polyopt.apps.match.records import FILLER

MOST_GROWTH = 3  # a letter has at most this many times the bytes of its shortest case
TWO_BYTES = 0x800  # the code points below this take at most two bytes


class Folding(NamedTuple):
    """The arguments of the routine that folds text. Only letters of the words are changed."""

    spellings: array[int]  # by code point, the folded bytes, or 0 for a long one that stays
    points: int
    short_first: int  # the range of first bytes of the letters to change that have two bytes
    short_last: int
    long_first: int  # and of those that have more
    long_last: int


def fold_words(words: Sequence[bytes], utf8: bool) -> tuple[list[bytes], Folding]:
    if not utf8:  # only ASCII has cases
        return [word.lower() for word in words], _folding({})
    from polyopt.frontend.regex import unicode

    chosen: dict[int, str] = {}
    for letter in set(b"\n".join(words).decode(errors="surrogateescape")):
        members = unicode.folded(((ord(letter), ord(letter)),))
        cases = [chr(point) for first, last in members for point in range(first, last + 1)]
        if len(cases) > 1:
            best = min(cases, key=lambda case: (len(case.encode()), not case.islower(), case))
            chosen.update((ord(case), best) for case in cases if case != best)

    def fold(word: bytes) -> bytes:
        text = word.decode(errors="surrogateescape")
        return text.translate(chosen).encode(errors="surrogateescape")

    return [word.lower() if word.isascii() else fold(word) for word in words], _folding(chosen)


def _folding(chosen: dict[int, str]) -> Folding:
    spellings = array("I", (int.from_bytes(chr(p).encode(), "little") for p in range(TWO_BYTES)))
    spellings.frombytes(bytes(4 * max(max(chosen, default=0) + 1 - TWO_BYTES, 0)))
    short: list[int] = []
    long: list[int] = []
    for point, best in chosen.items():
        if len(original := chr(point).encode()) > 1:
            padded = best.encode().rjust(len(original), bytes([FILLER]))
            spellings[point] = int.from_bytes(padded, "little")
            (short if point < TWO_BYTES else long).append(original[0])
    ranges = (
        end for leads in (short, long) for end in (min(leads, default=1), max(leads, default=0))
    )
    return Folding(spellings, len(spellings), *ranges)
