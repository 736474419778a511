"""Runs the preprocessor, pcpp, within limits, and notes every file that it looks for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

import pcpp

from polyopt.base.errors import InputError, SpecError
from polyopt.frontend.c import headers
from polyopt.frontend.c.request import SOURCE_BYTES, Inputs, Request
from polyopt.frontend.c.tokens import BLANK, File, Lexer, Place, RawToken, Token, lines

INCLUDE_DEPTH = 64
MACRO_DEPTH = 100
EXPANDED_TOKENS = 500_000

SCOP, ENDSCOP = "#pragma scop", "#pragma endscop"

_NEED_OPERANDS = ("define", "undef", "if", "ifdef", "ifndef", "include")
_IGNORED = ("pragma", "warning", "line", "ident")


def preprocess(request: Request, inputs: Inputs) -> list[Token]:
    """Of all pragmas only the two that mark a region are left, each as one token."""
    text = inputs.read(request.path)
    if text is None:
        raise InputError(f"{request.path}: {inputs.failure}")
    main = File(request.path, text)
    defines = "".join(f"#define {name} {value}\n" for name, value in request.defines)
    engine = _Engine(request, inputs)
    try:
        raw = [*engine.run(File("<defines>", headers.PREDEFINED + defines)), *engine.run(main)]
    except (IndexError, AttributeError, RecursionError):  # how pcpp fails on malformed input
        raise engine.error(None, "the preprocessor cannot make sense of this") from None
    tokens = (Token(t.value, place) for t in raw if (place := t.origin or t.source))
    return list(_with_pragma_operators(list(tokens)))


def _with_pragma_operators(tokens: list[Token]) -> Iterator[Token]:
    at = 0
    while at < len(tokens):
        if tokens[at].text == "_Pragma" and at + 3 < len(tokens):
            pragma = "#pragma " + tokens[at + 2].text.strip('" ')
            if pragma in (SCOP, ENDSCOP):
                place, end = tokens[at].place, tokens[at + 3].place.end
                yield Token(pragma, place._replace(end=max(end, place.end)))
            at += 4
        else:
            yield tokens[at]
            at += 1


def _statements(tokens: list[RawToken]) -> Iterator[list[RawToken]]:
    start = depth = 0
    for at, token in enumerate(tokens):
        depth += (token.value == "(") - (token.value == ")")
        if token.value == ";" and depth <= 0:
            yield tokens[start : at + 1]
            start = at + 1
    yield tokens[start:]


class _Engine(pcpp.Preprocessor):  # type: ignore[misc]
    def __init__(self, request: Request, inputs: Inputs) -> None:
        super().__init__(Lexer())
        self._request = request
        self._inputs = inputs
        self._open: list[File] = []
        self._latest: Place | None = None
        self._current: list[RawToken] = []
        self._depth = self._expanded = self._read = 0
        self.auto_pragma_once_enabled = self.expand_filemacro = False
        self.rewrite_paths: list[object] = []
        self.define('__FILE__ "file"')

    def run(self, file: File) -> Iterator[RawToken]:
        self._open.append(file)
        for token in self.parsegen("", file.name, os.path.realpath(file.name)):
            if token.type not in BLANK:
                yield token
        self._open.pop()

    def error(self, place: Place | None, message: str, hint: str | None = None) -> SpecError:
        place = place or self._latest
        return SpecError(message, place.span if place else None, hint)

    def group_lines(self, text: str, source: str) -> Iterator[list[RawToken]]:
        for line in lines(self._open[-1]):
            words = [each for each in line if each.type not in BLANK]
            if words and words[0].value == "#":
                self._latest = words[0].source
                pragma = "#" + " ".join(each.value for each in words[1:3])
                if pragma in (SCOP, ENDSCOP) and (place := self._latest):
                    whole = place._replace(end=(words[2].source or place).end)
                    line = [RawToken("pragma", pragma, whole), line[-1]]
                elif pragma == "#pragma":
                    continue
            yield line

    def define(self, tokens: str | list[RawToken]) -> None:
        if not isinstance(tokens, str):
            if tokens[0].type != "CPP_ID":
                raise self.error(tokens[0].source, "a macro needs a name")
            tokens = [RawToken(each.type, each.value, each.source) for each in tokens]
            if len(tokens) > 1 and tokens[1].type not in (*BLANK, "CPP_LPAREN"):
                tokens.insert(1, RawToken("CPP_WS", " "))
        super().define(tokens)

    def expand_macros(self, tokens: list[RawToken], expanding_from: Any = ()) -> list[RawToken]:
        if self._depth:
            self._expanded += len(tokens) + 1
            return self._expand(tokens, expanding_from)
        # pcpp copies the rest of its list at every macro, so it gets a statement at a time.
        expanded = []
        for self._current in _statements(tokens):
            expanded += self._expand(self._current, ())
        return expanded

    def _expand(self, tokens: list[RawToken], expanding_from: Any) -> list[RawToken]:
        self._depth += 1
        if self._depth > MACRO_DEPTH or self._expanded > EXPANDED_TOKENS:
            raise self.error(
                next((t.source for t in self._current if self._is_pending(t)), None),
                f"macros expand too far: the limits are {MACRO_DEPTH} levels "
                f"and {EXPANDED_TOKENS:,} tokens",
                "Use a static inline function, which does not copy its arguments.",
            )
        expanded: list[RawToken] = super().expand_macros(tokens, list(expanding_from))
        self._depth -= 1
        return expanded

    def _is_pending(self, token: RawToken) -> bool:
        return token.value in self.macros and token.origin is not None

    def include(self, tokens: list[RawToken], line: list[RawToken]) -> Iterator[RawToken]:
        first, last = tokens[0].source, tokens[-1].source
        place = first and last and first._replace(end=max(first.end, last.end))
        spelled = re.match(r'<([^>]+)>|"([^"]+)"', "".join(each.value for each in tokens))
        if not spelled:
            raise self.error(place, '#include needs "a file" or <a file>')
        if len(self._open) > INCLUDE_DEPTH:
            message = f"includes are nested more than {INCLUDE_DEPTH} deep"
            raise self.error(place, message, "If a header includes itself, give it a guard.")
        name = spelled[1] or spelled[2]
        file = self._find(name, is_quoted=bool(spelled[2]))
        if file is None:
            hint = "Name its folder with -I, or with include_dirs in Python."
            raise self.error(place, f"cannot find the header {name}", hint)
        if os.path.realpath(file.name) in self.include_once:
            return
        if file.name == f"<{name}>":
            self.include_once[os.path.realpath(file.name)] = None
        self._read += len(file.text) + 100
        if self._read > SOURCE_BYTES:
            raise self.error(place, f"the headers add up to more than {SOURCE_BYTES:,} bytes")
        yield from self.run(file)

    def _find(self, name: str, is_quoted: bool) -> File | None:
        beside = [os.path.dirname(self._open[-1].name)] if is_quoted else []
        for folder in (*beside, *self._request.include_dirs):
            path = os.path.join(folder, name)
            if (text := self._inputs.read(path)) is not None:
                return File(path, text)
        text = headers.stand_in(name)
        return None if text is None else File(f"<{name}>", text)

    def on_error(self, source: object, line: int, message: str) -> None:
        if message.startswith("Could not evaluate"):
            source, message = None, "this condition is not an integer constant expression"
        place = source if isinstance(source, Place) else None
        raise self.error(place, message[0].lower() + message[1:].strip())

    def on_directive_handle(self, directive: RawToken, operands: list[RawToken], *_: Any) -> bool:
        if directive.value in _NEED_OPERANDS and not operands:
            raise self.error(directive.source, f"#{directive.value} needs something after it")
        if directive.value in ("elifdef", "elifndef"):
            hint = "Write #elif defined(NAME)."
            raise self.error(directive.source, f"#{directive.value} is not supported", hint)
        return True

    def on_directive_unknown(self, directive: RawToken, operands: list[RawToken], *_: Any) -> bool:
        if directive.value == "error":
            message = "#error " + "".join(each.value for each in operands)
            raise self.error(directive.source, message, "Macros are set with -D, or `defines`.")
        if directive.value not in _IGNORED and not directive.value.isdigit():
            raise self.error(directive.source, f"#{directive.value} is not supported")
        return True
