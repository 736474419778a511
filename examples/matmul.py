"""A matrix product that allocates and returns its result.

polyopt bench examples/matmul.py n=100,300
"""

import numpy as np


def matmul(a, b):
    m, p = a.shape
    n = b.shape[1]
    c = np.zeros((m, n), a.dtype)
    for i in range(m):
        for j in range(n):
            for k in range(p):
                c[i, j] += a[i, k] * b[k, j]
    return c
