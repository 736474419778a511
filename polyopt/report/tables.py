"""Sections, columns and wrapped lines for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence

WIDTH = 100
LONGEST_LIST = 16
_WIDEST_COLUMN = 44


def sectioned(heading: str, sections: Iterable[tuple[str, Iterable[str]]]) -> str:
    """A section without lines is left out."""
    parts = [heading]
    for title, lines in sections:
        if body := "\n".join(lines):
            parts.append(f"{title}\n{textwrap.indent(body, '  ')}")
    return "\n\n".join(parts)


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Aligned columns, of which the last wraps."""
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    for *first, last in rows:
        start = "".join(f"{cell:{width}}  " for cell, width in zip(first, widths, strict=False))
        yield from wrapped(start, last, " " * sum(width + 2 for width in widths[:-1]))


def wrapped(start: str, text: str, margin: str) -> list[str]:
    width = max(WIDTH - 4, len(start) + _WIDEST_COLUMN)
    lines = textwrap.wrap(
        text, width, initial_indent=start, subsequent_indent=margin, break_long_words=False
    )
    return lines or [start.rstrip()]
