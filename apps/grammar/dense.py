"""The chart for small grammars on long inputs: a table per symbol, and a nest written to suit.

Each pair of long children is one product-shaped reduction, which the compiler blocks. The source
holds only numbers and names made here, never text from the grammar.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from polyopt.api.kernel import Kernel
from polyopt.apps.batch import Kernels
from polyopt.apps.grammar.semirings import MAX_PLUS, RESIDUES, SUM_PRODUCT, Semiring, define
from polyopt.apps.grammar.tables import (
    ALWAYS_FITS,
    NONE,
    Chart,
    Indices,
    Tables,
    Values,
    Weighting,
    require_room,
)
from polyopt.apps.memory import scratch_bytes

MOST_RULES = 120
FEWEST_TOKENS = 200
_MOST_TERMS = 240
_MOST_REDUCTIONS = 16
_SHORT = 4  # tokens; the splits beside a child that is never longer are written out


def _residue(x: Any, modulus: Any) -> Any:
    """A number congruent to `x`, and smaller than the modulus in magnitude."""
    return x - np.rint(x * (1.0 / modulus)) * modulus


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
    return Kernel(define("fill", source, residue=_residue, zero=semiring.dtype(semiring.zero)))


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


class DenseChart:
    """For two tokens or more, and finite weights."""

    def __init__(
        self,
        shape: Shape,
        weighting: Weighting,
        tokens: Indices,
        kernels: Kernels,
        threads: int | None,
    ) -> None:
        self._shape, self._weighting = shape, weighting
        kernel = kernels.get(kernel_for(shape, weighting.semiring), threads)
        self._require_memory(kernel, tokens)
        arguments = arguments_for(shape, weighting, tokens)
        kernel(*arguments)
        self._word: Values = arguments[4]
        self._squares: dict[int, Values] = dict(zip(shape.square, arguments[5:], strict=True))

    def _require_memory(self, kernel: Kernel[..., None], tokens: Indices) -> None:
        n = len(tokens)
        sample = arguments_for(self._shape, self._weighting, tokens[:2])
        needed = (n + 1) ** 2 * sum(table.itemsize for table in sample[5:])
        require_room(needed, n)
        if needed > ALWAYS_FITS // 8:
            shapes = {f"t{symbol}": (n + 1, n + 1) for symbol in self._shape.square}
            shapes["word"] = (len(self._shape.row), n)
            require_room(needed + scratch_bytes(kernel, (n, *sample[1:]), shapes), n)

    def read(self, start: int) -> Chart:
        semiring, nonterminals = self._weighting.semiring, self._shape.tables.nonterminals
        corners = {s: table.item(0, -1) for s, table in self._squares.items() if s < nonterminals}
        whole = {symbol: value for symbol, value in corners.items() if value != semiring.zero}
        steps = []
        pending = [(start, 0, self._word.shape[1])] * (semiring == MAX_PLUS and start in whole)
        while pending:
            symbol, i, j = pending.pop()
            if j == i + 1:
                steps.append(NONE)
                continue
            rule, k = self._best_step(symbol, i, j)
            _, left, right = self._shape.rules[rule]
            steps.append(rule)
            pending += (right, k, j), (left, i, k)
        return Chart(whole, steps)

    def _best_step(self, symbol: int, i: int, j: int) -> tuple[int, int]:
        """Found again rather than noted, as a tree visits few of the chart's cells."""
        shape, weighting = self._shape, self._weighting
        best, step = -math.inf, (0, 0)
        for chain, foot in shape.chains_of[symbol]:
            for rule in shape.rules_of[foot]:
                value, k = self._best_split(rule, i, j)
                value += weighting.rules.item(rule) + weighting.chains.item(chain)
                if value > best:
                    best, step = value, (rule, k)
        return step

    def _best_split(self, rule: int, i: int, j: int) -> tuple[float, int]:
        _, b, c = self._shape.rules[rule]
        if (b, c) in self._shape.reductions:
            sums = self._squares[b][i, i + 1 : j] + self._squares[c][i + 1 : j, j]
            k = int(sums.argmax())
            return sums.item(k), i + 1 + k
        best = -math.inf, i
        for split in self._shape.splits(rule):
            k = (i if split > 0 else j) + split
            if i < k < j and (right := self._value(c, k, j)) > -math.inf:
                best = max(best, (self._value(b, i, k) + right, k))
        return best

    def _value(self, symbol: int, i: int, j: int) -> float:
        if symbol in self._squares:
            return float(self._squares[symbol].item(i, j))
        if symbol in self._shape.row:
            return float(self._word.item(self._shape.row[symbol], i)) if j == i + 1 else -math.inf
        return self._best_split(self._shape.rules_of[symbol][0], i, j)[0]
