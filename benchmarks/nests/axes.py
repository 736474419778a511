"""Nests with more axes than one table: batches, grammar symbols, channels.

CASES makes their inputs.
"""

import numpy as np

rng = np.random.default_rng(0)


def f32(*shape):
    return rng.random(shape, dtype=np.float32)


def grammar_cyk(c, r, n):
    K = r.shape[0]
    for w in range(2, n + 1):
        for i in range(n - w + 1):
            j = i + w
            for k in range(i + 1, j):
                for a in range(K):
                    for b in range(K):
                        for d in range(K):
                            c[i, j, a] += r[a, b, d] * c[i, k, b] * c[k, j, d]


def pcfg_inside(rule, leaf, out):
    n, K = leaf.shape[1], leaf.shape[2]
    for s in range(leaf.shape[0]):
        c = np.full((n + 1, n + 1, K), -np.inf, np.float32)
        for i in range(n):
            for a in range(K):
                c[i, i + 1, a] = leaf[s, i, a]
        for w in range(2, n + 1):
            for i in range(n - w + 1):
                j = i + w
                for a in range(K):
                    for k in range(i + 1, j):
                        for b in range(K):
                            for d in range(K):
                                c[i, j, a] = np.logaddexp(
                                    c[i, j, a], rule[a, b, d] + c[i, k, b] + c[k, j, d]
                                )
        out[s] = c[0, n, 0]


def batched_cyk(t):
    n = t.shape[1]
    for b in range(t.shape[0]):
        for w in range(2, n):
            for i in range(n - w):
                j = i + w
                best = t[b, i, i + 1] + t[b, i + 1, j]
                for k in range(i + 2, j):
                    best = max(best, t[b, i, k] + t[b, k, j])
                t[b, i, j] += best


def batched_product(a, b, c):
    for p in range(a.shape[0]):
        for i in range(a.shape[1]):
            for j in range(b.shape[2]):
                for k in range(a.shape[2]):
                    c[p, i, j] += a[p, i, k] * b[p, k, j]


def convolution(x, w, y):
    for n in range(y.shape[0]):
        for i in range(y.shape[1]):
            for j in range(y.shape[2]):
                for p in range(w.shape[0]):
                    for q in range(w.shape[1]):
                        for c in range(w.shape[2]):
                            for o in range(w.shape[3]):
                                y[n, i, j, o] += x[n, i + p, j + q, c] * w[p, q, c, o]


def dtw_pairs(x, out):
    count, n = x.shape
    for p in range(count):
        for q in range(p + 1, count):
            d = np.full((n + 1, n + 1), np.inf)
            d[0, 0] = 0.0
            for i in range(1, n + 1):
                for j in range(1, n + 1):
                    d[i, j] = (x[p, i - 1] - x[q, j - 1]) ** 2 + min(
                        d[i - 1, j], d[i, j - 1], d[i - 1, j - 1]
                    )
            out[p, q] = d[n, n]


def protein_search(query, letters, starts, score, out):
    for s in range(len(out)):
        h = np.zeros(len(query) + 1, np.int32)
        e = np.zeros(len(query) + 1, np.int32)
        top = 0
        for p in range(starts[s], starts[s + 1]):
            corner = 0
            f = 0
            for i in range(1, len(query) + 1):
                e[i] = max(e[i] - 1, h[i] - 11)
                f = max(f - 1, h[i - 1] - 11)
                here = max(0, corner + score[query[i - 1], letters[p]], e[i], f)
                corner = h[i]
                h[i] = here
                top = max(top, here)
        out[s] = top


def _chart(n=64, symbols=24):
    c = np.zeros((n + 1, n + 1, symbols), np.float32)
    c[np.arange(n), np.arange(n) + 1] = f32(n, symbols)
    return c, f32(symbols, symbols, symbols) * np.float32(2 / symbols**2), n


def _sentences(count=16, n=30, symbols=32):
    rule = f32(symbols, symbols, symbols)
    rule /= rule.sum((1, 2), keepdims=True)
    return (
        np.log(rule),
        rng.standard_normal((count, n, symbols), np.float32),
        np.zeros(count, np.float32),
    )


def _proteins(count=2000):
    starts = np.concatenate(([0], np.cumsum(rng.integers(100, 500, count))))
    score = rng.integers(-4, 2, (20, 20), dtype=np.int32)
    score = np.minimum(score, score.T)
    np.fill_diagonal(score, 6)
    query, letters = (rng.integers(0, 20, n, dtype=np.uint8) for n in (300, starts[-1]))
    return query, letters, starts, score, np.zeros(count, np.int32)


CASES = {
    grammar_cyk: _chart,
    pcfg_inside: _sentences,
    batched_cyk: lambda: (f32(4000, 41, 41),),
    batched_product: lambda: (
        f32(4000, 32, 32),
        f32(4000, 32, 32),
        np.zeros((4000, 32, 32), np.float32),
    ),
    convolution: lambda: (
        f32(4, 58, 58, 64),
        f32(3, 3, 64, 64),
        np.zeros((4, 56, 56, 64), np.float32),
    ),
    dtw_pairs: lambda: (rng.random((300, 100)), np.zeros((300, 300))),
    protein_search: _proteins,
}
