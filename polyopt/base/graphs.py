"""Walks graphs of values that are too deep for recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def closure(
    roots: Iterable[T], operands: Callable[[T], Iterable[T]], within: Callable[[T], bool]
) -> set[T]:
    """The roots and all that they use, stopping short of any value that is not `within`."""
    seen: set[T] = set()
    pending = list(roots)
    while pending:
        if (each := pending.pop()) not in seen and within(each):
            seen.add(each)
            pending += operands(each)
    return seen
