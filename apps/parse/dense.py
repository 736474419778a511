"""The chart for long inputs whose cells are crowded, or whose grammar is small."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from polyopt.api.kernel import Kernel
from polyopt.apps.batch.jobs import Kernels
from polyopt.apps.batch.memory import scratch_bytes
from polyopt.apps.parse.dense_nest import long_nest, short_nest, stored_in
from polyopt.apps.parse.dense_shape import Shape
from polyopt.apps.parse.semirings import MAX_PLUS, Semiring
from polyopt.apps.parse.tables import (
    ALWAYS_FITS,
    NONE,
    Chart,
    Indices,
    Values,
    Weighting,
    require_room,
)
from polyopt.base.locks import cached_property


@functools.cache
def _short_kernel(semiring: Semiring, cpu: str | None) -> Kernel[..., None]:
    return Kernel(short_nest(semiring), layout="source", threads=1, cpu=cpu, by_size=False)


@functools.cache
def _long_kernel(semiring: Semiring, narrowest: int) -> Kernel[..., None]:
    return Kernel(long_nest(semiring, narrowest))


class DenseChart:
    """For finite weights."""

    def __init__(
        self, shape: Shape, weighting: Weighting, tokens: Indices, cpu: str | None
    ) -> None:
        self._shape, self._semiring, self._modulus = shape, weighting.semiring, weighting.modulus
        self._n, self._dtype = len(tokens), stored_in(weighting.semiring).dtype
        rules, chains = shape.terms
        self._weights = self._times(weighting.rules[rules], weighting.chains[chains])
        self._table_bytes = len(shape.square) * (self._n + 1) ** 2 * np.dtype(self._dtype).itemsize
        band = shape.tables.symbols * (2 * shape.reach + 1) * (self._n + 1) * self._weights.itemsize
        require_room(self._table_bytes + band, self._n)
        self._band = self._words(weighting.chains, tokens)
        fill = _short_kernel(self._semiring, cpu)
        fill(self._band, *shape.productions, self._weights, self._modulus)
        self._tables = np.empty((0, 0, 0), self._dtype)

    def _times(self, a: Values, b: Values) -> Values:
        product: Values = self._semiring.times(a, b, self._modulus)
        return product

    def _words(self, chains: Values, tokens: Indices) -> Values:
        """A band with the spans of one token. Those of none hold the semiring's one."""
        tables, semiring = self._shape.tables, self._semiring
        extents = tables.symbols, 2 * self._shape.reach + 1, self._n + 1
        band = np.full(extents, semiring.zero, semiring.dtype)
        band[:, 0] = semiring.one
        for token in np.unique(tokens).tolist():
            own = slice(*tables.first_chain[token : token + 2])
            band[tables.head[own, None], 1, np.flatnonzero(tokens == token)] = chains[own, None]
        return band

    def fill(self, kernels: Kernels, threads: int | None) -> None:
        n, narrowest, square = self._n, self._band.shape[1], [*self._shape.square]
        if n < narrowest or not square:
            return
        kernel = kernels.get(_long_kernel(self._semiring, narrowest), threads)
        if not self._shape.pairs.size:  # so there is no product, and nothing to plan for
            kernel = kernel.options(layout="source", by_size=False, tile=None)
        band = self._band.astype(self._dtype, copy=False)
        rest = n, float(self._modulus), *self._pairs(), *self._wraps(), band
        extents = len(square), n + 1, n + 1
        if self._table_bytes * (1 + self._shape.pairs.shape[1]) > ALWAYS_FITS // 8:
            require_room(self._table_bytes, n)
            scratch = scratch_bytes(kernel, (np.empty(extents, self._dtype), *rest))
            require_room(self._table_bytes + scratch, n)
        self._tables = np.full(extents, self._semiring.zero, self._dtype)
        for width in range(1, narrowest):
            starts = np.arange(n + 1 - width)
            self._tables[:, starts, starts + width] = band[square, width, : len(starts)]
        kernel(self._tables, *rest)

    def _places(self, symbols: Values) -> Indices:
        return np.array([self._shape.square[each] for each in symbols.tolist()], np.int32)

    def _pairs(self) -> tuple[Values, ...]:
        shape = self._shape
        pair, term = np.array(sorted(shape.uses()), np.int64).reshape(-1, 2).T
        first = np.searchsorted(pair, np.arange(shape.pairs.shape[1] + 1)).astype(np.int32)
        heads, weights = self._places(shape.productions[0, term]), self._weights[term]
        return *map(self._places, shape.pairs), first, heads, weights.astype(self._dtype)

    def _wraps(self) -> tuple[Values, Indices, Values]:
        """For each start, those whose first tokens are there, by how many come before and after."""
        wraps = sorted(self._shape.wraps(), key=lambda each: (each.a, each.b))
        term, inlined, child, before, a, after, b = np.array(wraps, np.int64).reshape(-1, 7).T
        weights = np.append(self._weights, self._semiring.dtype(self._semiring.one))
        openings = self._band[before, a].T
        start, at = np.nonzero(openings != self._semiring.zero)
        weight = self._times(self._times(weights[term], weights[inlined])[at], openings[start, at])
        grid = self._n + 1, a.max(initial=-1) + 1, b.max(initial=-1) + 2
        keys = (start * grid[1] + a[at]) * grid[2] + b[at]
        first = np.searchsorted(keys, np.arange(math.prod(grid))).reshape(grid)
        heads = self._places(self._shape.productions[0, term])
        fields = np.stack((heads, self._places(child), after), axis=1).astype(np.int32)
        return first, fields[at], weight.astype(self._dtype)

    def read(self, start: int) -> Chart:
        """The best steps are found again rather than noted, as a tree visits few of the cells."""
        shape, semiring = self._shape, self._semiring
        corners = {s: self._value(s, 0, self._n) for s in range(shape.tables.nonterminals)}
        whole = {symbol: value for symbol, value in corners.items() if value != semiring.zero}
        steps = []
        pending = [(start, 0, self._n)] * (semiring == MAX_PLUS and start in whole)
        while pending:
            symbol, i, j = pending.pop()
            if j == i + 1:
                steps.append(NONE)
                continue
            _, k, rule, left, right = self._best_step(symbol, i, j)
            steps.append(rule)
            pending += (right, k, j), (left, i, k)
        return Chart(whole, steps)

    @cached_property
    def _terms_of(self) -> dict[int, list[tuple[int, int, int, float]]]:
        """By head: the rule, its children, and the weight."""
        found: dict[int, list[tuple[int, int, int, float]]] = {}
        columns = *self._shape.productions, self._shape.terms[0], self._weights
        for head, left, right, rule, weight in zip(*(c.tolist() for c in columns), strict=True):
            found.setdefault(head, []).append((rule, left, right, weight))
        return found

    def _best_step(self, symbol: int, i: int, j: int) -> tuple[float, int, int, int, int]:
        """Its value, where it splits the span, its rule, and that rule's children."""
        best = -math.inf, i, 0, 0, 0
        for rule, left, right, weight in self._terms_of[symbol]:
            value, k = self._best_split(left, right, i, j)
            if value + weight > best[0]:
                best = value + weight, k, rule, left, right
        return best

    def _best_split(self, b: int, c: int, i: int, j: int) -> tuple[float, int]:
        square = self._shape.square
        if b in square and c in square and len(self._tables):
            sums = self._tables[square[b], i, i + 1 : j] + self._tables[square[c], i + 1 : j, j]
            k = int(sums.argmax())
            return sums.item(k), i + 1 + k
        before, after = (self._shape.most_tokens[each] for each in (b, c))
        best = -math.inf, i
        for k in range(max(i + 1, j - after), min(j, i + before + 1)):
            if (right := self._value(c, k, j)) > -math.inf:
                best = max(best, (self._value(b, i, k) + right, k))
        return best

    def _value(self, symbol: int, i: int, j: int) -> Any:
        if j - i < self._band.shape[1]:
            return self._band.item(symbol, j - i, i)
        if symbol in self._shape.square:
            return self._tables.item(self._shape.square[symbol], i, j)
        if symbol in self._shape.inlined:
            return self._best_step(symbol, i, j)[0]
        return self._semiring.zero
