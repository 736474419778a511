"""Routines that make an array from numbers, or from the elements of others."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from polyopt.frontend.python.routines.intrinsics import (
    generated,
    refuse,
    require,
    snapshot,
    stored,
    summed,
)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    if stop is None:
        return arange(0, start, step, dtype)
    require(step != 0, ZeroDivisionError, "the step of np.arange is 0")
    own = np.result_type(np.int64(0), start, stop, step)
    kind = own.type if dtype is None else np.result_type(dtype).type
    if own.kind == "f":
        count = math.ceil((stop - start) / step)
    else:
        count = -((int(start) - int(stop)) // int(step))
    first = kind(start)
    return first + generated(count).astype(kind) * (kind(start + step) - first)


def linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    require(num >= 0, ValueError, "the number of samples is negative")
    kind, places = np.result_type(start, stop, 1.0).type, generated(num)
    step = (kind(stop) - kind(start)) / max(num - 1 if endpoint else num, 1)
    last = num - 1 if endpoint and num > 1 else -1
    return np.where(places == last, kind(stop), places.astype(kind) * step + kind(start))


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    columns = N if M is None else M
    require(min(N, columns) >= 0, ValueError, "negative dimensions are not allowed")
    return (generated(N)[:, None] + k == generated(columns)).astype(dtype)


def identity(n: Any, dtype: Any = float) -> Any:
    return np.eye(n, dtype=dtype)


def diag(v: Any) -> Any:
    if v.ndim > 2:
        refuse("np.diag takes one axis or two", "Subscript the array first.")
    if v.ndim == 1:
        return np.where(np.eye(len(v), dtype=np.bool), v, v.dtype.type(0))
    places = generated(min(v.shape))
    return snapshot(stored(v)[places, places], v)


def triu(m: Any, k: Any = 0) -> Any:
    is_kept = generated(m.shape[-2])[:, None] + k <= generated(m.shape[-1])
    return np.where(is_kept, m, m.dtype.type(0))


def tril(m: Any, k: Any = 0) -> Any:
    return np.swapaxes(np.triu(np.swapaxes(m, -1, -2), -k), -1, -2)


def fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim != 2:
        refuse("np.fill_diagonal takes two axes here", "Write a loop.")
    for i in range(min(a.shape)):
        a[i, i] = val


def fill(a: Any, value: Any) -> None:
    a[...] = value


def item(a: Any) -> Any:
    if a.ndim > 0:
        message = "only an array of one element is a number, or true or false: use .any() or .all()"
        require(len(a) == 1, ValueError, message)
        return item(a[0])
    kind = np.result_type(a).kind
    return float(a) if kind == "f" else bool(a) if kind == "b" else int(a)


def copy(a: Any) -> Any:
    return a.astype(a.dtype)


def flatten(a: Any) -> Any:
    return a.copy().reshape(-1)


def ravel(a: Any) -> Any:
    return a.reshape(-1) if a.ndim > 1 else np.ascontiguousarray(a)


def atleast_1d(a: Any) -> Any:
    return np.full(1, a) if a.ndim == 0 else a


def atleast_2d(a: Any) -> Any:
    return np.atleast_1d(a)[None] if a.ndim < 2 else a


def flip(m: Any, axis: Any = None) -> Any:
    if axis is None and m.ndim > 1:
        refuse("np.flip needs an axis here", "Give one, or write m[::-1, ::-1].")
    along = 0 if axis is None else axis
    return np.moveaxis(np.moveaxis(m, along, 0)[::-1], 0, along)


def concatenate(arrays: Any, axis: Any = 0) -> Any:
    first, length = np.moveaxis(arrays[0], axis, 0), 0
    for each in arrays:
        if each.ndim != first.ndim:
            refuse("these arrays have different numbers of axes", "Add axes with None.")
        for n, m in zip(np.moveaxis(each, axis, 0).shape[1:], first.shape[1:]):  # noqa: B905
            require(n == m, ValueError, "the arrays differ in length along another axis")
        length += each.shape[axis]
    place = axis % first.ndim
    shape = arrays[0].shape[:place] + (length,) + arrays[0].shape[place + 1 :]  # noqa: RUF005
    joined, start = np.empty(shape, np.result_type(arrays)), 0
    for each in arrays:
        _put(np.moveaxis(joined, axis, 0), start, np.moveaxis(each, axis, 0))
        start += each.shape[axis]
    return joined


def _put(whole: Any, start: Any, part: Any) -> None:
    for i in range(len(part)):
        whole[start + i] = part[i]


def _each(function: Any, arrays: Any, extra: Any = None) -> Any:
    if len(arrays) == 0:
        return ()
    first = function(arrays[0]) if extra is None else function(arrays[0], extra)
    return (first,) + _each(function, arrays[1:], extra)  # noqa: RUF005


def hstack(tup: Any) -> Any:
    return np.concatenate(_each(np.atleast_1d, tup), 0 if tup[0].ndim < 2 else 1)


def vstack(tup: Any) -> Any:
    return np.concatenate(_each(np.atleast_2d, tup))


def stack(arrays: Any, axis: Any = 0) -> Any:
    return np.concatenate(_each(np.expand_dims, arrays, axis), axis)


def append(arr: Any, values: Any, axis: Any = None) -> Any:
    if axis is not None:
        return np.concatenate((arr, values), axis)
    return np.concatenate((np.atleast_1d(arr).ravel(), np.atleast_1d(values).ravel()))


def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return roll(a.ravel(), shift, 0).reshape(a.shape)
    rolled, lines = np.empty(a.shape, a.dtype), np.moveaxis(a, axis, 0)
    cut = -int(shift) % max(len(lines), 1)
    _put(np.moveaxis(rolled, axis, 0), 0, lines[cut:])
    _put(np.moveaxis(rolled, axis, 0), len(lines) - cut, lines[:cut])
    return rolled


def repeat(a: Any, repeats: Any) -> Any:
    require(repeats >= 0, ValueError, "repeats may not contain negative values")
    line = np.atleast_1d(a).ravel()
    repeated = np.empty(len(line) * repeats, line.dtype)
    repeated.reshape(len(line), repeats)[...] = line[:, None]
    return repeated


def tile(A: Any, reps: Any) -> Any:
    if A.ndim > 1 or reps.ndim > 0:
        refuse("np.tile takes one axis and a count here", "Assign to an array, which broadcasts.")
    line = np.atleast_1d(A)
    tiled = np.empty(len(line) * reps, line.dtype)
    tiled.reshape(reps, len(line))[...] = line
    return tiled


def diff(a: Any, *, axis: Any = -1) -> Any:
    lines = np.moveaxis(a, axis, 0)
    steps = lines[1:] != lines[:-1] if a.dtype.kind == "b" else lines[1:] - lines[:-1]
    return np.moveaxis(steps, 0, axis)


def each_line(fill: Any, a: Any, axis: Any, dtype: Any) -> Any:
    """An array of the same shape, each of whose lines `fill` writes from that of `a`."""
    if axis is None:
        return each_line(fill, a.ravel(), 0, dtype)
    out = np.empty(a.shape, dtype)
    pair_lines(fill, np.moveaxis(a, axis, -1), np.moveaxis(out, axis, -1))
    return out


def pair_lines(fill: Any, lines: Any, out: Any) -> None:
    if lines.ndim == 1:
        fill(lines, out)
    else:
        for i in range(len(lines)):
            pair_lines(fill, lines[i], out[i])


def _running_sums(line: Any, out: Any) -> None:
    total = out.dtype.type(-0.0)
    for i in range(len(line)):
        total += out.dtype.type(line[i])
        out[i] = total


def _running_products(line: Any, out: Any) -> None:
    product = out.dtype.type(1)
    for i in range(len(line)):
        product *= out.dtype.type(line[i])
        out[i] = product


def cumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return each_line(_running_sums, a, axis, summed(a.dtype, dtype))


def cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return each_line(_running_products, a, axis, summed(a.dtype, dtype))


def flatnonzero(a: Any) -> Any:
    line = a.ravel()
    places, count = np.empty(len(line), np.int64), 0
    for i in range(len(line)):
        places[count] = i  # with no branch to mispredict
        count += 1 if line[i] else 0
    return places[:count]


def nonzero(a: Any) -> Any:
    return _unravelled(np.flatnonzero(a), a.shape)


def _unravelled(places: Any, shape: Any) -> Any:
    if len(shape) == 1:
        return (stored(places),)
    return _unravelled(places // shape[-1], shape[:-1]) + (stored(places % shape[-1]),)  # noqa: RUF005


def bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    require(minlength >= 0, ValueError, "'minlength' must not be negative")
    lowest, length = 0, int(minlength)
    for each in x:
        lowest, length = min(lowest, int(each)), max(length, int(each) + 1)
    require(lowest >= 0, ValueError, "np.bincount takes no negative elements")
    if weights is not None:
        require(len(weights) == len(x), ValueError, "the weights are not as many as the elements")
    counts = np.zeros(length, np.int64 if weights is None else np.float64)
    for i in range(len(x)):
        counts[x[i]] += 1 if weights is None else weights[i]
    return counts
