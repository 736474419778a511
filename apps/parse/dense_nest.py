"""Writes the nest that fills the dense chart of one grammar.

Each pair of long children is one product-shaped reduction, which the compiler blocks. The source
holds only numbers and names made here, never text from the grammar.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from polyopt.api.kernel import Kernel
from polyopt.apps.parse.dense_shape import Shape
from polyopt.apps.parse.semirings import RESIDUES, SUM_PRODUCT, Semiring, define
from polyopt.apps.parse.tables import Indices, Weighting


def _residue(x: Any, modulus: Any) -> Any:
    """A number congruent to `x`, and smaller than the modulus in magnitude."""
    return x - np.rint(x * (1.0 / modulus)) * modulus


class _Position(NamedTuple):
    variable: str
    offset: int = 0

    def __str__(self) -> str:
        return f"{self.variable} + {self.offset}" if self.offset else self.variable

    def moved(self, by: int) -> _Position:
        return _Position(self.variable, self.offset + by)


class _Writer:
    """Writes the nest. `t3[i, j]` is symbol 3 over tokens i up to j, and `word[s, i]` a symbol
    that only ever covers one token. `w` has the weights of the rules, and `u` those of the chains.
    """

    def __init__(self, shape: Shape, semiring: Semiring) -> None:
        self._shape, self._semiring = shape, _stored_in(semiring)
        self._reduced = "residue({}, m)".format if semiring == RESIDUES else str

    def source(self) -> str:
        tables = "".join(f", t{symbol}" for symbol in self._shape.square)
        return (
            f"def fill(n, m, w, u, word{tables}):\n"
            "    for i in range(n - 2, -1, -1):\n"
            "        for j in range(i + 2, n + 1):\n"
        ) + "".join(f"{' ' * 12}{line}\n" for line in [*self._point()] or ["pass"])

    def _point(self) -> Iterator[str]:
        shape = self._shape
        for b, c in shape.reductions:
            yield f"p{b}_{c} = zero"
            yield "for k in range(i + 1, j):"
            product = self._semiring.times.format(f"t{b}[i, k]", f"t{c}[k, j]")
            yield f"    p{b}_{c} = " + self._semiring.plus.format(f"p{b}_{c}", product)
        for foot in sorted({foot for s in shape.square for _, foot in shape.chains_of[s]}):
            terms = [term for rule in shape.rules_of[foot] for term in self._terms(rule)]
            yield f"b{foot} = {self._sum(terms)}"
        for head in shape.square:
            terms = [self._times(f"u[{c}]", f"b{foot}") for c, foot in shape.chains_of[head]]
            yield f"t{head}[i, j] = {self._reduced(self._sum(terms))}"

    def _terms(self, rule: int) -> Iterator[str]:
        _, b, c = self._shape.rules[rule]
        if (b, c) in self._shape.reductions:
            yield self._times(f"w[{rule}]", self._reduced(f"p{b}_{c}"))
            return
        for split in self._shape.splits(rule):
            needs: list[str] = []
            if product := self._product(rule, split, _Position("i"), _Position("j"), needs):
                term = self._times(f"w[{rule}]", product)
                guard = " and ".join(dict.fromkeys(needs))
                yield f"({term} if {guard} else zero)" if guard else term

    def _product(
        self, rule: int, split: int, start: _Position, end: _Position, needs: list[str]
    ) -> str | None:
        _, b, c = self._shape.rules[rule]
        middle = (start if split > 0 else end).moved(split)
        left, right = self._value(b, start, middle, needs), self._value(c, middle, end, needs)
        return self._times(left, right) if left and right else None

    def _value(self, symbol: int, start: _Position, end: _Position, needs: list[str]) -> str | None:
        """None if the symbol cannot cover the span. Conditions on `j - i` are added to `needs`."""
        shape = self._shape
        is_fixed, excess = start.variable == end.variable, end.offset - start.offset
        if is_fixed and not 0 < excess <= (1 if symbol in shape.row else math.inf):
            return None
        if symbol in shape.row:
            if not is_fixed:
                needs.append(f"j - i == {1 - excess}")
            return f"word[{shape.row[symbol]}, {start}]"
        if not is_fixed and excess < -2:  # the diagonal itself holds zeros
            needs.append(f"j - i > {-excess}")
        if symbol not in shape.inlined:
            return f"t{symbol}[{start}, {end}]"
        [rule] = shape.rules_of[symbol]
        [split] = shape.splits(rule)
        return self._product(rule, split, start, end, needs)

    def _times(self, a: str, b: str) -> str:
        return self._reduced(self._semiring.times.format(a, b))

    def _sum(self, terms: Sequence[str]) -> str:
        def tree(items: Sequence[str]) -> str:
            half = len(items) // 2
            if not half:
                return items[0]
            return self._semiring.plus.format(tree(items[:half]), tree(items[half:]))

        return tree(terms or ["zero"])


@functools.lru_cache(32)
def _kernel(source: str, semiring: Semiring) -> Kernel[..., None]:
    return Kernel(
        define("fill", source, residue=_residue, zero=semiring.dtype(semiring.zero)), by_size=False
    )


def kernel_for(shape: Shape, semiring: Semiring) -> Kernel[..., None]:
    return _kernel(_Writer(shape, semiring).source(), _stored_in(semiring))


def _stored_in(semiring: Semiring) -> Semiring:
    """Residues are floats, small enough for a whole reduction to be exact in any order."""
    return SUM_PRODUCT if semiring == RESIDUES else semiring


def arguments_for(shape: Shape, weighting: Weighting, tokens: Indices) -> tuple[Any, ...]:
    """The nest's arguments, with the spans of one token filled in."""
    tables, semiring, n = shape.tables, weighting.semiring, len(tokens)
    dtype = _stored_in(semiring).dtype
    squares = {symbol: np.full((n + 1, n + 1), semiring.zero, dtype) for symbol in shape.square}
    word = np.full((len(shape.row), n), semiring.zero, dtype)
    for token in np.unique(tokens).tolist():
        places = np.flatnonzero(tokens == token)
        for c in range(tables.first_chain[token], tables.first_chain[token + 1]):
            head = tables.head.item(c)
            if head in squares:
                squares[head][places, places + 1] = weighting.chains[c]
            elif head in shape.row:
                word[shape.row[head], places] = weighting.chains[c]
    weights = weighting.rules.astype(dtype), weighting.chains.astype(dtype)
    return n, float(weighting.modulus), *weights, word, *squares.values()
