"""Spells text so that it stays in its column of tab-separated output."""

from __future__ import annotations

from typing import AnyStr

_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}  # the backslash must be first
_BYTE_ESCAPES = {raw.encode(): spelt.encode() for raw, spelt in _ESCAPES.items()}


def escaped(text: AnyStr) -> AnyStr:
    """As jq's `@tsv` and PostgreSQL's `COPY` have it, and `printf %b` undoes."""
    for raw, spelt in (_ESCAPES if isinstance(text, str) else _BYTE_ESCAPES).items():
        text = text.replace(raw, spelt)
    return text
