"""Gathers what a reader gives into lists, with its errors left in their places."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from polyopt.base.errors import InputError

T = TypeVar("T")


def gathered(
    read: Iterable[T | InputError], size: Callable[[T], int] = lambda _: 0, most: float = math.inf
) -> Iterator[list[T] | InputError]:
    """No list is empty, or larger than `most` unless it has one item. One that is full is given at
    once, and what came before an error is given before that is raised."""
    held: list[T] = []
    total = 0
    try:
        for each in read:
            if held and (isinstance(each, InputError) or total + size(each) > most):
                yield held
                held, total = [], 0
            if isinstance(each, InputError):
                yield each
                continue
            held.append(each)
            if (total := total + size(each)) >= most:
                yield held
                held, total = [], 0
    except InputError:
        if held:
            yield held
        raise
    if held:
        yield held
