"""The chart for small grammars on long inputs: a table per symbol, and a nest written to suit."""

from __future__ import annotations

import math

from polyopt.api.kernel import Kernel
from polyopt.apps.batch.jobs import Kernels
from polyopt.apps.batch.memory import scratch_bytes
from polyopt.apps.parse.dense_nest import arguments_for, kernel_for
from polyopt.apps.parse.dense_shape import Shape
from polyopt.apps.parse.semirings import MAX_PLUS
from polyopt.apps.parse.tables import (
    ALWAYS_FITS,
    NONE,
    Chart,
    Indices,
    Values,
    Weighting,
    require_room,
)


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
