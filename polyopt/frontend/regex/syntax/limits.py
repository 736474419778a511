"""How large patterns may be, and the measures of a tree that say so."""

from __future__ import annotations

from typing import NamedTuple

from polyopt.frontend.regex.tree import Anchor, Byte, Chain, Chars, Choice, Look, Regex, Repeat

MOST_PATTERNS = 200_000
MOST_BYTES = 2_000_000  # of all the patterns together
MOST_DEPTH = 64
MOST_COUNT = 32_767
MOST_COPIES = 20_000  # in one pattern
MOST_POSITIONS = 2_000_000  # in all the patterns together
MOST_LOOKAHEAD = 1_000  # in characters


class Size(NamedTuple):
    """Characters and assertions, counted in three ways."""

    written: int
    unrolled: int  # with repeats written out, but for those of one class, which are doubled
    positions: int  # with every repeat written out


def size(tree: Regex) -> Size:
    match tree:
        case Chain(children) | Choice(children):
            sizes = [size(child) for child in children if not isinstance(child, Chars)]
            plain = len(children) - len(sizes) if children else 1
            return Size(*map(sum, zip((plain, plain, plain), *sizes, strict=True)))
        case Repeat(body, least, most):
            inner, times = size(body), max(least, most or 1)
            unrolled = 1 if isinstance(body, Chars) else inner.unrolled * times
            return Size(inner.written, unrolled, inner.positions * times)
        case Look(body):
            return size(body)
        case Chars() | Byte() | Anchor():
            return Size(1, 1, 1)


def excess(measured: Size) -> str | None:
    """Why something of this size is refused, if it is."""
    if measured.unrolled - measured.written > MOST_COPIES:
        return f"writing out the repeated groups would add over {MOST_COPIES:,} characters"
    if measured.positions > MOST_POSITIONS:
        return f"with repeats written out, there would be over {MOST_POSITIONS:,} characters"
    return None


def lookahead(body: Regex) -> int | None:
    """The length of the longest option, if each has one length."""
    lengths = [_length(each) for each in (body.options if isinstance(body, Choice) else (body,))]
    return None if None in lengths else max(filter(None, lengths), default=0)


def _length(tree: Regex) -> int | None:
    match tree:
        case Chars() | Byte():
            return 1
        case Anchor() | Look():
            return 0
        case Chain(parts):
            lengths = [_length(part) for part in parts]
            return None if None in lengths else sum(filter(None, lengths))
        case Choice(options):
            distinct = {_length(option) for option in options}
            return distinct.pop() if len(distinct) == 1 else None
        case Repeat(body, least, most):
            length = _length(body)
            return length * least if length == 0 or (length and least == most) else None
