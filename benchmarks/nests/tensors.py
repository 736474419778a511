"""The nests of axes.py in other semirings, and with their loops and axes in other orders."""

import numpy as np

from benchmarks.nests.axes import _chart, _sentences, f32, rng


def viterbi_symbols_first(c, r, n):
    K = r.shape[0]
    for w in range(2, n + 1):
        for a in range(K):
            for i in range(n - w + 1):
                for b in range(K):
                    for d in range(K):
                        for k in range(i + 1, i + w):
                            c[a, i, i + w] = max(
                                c[a, i, i + w], r[a, b, d] + c[b, i, k] + c[d, k, i + w]
                            )


def cheapest_parse(c, r, n):
    K = r.shape[0]
    for i in range(n - 2, -1, -1):
        for j in range(i + 2, n + 1):
            for a in range(K):
                best = 1 << 20
                for k in range(i + 1, j):
                    for b in range(K):
                        for d in range(K):
                            best = min(best, c[i, k, b] + c[k, j, d] + r[a, b, d])
                c[i, j, a] = best


def recogniser(c, r, n):
    K = r.shape[0]
    for w in range(2, n + 1):
        for i in range(n - w + 1):
            for k in range(1, w):
                for a in range(K):
                    for b in range(K):
                        for d in range(K):
                            if r[a, b, d] and c[k, i, b] and c[w - k, i + k, d]:
                                c[w, i, a] = True


def scored_inside(c, rule, span, n):
    K = rule.shape[0]
    for w in range(2, n + 1):
        for i in range(n - w + 1):
            for a in range(K):
                total = -np.inf
                for b in range(K):
                    for d in range(K):
                        for k in range(i + 1, i + w):
                            total = np.logaddexp(total, c[i, k, b] + c[k, i + w, d] + rule[b, d, a])
                c[i, i + w, a] = total + span[i, i + w, a]


def padded_convolution(x, w, bias, y):
    for n in range(y.shape[0]):
        for o in range(y.shape[1]):
            for i in range(y.shape[2]):
                for j in range(y.shape[3]):
                    total = bias[o]
                    for c in range(w.shape[1]):
                        for p in range(3):
                            for q in range(3):
                                if 0 <= i + p - 1 < x.shape[2] and 0 <= j + q - 1 < x.shape[3]:
                                    total += x[n, c, i + p - 1, j + q - 1] * w[o, c, p, q]
                    y[n, o, i, j] = max(total, 0)


def convolution_by_taps(x, w, y):
    for o in range(w.shape[0]):
        for c in range(w.shape[1]):
            for p in range(w.shape[2]):
                for q in range(w.shape[3]):
                    for n in range(y.shape[0]):
                        for i in range(y.shape[2]):
                            for j in range(y.shape[3]):
                                y[n, o, i, j] += x[n, c, i + p, j + q] * w[o, c, p, q]


def attention_scores(q, k, out):
    for b in range(q.shape[0]):
        for h in range(q.shape[2]):
            for i in range(q.shape[1]):
                for j in range(k.shape[1]):
                    for d in range(q.shape[3]):
                        out[b, h, i, j] += q[b, i, h, d] * k[b, j, h, d]


def change_of_basis(t, u, out):
    n = len(u)
    for a in range(n):
        for b in range(n):
            for c in range(n):
                for i in range(n):
                    for j in range(n):
                        for k in range(n):
                            out[a, b, c] += u[i, a] * u[j, b] * u[k, c] * t[i, j, k]


def _logs(n=64, symbols=24):
    c, r, n = _chart(n, symbols)
    with np.errstate(divide="ignore"):
        return np.log(c), np.log(r), n


def _symbols_first(n=64, symbols=24):
    c, r, n = _logs(n, symbols)
    return np.ascontiguousarray(c.transpose(2, 0, 1)), r, n


def _costs(n=64, symbols=24):
    c = rng.integers(0, 100, (n + 1, n + 1, symbols), dtype=np.int32)
    return c, rng.integers(0, 100, (symbols,) * 3, dtype=np.int32), n


def _truths(n=64, symbols=32):
    c = np.zeros((n + 1, n, symbols), bool)
    c[1] = f32(n, symbols) < 0.1
    return c, f32(symbols, symbols, symbols) < 0.003, n


def _scored(n=40, symbols=20):
    rule, leaf, _ = _sentences(1, n, symbols)
    c = np.full((n + 1, n + 1, symbols), -np.inf)
    c[np.arange(n), np.arange(n) + 1] = leaf[0]
    return c, rule.astype(float), rng.standard_normal(c.shape), n


CASES = {
    viterbi_symbols_first: _symbols_first,
    cheapest_parse: _costs,
    recogniser: _truths,
    scored_inside: _scored,
    padded_convolution: lambda: (
        f32(4, 64, 56, 56),
        f32(64, 64, 3, 3),
        f32(64),
        f32(4, 64, 56, 56),
    ),
    convolution_by_taps: lambda: (f32(4, 64, 58, 58), f32(64, 64, 3, 3), f32(4, 64, 56, 56)),
    attention_scores: lambda: (f32(16, 128, 8, 64), f32(16, 128, 8, 64), f32(16, 8, 128, 128)),
    change_of_basis: lambda: (f32(24, 24, 24), f32(24, 24), f32(24, 24, 24)),
}
