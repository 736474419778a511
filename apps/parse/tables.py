"""A grammar in the form that the charts use, and what is read from a filled chart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polyopt.apps.batch.memory import require_memory
from polyopt.apps.parse.semirings import Semiring
from polyopt.base.locks import cached_property

NONE = -1  # in place of a symbol, a rule or a link
ENDLESS = -1  # in place of a count; `math.inf` cannot be multiplied by a large enough integer
ALWAYS_FITS = 1 << 26  # bytes; asking the system would take longer than parsing a short sentence

Indices: TypeAlias = NDArray[np.int32]
Values: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Tables:
    """A grammar as binary rules over non-empty spans, and the unary chains that may follow one.

    Symbols are numbered: the user's nonterminals, then the words, then the prefixes of long rules.
    Weights are logarithms, or Python's integers if the tables are for counting.
    """

    start: str
    names: list[str]  # of the nonterminals and the words
    nonterminals: int
    undefined: list[str]
    notices: tuple[str, ...]

    # The rules whose left child is s are those from first_rule[s] up to first_rule[s + 1].
    first_rule: Indices
    parent: Indices
    left: Indices
    right: Indices
    rule_weight: Values

    # Likewise by foot. An entry stands for all chains from its head down to its foot.
    first_chain: Indices
    head: Indices
    foot: Indices
    chain_weight: Values
    top_link: Indices  # of the best of those chains
    links: Indices  # rows of the child, and the symbols that vanish before and after it

    empty_weight: dict[int, Any]
    empty_children: dict[int, tuple[int, ...]]

    @property
    def symbols(self) -> int:
        return len(self.first_rule) - 1

    @cached_property
    def words(self) -> dict[str, int]:
        return {self.names[k]: k for k in range(self.nonterminals, len(self.names))}


class Weighting(NamedTuple):
    """The weights of the rules and chains in one semiring."""

    semiring: Semiring
    rules: Values
    chains: Values
    modulus: int = 1


class Chart(NamedTuple):
    """What is kept of a filled chart."""

    whole: dict[int, Any]  # the value of each nonterminal that derives the whole sentence
    # In max-plus, the start symbol's best derivation in preorder: rules, and NONE for tokens.
    steps: Sequence[int] = ()


def require_room(needed: int, tokens: int) -> None:
    if needed > ALWAYS_FITS:
        require_memory(needed, f"the chart for {tokens:,} tokens", "parse shorter pieces")
