"""What is done to whole strings."""

from __future__ import annotations

from typing import Any

from polyopt.frontend.python.routines.intrinsics import require


def _is_at(text: Any, part: Any, start: Any) -> Any:
    """Where there is room for it."""
    for at in range(len(part)):  # noqa: SIM110
        if text[start + at] != part[at]:
            return False
    return True


def equal(text: Any, other: Any, /) -> Any:
    return len(text) == len(other) and _is_at(text, other, 0)


def less(text: Any, other: Any, /) -> Any:
    for at in range(min(len(text), len(other))):
        if text[at] != other[at]:
            return text[at] < other[at]
    return len(text) < len(other)


def startswith(text: Any, part: Any, /) -> Any:
    return len(text) >= len(part) and _is_at(text, part, 0)


def endswith(text: Any, part: Any, /) -> Any:
    return len(text) >= len(part) and _is_at(text, part, len(text) - len(part))


def find(text: Any, part: Any, start: Any = 0, /) -> Any:
    first = start if start >= 0 else max(start + len(text), 0)
    for at in range(first, len(text) - len(part) + 1):
        if _is_at(text, part, at):
            return at
    return -1


def contains(text: Any, part: Any, /) -> Any:
    return find(text, part, 0) >= 0


def index(text: Any, part: Any, start: Any = 0, /) -> Any:
    at = find(text, part, start)
    require(at >= 0, ValueError, "substring not found")
    return at


def count(text: Any, part: Any, /) -> Any:
    found = 0
    if len(part) == 1:  # no two can overlap, so they need not be found in order
        for at in range(len(text)):
            found += text[at] == part[0]
        return found
    free = 0
    for at in range(len(text) - len(part) + 1):
        if at >= free and _is_at(text, part, at):
            found, free = found + 1, at + len(part)
    return found
