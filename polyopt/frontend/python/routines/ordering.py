"""Routines that sort, select and search. A NaN comes after every number."""

from __future__ import annotations

from typing import Any

import numpy as np

from polyopt.frontend.python.routines.building import each_line, pair_lines
from polyopt.frontend.python.routines.intrinsics import inexact, refuse, require, stored
from polyopt.frontend.python.routines.reductions import reduced

_SHORT = 8  # keys that are put in order by insertion


def _merge_sort(keys: Any, places: Any, count: Any) -> Any:
    """Stably. The two rows take turns, and it gives the one that has the result."""
    side, width = 0, 1
    while width < count:
        start = 0
        while start < count:
            middle, stop = min(start + width, count), min(start + 2 * width, count)
            _merge(keys, places, side, start, middle, stop)
            start = stop
        side, width = 1 - side, 2 * width
    return side


def _merge(keys: Any, places: Any, side: Any, start: Any, middle: Any, stop: Any) -> None:
    """From both ends at once, and with no branch on the keys. The first run is no shorter."""
    i, j, last_i, last_j = start, middle, middle - 1, stop - 1
    for n in range(stop - middle):
        is_right = int(keys[side, j] < keys[side, i])
        _move(keys, places, side, j if is_right else i, 1 - side, start + n)
        i, j = i + 1 - is_right, j + is_right
        is_left = int(keys[side, last_j] < keys[side, last_i])
        _move(keys, places, side, last_i if is_left else last_j, 1 - side, stop - 1 - n)
        last_i, last_j = last_i - is_left, last_j - 1 + is_left
    for k in range(start + stop - middle, middle):
        is_right = int(j <= last_j and (i > last_i or keys[side, j] < keys[side, i]))
        _move(keys, places, side, j if is_right else i, 1 - side, k)
        i, j = i + 1 - is_right, j + is_right


def _move(keys: Any, places: Any, side: Any, i: Any, other: Any, k: Any) -> None:
    keys[other, k], places[other, k] = keys[side, i], places[side, i]


def _partition(keys: Any, low: Any, high: Any, pivot: Any, with_equals: Any) -> Any:
    """Moves the lesser keys to the front, with no branch on them, and gives their end."""
    end = low
    for i in range(low, high):
        key = keys[i]
        keys[i] = keys[end]
        keys[end] = key
        end += int(key <= pivot if with_equals else key < pivot)
    return end


def _split(keys: Any, low: Any, high: Any) -> Any:
    """Two places: the keys before, between and after are in order, and those between are equal."""
    third = (high - low) // 3
    place = low + ((high * 40503 + low) * 31 & 1023) * third // 1024  # which no pattern defeats
    first, last = keys[place], keys[place + 2 * third]
    pivot = max(min(first, last), min(max(first, last), keys[place + third]))
    end = _partition(keys, low, high, pivot, False)
    return end, end if end > low else _partition(keys, low, high, pivot, True)


def _quicksort(keys: Any, count: Any) -> None:
    """The longer part waits on the stack, which so stays short."""
    waiting, depth, low, high = np.empty((64, 2), np.int64), 0, 0, count
    while depth >= 0:
        if high - low > _SHORT:
            less, more = _split(keys, low, high)
            if less - low < high - more:
                waiting[depth, 0], waiting[depth, 1], high = more, high, less
            else:
                waiting[depth, 0], waiting[depth, 1], low = low, less, more
            depth += 1
            continue
        for i in range(low + 1, high):
            key = keys[i]
            for j in range(i, low, -1):  # an insertion that does not stop early, nor mispredict
                before = keys[j - 1]
                keys[j] = before if key < before else key
                key = key if key < before else before
            keys[low] = key
        depth -= 1
        if depth >= 0:
            low, high = int(waiting[depth, 0]), int(waiting[depth, 1])


def _sort(line: Any, out: Any) -> None:
    count = 0
    for i in range(len(line)):
        out[count] = key = line[i]
        count += int(key == key)
    if line.dtype.kind == "f":
        for i in range(count, len(line)):
            out[i] = np.nan
    _quicksort(out, count)


