"""Interval programs as people write them, each with a maker of arguments for a size."""

import math
import sys
from math import inf

import numpy as np

CASES = {}


def case(make):
    def register(function):
        CASES[function.__name__] = (function, make)
        return function

    return register


def rng():
    return np.random.default_rng(7)


def spans(dtype, high):
    def make(n):
        v = np.zeros((n + 2, n), dtype)
        v[1] = rng().uniform(0.2, 0.3, n) if high is None else rng().integers(0, high, n)
        return v, n

    return make


def table(dtype, pad=0, order="C"):
    return lambda n: (np.asarray(rng().integers(0, 50, (n + pad, n + pad)), dtype, order=order), n)


def rna(dtype):
    return lambda n: (rng().integers(0, 4, n).astype(np.uint8), np.zeros((n, n), dtype), n)


@case(spans(np.float64, None))
def sum_product(v, n):
    for l in range(2, n + 1):
        for i in range(n - l + 1):
            for k in range(1, l):
                v[l, i] += v[k, i] * v[l - k, i + k]


@case(spans(np.int32, 100))
def max_plus(v, n):
    for l in range(2, n + 1):
        for i in range(n - l + 1):
            for k in range(1, l):
                v[l, i] = max(v[l, i], v[k, i] + v[l - k, i + k])


@case(lambda n: (rng().random((n + 1, n + 1)) < 0.06, n))
def recognise(chart, n):
    for width in range(2, n + 1):
        for start in range(n - width + 1):
            end = start + width
            for split in range(start + 1, end):
                if chart[start, split] and chart[split, end]:
                    chart[start, end] = True


def log_chart(n):
    v = np.full((n + 2, n), -inf)
    v[1] = np.where(rng().random(n) < 0.02, -1e30, -800 * rng().random(n))
    return v, n


@case(log_chart)
def log_sum(v, n):
    for l in range(2, n + 1):
        for i in range(n - l + 1):
            for k in range(1, l):
                v[l, i] = np.logaddexp(v[l, i], v[k, i] + v[l - k, i + k] - 0.7)


@case(rna(np.int32))
def nussinov(s, t, n):
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            t[i, j] = max(t[i + 1, j], t[i, j - 1])
            if j - i > 3 and s[i] + s[j] == 3:
                t[i, j] = max(t[i, j], t[i + 1, j - 1] + 1)
            for k in range(i + 1, j):
                t[i, j] = max(t[i, j], t[i, k] + t[k + 1, j])


@case(rna(np.int16))
def nussinov_by_partner(s, t, n):
    for j in range(n):
        for i in range(j - 1, -1, -1):
            best = t[i, j - 1]
            for k in range(i, j - 3):
                if s[k] + s[j] == 3:
                    left = t[i, k - 1] if k > i else 0
                    best = max(best, left + t[k + 1, j - 1] + 1)
            t[i, j] = best


def chain(n):
    return rng().integers(1, 100, n + 1), np.zeros((n, n), np.int64), n


@case(chain)
def matrix_chain(p, m, n):
    for length in range(2, n + 1):
        for i in range(n - length + 1):
            j = i + length - 1
            best = inf
            for k in range(i, j):
                cost = m[i, k] + m[k + 1, j] + p[i] * p[k + 1] * p[j + 1]
                if cost < best:
                    best = cost
            m[i, j] = best


@case(lambda n: (rng().integers(1, 4, n + 1), np.zeros((n, n), int), np.zeros((n, n), int), n))
def matrix_chain_with_splits(p, m, s, n):
    for length in range(2, n + 1):
        for i in range(n - length + 1):
            j = i + length - 1
            m[i][j] = sys.maxsize
            for k in range(i, j):
                q = m[i][k] + m[k + 1][j] + p[i] * p[k + 1] * p[j + 1]
                if q < m[i][j]:
                    m[i][j] = q
                    s[i][j] = k


def keys(n):
    p, q = rng().integers(0, 9, (2, n + 1)) / 8
    return p, q, np.zeros((n + 2, n + 1)), np.zeros((n + 2, n + 1)), n


@case(keys)
def search_tree(p, q, e, w, n):
    for i in range(1, n + 2):
        e[i, i - 1] = q[i - 1]
        w[i, i - 1] = q[i - 1]
    for l in range(1, n + 1):
        for i in range(1, n - l + 2):
            j = i + l - 1
            e[i, j] = inf
            w[i, j] = w[i, j - 1] + p[j] + q[j]
            for r in range(i, j + 1):
                t = e[i, r - 1] + e[r + 1, j] + w[i, j]
                if t < e[i, j]:
                    e[i, j] = t


