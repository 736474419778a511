"""Builds trees without needless levels, and spells out the assertions."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from polyopt.frontend.regex import ranges, unicode
from polyopt.frontend.regex.tree import Anchor, Chain, Chars, Choice, Look, Regex, Repeat

EMPTY = Chain(())
ANY = Chars(ranges.EVERYTHING)
NOT_NEWLINE = Chars(ranges.complement(ranges.of("\n")))


def chain(parts: Iterable[Regex]) -> Regex:
    flat = [each for part in parts for each in (part.parts if isinstance(part, Chain) else (part,))]
    return flat[0] if len(flat) == 1 else Chain(tuple(flat))


def choice(options: Iterable[Regex]) -> Regex:
    flat = [
        each for one in options for each in (one.options if isinstance(one, Choice) else (one,))
    ]
    if len(flat) == 1:
        return flat[0]
    classes = [each.ranges for each in flat if isinstance(each, Chars)]
    return Chars(ranges.union(*set(classes))) if len(classes) == len(flat) else Choice(tuple(flat))


def repeat(body: Regex, least: int, most: int | None, lazy: bool) -> Regex:
    if most == 0 or body == EMPTY:
        return EMPTY
    return body if least == most == 1 and not lazy else Repeat(body, least, most, lazy)


def edge(end: bool, of_inner_lines: bool) -> Regex:
    if of_inner_lines:
        return Choice((Anchor(end), Look(Chars(ranges.of("\n")), ahead=end, negated=False)))
    return Anchor(end)


def before_last_newline() -> Regex:
    newline = Chars(ranges.of("\n"))
    return Choice((Anchor(True), Look(Chain((newline, Anchor(True))), ahead=True, negated=False)))


@functools.cache
def word(ahead: bool, negated: bool, utf8: bool) -> Look:
    return Look(Chars(unicode.word(utf8)), ahead, negated)


@functools.cache
def boundary(letter: str, utf8: bool) -> Regex:
    """What a backslash and one of `<`, `>`, `b` and `B` assert."""

    def between(before: bool, after: bool) -> Regex:
        return Chain((word(False, not before, utf8), word(True, not after, utf8)))

    if letter == "b":
        return Choice((between(False, True), between(True, False)))
    if letter == "B":
        return Choice((between(True, True), between(False, False)))
    return between(letter == ">", letter == "<")
