"""What the functions on text take as a pattern or a word: bytes, or a string to encode."""

from __future__ import annotations

from polyopt.base.errors import PatternError


def pattern_bytes(pattern: object) -> bytes:
    if isinstance(pattern, bytes):
        return pattern
    if not isinstance(pattern, str):
        raise PatternError(f"a pattern must be str or bytes, not {type(pattern).__name__}")
    try:
        return pattern.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise PatternError(f"the pattern {pattern!r} has a lone surrogate") from None
