"""What the code round a kernel, which is not parsed, may do to a variable. It errs towards yes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import takewhile

from polyopt.base.locks import cached_property
from polyopt.frontend.c.outline import Outline, Region
from polyopt.frontend.c.syntax import Storage, Symbol

_CHANGES = {"=", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}
_BEFORE_OPERAND = {"(", "{", ",", "=", ">>", "?", ":", "return"}
_AFTER_OPERAND = {")", "}", ",", ";", ">>", ":"}


class Surroundings:
    """All of a file but the tokens that were translated."""

    def __init__(self, outline: Outline, region: Region, translated: Sequence[range]) -> None:
        self._outline = outline
        self._words = outline.words
        self._region = region
        self._translated = translated

    def mentions(self, symbol: Symbol) -> bool:
        return any(True for _ in self._mentions(symbol))

    def mentions_later(self, symbol: Symbol) -> bool:
        return any(at >= self._region.tokens.stop for at in self._mentions(symbol))

    def changes(self, symbol: Symbol) -> bool:
        if symbol.type.is_const:
            return False
        if symbol.type.rank:
            return self.mentions(symbol)
        return any(
            self._is_exposed(at) or not _CHANGES.isdisjoint(self._operators(at))
            for at in self._mentions(symbol)
        )

    def may_point_to(self, symbol: Symbol) -> bool:
        """Another file may take the address of a global."""
        return symbol.storage is Storage.STATIC or any(
            map(self._is_exposed, self._mentions(symbol))
        )

    def reads_later(self, symbol: Symbol) -> bool:
        """Whether the value that the region leaves in a scalar may be read."""
        lasting = symbol.storage is Storage.STATIC or self._region.repeats
        return any(
            self._is_exposed(at)
            or ((lasting or at >= self._region.tokens.stop) and not self._is_overwritten(at))
            for at in self._mentions(symbol)
        )

    def _mentions(self, symbol: Symbol) -> Iterator[int]:
        words, everything = self._words, range(len(self._outline.tokens))
        items = self._outline.items
        own = next((item.tokens for item in items if symbol.position in item.tokens), everything)
        is_global = not any(item.body and symbol.position in item.tokens for item in items)
        for at in self._outline.find(symbol.name, everything if is_global else own):
            is_member = words[at - 1] in (".", "->")
            if not (at == symbol.position or is_member or any(at in r for r in self._translated)):
                yield at

    def _operators(self, at: int) -> Iterator[str]:
        """The operators next to a name, through any brackets that a macro put round it."""
        before, after = at - 1, at + 1
        while (self._words[before], self._words[after]) == ("(", ")"):
            before, after = before - 1, after + 1
        yield self._words[after] if self._words[after] != "&" else ""
        yield self._words[before] if self._words[before] in ("++", "--", "&") else ""

    def _is_exposed(self, at: int) -> bool:
        """In C++, a reference may be bound to any name that stands alone."""
        before, after = self._words[at - 1], self._words[at + 1]
        stands_alone = before in _BEFORE_OPERAND and after in _AFTER_OPERAND
        return "&" in self._operators(at) or (self._outline.is_cpp and stands_alone)

    def _is_overwritten(self, at: int) -> bool:
        """Whether this mention assigns the name, or lies in a `for` that starts by doing so."""
        words, name = self._words, self._words[at]
        if words[at + 1] == "=":
            return True
        for loop in self._loops:
            if at in loop and self._region.tokens.start not in loop:
                setting = [
                    *takewhile(lambda word: word != ";", words[loop.start + 2 : loop.stop]),
                    "",
                ]
                if setting.count(name) == 1 and setting[setting.index(name) + 1] == "=":
                    return True
        return False

    @cached_property
    def _loops(self) -> list[range]:
        starts = self._outline.find("for", range(len(self._outline.tokens)))
        return [range(start, self._outline.statement_end(start)) for start in starts]
