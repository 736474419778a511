"""Counts the binary trees over n leaves with the CYK recurrence, from Python.

python examples/catalan.py
"""

import numpy as np

import polyopt


@polyopt.kernel
def cyk(v, n):
    for l in range(2, n + 1):
        for i in range(n - l + 1):
            for k in range(1, l):
                v[l, i] += v[k, i] * v[l - k, i + k]


if __name__ == "__main__":
    n = 30
    v = np.zeros((n + 1, n), np.int64)
    v[1] = 1
    print(cyk.check(v, n))
    cyk(v, n)
    print(f"{v[n, 0]} trees have {n} leaves")
