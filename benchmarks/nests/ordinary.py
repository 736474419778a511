"""Functions as people write them for Python or Numba. CASES makes their inputs."""

import numpy as np
from numba import prange

rng = np.random.default_rng(0)


def levenshtein(a, b):
    d = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in range(len(a) + 1):
        for j in range(len(b) + 1):
            if i == 0 or j == 0:
                d[i][j] = i + j
            else:
                d[i][j] = min(
                    d[i - 1][j] + 1, d[i][j - 1] + 1, d[i - 1][j - 1] + (a[i - 1] != b[j - 1])
                )
    return d[-1][-1]


def cyk_by_slices(t):
    n = len(t)
    for w in range(2, n):
        for i in range(n - w):
            t[i, i + w] += np.max(t[i, i + 1 : i + w] + t[i + 1 : i + w, i + w])


def cyk_by_generator(t):
    n = len(t)
    for w in range(2, n):
        for i in range(n - w):
            t[i, i + w] += max(t[i, k] + t[k, i + w] for k in range(i + 1, i + w))


def warp_path(x, y):
    assert x.shape[0] == y.shape[0], "the series have different channels"
    n, m = x.shape[1], y.shape[1]
    cost = np.full((n + 1, m + 1), np.inf)
    cost[0, 0] = 0.0
    for i in range(n):
        for j in range(m):
            cost[i + 1, j + 1] = ((x[:, i] - y[:, j]) ** 2).sum() + min(
                cost[i, j], cost[i, j + 1], cost[i + 1, j]
            )
    i, j, path = n, m, []
    while i > 0 and j > 0:
        path.append((i - 1, j - 1))
        least = min(cost[i - 1, j - 1], cost[i - 1, j], cost[i, j - 1])
        if cost[i - 1, j - 1] == least:
            i, j = i - 1, j - 1
        elif cost[i - 1, j] == least:
            i -= 1
        else:
            j -= 1
    return cost[1:, 1:], np.array(path[::-1])


def nearest_window(series, query):
    if len(query) > len(series):
        raise ValueError("the query is longer than the series")
    best, where = np.inf, -1
    for start in range(len(series) - len(query) + 1):
        d = 0.0
        for s, q in zip(series[start:], query):
            d += (s - q) ** 2
            if d >= best:
                break
        else:
            best, where = d, start
    return where


def _normalise(row):
    total = row.sum()
    if total == 0:
        return
    row /= total


def settle(links, tolerance):
    for i in prange(len(links)):
        _normalise(links[i])
    old, new = np.ones(len(links)) / len(links), np.zeros(len(links))
    while True:
        new[:] = 0.85 * (old @ links) + 0.15 / len(links)
        if np.abs(new - old).max() < tolerance:
            return new
        old, new = new, old


def ring(u, steps, every):
    kept = np.zeros((steps // every + 1, len(u)))
    for t in range(0, steps, every):
        kept[t // every] = u
        for _ in range(every):
            before = u.copy()
            for i in range(len(u)):
                u[i] = before[i] + 0.1 * (before[i - 1] - before[i])
    return kept


def guarded(x, y):
    for i in range(len(x)):
        for j in range(x.shape[1]):
            if x[i, j] < 0.01:
                return i * x.shape[1] + j
        y[i] = x[i].mean()
    return -1


def levenshtein_by_loops(a, b):
    d = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    for i in range(len(a) + 1):
        for j in range(len(b) + 1):
            if i == 0 or j == 0:
                d[i, j] = i + j
            else:
                d[i, j] = min(
                    d[i - 1, j] + 1, d[i, j - 1] + 1, d[i - 1, j - 1] + (a[i - 1] != b[j - 1])
                )
    return d[-1, -1]


def cyk_by_loops(t):
    n = len(t)
    for w in range(2, n):
        for i in range(n - w):
            best = np.int32(-(2**31))
            for k in range(i + 1, i + w):
                best = max(best, t[i, k] + t[k, i + w])
            t[i, i + w] += best


# The same work on arrays, with every loop written out.
BY_LOOPS = {
    levenshtein: levenshtein_by_loops,
    cyk_by_slices: cyk_by_loops,
    cyk_by_generator: cyk_by_loops,
}
CASES = {
    levenshtein: lambda: ("ACGTTGCAé" * 200, "ACTTGGCA" * 220),
    cyk_by_slices: lambda: (rng.integers(0, 100, (1200, 1200), dtype=np.int32),),
    cyk_by_generator: lambda: (rng.integers(0, 100, (1200, 1200), dtype=np.int32),),
    warp_path: lambda: (rng.random((3, 1500)), rng.random((3, 1400))),
    nearest_window: lambda: (
        rng.standard_normal(200_000).cumsum(),
        rng.standard_normal(512).cumsum(),
    ),
    settle: lambda: (rng.random((1500, 1500)) ** 20, 1e-12),
    ring: lambda: (rng.random(20_000), 2000, 100),
    guarded: lambda: (
        rng.random((2000, 1000)) + np.arange(2000, 0, -1)[:, None] / 2e4,
        np.zeros(2000),
    ),
}
