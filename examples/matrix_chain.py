"""The fewest scalar multiplications for a chain of matrices, the i-th being p[i] by p[i + 1].

polyopt check examples/matrix_chain.py n=60 p=int64
"""

import numpy as np

UNSOLVED = 2**62


def matrix_chain(p, n):
    cost = np.zeros((n, n), np.int64)
    for length in range(2, n + 1):
        for i in range(n - length + 1):
            j = i + length - 1
            cost[i, j] = UNSOLVED
            for k in range(i, j):
                candidate = cost[i, k] + cost[k + 1, j] + p[i] * p[k + 1] * p[j + 1]
                if candidate < cost[i, j]:
                    cost[i, j] = candidate
    return cost[0, n - 1]
