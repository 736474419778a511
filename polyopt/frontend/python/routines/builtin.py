"""Python's own functions of a sequence, which take its items one by one."""

from __future__ import annotations

import builtins
from typing import Any

from polyopt.base.errors import SpecError
from polyopt.frontend.python.routines.intrinsics import is_table, require, stored


def sum(items: Any, /, start: Any = 0) -> Any:
    if is_table(items):
        require(len(items) > 0, SpecError, "the sum of no rows is not an array: use .sum(axis=0)")
        rows = stored(start + items[0])
        for at in range(1, len(items)):
            rows += items[at]
        return rows
    total = start
    for item in items:
        total = total + item
    return total


def min(items: Any, /) -> Any:
    return _best(builtins.min, items)


def max(items: Any, /) -> Any:
    return _best(builtins.max, items)


def _best(pick: Any, items: Any) -> Any:
    require(len(items) > 0, ValueError, "an empty sequence has no least or greatest item")
    best = items[0]
    for item in items:
        best = pick(best, item)
    return best


def best_tuple(items: Any, is_max: Any) -> Any:
    best = items[0]
    for item in items[1:]:
        best = item if (item > best if is_max else item < best) else best
    return best


def any(items: Any, /) -> Any:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def all(items: Any, /) -> Any:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True
