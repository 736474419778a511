"""Finds the declarations, functions and regions of a file from its brackets alone.

Only what a kernel mentions is then parsed, so the rest of the file may be any dialect of C.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from polyopt.base.errors import Span, SpecError
from polyopt.frontend.c.dialects import ANNOTATIONS, standard
from polyopt.frontend.c.preprocess import ENDSCOP, SCOP
from polyopt.frontend.c.tokens import Token, span_of

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_TYPE_WORDS = {"void", "char", "short", "int", "long", "float", "double", "signed", "unsigned"}
_TYPE_WORDS |= {"_Bool", "_Complex", "__int128", "struct", "union", "enum"}
_MODIFIERS = {"const", "volatile", "restrict", "register", "static", "extern", "auto", "inline"}
_MODIFIERS |= {"typedef", "_Noreturn", "_Thread_local", "_Atomic", "__thread", "template"}
_TYPEOF = {"typeof", "decltype"}
_STATEMENT_WORDS = {"return", "goto", "else", "do", "case", "sizeof"}


@dataclass(frozen=True)
class Item:
    """A declaration, or the definition of a function, whose body starts at `body`."""

    tokens: range
    names: frozenset[str]
    typedefs: frozenset[str] = frozenset()
    body: int | None = None


@dataclass(frozen=True)
class Region:
    """Statements of a function, and the declarations that are in scope from inside it."""

    tokens: range
    declarations: tuple[Item, ...]
    repeats: bool  # it may run again within one call of the function


class Outline:
    def __init__(self, tokens: list[Token], is_cpp: bool) -> None:
        self.is_cpp = is_cpp
        self.tokens = standard(tokens, is_cpp)
        self.words = [*(each.text for each in self.tokens), "", "", ""]
        self.partners = self._pair_brackets()
        self.openers = {close: start for start, close in self.partners.items()}
        self.items: list[Item] = []
        at = 0
        while at < len(self.tokens):
            self.items.append(self._external(at))
            at = self.items[-1].tokens.stop
        self.functions = {
            name: item for item in self.items if item.body is not None for name in item.names
        }

    def span(self, start: int, stop: int | None = None) -> Span:
        start = min(start, len(self.tokens) - 1)
        return span_of(self.tokens[start : max(stop or 0, start + 1)])

    def find(self, word: str, within: range) -> list[int]:
        return [at for at in within if self.words[at] == word]

    def heading(self, function: Item) -> Iterator[Item]:
        """Its parameters."""
        assert function.body is not None
        return self.parameters(self.openers[function.body - 1])

    def regions(self, function: Item) -> list[Region]:
        marks = [at for at in function.tokens if self.words[at] in (SCOP, ENDSCOP)]
        regions = []
        while marks:
            start, stop, *marks = marks if len(marks) > 1 else [*marks, marks[0]]
            if (self.words[start], self.words[stop]) != (SCOP, ENDSCOP):
                raise SpecError(
                    f"this {self.words[start]} has no partner",
                    self.span(start),
                    f"Put {SCOP} before the loops and {ENDSCOP} after them, in one block.",
                )
            regions.append(self.region(function, range(start + 1, stop)))
        return regions

    def region(self, function: Item, tokens: range) -> Region:
        assert function.body is not None
        declarations = []
        repeats = bool(self.find("goto", function.tokens))
        at = function.body + 1
        while at < tokens.start:
            word, end = self.words[at], self.statement_end(at)
            if end <= tokens.start:
                if self._declares(at):
                    declarations.append(self._declaration(range(at, end)))
                at = end
                continue
            repeats |= word in ("for", "while", "do")
            if word == "for" and self._declares(at + 2):
                declarations.append(self._declaration(range(at + 2, self._past(";", at + 2))))
            at = self.partners[at + 1] + 1 if word != "{" and self.words[at + 1] == "(" else at + 1
        while at < tokens.stop and self.words[at] != "}":
            at = self.statement_end(at)
        if at != tokens.stop:
            hint = f"Put {SCOP} and {ENDSCOP} round whole statements of one block."
            raise SpecError("the region ends in another block", self.span(tokens.stop), hint)
        return Region(tokens, tuple(declarations), repeats)

    def parameters(self, opening: int) -> Iterator[Item]:
        at, closing = opening + 1, self.partners[opening]
        while at < closing:
            end = self._past(",", at)
            yield self._declaration(range(at, end - (self.words[end - 1] == ",")))
            at = end

    def statement_end(self, at: int) -> int:
        words = self.words
        open_ifs = 0
        while True:
            if words[at] in ("for", "while", "switch", "if") and words[at + 1] == "(":
                open_ifs += words[at] == "if"
                at = self.partners[at + 1] + 1
                at += words[at] == SCOP
                continue
            if words[at] in (SCOP, ENDSCOP):
                return at + 1
            if words[at + 1] == ":":
                return at + 2
            if words[at] == "{":
                at = self.partners[at] + 1
            else:
                at = self._past(";", self.statement_end(at + 1) if words[at] == "do" else at)
            if not open_ifs or words[at] != "else":
                return at
            open_ifs, at = open_ifs - 1, at + 1

    def _past(self, word: str, start: int) -> int:
        at = start
        while self.words[at] not in (word, "", SCOP, ENDSCOP, *_CLOSERS.values()):
            at = self.partners.get(at, at) + 1
        return at + 1 if self.words[at] == word else max(at, start + 1)

    def _pair_brackets(self) -> dict[int, int]:
        partners: dict[int, int] = {}
        stack: list[int] = []
        for at, word in enumerate(self.words):
            if word in _CLOSERS:
                stack.append(at)
            elif word in _CLOSERS.values():
                if not stack:
                    raise SpecError(f"this {word} closes nothing", self.span(at), "Remove it.")
                if _CLOSERS[self.words[stack[-1]]] != word:
                    break
                partners[stack.pop()] = at
        if stack:
            word = self.words[stack[-1]]
            hint = f"Add the {_CLOSERS[word]}."
            raise SpecError(f"this {word} is never closed", self.span(stack[-1]), hint)
        return partners

    def _external(self, start: int) -> Item:
        words, at, has_value = self.words, start, False
        while words[at] not in (";", ""):
            if words[at] in (SCOP, ENDSCOP):
                hint = "Put it round the loops, inside the function."
                raise SpecError(f"{words[at]} is outside any function", self.span(at), hint)
            has_value |= words[at] == "="
            if words[at] == "{" and not has_value and (at == start or words[at - 1] == ")"):
                names = frozenset(self._declared(range(start, at)))
                return Item(range(start, self.partners[at] + 1), names, body=at)
            at = self.partners.get(at, at) + 1
        return self._declaration(range(start, min(at + 1, len(self.tokens))))

    def _declaration(self, tokens: range) -> Item:
        names = frozenset(self._declared(tokens))
        typedefs = names if self.find("typedef", tokens) else frozenset()
        return Item(tokens, names | frozenset(self._enumerated(tokens)), typedefs)

    def _enumerated(self, tokens: range) -> Iterator[str]:
        """The constants of any enumeration, and its tag, which for `enum e` is "enum e"."""
        words = self.words
        for at in self.find("enum", tokens):
            tag = "" if words[at + 1] == "{" else words[at + 1]
            if words[opening := at + 1 + bool(tag)] == "{":
                members = range(opening + 1, self.partners[opening])
                yield from (words[m] for m in members if words[m - 1] in "{,")
                yield f"enum {tag}"

    def _declares(self, at: int) -> bool:
        """Whether a statement is a declaration, perhaps with a type from a header we lack."""
        word, after = self.words[at], at + 1
        if word in _TYPE_WORDS or word in _MODIFIERS or word in _TYPEOF | ANNOTATIONS:
            return True
        if word in _STATEMENT_WORDS or not self.tokens[at].is_name:
            return False
        if self.words[after : after + 2] == ["(", "*"]:
            return self.words[self.partners[after] + 1] in ("[", "=")
        while self.words[after] in ("*", "&"):
            after += 1
        return self.words[after].isidentifier()

    def _declared(self, tokens: range) -> Iterator[str]:
        """The names of a declaration's declarators."""
        words, at = self.words, tokens.start
        typed = named = False
        while at < tokens.stop:
            word = words[at]
            if word in ("struct", "union", "enum"):
                typed, at = True, at + self.words[at + 1].isidentifier()
            elif word in _TYPE_WORDS:
                typed = True
            elif word in _TYPEOF | ANNOTATIONS:
                typed, at = typed or word in _TYPEOF, self.partners.get(at + 1, at)
            elif word == ",":
                named = False
            elif word in "[{" or (word == "(" and named):
                at = self.partners[at]
            elif self.tokens[at].is_name and word not in _MODIFIERS and not named:
                if typed or (words[at + 1] == "(" and words[at + 2] != "*"):
                    named = True
                    yield word
                typed = True
            at += 1
