"""The code that finds the ends of a word in folded text."""

from __future__ import annotations

from polyopt.apps.match.records import FILLER
from polyopt.apps.native.buffers import Bytes


def skip(text: Bytes, at: int, count: int, step: int) -> int:
    """The place `count` bytes from `at` in either direction, if fillers do not count."""
    while count > 0:
        at += step
        count -= text[at] != FILLER
    return at


def letter_start(text: Bytes, at: int) -> int:
    """Moves back over the fillers that belong to the letter at `at`."""
    while at > 0 and text[at - 1] == FILLER:
        at -= 1
    return at


def word_start(text: Bytes, last: int, length: int) -> int:
    return letter_start(text, skip(text, last, length - 1, -1))
