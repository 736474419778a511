"""The chart for large grammars: each cell lists the few symbols that derive its span."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polyopt.api.kernel import Kernel
from polyopt.apps.batch import memory
from polyopt.apps.parse.semirings import MAX_PLUS, Semiring
from polyopt.apps.parse.sparse_nest import sparse_nest
from polyopt.apps.parse.tables import (
    ALWAYS_FITS,
    NONE,
    Chart,
    Indices,
    Tables,
    Values,
    Weighting,
    require_room,
)
from polyopt.base.errors import InputError

MODULUS_BITS = 31  # a product of two residues fits in int64
_SAMPLE_TOKENS = 64


@functools.cache
def _kernel(semiring: Semiring, cpu: str | None) -> Kernel[..., int]:
    # Cells are appended to one list in turn; it is the sentences that go to threads.
    return Kernel(sparse_nest(semiring), layout="source", threads=1, cpu=cpu, by_size=False)


class _Store(NamedTuple):
    """The cells of one chart, which each sentence of a group uses in turn."""

    first: Values
    last: Values
    symbol: Indices
    value: Values
    trace: Indices


class SparseCharts:
    """Fills charts in one semiring, many to a call, so that short sentences cost little Python."""

    def __init__(self, tables: Tables, weighting: Weighting, start: int, cpu: str | None) -> None:
        self._tables, self._weighting, self._start = tables, weighting, start
        self._kernel = _kernel(weighting.semiring, cpu)
        self._is_traced = weighting.semiring == MAX_PLUS
        self._itemsize = np.dtype(weighting.semiring.dtype).itemsize
        self._entry_bytes = 4 + self._itemsize + 8 * self._is_traced

    def fill(self, sentences: Sequence[Sequence[int]]) -> list[Chart]:
        """None of them may be empty."""
        longest = max(sentences, key=len)
        store = self._store(len(longest), longest)
        size = max(1, ALWAYS_FITS // (self._tables.nonterminals * self._entry_bytes))
        groups = (sentences[at : at + size] for at in range(0, len(sentences), size))
        return [chart for group in groups for chart in self._fill(group, store)]

    def _store(self, n: int, tokens: Sequence[int] = ()) -> _Store:
        """Room for every symbol in every cell costs nothing until its pages are touched."""
        symbols, cells = self._tables.symbols, n * (n + 1) // 2
        fixed = self._fixed_bytes(n)
        require_room(fixed + symbols * self._entry_bytes, n)
        room = cells * symbols
        if room * self._entry_bytes > ALWAYS_FITS:
            available = memory.available_bytes()
            most = max(available - fixed, 0) // self._entry_bytes
            if room > most and (entries := int(cells * self.density(tokens))) > most:
                raise InputError(
                    f"the chart for {n:,} tokens needs about "
                    f"{(fixed + entries * self._entry_bytes) / 1e9:,.1f} GB of memory, and "
                    f"{available / 1e9:,.1f} GB is available; parse shorter pieces"
                )
            room = min(room, most)
        first, last = np.zeros((2, n + 1, n + 1), np.int64)
        value = np.empty(room, self._weighting.semiring.dtype)
        trace = np.empty((room * self._is_traced, 2), np.int32)
        return _Store(first, last, np.empty(room, np.int32), value, trace)

    def _fixed_bytes(self, n: int) -> int:
        return (n + 1) * (16 * (n + 1) + self._tables.symbols * self._itemsize)

    def density(self, tokens: Sequence[int], most: int = _SAMPLE_TOKENS) -> float:
        """The entries in a wide cell, from the emptiest of three short stretches of the input."""
        width = min(len(tokens) // 4, most)
        if not width:
            return 0.0
        store, spare = self._store(width), len(tokens) - width
        wide = np.triu_indices(width + 1, (width + 1) // 2)
        densities = []
        for at in (0, spare // 2, spare):
            self._fill([tokens[at : at + width]], store)
            densities.append(float((store.last - store.first)[wide].mean()))
        return min(densities)

    def _fill(self, sentences: Sequence[Sequence[int]], store: _Store) -> list[Chart]:
        tables, (semiring, rules, chains, modulus) = self._tables, self._weighting
        offsets = [0, *itertools.accumulate(map(len, sentences))]
        tokens = np.fromiter(itertools.chain.from_iterable(sentences), np.int32, offsets[-1])
        top_end = np.empty(len(sentences), np.int64)
        top_symbol = np.empty(len(sentences) * tables.nonterminals, np.int32)
        top_value = np.empty(len(top_symbol), semiring.dtype)
        steps = np.full(2 * len(tokens) * self._is_traced, NONE, np.int32)
        tops = self._kernel(
            *(tokens, np.array(offsets), self._start, tables.nonterminals),
            *(tables.first_rule, tables.parent, tables.left, tables.right, rules),
            *(tables.first_chain, tables.head, chains, semiring.dtype(semiring.one), modulus),
            *(*store, top_end, top_symbol, top_value, steps),
        )
        if tops < 0:
            n = len(store.first) - 1
            size = self._fixed_bytes(n) + len(store.symbol) * self._entry_bytes
            raise InputError(
                f"the chart for {n:,} tokens outgrew the {size / 1e9:,.1f} GB of memory that is "
                "available"
            )
        entries = list(zip(top_symbol[:tops].tolist(), top_value[:tops].tolist(), strict=True))
        ends, derivations = [0, *top_end.tolist()], steps.tolist()
        return [
            Chart(
                dict(entries[ends[s] : ends[s + 1]]),
                derivations[2 * offsets[s] : 2 * offsets[s + 1] - 1],
            )
            for s in range(len(sentences))
        ]
