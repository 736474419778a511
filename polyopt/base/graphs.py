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


def components(nodes: Iterable[T], edges: Iterable[tuple[T, T]]) -> list[set[T]]:
    """The strongly connected parts, none before one that leads to it, and else by first nodes.

    NetworkX has this, but takes longer to import than most nests take to plan.
    """
    after: dict[T, set[T]] = {node: set() for node in nodes}
    before: dict[T, set[T]] = {node: set() for node in after}
    for source, sink in edges:
        after[source].add(sink)
        before[sink].add(source)
    parts: list[set[T]] = []
    left = set(after)
    for node in after:
        if node in left:
            reached = closure([node], after.__getitem__, left.__contains__)
            parts.append(closure([node], before.__getitem__, reached.__contains__))
            left -= parts[-1]
    waiting = [(part, set().union(*map(before.__getitem__, part)) - part) for part in parts]
    ordered: list[set[T]] = []
    done: set[T] = set()
    while waiting:
        ready = next(at for at, (_, needs) in enumerate(waiting) if needs <= done)
        ordered.append(waiting.pop(ready)[0])
        done |= ordered[-1]
    return ordered
