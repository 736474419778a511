"""Reads C files into preprocessing tokens, each of which knows its place in the file as saved."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from polyopt.base.errors import Span, SpecError

FILE_TOKENS = 200_000

_TOKEN = re.compile(
    r"""(?P<blank>[ \t\f\v\x1a]+|/\*.*?\*/|//[^\n]*)
      | R"(?P<fence>\w*)\(.*?\)(?P=fence)"
      | (?:u8|[uUL])?"(?:[^"\\\n]|\\.)*+"
      | [uUL]?'(?:[^'\\\n]|\\.)++'
      | \.?[0-9](?:[eEpP][+-]|'?\w|\.)*+
      | [\w$]+
      | (?P<unclosed>/\*.*)
      | \.\.\.|<<=|>>=|<<|>>|\#\#|->|::|\+\+|--|&&|\|\||[-+*/%&|^<>=!]=|.""",
    re.VERBOSE | re.DOTALL,
)
_SPLICE = re.compile(r"\\[ \t]*\n")


class File:
    """A file's text, with every line end as a newline."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = re.sub(r"\r\n?", "\n", text)
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self._starts = [0, *(found.end() for found in re.finditer("\n", self.text))]
        # Every span shares its line. A tab shown as one space keeps the caret under its column.
        self._lines = re.sub("[\t\udc80-\udcff]", " ", self.text).split("\n")

    def line_of(self, offset: int) -> int:
        return bisect.bisect_right(self._starts, offset)

    def span(self, start: int, end: int) -> Span:
        line = self.line_of(start)
        first, text = self._starts[line - 1], self._lines[line - 1]
        return Span(self.name, line, start - first, min(end - first, len(text)), text)


class Place(NamedTuple):
    file: File
    start: int
    end: int

    @property
    def span(self) -> Span:
        return self.file.span(self.start, self.end)


class Premise(NamedTuple):
    """Something about the macros from outside the file, which another compile may not share."""

    condition: str  # for `#if`
    definition: tuple[str, str] | None = None  # a macro as it is used, and what -D makes of it


Premises = frozenset[Premise]


class Token(NamedTuple):
    """One from a macro's body is placed where the macro is used.

    Until preprocessing is over, one with no text stands for code that other premises would give.
    """

    text: str
    place: Place
    is_spaced: bool = False
    premises: Premises = frozenset()  # on which it is here
    gap: Premises = frozenset()  # on which nothing lies between it and the one before
    is_painted: bool = False  # it was met within the macro that it names, so it never expands

    @property
    def is_name(self) -> bool:
        return self.text.replace("$", "_").isidentifier()


def span_of(tokens: Sequence[Token]) -> Span:
    """The stretch that these tokens cover, on the line where they start."""
    file = tokens[0].place.file
    places = [each.place for each in tokens if each.place.file is file]
    start, end = min(each.start for each in places), max(each.end for each in places)
    span = file.span(start, end)
    # The brackets round a macro's arguments leave no tokens.
    words, end = [each.text for each in tokens], span.end
    while _unclosed(span.line_text[span.start : end]) > max(_unclosed(words), 0):
        if not (closing := span.line_text.find(")", end) + 1):
            break
        end = closing
    return Span(span.file, span.line, span.start, end, span.line_text)


def _unclosed(text: Sequence[str]) -> int:
    return text.count("(") - text.count(")")


def spelled(tokens: Iterable[Token]) -> str:
    return "".join(" " * each.is_spaced + each.text for each in tokens).strip()


def is_one_token(text: str) -> bool:
    found = _TOKEN.match(text)
    return found is not None and found[0] == text and not (found["blank"] or found["unclosed"])


def lines(file: File) -> Iterator[list[Token]]:
    """The logical lines that have any tokens."""
    joints, shifts = [0], [0]
    for splice in _SPLICE.finditer(file.text):
        joints.append(splice.start() - shifts[-1])
        shifts.append(shifts[-1] + len(splice[0]))

    def offset(position: int) -> int:
        return position + shifts[bisect.bisect_right(joints, position) - 1]

    line: list[Token] = []
    count, is_spaced = 0, True
    for found in _TOKEN.finditer(_SPLICE.sub("", file.text) + "\n"):
        if found[0] == "\n" and line:
            yield line
            line = []
        if found[0] == "\n" or found["blank"]:
            is_spaced = True
            continue
        start, end = offset(found.start()), offset(found.end() - 1) + 1
        if found["unclosed"]:
            raise SpecError("this comment never ends", file.span(start, start + 2), "Add */.")
        if (count := count + 1) > FILE_TOKENS:
            message = f"this file has more than {FILE_TOKENS:,} tokens"
            raise SpecError(message, file.span(start, end), "Move the kernel to a file of its own.")
        line.append(Token(found[0], Place(file, start, end), is_spaced))
        is_spaced = False
