"""Writes a best derivation as a bracketed tree in the user's own symbols, and reads its words."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from polyopt.apps.parse.tables import NONE, Tables

# A backslash before an ordinary character cannot be misread, so the Treebank's 1\/2 stays as it is.
_SPECIAL = re.compile(r"[()\s]|\\(?=[()\s\\]|\Z)")
_NAME = r"(?:\\.|[^\s()\\])+"
_PART = re.compile(rf" ?(?:(\(){_NAME}|(\))|(?<= )({_NAME}))")


def leaves(tree: str) -> list[str] | None:
    """None unless it is a tree as these are written."""
    words, depth, at = [], 0, 0
    while part := _PART.match(tree, at):
        depth, at = depth + bool(part[1]) - bool(part[2]), part.end()
        if part[3]:
            words.append(re.sub(r"\\([()\s\\])", r"\1", part[3]))
        if depth <= 0:
            return words if part[2] and not depth and at == len(tree) else None
    return None


class TreeWriter:
    """Trees may be as deep as the input is long, so nothing here recurses."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        columns = tables.parent.tolist(), tables.left.tolist(), tables.right.tolist()
        self._rules: list[tuple[int, int, int]] = list(zip(*columns, strict=True))
        self._surroundings: dict[tuple[int, int], tuple[str, str]] = {}

    def tree(self, start: int, steps: Iterable[int], tokens: Iterable[int]) -> str:
        """From the steps of a `Chart`. The empty sentence has none."""
        rules, known, words = self._rules, self._surroundings, iter(tokens)
        pieces: list[str] = []
        pending: list[Any] = [start]  # symbols, and the text that closes their parents
        for step in steps:
            while type(symbol := pending.pop()) is str:
                pieces.append(symbol)
            if step == NONE:
                foot = next(words)
                opening, closing = known.get((symbol, foot)) or self._surround(symbol, foot)
                pieces += opening, closing
            else:
                foot, left, right = rules[step]
                opening, closing = known.get((symbol, foot)) or self._surround(symbol, foot)
                pieces.append(opening)
                pending += closing, right, left
        return ("".join(pieces + pending[::-1]) if pieces else self._vanished(start))[1:]

    def _surround(self, head: int, foot: int) -> tuple[str, str]:
        """The text before and after the foot's children, in the best unary chain down to it."""
        tables = self._tables
        chains = slice(tables.first_chain[foot], tables.first_chain[foot + 1])
        top_link = dict(zip(tables.head[chains].tolist(), tables.top_link[chains], strict=True))
        symbol, (opening, closing) = head, self._brackets(head)
        while symbol != foot:
            symbol, before, after = tables.links[top_link[symbol]].tolist()
            opens, closes = self._brackets(symbol)
            opening += self._vanished(before) + opens
            closing = closes + self._vanished(after) + closing
        self._surroundings[head, foot] = opening, closing
        return opening, closing

    def _vanished(self, symbol: int) -> str:
        """The best derivation of the empty string."""
        pieces: list[str] = []
        pending: list[int | str] = [] if symbol == NONE else [symbol]
        while pending:
            item = pending.pop()
            if isinstance(item, str):
                pieces.append(item)
            else:
                opening, closing = self._brackets(item)
                pending += closing, *(self._tables.empty_children[item][::-1] or [" "]), opening
        return "".join(pieces)

    def _brackets(self, symbol: int) -> tuple[str, str]:
        """A word has none, and a prefix of a long rule hands its children to its parent."""
        if symbol >= len(self._tables.names):
            return "", ""
        name = _SPECIAL.sub(r"\\\g<0>", self._tables.names[symbol])
        return (f" ({name}", ")") if symbol < self._tables.nonterminals else (f" {name}", "")
