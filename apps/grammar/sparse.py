"""The chart for large grammars: each cell lists the few symbols that derive its span."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from polyopt.api.kernel import Kernel
from polyopt.apps.grammar.tables import (
    ALWAYS_FITS,
    MAX_PLUS,
    Indices,
    Semiring,
    Tables,
    Values,
    Weighting,
    require_room,
)
from polyopt.apps.memory import available_bytes
from polyopt.base.errors import InputError

MODULUS_BITS = 31  # a product of two residues fits in int64


def _nest(semiring: Semiring) -> Callable[..., int]:
    dtype, zero, plus, times = semiring.dtype, semiring.zero, semiring.plus, semiring.times
    traced = semiring == MAX_PLUS

    def fill(
        tokens: Indices,
        first_rule: Indices,
        parent: Indices,
        right: Indices,
        rule_weight: Values,
        first_chain: Indices,
        head: Indices,
        chain_weight: Values,
        one: Any,
        modulus: int,
        first: Values,
        last: Values,
        symbol: Indices,
        value: Values,
        trace: Indices,
    ) -> int:
        """Cell (i, j) gets the entries from `first[i, j]` up to `last[i, j]`.

        Returns the number of entries, or -1 if there was no room for them.
        """
        n, symbols = len(tokens), len(first_rule) - 1
        # Every right child ends at j, so one column of the chart is also kept by symbol.
        column = np.full((n + 1, symbols), zero, dtype)
        total = np.full(symbols, zero, dtype)  # by binary rules alone
        won = np.zeros((symbols, 2), np.int32)
        found = np.zeros(symbols, np.int32)
        is_found = np.zeros(symbols, np.bool_)
        entry = np.full(symbols, -1, np.int64)  # each symbol's latest
        used = 0
        for j in range(1, n + 1):
            for i in range(j - 1, -1, -1):
                if used < 0 or used + symbols > len(symbol):
                    used = -1
                    continue
                count = 0
                if i == j - 1:
                    found[0] = tokens[i]
                    total[tokens[i]] = one
                    count = 1
                for k in range(i + 1, j):
                    if first[k, j] == last[k, j]:
                        continue
                    for e in range(first[i, k], last[i, k]):
                        left = value[e]
                        for r in range(first_rule[symbol[e]], first_rule[symbol[e] + 1]):
                            other = column[k, right[r]]
                            if other == zero:
                                continue
                            a = parent[r]
                            term = times(times(left, other, modulus), rule_weight[r], modulus)
                            if not is_found[a]:
                                is_found[a] = True
                                found[count] = a
                                count += 1
                            if not traced:
                                total[a] = plus(total[a], term, modulus)
                            elif term > total[a]:
                                total[a] = term
                                won[a, 0] = r
                                won[a, 1] = k
                first[i, j] = used
                for f in range(count):
                    b = found[f]
                    for c in range(first_chain[b], first_chain[b + 1]):
                        a = head[c]
                        term = times(total[b], chain_weight[c], modulus)
                        if entry[a] < first[i, j]:
                            entry[a] = used
                            symbol[used] = a
                            used += 1
                        if traced and term > column[i, a]:
                            trace[entry[a], 0] = won[b, 0]
                            trace[entry[a], 1] = won[b, 1]
                        column[i, a] = plus(column[i, a], term, modulus)
                        value[entry[a]] = column[i, a]
                    total[b] = zero
                    is_found[b] = False
                last[i, j] = used
            for i in range(j):
                for e in range(first[i, j], last[i, j]):
                    column[i, symbol[e]] = zero
        return used

    return fill


@functools.cache
def _kernel(semiring: Semiring, cpu: str | None) -> Kernel[..., int]:
    # Cells are appended to one list in turn; it is the sentences that go to threads.
    return Kernel(_nest(semiring), layout="source", threads=1, cpu=cpu)


class SparseChart:
    def __init__(
        self, tables: Tables, weighting: Weighting, tokens: Indices, cpu: str | None
    ) -> None:
        semiring, n = weighting.semiring, len(tokens)
        itemsize = np.dtype(semiring.dtype).itemsize
        traced = semiring == MAX_PLUS
        entry_bytes = 4 + itemsize + 8 * traced
        fixed = (n + 1) * (16 * (n + 1) + tables.symbols * itemsize)
        require_room(fixed + tables.symbols * entry_bytes, n)
        # Room for every symbol in every cell costs nothing until its pages are touched.
        room = n * (n + 1) // 2 * tables.symbols
        if room * entry_bytes > ALWAYS_FITS:
            room = min(room, max(available_bytes() - fixed, 0) // entry_bytes)

        self._first, self._last = np.zeros((2, n + 1, n + 1), np.int64)
        self._symbol = np.empty(room, np.int32)
        self._value = np.empty(room, semiring.dtype)
        self._trace = np.empty((room * traced, 2), np.int32)
        used = _kernel(semiring, cpu)(
            tokens,
            *(tables.first_rule, tables.parent, tables.right, weighting.rules),
            *(tables.first_chain, tables.head, weighting.chains),
            *(semiring.dtype(semiring.one), weighting.modulus),
            *(self._first, self._last, self._symbol, self._value, self._trace),
        )
        if used < 0:
            raise InputError(
                f"the chart for {n:,} tokens outgrew the "
                f"{(fixed + room * entry_bytes) / 1e9:,.1f} GB of memory that is available"
            )

    def whole(self) -> dict[int, Any]:
        cell = slice(self._first[0, -1], self._last[0, -1])
        return dict(zip(self._symbol[cell].tolist(), self._value[cell].tolist(), strict=True))

    def best_step(self, symbol: int, i: int, j: int) -> tuple[int, int]:
        first = self._first[i, j]
        entry = first + (self._symbol[first : self._last[i, j]] == symbol).argmax()
        rule, split = self._trace[entry].tolist()
        return rule, split
