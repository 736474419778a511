"""Which grammars and inputs get a dense chart, and how such a chart stores each symbol."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from polyopt.apps.parse.tables import NONE, Indices, Tables, Values
from polyopt.base.locks import cached_property

FEWEST_TOKENS = 200
_SHORT = 4  # tokens; a child that is never longer needs no product
_FEW_PAIRS, _FEW_TERMS, _FEW_TABLES = 16, 240, 48
# A pair at one split, a term at one span, and in a sparse chart a split and a rule tried at one.
_PAIR_CYCLES, _TERM_CYCLES, _SPLIT_CYCLES, _RULE_CYCLES = 0.25, 8, 2, 3


def modulus_bits(tokens: int) -> int:
    return (52 - tokens.bit_length()) // 2


class Wrap(NamedTuple):
    """A term with one long child. Short symbols cover `a` tokens before it and `b` after."""

    term: int
    inlined: int  # the term of the prefix that holds the child, if there is one
    child: int
    before: int
    a: int
    after: int
    b: int


class Shape:
    """A *term* is a binary rule with a chain above it. A *short* symbol covers few tokens.

    Only long symbols have tables. All spans of up to twice the `reach` of short ones are in a band.
    """

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.longest = self._longest()
        self.is_long = self.longest > _SHORT
        self.reach = int(self.longest[~self.is_long].max(initial=1))
        children = np.stack((tables.left, tables.right))
        self.pairs = np.unique(children[:, self.is_long[children].all(0)], axis=1)
        self._pair_count: int = self.pairs.shape[1]
        self._term_count = int(np.diff(tables.first_chain)[tables.parent].sum())

    def _longest(self) -> Values:
        """The most tokens that each symbol derives, counting no further than one past short."""
        tables, longest = self.tables, np.ones(self.tables.symbols, np.int64)
        while True:
            by_rules, found = np.zeros_like(longest), longest.copy()
            np.maximum.at(by_rules, tables.parent, longest[tables.left] + longest[tables.right])
            np.maximum.at(found, tables.head, np.minimum(by_rules[tables.foot], _SHORT + 1))
            if (found == longest).all():
                return longest
            longest = found

    @cached_property
    def most_tokens(self) -> list[int]:
        """Like `longest`, with no limit for a long symbol."""
        return [sys.maxsize if each > _SHORT else each for each in self.longest.tolist()]

    def is_small(self, tokens: int) -> bool:
        """Whether a dense chart is quick however empty it is."""
        is_lean = self.most_bytes(tokens) <= _FEW_TABLES * 8 * (tokens + 1) * (tokens + 64)
        return is_lean and self._pair_count <= _FEW_PAIRS and self._term_count <= _FEW_TERMS

    def beats_sparse(self, tokens: int, density: float) -> bool:
        """If a wide cell has so many symbols."""
        splits, tried = tokens / 3, density * len(self.tables.parent) / self.tables.symbols
        dense = self._pair_count * _PAIR_CYCLES * splits + self._term_count * _TERM_CYCLES
        dense += self.most_bytes(tokens) / (tokens**2 / 2)  # a cycle to touch each byte first
        return dense < (_SPLIT_CYCLES + tried * _RULE_CYCLES) * splits

    def most_bytes(self, tokens: int) -> int:
        """Of its tables, the compiler's copies of each pair's operands, and the band."""
        lines = (int(self.is_long.sum()) + 2 * self._pair_count) * (tokens + 64)
        return 8 * (tokens + 1) * (lines + self.tables.symbols * (2 * self.reach + 1))

    @cached_property
    def terms(self) -> tuple[Indices, Indices]:
        """The rule and the chain of each."""
        first, parents = self.tables.first_chain.tolist(), self.tables.parent.tolist()
        found = [(r, c) for r, foot in enumerate(parents) for c in range(*first[foot : foot + 2])]
        rules, chains = np.array(found, np.int32).reshape(-1, 2).T
        return rules, chains

    @cached_property
    def productions(self) -> Indices:
        """The head and the two children of each term."""
        tables, (rules, chains) = self.tables, self.terms
        return np.stack((tables.head[chains], tables.left[rules], tables.right[rules]))

    @cached_property
    def inlined(self) -> dict[int, int]:
        """A prefix such as 'a' S in 'a' S 'u' is read from the table of S. This gives its term."""
        (head, left, right), is_long = self.productions, self.is_long
        is_lone = np.bincount(head)[head] == 1
        is_prefix = (head >= len(self.tables.names)) & is_lone & ~is_long[left] & is_long[right]
        is_wrapped = ~np.isin(head, right) & ~np.isin(head, left[is_long[right]])
        return {head.item(each): each for each in np.flatnonzero(is_prefix & is_wrapped).tolist()}

    @cached_property
    def square(self) -> dict[int, int]:
        """The place of each symbol that has a table."""
        own = (each for each in np.flatnonzero(self.is_long).tolist() if each not in self.inlined)
        return {symbol: at for at, symbol in enumerate(own)}

    def uses(self) -> Iterator[tuple[int, int]]:
        """The terms with two long children, each after the number of its pair."""
        number = {(b, c): at for at, (b, c) in enumerate(self.pairs.T.tolist())}
        for term, (_, b, c) in enumerate(self.productions.T.tolist()):
            if (b, c) in number:
                yield number[b, c], term

    def wraps(self) -> Iterator[Wrap]:
        productions = self.productions.T.tolist()

        def widths(symbol: int) -> range:
            return range(1, self.longest[symbol] + 1)

        for term, (head, left, right) in enumerate(productions):
            if head in self.inlined or self.is_long[left] == self.is_long[right]:
                continue
            if self.is_long[right]:
                yield from (Wrap(term, NONE, right, left, a, 0, 0) for a in widths(left))
            elif (prefix := self.inlined.get(left)) is None:
                yield from (Wrap(term, NONE, left, 0, 0, right, b) for b in widths(right))
            else:
                _, before, child = productions[prefix]
                for a in widths(before):
                    yield from (
                        Wrap(term, prefix, child, before, a, right, b) for b in widths(right)
                    )