def _argsort(line: Any, out: Any) -> None:
    keys, places = np.empty((2, len(line)), line.dtype), np.empty((2, len(line)), np.int64)
    count = 0
    for i in range(len(line)):
        key = line[i]
        keys[0, count], places[0, count] = key, i
        count += int(key == key)
    side = _merge_sort(keys, places, count)
    for i in range(count):
        out[i] = places[side, i]
    if line.dtype.kind == "f" and count < len(line):
        for i in range(len(line)):
            if np.isnan(line[i]):
                out[count] = i
                count += 1


def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return each_line(_sort, a, axis, a.dtype)


def sort_in_place(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    lines = np.moveaxis(stored(a), axis, -1)
    pair_lines(_sort, lines, lines)


def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return each_line(_argsort, a, axis, np.int64)


def unique(ar: Any) -> Any:
    values, count = np.sort(ar, None), 0
    for i in range(len(values)):
        if count == 0 or _precedes(values[count - 1], values[i]):
            values[count] = values[i]
            count += 1
    return values[:count]


def _precedes(x: Any, y: Any) -> Any:
    return (x < y) | ((y != y) & (x == x))


def _search(a: Any, v: Any, is_right: Any) -> Any:
    low, count = 0, len(a)
    while count > 0:  # with no branch on the keys
        half = count >> 1
        key = a[low + half]
        is_after = not _precedes(v, key) if is_right else _precedes(key, v)
        low += (count - half) * int(is_after)
        count = half
    return np.int64(low)


def _search_each(a: Any, v: Any, is_right: Any, out: Any) -> None:
    for i in range(len(v)):
        if v.ndim == 1:
            out[i] = _search(a, v[i], is_right)
        else:
            _search_each(a, v[i], is_right, out[i])


def searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    if a.ndim != 1 or (side != "left" and side != "right"):
        refuse(
            "these arguments of searchsorted are not supported",
            'Pass one axis, and "left" or "right".',
        )
    return _searched(a, v, side == "right")


def _searched(a: Any, v: Any, is_right: Any) -> Any:
    if v.ndim == 0:
        return _search(a, np.result_type(v).type(v), is_right)
    places = np.empty(v.shape, np.int64)
    _search_each(a, v, is_right, places)
    return places


def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    is_rising = np.all(bins[:-1] <= bins[1:])
    require(is_rising or np.all(bins[:-1] >= bins[1:]), ValueError, "the bins are not in order")
    places = _searched(bins[:: 1 if is_rising else -1], x, not right)
    return np.where(is_rising, places, len(bins) - places)


def _select(keys: Any, rank: Any) -> Any:
    """Puts the key of this rank in its place, with none greater before it and none less after."""
    low, high = 0, len(keys)
    while low <= rank and high - low > 1:
        less, more = _split(keys, low, high)
        if rank < less:
            high = less
        else:
            low = more
    return keys[rank]


def _neighbours(a: Any, dtype: Any, rank: Any) -> Any:
    """The elements of this rank and the next, or NaNs if there is one."""
    keys = stored(a.ravel().astype(dtype))
    if len(keys) == 0 or np.isnan(keys).any():
        return dtype.type(np.nan), dtype.type(np.nan)
    lower = _select(keys, rank)
    return lower, np.min(keys[rank + 1 :]) if rank + 1 < len(keys) else lower


def _median(a: Any, dtype: Any, _: Any) -> Any:
    lower, upper = _neighbours(a, dtype, (a.size - 1) // 2)
    return lower if a.size % 2 else (lower + upper) / 2


def _quantile(a: Any, dtype: Any, q: Any) -> Any:
    require(a.size > 0, IndexError, "an empty array has no quantiles")
    place = (a.size - 1) * float(q)
    lower, upper = _neighbours(a, dtype, int(place))
    part, step = dtype.type(place - int(place)), upper - lower
    return upper - step * (1 - part) if part >= 0.5 else lower + step * part


def median(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return reduced(_median, a, axis, keepdims, inexact(a.dtype))


def quantile(a: Any, q: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    if q.ndim > 0:
        if q.ndim > 1 or axis is not None:
            refuse("several quantiles take no axis here", "Ask for one at a time.")
        found = np.empty(len(q))
        for i in range(len(q)):
            found[i] = np.quantile(a, np.float64(q[i]), keepdims=keepdims)
        return found
    require(0 <= q <= 1, ValueError, "quantiles must be in the range [0, 1]")
    return reduced(_quantile, a, axis, keepdims, np.result_type(inexact(a.dtype), q), q)


def percentile(a: Any, q: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.quantile(a, q / 100, axis, keepdims=keepdims)
