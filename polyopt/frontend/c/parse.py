"""Parses a stretch of tokens with pycparser, and finds the tokens of each node it makes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pycparser
from pycparser import c_ast

from polyopt.base.errors import Span, SpecError
from polyopt.frontend import limits
from polyopt.frontend.c import library
from polyopt.frontend.c.dialects import INFERRED, QUALIFIED
from polyopt.frontend.c.outline import Outline
from polyopt.frontend.c.preprocess import ENDSCOP, SCOP

_HINT = "If it needs a header or a macro, give it with -I or -D. GNU extensions are not supported."
PORTABLE = "If the file has a branch for other compilers, put #undef __GNUC__ before it."
_ONLY_C = "Write the kernel with C's numbers, arrays and pointers. The rest may be any C++."
_BEYOND_C = {"template", "class", "this", "new", "delete", "throw", "try", "::", "decltype"}


class _Lexer(pycparser.c_lexer.CLexer):  # type: ignore[misc]
    """Remembers how far it has come, for the errors that pycparser gives no place."""

    latest = 0

    def token(self) -> Any:
        token = super().token()
        self.latest = token.lineno if token else self.latest
        return token


class Parser:
    """Each token is put on a line of its own, so that a line number is a token's position."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self._extents: dict[Any, tuple[int, int]] = {}

    def parse(self, tokens: range, typedefs: Iterable[str], before: str, after: str) -> Any:
        """The external declarations that these tokens make, between two pieces of text."""
        words = self.outline.words[tokens.start : tokens.stop]
        self._check(tokens)
        types = sorted({*typedefs, INFERRED} & set(words))
        prelude = "".join(f"typedef int {name}; " for name in types) + before
        for at in self.outline.find("(", tokens):
            # pycparser takes `({ ... })` for an operand only within more brackets.
            if self.outline.words[at + 1] == "{":
                words[at - tokens.start], words[self.outline.partners[at] - tokens.start] = (
                    "((",
                    "))",
                )
        lines = "\n".join("" if word in (SCOP, ENDSCOP) else word for word in words)
        parser = pycparser.CParser(lexer=_Lexer)
        try:
            tree = parser.parse(f"{prelude}\n#line {tokens.start + 1}\n{lines}{after}")
        except (pycparser.c_parser.ParseError, ValueError) as error:
            raise self._syntax_error(str(error), tokens, parser.clex.latest) from None
        return tree.ext[len(types) :]

    def position(self, node: Any) -> int:
        return int(node.coord.line) - 1

    def span(self, node: Any) -> Span:
        first, last = self._extent(node)
        return self.outline.span(first, last + 1)

    def keyword(self, node: Any) -> Span:
        """The first token of a statement, with the brackets that follow it."""
        at = self.position(node)
        end = self.outline.partners[at + 1] if self.outline.words[at + 1] == "(" else at
        return self.outline.span(at, end + 1)

    def _check(self, tokens: range) -> None:
        statements = self.outline.find(";", tokens)
        if len(statements) > 3 * limits.STATEMENTS or len(tokens) > 5 * limits.OPERATIONS:
            raise limits.too_long(self.outline.span(tokens.start))
        depth = 0
        for at in tokens:
            word = self.outline.words[at]
            depth += (at in self.outline.partners) - (at in self.outline.openers)
            if depth > limits.NESTING:
                raise limits.too_deep(self.outline.span(at))
            if self.outline.is_cpp and _is_beyond_c(word):
                span = self.outline.span(at)
                raise SpecError(f"C++'s `{span.text}` is not supported", span, _ONLY_C)
            if word == "__asm":
                raise SpecError("assembly is not supported", self.outline.span(at), PORTABLE)
            if word in ("#", "##") or not (word.isascii() or word[-1] in "'\""):
                hint = "Outside comments, write plain ASCII."
                raise SpecError(f"stray {word!a} in the program", self.outline.span(at), hint)

    def _syntax_error(self, message: str, tokens: range, latest: int) -> SpecError:
        line = int(found[1]) if (found := re.match(r":(\d+):", message)) else latest
        at = min(max(line - 1, tokens.start), tokens.stop - 1)
        before = self.outline.tokens[max(at - 2, tokens.start) : at + 1]
        words = [each.text for each in before]
        if message.endswith(f"before: {words[-1]}") and _is_unknown_type(before):
            message = f"the type `{words[-2]}` is not declared"
            return SpecError(message, self.outline.span(at - 1), _HINT)
        return SpecError(f"syntax error at `{words[-1]}`", self.outline.span(at), _HINT)

    def _extent(self, node: Any) -> tuple[int, int]:
        if node not in self._extents:
            ends = [self.position(node)] if node.coord else []
            ends += (end for child in node if _is_placed(child) for end in self._extent(child))
            first, last = min(ends), max(ends)
            if isinstance(node, c_ast.FuncCall) and self.outline.words[last + 1] == "(":
                last += 1
            first, last = self._balanced(first, last)
            if isinstance(node, c_ast.UnaryOp) and node.op != "sizeof":
                while self.outline.partners.get(first - 1) == last + 1:
                    first, last = first - 1, last + 1
                first, last = (first, last + 1) if node.op[0] == "p" else (first - 1, last)
            self._extents[node] = first, last
        return self._extents[node]

    def _balanced(self, first: int, last: int) -> tuple[int, int]:
        inside = range(first, last + 1)
        return (
            min(self.outline.openers.get(at, at) for at in inside),
            max(self.outline.partners.get(at, at) for at in inside),
        )


def _is_beyond_c(word: str) -> bool:
    name = word.removeprefix(QUALIFIED)
    return word in _BEYOND_C or (name != word and name not in library.NAMES)


def _is_placed(node: Any) -> bool:
    return bool(node.coord) or any(map(_is_placed, node))


def _is_unknown_type(tokens: Sequence[Any]) -> bool:
    starts = len(tokens) == 2 or tokens[0].text in (";", "{", "}", "(", ",", "const", "static")
    return len(tokens) > 1 and starts and tokens[-1].is_name and tokens[-2].is_name
