"""Integer nests for hardware, each with a function from a size to random arguments."""

import sys

import numpy as np

from polyopt.apps import specs
from tests.programs import intervals

CASES = {}


def numbers(*shape, dtype=np.int16, low=-9, high=10):
    return np.random.default_rng([*shape, high]).integers(low, high, shape).astype(dtype)


def case(make):
    def register(function):
        CASES[function.__name__] = function, make
        return function

    return register


def rna(n):
    return numbers(n, dtype=np.int8, low=0, high=4), np.zeros((n, n), np.int16), n


def chain(n):
    return numbers(n + 1, low=1), np.zeros((n, n), np.int16), n


def letters(n):
    return numbers(n, dtype=np.uint8, low=0, high=3), numbers(n + 2, dtype=np.uint8, low=0, high=3)


case(lambda n: (numbers(n + 1, n), n))(specs.cyk)
case(letters)(specs.edit_distance)
CASES["recognise"] = intervals.CASES["recognise"]
CASES["chain_with_splits"] = intervals.CASES["matrix_chain_with_splits"]


@case(rna)
def nussinov_by_rows(s, t, n):
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            t[i, j] = t[i + 1, j - 1] + (s[i] + s[j] == 3)
            for k in range(i, j):
                t[i, j] = max(t[i, j], t[i, k] + t[k + 1, j])


@case(rna)
def nussinov_by_columns(s, t, n):
    for j in range(1, n):
        for i in reversed(range(j)):
            best = t[i, i] + t[i + 1, j]
            for k in range(j - 1, i - 1, -1):
                best = max(best, t[i, k] + t[k + 1, j])
            if j - i > 1 and s[i] + s[j] == 3:
                best = max(best, t[i + 1, j - 1] + 1)
            t[i, j] = best


@case(lambda n: (numbers(n, n, low=0), n))
def splits_in_the_middle(t, n):
    for i in reversed(range(n)):
        for k in range(i, n - 1):
            for j in range(k + 1, n):
                t[i, j] = max(t[i, j], t[i, k] + t[k + 1, j])


@case(chain)
def chain_by_lengths(p, m, n):
    for i in range(n):
        m[i, i] = 0
    for length in range(2, n + 1):
        for i in range(n - length + 1):
            j = i + length - 1
            m[i, j] = 30000
            for k in range(i, j):
                m[i, j] = min(m[i, j], m[i, k] + m[k + 1, j] + p[i] * p[k + 1] * p[j + 1])


@case(lambda n: (numbers(n + 1, dtype=np.int64, low=1), n))
def chain_by_rows(p, n):
    m = np.zeros((n, n), np.int64)
    for i in range(n - 2, -1, -1):
        for j in range(i + 1, n):
            best = sys.maxsize
            for k in range(i, j):
                cost = m[i, k] + m[k + 1, j] + p[i] * p[k + 1] * p[j + 1]
                if cost < best:
                    best = cost
            m[i, j] = best
    return m[0, n - 1]


@case(lambda n: (numbers(n, n + 1), numbers(n, n + 2), numbers(n + 2, n + 1)))
def product(c, a, b):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            for k in range(b.shape[0]):
                c[i, j] += a[i, k] * b[k, j]


@case(lambda n: (numbers(n, n, high=5), numbers(n, n), numbers(n), np.int16(3)))
def two_products(a, b, x, scale):
    n = len(x)
    c, y = np.empty((n, n), np.int16), np.zeros(n, np.int16)
    for i in range(n):
        for j in range(n):
            total = np.int16(0)
            for k in range(n):
                total += a[i, k] * b[k, j]
            c[i, j] = total * scale
    for i in range(n):
        for j in range(n):
            y[i] += c[i, j] * x[j]
    return y, c[0, 0]


@case(lambda n: (*letters(n), numbers(3, 3), -2))
def alignment(a, b, score, gap):
    h = np.zeros((len(a) + 1, len(b) + 1), np.int16)
    for i in range(1, len(a) + 1):
        h[i, 0] = h[i - 1, 0] + gap
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            change = h[i - 1, j - 1] + score[a[i - 1], b[j - 1]]
            h[i, j] = max(change, h[i - 1, j] + gap, h[i, j - 1] + gap)
    return h


@case(lambda n: (numbers(n + 3), n))
def bubble_sort(a, n):
    for _ in range(n + 2):
        for j in range(n + 2):
            if a[j] > a[j + 1]:
                a[j], a[j + 1] = a[j + 1], a[j]


@case(lambda n: (numbers(n, n), numbers(n, n, high=3), 3))
def blur(a, b, steps):
    for _ in range(steps):
        for i in range(1, len(a) - 1):
            for j in range(1, len(a) - 1):
                b[i, j] = (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]) // 3
        for i in range(len(a)):
            for j in range(len(a)):
                a[i, j] = b[i, j]


@case(lambda n: (np.zeros((n + 1, n + 1), np.int16), n))
def pascal(c, n):
    """It loads nothing."""
    for i in range(n + 1):
        c[i, 0] = c[i, i] = 1
        for j in range(1, i):
            c[i, j] = c[i - 1, j - 1] + c[i - 1, j]


@case(lambda n: (numbers(n + 2, n + 2), numbers(n + 2), numbers(n + 2, n + 2), n))
def dead_reads(a, b, c, n):
    """Some queued words go to operations whose results nothing uses."""
    for i in range(n + 2):
        a[0, i] = 0
    for i in range(1, n + 1):
        b[i] += a[i, 0]
        for j in range(1, i + 1):
            b[j] = a[i, j] - (c[i - 1, j] if i > j else 1)
            if i == 1:
                c[i, j] += a[i, j - 1]
