"""The built-in loop nests, each written as a textbook has it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def cyk(v: NDArray[np.float64], n: int) -> None:
    """The inside sums of a one-symbol grammar: `v[l, i]` covers the `l` tokens from `i`."""
    for l in range(2, n + 1):
        for i in range(n - l + 1):
            for k in range(1, l):
                v[l, i] += v[k, i] * v[l - k, i + k]


def grammar(c: NDArray[np.float32], rule: NDArray[np.float32], n: int, symbols: int = 16) -> None:
    """Viterbi's CYK: `c[i, j, a]` becomes the best score of the symbol `a` over tokens i to j."""
    for w in range(2, n + 1):
        for i in range(n - w + 1):
            j = i + w
            for k in range(i + 1, j):
                for a in range(symbols):
                    for b in range(symbols):
                        for d in range(symbols):
                            c[i, j, a] = max(c[i, j, a], rule[a, b, d] + c[i, k, b] + c[k, j, d])


def batch(t: NDArray[np.float32], n: int, count: int = 1000) -> None:
    """Many small charts: `t[s, i, j]` gains the score of the best split of its span."""
    for s in range(count):
        for w in range(2, n + 1):
            for i in range(n - w + 1):
                j = i + w
                best = t[s, i, i + 1] + t[s, i + 1, j]
                for k in range(i + 2, j):
                    best = max(best, t[s, i, k] + t[s, k, j])
                t[s, i, j] += best


def nussinov(
    t: NDArray[np.int16], base: NDArray[np.uint8], mate: NDArray[np.uint8], n: int, loop: int = 3
) -> None:
    """From a table of zeros, `t[i, j]` becomes the most pairs among bases `i` to `j`.

    `base[i]` is one bit for the base, and `mate[i]` has the bits of those it can pair with.
    """
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            if j - i > loop and mate[i] & base[j]:
                t[i, j] = max(t[i, j], t[i + 1, j - 1] + 1)
            for k in range(i, j):
                t[i, j] = max(t[i, j], t[i, k] + t[k + 1, j])


def edit_distance_nest(cell: type[np.integer]) -> Callable[..., Any]:
    """With a table of this type, which must hold the longer length plus one."""

    def edit_distance(a: NDArray[np.uint8], b: NDArray[np.uint8]) -> Any:
        """The Levenshtein distance, by Wagner and Fischer's table."""
        m, n = len(a), len(b)
        d = np.zeros((m + 1, n + 1), cell)
        for i in range(m + 1):
            d[i, 0] = i
        for j in range(n + 1):
            d[0, j] = j
        for i in range(1, m + 1):
            for j in range(1, n + 1):
                change = d[i - 1, j - 1] + (a[i - 1] != b[j - 1])
                d[i, j] = min(change, d[i - 1, j] + 1, d[i, j - 1] + 1)
        return d[m, n]

    return edit_distance


edit_distance = edit_distance_nest(np.int32)


def regex(
    text: NDArray[np.uint8],
    accepts: NDArray[np.bool],
    follows: NDArray[np.bool],
    final: NDArray[np.bool],
    states: int = 8,
) -> NDArray[np.bool]:
    """Marks where a match ends, by a position automaton whose start, state 0, is always on.

    It can step from `r` to `q` on the byte `c` if `follows[r, q]` and `accepts[q, c]`.
    """
    n = len(text)
    on = np.zeros((states, n + 1), np.bool)
    ends = np.zeros(n + 1, np.bool)
    for p in range(n + 1):
        on[0, p] = True
        for q in range(states):
            if p > 0 and q > 0 and accepts[q, text[p - 1]]:
                for r in range(states):
                    on[q, p] |= follows[r, q] & on[r, p - 1]
            ends[p] |= final[q] & on[q, p]
    return ends


BUILT_IN: dict[str, Callable[..., object]] = {
    "cyk": cyk,
    "grammar": grammar,
    "batch": batch,
    "nussinov": nussinov,
    "edit-distance": edit_distance,
    "regex": regex,
}
