"""Nests on which the default plan is far worse than a simple one. CASES makes their inputs."""

import numpy as np

from benchmarks.nests.inputs import ints, octets, reals, sized, zeros


def bounded_spans(v, n, longest):
    for l in range(2, longest + 1):
        for i in range(n - l + 1):
            for k in range(1, l):
                v[l, i] += v[k, i] * v[l - k, i + k]


def banded_update(a, w):
    for j in range(w, len(a) - w):
        for i in range(j, j + w):
            for k in range(i - w + 1, j):
                a[j, i - j] -= a[k, i - k] * a[k, j - k]


def product(a, b, c):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def close_pairs(x, radius):
    count = 0
    for i in range(len(x)):
        for j in range(i):
            s = 0.0
            for k in range(x.shape[1]):
                s += (x[i, k] - x[j, k]) ** 2
            if s < radius * radius:
                count += 1
    return count


def scratch_row(x, out):
    for a in range(len(x)):
        t = np.empty(x.shape[1])
        s = 0.0
        for j in range(x.shape[1]):
            s = 0.9 * s + x[a, j]
            t[j] = s
        for j in range(x.shape[1] - 1, -1, -1):
            s = 0.9 * s + t[j]
            out[a, j] = s


def best_cell(a, b, score):
    h = np.zeros((len(a) + 1, len(b) + 1), np.int32)
    best, row, column = 0, 0, 0
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            h[i, j] = max(
                0, h[i - 1, j - 1] + score[a[i - 1], b[j - 1]], h[i - 1, j] - 4, h[i, j - 1] - 4
            )
            if h[i, j] > best:
                best, row, column = h[i, j], i, j
    return best, row, column


def power(x, p, out):
    for i in range(len(x)):
        out[i] = x[i] ** p


def shift_register(data, taps):
    state = 1
    for byte in data:
        state ^= int(byte)
        for _ in range(8):
            if state & 1:
                state = (state >> 1) ^ taps
            else:
                state >>= 1
    return state


def _product(m, k, n):
    return reals(m, k), reals(k, n), zeros(m, n)


def _proteins(n):
    return ints(20, n, dtype=np.uint8), ints(20, n, dtype=np.uint8), ints(8, 20, 20) - 4


CASES = [
    (bounded_spans, sized(100_000, lambda n: (np.full((11, n), 0.1), n, 10))),
    (banded_update, sized(100_000, lambda n: (np.full((n, 5), 0.01), 5))),
    (product, sized(1_000_000, lambda n: _product(n, 3, 3))),
    (product, sized(1_000_000, lambda n: _product(2, n, 2))),
    (product, sized(2000, lambda n: _product(1, n, n), 2)),
    (close_pairs, sized(8000, lambda n: (reals(n, 3), 0.1), 2)),
    (scratch_row, sized(4000, lambda n: (reals(n, 1000), zeros(n, 1000)))),
    (best_cell, sized(4000, _proteins, 2)),
    (power, sized(2_000_000, lambda n: (reals(n), 3, zeros(n)))),
    (shift_register, sized(1_000_000, lambda n: (octets(n), 0xB400))),
]
