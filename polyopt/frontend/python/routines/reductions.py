"""Routines that reduce an array, or each line of it, to a number."""

from __future__ import annotations

from typing import Any

import numpy as np

from polyopt.frontend.python.routines.intrinsics import (
    extreme,
    inexact,
    is_stored,
    refuse,
    require,
    roomy,
    summed,
)


def reduced(of: Any, a: Any, axis: Any, keepdims: Any, dtype: Any, extra: Any = None) -> Any:
    """`of` takes an array, the dtype of its result, and `extra`."""
    if axis is None and keepdims:
        refuse("`keepdims` needs an axis here", "Give the axis, or reshape the result.")
    if axis is None:
        return of(a, dtype, extra)
    lines = np.moveaxis(a, axis, -1)
    if a.ndim == 1:
        result = of(lines, dtype, extra)
        return np.full(1, result) if keepdims else result
    out = np.empty(lines.shape[:-1], dtype)
    _each_line(of, lines, out, extra)
    return np.expand_dims(out, axis) if keepdims else out


def _each_line(of: Any, lines: Any, out: Any, extra: Any) -> None:
    for i in range(len(lines)):
        if out.ndim == 1:
            out[i] = of(lines[i], out.dtype, extra)
        else:
            _each_line(of, lines[i], out[i], extra)


def require_elements(a: Any, axis: Any) -> None:
    message = "an empty array has no least or greatest element"
    if axis is not None:
        require(np.moveaxis(a, axis, 0).shape[0] > 0, ValueError, message)
    else:
        for length in a.shape:
            require(length > 0, ValueError, message)


def _sum(a: Any, dtype: Any, _: Any) -> Any:
    total = roomy(dtype).type(0)
    for term in a.astype(dtype).flat:
        total += term
    return dtype.type(total)


def _product(a: Any, dtype: Any, _: Any) -> Any:
    product = dtype.type(1)
    for factor in a.astype(dtype).flat:
        product *= factor
    return product


def _folded(a: Any, dtype: Any, how: Any) -> Any:
    pick, best = how
    for each in a.flat:
        best = pick(best, each)
    return best


def _any(a: Any, dtype: Any, wanted: Any) -> Any:
    """Whether some element's truth is the wanted one, or else the opposite of that."""
    if is_stored(a):  # NumPy may stop early too, but it would have computed all of an expression
        for each in a.flat:
            if bool(each) == wanted:
                return np.bool(wanted)
        return np.bool(not wanted)
    return _folded(
        a.astype(dtype), dtype, (np.maximum if wanted else np.minimum, np.bool(not wanted))
    )


def _winner(a: Any, dtype: Any, is_greatest: Any) -> Any:
    line = a.ravel()
    best, place = extreme(a.dtype, not is_greatest), 0
    for i in range(len(line)):
        if line[i] > best if is_greatest else line[i] < best:
            best, place = line[i], i
    if a.dtype.kind == "f" and np.isnan(line).any():
        for i in range(len(line)):
            if np.isnan(line[i]):
                place = i
                break
    return np.int64(place)


def _mean(a: Any, dtype: Any, _: Any) -> Any:
    return dtype.type(_sum(a, roomy(dtype), None) / a.size)


def _variance(a: Any, dtype: Any, ddof: Any) -> Any:
    deviations = a - _mean(a, roomy(dtype), None)
    return dtype.type(np.square(deviations).sum() / max(a.size - ddof, 0))


def _deviation(a: Any, dtype: Any, ddof: Any) -> Any:
    return np.sqrt(_variance(a, dtype, ddof))


def sum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    return reduced(_sum, a, axis, keepdims, summed(a.dtype, dtype))


def prod(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    return reduced(_product, a, axis, keepdims, summed(a.dtype, dtype))


def amin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    require_elements(a, axis)
    return reduced(_folded, a, axis, keepdims, a.dtype, (np.minimum, extreme(a.dtype, True)))


def amax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    require_elements(a, axis)
    return reduced(_folded, a, axis, keepdims, a.dtype, (np.maximum, extreme(a.dtype, False)))


def argmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    require_elements(a, axis)
    return reduced(_winner, a, axis, keepdims, np.int64, False)


def argmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    require_elements(a, axis)
    return reduced(_winner, a, axis, keepdims, np.int64, True)


def any(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return reduced(_any, a, axis, keepdims, np.bool, True)


def all(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return reduced(_any, a, axis, keepdims, np.bool, False)


def mean(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return reduced(_mean, a, axis, keepdims, inexact(a.dtype))


def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return reduced(_variance, a, axis, keepdims, inexact(a.dtype), ddof)


def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return reduced(_deviation, a, axis, keepdims, inexact(a.dtype), ddof)


def ptp(a: Any, axis: Any = None) -> Any:
    return np.subtract(np.max(a, axis), np.min(a, axis))


def count_nonzero(a: Any, axis: Any = None) -> Any:
    return np.sum(a != 0, axis)


def nansum(a: Any, axis: Any = None) -> Any:
    return np.sum(np.where(np.isnan(a), a.dtype.type(0), a), axis)


def nanmean(a: Any, axis: Any = None) -> Any:
    if a.dtype.kind != "f":
        return np.mean(a, axis)
    return a.dtype.type(np.nansum(a, axis) / np.sum(~np.isnan(a), axis))


def nanmin(a: Any, axis: Any = None) -> Any:
    return _without_nans(a, axis, np.fmin) if a.dtype.kind == "f" else np.min(a, axis)


def nanmax(a: Any, axis: Any = None) -> Any:
    return _without_nans(a, axis, np.fmax) if a.dtype.kind == "f" else np.max(a, axis)


def _without_nans(a: Any, axis: Any, pick: Any) -> Any:
    require_elements(a, axis)
    return reduced(_folded, a, axis, False, a.dtype, (pick, a.dtype.type(np.nan)))


def contains(a: Any, value: Any) -> Any:
    for each in a.flat:  # noqa: SIM110
        if each == value:
            return True
    return False


def array_equal(a1: Any, a2: Any) -> Any:
    if a1.ndim != a2.ndim:
        return False
    for n, m in zip(a1.shape, a2.shape):  # noqa: B905
        if n != m:
            return False
    return bool(np.all(a1 == a2))


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return bool(np.all(np.isclose(a, b, rtol, atol)))
