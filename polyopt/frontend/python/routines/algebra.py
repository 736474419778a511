"""Routines of linear algebra."""

from __future__ import annotations

from typing import Any

import numpy as np

from polyopt.base.errors import SpecError
from polyopt.frontend.python.routines.intrinsics import inexact, refuse, require, stored
from polyopt.frontend.python.routines.reductions import reduced


def matmul(a: Any, b: Any) -> Any:
    if a.ndim == 0 or b.ndim == 0 or (min(a.ndim, 3) + min(b.ndim, 3) == 6 and a.ndim != b.ndim):
        refuse("these operands of a product are not supported", "Multiply numbers with `*`.")
    dtype = np.result_type(a, b)
    inner = b.shape[0] if b.ndim == 1 else b.shape[-2]
    require(a.shape[-1] == inner, ValueError, "the inner lengths of this product differ")
    if a.ndim == 1 and b.ndim == 1:
        total = dtype.type(0)
        for k in range(inner):
            total += a[k] * b[k]
        return total
    if a.ndim > 2 and b.ndim > 2:
        for n, m in zip(a.shape[:-2], b.shape[:-2]):  # noqa: B905
            require(n == m, SpecError, "batches of products must have the same shape")
    batch = a.shape[:-2] if a.ndim > 2 else b.shape[:-2]
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.ndim > 1 else ()
    product = np.zeros(batch + rows + columns, dtype)
    # An element that is used many times is computed once.
    _add_product(stored(a) if b.ndim > 1 else a, stored(b) if a.ndim > 1 else b, product)
    return product


def _add_product(a: Any, b: Any, c: Any) -> None:
    if a.ndim > 2 or b.ndim > 2:
        for p in range(len(c)):
            _add_product(a[p] if a.ndim > 2 else a, b[p] if b.ndim > 2 else b, c[p])
    elif a.ndim == 2:
        for i in range(len(c)):
            for k in range(len(b)):
                if b.ndim == 1:
                    c[i] += a[i, k] * b[k]
                else:
                    for j in range(b.shape[1]):
                        c[i, j] += a[i, k] * b[k, j]
    else:
        for k in range(len(b)):
            for j in range(len(c)):
                c[j] += a[k] * b[k, j]


def dot(a: Any, b: Any) -> Any:
    if a.ndim == 0 or b.ndim == 0:
        return np.multiply(np.result_type(a).type(a), np.result_type(b).type(b))
    if b.ndim > 2:
        refuse("np.dot takes at most two axes on its right here", "For a batch, use `@`.")
    return np.matmul(a, b)


def outer(a: Any, b: Any) -> Any:
    return stored(a.ravel())[:, None] * stored(b.ravel())


def trace(a: Any) -> Any:
    return np.sum(np.diag(a))


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    a = x.astype(inexact(x.dtype))
    if ord is None or (a.ndim == 2 and axis is None and ord == "fro"):
        return np.sqrt(np.sum(a * a, axis, keepdims=keepdims))
    if axis is None and a.ndim > 1:
        refuse("this norm of a matrix is not supported", "Give an axis, or no `ord`.")
    return reduced(_norm, np.abs(a), axis, keepdims, a.dtype, ord)


def _norm(a: Any, dtype: Any, ord: Any) -> Any:
    if ord == np.inf:
        return np.max(a) if len(a) else dtype.type(0)
    if ord == -np.inf:
        return np.min(a)
    if ord == 0:
        return dtype.type(np.sum(a != 0))
    if ord == 1:
        return np.sum(a)
    if ord == 2:
        return np.sqrt(np.sum(a * a))
    return dtype.type(np.sum(a ** dtype.type(ord)) ** (1 / dtype.type(ord)))
