"""Which grammars and inputs get a dense chart, and how such a chart stores each symbol."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from polyopt.apps.parse.tables import Tables

MOST_RULES = 120
FEWEST_TOKENS = 200
_MOST_TERMS = 240
_MOST_REDUCTIONS = 16
_SHORT = 4  # tokens; the splits beside a child that is never longer are written out


def modulus_bits(tokens: int) -> int:
    return (52 - max(tokens, _MOST_TERMS).bit_length()) // 2


class Shape:
    """How each symbol of a small grammar is stored, and which rules need a loop over splits."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        columns = tables.parent.tolist(), tables.left.tolist(), tables.right.tolist()
        self.rules: list[tuple[int, int, int]] = list(zip(*columns, strict=True))
        self.rules_of: dict[int, list[int]] = defaultdict(list)
        for r, (parent, _, _) in enumerate(self.rules):
            self.rules_of[parent].append(r)
        # The chains that end in a binary rule, by head.
        self.chains_of: dict[int, list[tuple[int, int]]] = {}
        for c in np.flatnonzero(np.isin(tables.foot, tables.parent)).tolist():
            self.chains_of.setdefault(tables.head.item(c), []).append((c, tables.foot.item(c)))

        self.longest = self._longest()
        pairs = {(b, c) for _, b, c in self.rules if min(self.longest[b], self.longest[c]) > _SHORT}
        self.reductions = sorted(pairs)
        # A prefix such as 'a' S in 'a' S 'u' is read straight from the table of S.
        children = {child for _, *pair in self.rules for child in pair}
        self.inlined = {
            symbol
            for symbol in children - {operand for pair in pairs for operand in pair}
            if symbol >= len(tables.names)
            and np.count_nonzero(tables.head == symbol) == 1
            and 1 in [self.longest[child] for child in self.rules[self.rules_of[symbol][0]][1:]]
        }
        self.square = sorted(self.chains_of.keys() - self.inlined)
        self.row = {s: k for k, s in enumerate(sorted(children - self.chains_of.keys()))}

    def suits(self, tokens: int) -> bool:
        """Whether the input is long enough to repay compiling, which each reduction adds to."""
        terms = len(self.rules) + sum(map(len, self.chains_of.values()))
        is_small = terms <= _MOST_TERMS and len(self.reductions) <= _MOST_REDUCTIONS
        return is_small and tokens >= FEWEST_TOKENS + 25 * len(self.reductions)

    def _longest(self) -> list[int]:
        """The most tokens that each symbol derives, counting no further than one past short."""
        longest = [1] * self.tables.symbols
        is_settled = False
        while not is_settled:
            is_settled = True
            for head, chains in self.chains_of.items():
                own = [self.rules[r] for _, foot in chains for r in self.rules_of[foot]]
                length = min(max(longest[b] + longest[c] for _, b, c in own), _SHORT + 1)
                if length > longest[head]:
                    longest[head], is_settled = length, False
        return longest

    def splits(self, rule: int) -> list[int]:
        """Of a rule with a short child: offsets from the span's start, or back from its end."""
        left, right = (self.longest[child] for child in self.rules[rule][1:])
        return [*range(1, left + 1)] if left <= right else [*range(-right, 0)]
