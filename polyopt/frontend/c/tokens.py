"""Reads C files into preprocessing tokens, each of which knows its place in the file as saved."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from polyopt.base.errors import Span, SpecError

FILE_TOKENS = 200_000

_NAMED = """
    ## DPOUND  # POUND  <<= LSHIFTEQUAL  >>= RSHIFTEQUAL  << LSHIFT  >> RSHIFT  <= LESSEQUAL
    >= GREATEREQUAL  == EQUALITY  != INEQUALITY  && LOGICALAND  || LOGICALOR  + PLUS  - MINUS
    * STAR  / FSLASH  % PERCENT  | BAR  & AMPERSAND  ~ TILDE  ^ HAT  < LESS  > GREATER
    ! EXCLAMATION  ? QUESTION  : COLON  ( LPAREN  ) RPAREN  , COMMA
""".split()  # noqa: SIM905
# The kinds have pcpp's names, as its evaluator of `#if` goes by them.
_PUNCTUATORS = {text: f"CPP_{kind}" for text, kind in zip(_NAMED[::2], _NAMED[1::2], strict=True)}
_TOKEN = re.compile(
    r"""(?P<CPP_WS>[ \t\f\v\x1a]+|\n)
      | (?P<CPP_COMMENT1>/\*.*?\*/)
      | (?P<CPP_COMMENT2>//[^\n]*)
      | (?P<CPP_LINECONT>\\[ \t]*\n)
      | (?P<CPP_STRING>(?:u8|[uUL])?"(?:[^"\\\n]|\\.)*")
      | (?P<CPP_CHAR>[uUL]?'(?:[^'\\\n]|\\.)+')
      | (?P<CPP_INTEGER>\.?[0-9](?:[eEpP][+-]|[\w.])*)
      | (?P<CPP_ID>[\w$]+)
      | (?P<unclosed>/\*.*)
      | (?P<punctuator>\.\.\.|<<=|>>=|<<|>>|\#\#|->|\+\+|--|&&|\|\||[-+*/%&|^<>=!]=|.)""",
    re.VERBOSE | re.DOTALL,
)
_SPLICE = re.compile(r"\\[ \t]*\n")
BLANK = ("CPP_WS", "CPP_COMMENT1", "CPP_COMMENT2")


class File:
    """A file's text, with every line end as a newline."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = re.sub(r"\r\n?", "\n", text)
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self._starts = [0, *(found.end() for found in re.finditer("\n", self.text))]

    def line_of(self, offset: int) -> int:
        return bisect.bisect_right(self._starts, offset)

    def span(self, start: int, end: int) -> Span:
        line = self.line_of(start)
        first = self._starts[line - 1]
        last = self._starts[line] - 1 if line < len(self._starts) else len(self.text)
        # A tab shown as one space keeps the caret under its column.
        text = re.sub("[\t\udc80-\udcff]", " ", self.text[first:last])
        return Span(self.name, line, start - first, min(end, last) - first, text)


class Place(NamedTuple):
    file: File
    start: int
    end: int

    @property
    def span(self) -> Span:
        return self.file.span(self.start, self.end)


class Token(NamedTuple):
    """A token after preprocessing. One from a macro's body is placed where the macro is used."""

    text: str
    place: Place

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


@dataclass
class RawToken:
    """A token as pcpp handles it, which overwrites `source` with the place of a macro's use."""

    type: str
    value: str
    source: Place | None = None
    origin: Place | None = None
    lineno: int = 0
    lexpos: int = 0

    def __copy__(self) -> RawToken:
        twin = object.__new__(RawToken)
        vars(twin).update(vars(self))
        return twin


def scan(text: str) -> Iterator[RawToken]:
    for found in _TOKEN.finditer(text):
        kind, value = found.lastgroup or "", found[0]
        if kind == "punctuator":
            kind = _PUNCTUATORS.get(value, value)
        value = value[1:-1] if kind == "CPP_LINECONT" else value
        yield RawToken(kind, value, lexpos=found.start())


def lines(file: File) -> Iterator[list[RawToken]]:
    """The logical lines, each ending in a newline, with their comments as spaces."""
    joints, shifts = [0], [0]
    for splice in _SPLICE.finditer(file.text):
        joints.append(splice.start() - shifts[-1])
        shifts.append(shifts[-1] + len(splice[0]))

    def offset(position: int) -> int:
        return position + shifts[bisect.bisect_right(joints, position) - 1]

    line, count = [], 0
    for token in scan(_SPLICE.sub("", file.text) + "\n"):
        start = offset(token.lexpos)
        end = offset(token.lexpos + len(token.value) - 1) + 1
        token.source = token.origin = Place(file, start, end)
        token.lineno = file.line_of(start)
        if token.type == "unclosed":
            raise SpecError("this comment never ends", file.span(start, start + 2), "Add */.")
        if token.type in BLANK and token.value != "\n":
            token.type, token.value = "CPP_WS", " "
        count += token.type not in BLANK
        if count > FILE_TOKENS:
            message = f"this file has more than {FILE_TOKENS:,} tokens"
            raise SpecError(message, file.span(start, end), "Move the kernel to a file of its own.")
        line.append(token)
        if token.value == "\n":
            yield line
            line = []


class Lexer:
    """Stands in for pcpp's, which splits `1.0f` in four and takes its `f` for a macro."""

    def __init__(self) -> None:
        self._tokens: Iterator[RawToken] = iter(())

    def clone(self) -> Lexer:
        return Lexer()

    def input(self, text: str) -> None:
        self._tokens = scan(text)

    def token(self) -> RawToken | None:
        return next(self._tokens, None)
