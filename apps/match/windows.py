"""Windows that overlap, for the words that reach from one into the next."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from polyopt.apps.io.descriptors import Read
from polyopt.apps.io.windows import Rules, Window, Windows


class Overlapping(Windows):
    """Each has at most so many bytes `behind` its new ones, and `ahead` of them.

    No match goes past a byte that is not among the `joining` ones, so a stream that pauses after
    such a byte, as at the end of a line, has nothing held back.
    """

    def __init__(self, size: int, behind: int, ahead: int, joining: bytes, threads: int) -> None:
        rules = Rules(
            first=lambda _, start: max(start - behind, 0),
            ahead=ahead,
            settled=lambda text: text[-1] not in joining,
        )
        super().__init__(rules, size, threads)
        self._behind, self._ahead = behind, ahead

    def of(self, source: Any, unpack: bool = True) -> Iterator[Window]:
        return super().of(source, unpack)

    def cut(self, source: Read | memoryview, is_file: bool = False) -> Iterator[Window]:
        for text, start, stop, origin in super().cut(source, is_file):
            at = max(start - self._behind, 0)
            yield Window(text[at : stop + self._ahead], start - at, stop - at, origin + at)

    def cuts(self, length: int, size: int) -> Iterator[tuple[int, int, int, int]]:
        """Where each window of an input begins, where its new bytes start and stop, and its end."""
        for start in range(0, length, size):
            stop = min(start + size, length)
            yield max(start - self._behind, 0), start, stop, min(stop + self._ahead, length)
