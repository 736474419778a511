"""What is searched for. It is part of the cache key, so this module imports none of the rest."""

from __future__ import annotations

from typing import Literal, NamedTuple

Syntax = Literal["extended", "perl", "basic", "fixed"]


class Query(NamedTuple):
    """Lines in which any of the patterns matches."""

    patterns: tuple[bytes, ...]
    syntax: Syntax = "extended"
    ignore_case: bool = False
    whole_words: bool = False
    whole_lines: bool = False
    terminators: bytes = b"\n"  # each of these ASCII bytes ends a line
    origins: tuple[tuple[str, int], ...] = ()  # if known, each pattern's file and line, for errors
    utf8: bool = True  # or else each byte is a character, as in the C locale
