"""A grammar in the form that the charts use, and the semirings that they are filled in."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polyopt.apps.memory import require_memory

NONE = -1  # in place of a symbol, a rule or a link
ENDLESS = -1  # in place of a count; `math.inf` cannot be multiplied by a large enough integer
ALWAYS_FITS = 1 << 26  # bytes; asking the system would take longer than parsing a short sentence

Indices: TypeAlias = NDArray[np.int32]
Values: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Tables:
    """A grammar as binary rules over non-empty spans, and the unary chains that may follow one.

    Symbols are numbered: the user's nonterminals, then the words, then the prefixes of long rules.
    Weights are logarithms, or Python's integers if the tables are for counting.
    """

    start: str
    names: list[str]  # of the nonterminals and the words
    nonterminals: int
    undefined: list[str]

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


@dataclass(frozen=True)
class Semiring:
    """Scalar functions for the compiler to inline. Only residues use the modulus."""

    dtype: type[np.generic]
    zero: Any
    one: Any
    plus: Callable[[Any, Any, Any], Any]
    times: Callable[[Any, Any, Any], Any]


class Weighting(NamedTuple):
    """The weights of the rules and chains in one semiring."""

    semiring: Semiring
    rules: Values
    chains: Values
    modulus: int = 1


class Chart(Protocol):
    def whole(self) -> dict[int, Any]:
        """The value of each symbol that derives the whole sentence."""

    def best_step(self, symbol: int, i: int, j: int) -> tuple[int, int]:
        """The first binary rule in the best derivation of several tokens, and where it splits."""


def require_room(needed: int, tokens: int) -> None:
    if needed > ALWAYS_FITS:
        require_memory(needed, f"the chart for {tokens:,} tokens", "parse shorter pieces")


def _larger(a: Any, b: Any, modulus: Any) -> Any:
    return max(a, b)


def _log_sum(a: Any, b: Any, modulus: Any) -> Any:
    return np.logaddexp(a, b)


def _sum(a: Any, b: Any, modulus: Any) -> Any:
    return a + b


def _either(a: Any, b: Any, modulus: Any) -> Any:
    return a | b


def _both(a: Any, b: Any, modulus: Any) -> Any:
    return a & b


def _sum_modulo(a: Any, b: Any, modulus: Any) -> Any:
    return a + b - modulus if a + b >= modulus else a + b


def _product_modulo(a: Any, b: Any, modulus: Any) -> Any:
    return a * b % modulus


MAX_PLUS = Semiring(np.float64, -math.inf, 0.0, _larger, _sum)
LOG_SUM = Semiring(np.float64, -math.inf, 0.0, _log_sum, _sum)
BOOLEAN = Semiring(np.bool_, False, True, _either, _both)
RESIDUES = Semiring(np.int64, 0, 1, _sum_modulo, _product_modulo)
