"""Stencils, recurrences and alignments in Python, each with a maker of arguments for a size."""

import numpy as np

from tests.programs.intervals import rng

CASES = {}


def case(make):
    def register(function):
        CASES[function.__name__] = (function, make)
        return function

    return register


def letters(n):
    text = rng().integers(0, 4, 2 * n + 3).astype(np.uint8)
    return text[:n], text[n:]


@case(letters)
def levenshtein(a, b):
    m, n = len(a), len(b)
    d = np.zeros((m + 1, n + 1), np.int32)
    for i in range(m + 1):
        d[i, 0] = i
    for j in range(n + 1):
        d[0, j] = j
    for i in range(1, m + 1):
        for j in range(1, n + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            d[i, j] = min(d[i - 1, j] + 1, d[i, j - 1] + 1, d[i - 1, j - 1] + cost)
    return d[m, n]


@case(letters)
def common_subsequence(a, b):
    c = np.zeros((len(a) + 1, len(b) + 1), np.int32)
    for i in range(len(a)):
        for j in range(len(b)):
            if a[i] == b[j]:
                c[i + 1, j + 1] = c[i, j] + 1
            else:
                c[i + 1, j + 1] = max(c[i, j + 1], c[i + 1, j])
    return c[len(a), len(b)]


@case(letters)
def local_alignment(a, b):
    m, n = len(a), len(b)
    h = np.zeros((m + 1, n + 1), np.int32)
    e = np.zeros((m + 1, n + 1), np.int32)
    f = np.zeros((m + 1, n + 1), np.int32)
    best = 0
    for i in range(1, m + 1):
        for j in range(1, n + 1):
            e[i, j] = max(e[i, j - 1] - 1, h[i, j - 1] - 3)
            f[i, j] = max(f[i - 1, j] - 1, h[i - 1, j] - 3)
            h[i, j] = max(
                0, e[i, j], f[i, j], h[i - 1, j - 1] + (2 if a[i - 1] == b[j - 1] else -1)
            )
            best = max(best, h[i, j])
    return best


@case(lambda n: (rng().random(n + 1), n))
def binomial_tree(leaves, n):
    value = np.empty((n + 1, n + 1))
    for j in range(n + 1):
        value[n, j] = leaves[j]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1):
            value[i, j] = max(0.5 * (value[i + 1, j] + value[i + 1, j + 1]), leaves[j])
    return value[0, 0]


@case(lambda n: (*rng().random((2, n, n + 1)), n // 4 + 1))
def jacobi(a, b, steps):
    m, n = a.shape
    for _ in range(steps):
        for i in range(1, m - 1):
            for j in range(1, n - 1):
                b[i, j] = 0.2 * (a[i, j] + a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1])
        for i in range(1, m - 1):
            for j in range(1, n - 1):
                a[i, j] = 0.2 * (b[i, j] + b[i - 1, j] + b[i + 1, j] + b[i, j - 1] + b[i, j + 1])


@case(lambda n: (rng().random((n, n)), n // 4 + 1))
def seidel(a, steps):
    for _ in range(steps):
        for i in range(1, len(a) - 1):
            for j in range(1, len(a) - 1):
                a[i, j] = (a[i - 1, j] + a[i, j - 1] + a[i, j] + a[i, j + 1] + a[i + 1, j]) / 5


@case(lambda n: (rng().integers(0, 99, (n, n)).astype(np.int32), n))
def shortest_paths(d, n):
    for k in range(n):
        for i in range(n):
            for j in range(n):
                d[i, j] = min(d[i, j], d[i, k] + d[k, j])


@case(lambda n: (np.zeros(n), rng().random((n + 2, n)), rng().random(n + 2)))
def transposed_product(y, a, x):
    for i in range(len(y)):
        for j in range(len(x)):
            y[i] += a[j, i] * x[j]


@case(lambda n: (np.zeros(n), rng().random((n + 2, n)), rng().random(n)))
def normal_product(y, a, x):
    for i in range(a.shape[0]):
        t = 0.0
        for j in range(len(x)):
            t += a[i, j] * x[j]
        for j in range(len(x)):
            y[j] += a[i, j] * t


@case(lambda n: tuple(rng().random((2, n * n))))
def dot(a, b):
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@case(lambda n: (rng().random((2, n, n + 1)), rng().random((n + 1, n + 1)), np.ones(n + 3)))
def mode_product(x, u, fibre):
    for a in range(x.shape[0]):
        for b in range(x.shape[1] - 1, -1, -1):
            for j in range(len(u)):
                fibre[j + 1] = 0
                for k in range(len(u)):
                    fibre[j + 1] += x[a, b, k] * u[k, j]
            for j in range(len(u)):
                x[a, b, j] = fibre[j + 1]


@case(lambda n: (rng().random((n, n)), rng().random((n, n + 1))))
def triangular_product(a, b):
    for i in range(b.shape[0]):
        for j in range(b.shape[1]):
            for k in range(i + 1, b.shape[0]):
                b[i, j] += a[k, i] * b[k, j]
            b[i, j] *= 1.5


@case(lambda n: (rng().random((2, n, n)), n // 4 + 1))
def alternating_buffers(a, steps):
    for t in range(steps):
        for i in range(1, a.shape[1] - 1):
            for j in range(1, a.shape[2] - 1):
                a[(t + 1) % 2, i, j] = 0.5 * a[t % 2, i - 1, j + 1] + 0.5 * a[t % 2, i + 1, j - 1]
