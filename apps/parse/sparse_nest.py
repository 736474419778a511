"""The nest that fills sparse charts. It is the same for every grammar."""

from collections.abc import Callable
from typing import Any

import numpy as np

from polyopt.apps.parse.semirings import MAX_PLUS, Semiring
from polyopt.apps.parse.tables import NONE, Indices, Values


def sparse_nest(semiring: Semiring) -> Callable[..., int]:
    dtype, zero = semiring.dtype, semiring.zero
    plus, times = semiring.plus, semiring.times
    traced = semiring == MAX_PLUS

    def fill(
        tokens: Indices,
        offset: Values,
        start: int,
        nonterminals: int,
        first_rule: Indices,
        parent: Indices,
        left_child: Indices,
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
        top_end: Values,
        top_symbol: Indices,
        top_value: Values,
        steps: Indices,
    ) -> int:
        """Fills the chart for each sentence in turn. Sentence s starts at `offset[s]`.

        Cell (i, j) gets the entries from `first[i, j]` up to `last[i, j]`. Those of the top cell
        are copied out, up to `top_end[s]`, and the best derivation to `steps[2 * offset[s]]` on.
        The result is negative if there was no room for the entries.
        """
        symbols = len(first_rule) - 1
        # Every right child ends at j, so one column of the chart is also kept by symbol.
        column = np.full((len(first), symbols), zero, dtype)
        total = np.full(symbols, zero, dtype)  # by binary rules alone
        won = np.zeros((symbols, 2), np.int32)
        found = np.zeros(symbols, np.int32)
        is_found = np.zeros(symbols, np.bool_)
        entry = np.full(symbols, -1, np.int64)  # each symbol's latest
        pending = np.zeros((len(first), 3), np.int64)  # a stack of symbols and their spans
        tops = 0
        for s in range(len(offset) - 1):
            begins = offset[s]
            n = offset[s + 1] - begins
            used = 0
            for each in range(symbols):
                entry[each] = -1
            for j in range(1, n + 1):
                for i in range(j - 1, -1, -1):
                    if used < 0 or used + symbols > len(symbol):
                        used = -1
                        continue
                    count = 0
                    if i == j - 1:
                        found[0] = tokens[begins + i]
                        total[tokens[begins + i]] = one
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
            if used < 0:
                tops = -1
            if tops < 0:
                continue
            depth = 0
            for e in range(first[0, n], last[0, n]):
                if symbol[e] < nonterminals:
                    top_symbol[tops] = symbol[e]
                    top_value[tops] = value[e]
                    tops += 1
                if traced and symbol[e] == start and value[e] < np.inf:
                    pending[0, 0], pending[0, 1], pending[0, 2] = start, 0, n
                    depth = 1
            top_end[s] = tops
            if traced and depth:
                for step in range(2 * begins, 2 * (begins + n) - 1):
                    depth -= 1
                    wanted, low, high = pending[depth, 0], pending[depth, 1], pending[depth, 2]
                    steps[step] = NONE
                    for e in range(first[low, high], last[low, high]):
                        if high - low > 1 and symbol[e] == wanted:
                            rule, split = trace[e, 0], trace[e, 1]
                            steps[step] = rule
                            pending[depth, 0] = right[rule]
                            pending[depth, 1] = split
                            pending[depth + 1, 0] = left_child[rule]
                            pending[depth + 1, 1] = low
                            pending[depth + 1, 2] = split
                            depth += 2
        return tops

    return fill
