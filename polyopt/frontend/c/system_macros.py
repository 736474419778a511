"""The names of the macros that glibc 2.36 and gcc 12 define in each header, without their values.

An entry of the table is HEADER@EDITION, then the entries that it contains, then its other names.
One with a number for its edition holds names that several share.
`python -m tests.frontend.c.system_headers` writes it.
"""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Collection
from pathlib import Path

TABLE = Path(__file__).with_suffix(".txt")

_POSIX = ("_POSIX_SOURCE", "_POSIX_C_SOURCE")
_OTHERS = ("_XOPEN_SOURCE", "_ISOC99_SOURCE", "_ISOC11_SOURCE", "_ISOC2X_SOURCE")
_USUAL = ("_DEFAULT_SOURCE", "_BSD_SOURCE", "_SVID_SOURCE")


class SystemMacros:
    """What the headers included so far define, of which their stand-ins have only a part."""

    def __init__(self) -> None:
        self.opaque: dict[str, bool] = {}  # names with no known value, and whether they are defined
        self.premature: set[str] = set()  # a stand-in has defined them, but the real header has not
        self.prefixes: tuple[str, ...] = ()  # of libraries that the table lacks, such as MPI_
        self._seen: set[str] = set()
        self._editions: tuple[str, str] | None = None

    def include(self, header: str, macros: Collection[str]) -> None:
        self._editions = self._editions or _editions(macros)
        if f"{header}@c++" not in _entries():
            self.prefixes += (f"{Path(header).stem.upper()}_",)
            header = "features.h"
        sure, possible = (_names(f"{header}@{edition}") for edition in self._editions)
        if sys.platform != "linux":
            sure = frozenset(name for name in _names(f"{header}@least") if name[0] != "_")
            possible = frozenset(name for name in possible if not name.startswith("__"))
        self.opaque |= dict.fromkeys(possible - self._seen, False)
        self.opaque |= dict.fromkeys(sure & self.opaque.keys(), True)
        self.premature -= possible
        self._seen |= possible

    def note_change(self, name: str, is_in_stand_in: bool) -> None:
        self.opaque.pop(name, None)
        self.premature.discard(name)
        if is_in_stand_in and name not in self._seen and not name.islower():
            self.premature.add(name)


def _editions(macros: Collection[str]) -> tuple[str, str]:
    """The least and the most that headers declare, if these macros are defined before the first."""
    if "__cplusplus" in macros or "_GNU_SOURCE" in macros:
        return ("c++", "c++") if "__cplusplus" in macros else ("gnu", "gnu")
    is_posix, is_other, is_usual = (
        any(name in macros for name in names) for names in (_POSIX, _OTHERS, _USUAL)
    )
    if is_other:
        return "usual" if is_usual else "least", "gnu"
    return ("least", "posix") if is_posix and not is_usual else ("usual", "usual")


@functools.cache
def _entries() -> dict[str, str]:
    entries = (each.partition(" ") for each in re.split(r"\n(?! )", TABLE.read_text("ascii")))
    return {key: words for key, _, words in entries}


@functools.cache
def _names(word: str) -> frozenset[str]:
    if "@" not in word:
        return frozenset({word})
    return frozenset().union(*map(_names, _entries().get(word, "").split()))
