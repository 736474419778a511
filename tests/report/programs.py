"""Nests of every shape that a report must handle."""

import numpy as np


def cyk(v, n):
    for l in range(2, n + 1):
        for i in range(n - l + 1):
            for k in range(1, l):
                v[l, i] += v[k, i] * v[l - k, i + k]


def spans(n):
    v = np.zeros((n + 1, n))
    v[1] = np.linspace(0.2, 0.3, n)
    return v, n


def no_loops(x, y):
    return x + y


def never_runs(a, n):
    for i in range(n, n):
        a[i] = 1


def histogram(x, counts):
    for i in range(len(x)):
        counts[x[i]] += 1


def sparse_product(starts, columns, values, x, y):
    for row in range(len(y)):
        for at in range(starts[row], starts[row + 1]):
            y[row] += values[at] * x[columns[at]]


def paths(d, n):
    for i in range(n):
        d[i, i] = 1
    for i in range(1, n):
        for j in range(1, n):
            d[i, j] = d[i - 1, j] + d[i, j - 1]


def relax(a, b, steps, n):
    for step in range(steps):
        for i in range(1, n):
            for j in range(n):
                b[i, j] = a[i - 1, j] + a[i, j] + step
        for i in range(1, n):
            for j in range(n):
                a[i, j] = b[i, j]


def band(a, n):
    for i in range(0, n, 3):
        for j in range(max(i - 5, 0), min(i + 5, n)):
            a[i, j] += 1


def border(a, n):
    for i in range(n):
        for j in range(n):
            if i == 0 or j == 0:
                a[i, j] = 1


def markup(a, n):
    """</pre><script>alert("&amp;")</script>"""
    for i in range(1, n):  # <img src=x onerror=alert(1)>
        if a[i - 1] < a[i] > 0:
            a[i] = a[int(a[i] < 1)]