@case(lambda n: (rng().integers(0, 9, n).astype(np.int32), np.zeros((n + 1, n + 1), np.int32), n))
def search_tree_with_sums(freq, cost, n):
    for size in range(1, n + 1):
        for lo in range(n - size + 1):
            hi = lo + size
            weight = 0
            for key in range(lo, hi):
                weight += freq[key]
            best = inf
            for root in range(lo, hi):
                best = min(best, cost[lo, root] + cost[root + 1, hi] + weight)
            cost[lo, hi] = best


def distance(x, y, a, b):
    return math.sqrt((x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2)


@case(lambda n: (*rng().random((2, n)), np.zeros((n, n)), n))
def triangulation(x, y, c, n):
    for gap in range(2, n):
        for i in range(n - gap):
            j = i + gap
            c[i, j] = inf
            for k in range(i + 1, j):
                sides = distance(x, y, i, k) + distance(x, y, k, j) + distance(x, y, i, j)
                c[i, j] = min(c[i, k] + c[k, j] + sides, c[i, j])


def ensemble(n):
    q = np.zeros((n + 1, n + 1))
    np.fill_diagonal(q, 1)
    return rng().integers(0, 4, n), q, np.zeros((n + 1, n + 1)), n


@case(ensemble)
def partition_function(s, q, qb, n):
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n + 1):
            if j - i > 4 and s[i] + s[j - 1] == 3:
                qb[i, j] = 0.5 * q[i + 1, j - 1]
            q[i, j] = 0.7 * q[i, j - 1]
            for k in range(i, j):
                q[i, j] += q[i, k] * qb[k, j]


@case(ensemble)
def two_reductions(s, q, qb, n):
    for d in range(1, n + 1):
        for i in range(n + 1 - d):
            j = i + d
            if s[i] != s[j - 1]:
                inner = 0.1
                for k in range(i + 1, j - 1):
                    inner += 0.2 * qb[i + 1, k] * q[k, j - 1]
                qb[i, j] = inner
            total = 0.0
            for k in range(i, j):
                total += q[i, k] * qb[k, j]
            q[i, j] = total + 0.3 * q[i, j - 1]


@case(table(np.int64))
def split_in_the_middle_loop(t, n):
    for i in reversed(range(n)):
        for k in range(i + 1, n):
            left = t[i, k]
            for j in range(k + 1, n):
                t[i, j] = min(t[i, j], left + t[k, j])


@case(table(np.float32))
def lower_triangle(N, n):
    for mod in range(n):
        for a in range(mod - 2, -1, -1):
            for b in range(mod - 1, a, -1):
                N[mod, a] = min(N[mod, a], N[b, a] + N[mod, b])


@case(table(np.int32, pad=3, order="F"))
def offsets(t, n):
    for i in range(n, 0, -1):
        for j in range(i + 1, n + 1):
            acc = 0
            for k in range(i + 1, j - 1, 2):
                acc ^= t[i + 2, k + 1] * 3 + t[k + 3, j + 1] + (j - i) * k % 7
            t[i + 2, j + 1] = acc % 1000


@case(lambda n: (rng().integers(0, 50, (2, n, n)).astype(np.int32), n))
def batch(t, n):
    for b in range(t.shape[0]):
        for i in range(n - 1, -1, -1):
            for j in range(i + 2, n):
                for k in range(max(i + 1, j - 20), j):
                    t[b, i, j] = min(t[b, i, j], t[b, i, k] + t[b, k, j])


@case(lambda n: (np.ones((n, n + 1)), rng().random((n, n + 2)), rng().random((n + 2, n + 1))))
def product(c, a, b):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            c[i, j] *= 0.5
            for k in range(a.shape[1]):
                c[i, j] += 2 * a[i, k] * b[k, j]


def dominant(n):
    a = rng().random((n, n))
    return a + a.T + 2 * n * np.eye(n), n


@case(dominant)
def lu(a, n):
    for k in range(n):
        for i in range(k + 1, n):
            a[i, k] /= a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= a[i, k] * a[k, j]


@case(dominant)
def cholesky(a, n):
    for i in range(n):
        for j in range(i):
            for k in range(j):
                a[i, j] -= a[i, k] * a[j, k]
            a[i, j] /= a[j, j]
        for k in range(i):
            a[i, i] -= a[i, k] * a[i, k]
        a[i, i] = math.sqrt(a[i, i])


@case(dominant)
def ldl(a, n):
    """One operand is the same for all the points of a tile."""
    for i in range(n):
        for j in range(i + 1):
            for k in range(j):
                a[i, j] -= a[i, k] * a[j, k] * a[k, k]
            if j < i:
                a[i, j] /= a[j, j]


@case(dominant)
def every_other_pivot(a, n):
    """Successive updates read points that are two apart."""
    for i in range(n):
        for j in range(n):
            for k in range(min(i, j) // 2):
                a[i, j] -= 0.001 * a[i, 2 * k] * a[2 * k + 1, j]
