"""Says so when a pattern that was probably written for plain `grep` has matched nothing.

Such a pattern is valid extended syntax too, so only a fruitless search tells against it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from polyopt.apps.grep.pieces import Piece
from polyopt.apps.grep.records import Marks

NOTICE = (
    b"note: nothing matched. Patterns are extended, as for grep -E; "
    b"if this one is basic, as for plain grep, add -G"
)

_TOKEN = rb"\\.|\[\^?\]?(?:\[:\w+:\]|[^]])*\]?|."
_ESCAPED_OPERATOR = rb"\\\([^(]+\\\)|[^+]\\\+(?!\\\+)|.\\\?|.\\\{[-,\d]"
# An anchor that cannot hold, as in `$HOME`, or a group that does nothing, as in `main(void)`.
_IDLE_OPERATOR = rb"(?<!\\)\$[\w{(]|\w\^|\w\([^|()?]*\)(?![*+?{])"


def any_basic(patterns: Sequence[bytes]) -> bool:
    letters = b"".join(patterns)  # a long list of plain words must cost next to nothing
    marks = [each for each in b"\\$^(" if each in letters]
    return any(_reads_as_basic(each) for mark in marks for each in patterns if mark in each)


def _reads_as_basic(pattern: bytes) -> bool:
    # Brackets and escaped backslashes are the same in both.
    tokens = [b"_" if x[:1] == b"[" or x == b"\\\\" else x for x in re.findall(_TOKEN, pattern)]
    outline = b"".join(tokens)
    if b"|" not in tokens and re.search(rb".\\\|.", outline):
        return True
    plain = {b"|", b"(", b"+", b"?", b"{"}.isdisjoint(tokens)
    return bool(
        re.search(_IDLE_OPERATOR, outline) or (plain and re.search(_ESCAPED_OPERATOR, outline))
    )


class Watch:
    """Sees whether any line matches. With `invert`, the search must count all lines too."""

    def __init__(self, invert: bool) -> None:
        self._invert = invert
        self.matched = False

    def over(self, batch: Iterable[tuple[Piece, Marks]]) -> Iterator[tuple[Piece, Marks]]:
        for piece, marks in batch:
            self.matched |= marks.selected != (marks.lines if self._invert else 0)
            yield piece, marks
