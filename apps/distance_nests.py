"""The nests that `distance` runs. The compiler keeps only a few anti-diagonals of their tables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def levenshtein(a: NDArray[Any], b: NDArray[Any], like: NDArray[Any]) -> Any:
    """Wagner and Fischer's table, in the element type of `like`."""
    m, n = len(a), len(b)
    d = np.zeros((m + 1, n + 1), like.dtype)
    for i in range(m + 1):
        d[i, 0] = i
    for j in range(n + 1):
        d[0, j] = j
    for i in range(1, m + 1):
        for j in range(1, n + 1):
            change = d[i - 1, j - 1] + (a[i - 1] != b[j - 1])
            d[i, j] = min(change, d[i - 1, j] + 1, d[i, j - 1] + 1)
    return d[m, n]


def gotoh(
    a: NDArray[Any], b: NDArray[Any], cost: NDArray[Any], delete: Any, insert: Any, start: Any
) -> Any:
    """Gotoh's tables: `p` ends in a deletion, `q` in an insertion, and `d` in anything.

    A run of either costs `start` once. The scalars have the element type of `cost`.
    """
    m, n = len(a), len(b)
    d = np.zeros((m + 1, n + 1), cost.dtype)
    p = np.zeros((m + 1, n + 1), cost.dtype)
    q = np.zeros((m + 1, n + 1), cost.dtype)
    d[0, 0] = 0
    for i in range(1, m + 1):
        d[i, 0] = start + i * delete
        q[i, 0] = start + i * delete + start
    for j in range(1, n + 1):
        d[0, j] = start + j * insert
        p[0, j] = start + j * insert + start
    for i in range(1, m + 1):
        for j in range(1, n + 1):
            p[i, j] = min(p[i - 1, j], d[i - 1, j] + start) + delete
            q[i, j] = min(q[i, j - 1], d[i, j - 1] + start) + insert
            d[i, j] = min(d[i - 1, j - 1] + cost[a[i - 1], b[j - 1]], p[i, j], q[i, j])
    return d[m, n]
