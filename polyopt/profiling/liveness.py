"""Compares what two runs left behind: their live-out values, and nothing that died on the way."""

from __future__ import annotations

import math
from collections import Counter, OrderedDict, deque
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

_LOOSEST = 1e-3


class Difference(NamedTuple):
    name: str
    subscripts: tuple[Any, ...]
    expected: object
    found: object

    def __str__(self) -> str:
        where = f"[{', '.join(map(repr, self.subscripts))}]" if self.subscripts else ""
        found, expected = (_brief(each) for each in (self.found, self.expected))
        return f"`{self.name}{where}` is {found} and not {expected}"


def first_difference(
    expected: Mapping[str, object],
    found: Mapping[str, object],
    terms: int,
    origins: Mapping[int, int] = {},
) -> Difference | None:
    """Floats may differ by the rounding of a sum of so many terms.

    `origins` takes the identity of each copied object to that of its original.
    """
    seen: set[tuple[int, int]] = set()

    def known(value: Any) -> Any:
        """What stands for a value that equals only itself, or for a set of such."""
        if isinstance(value, set | frozenset):
            return frozenset(Counter(map(known, value)).items())
        if isinstance(value, tuple):
            return tuple(map(known, value))
        if value is None or _has_equality(value):
            return value
        return f"<{type(value).__name__} {origins.get(id(value), 'made in the run')}>"

    def parts(value: object) -> Mapping[Any, object] | None:
        own = _parts(value)
        return own and {known(key): each for key, each in own.items()}

    def compare(name: str, at: tuple[Any, ...], a: Any, b: Any) -> Iterator[Difference]:
        if isinstance(a, np.ndarray) and np.shape(b) == a.shape and a.dtype != object:
            if (wrong := _wrong(a, np.asarray(b), terms)).any():
                first = tuple(map(int, np.unravel_index(wrong.argmax(), a.shape)))
                yield Difference(name, (*at, *first), a[first], b[first])
        elif isinstance(a, float | np.floating) and isinstance(b, float | np.floating):
            if _wrong(np.array([a]), np.array([b]), terms).any():
                yield Difference(name, at, a, b)
        elif (mine := parts(a)) is None or (theirs := parts(b)) is None:
            if np.any(known(a) != known(b)):
                yield Difference(name, at, a, b)
        elif mine.keys() != theirs.keys():
            yield Difference(name, at, a, b)
        elif (id(a), id(b)) not in seen:
            seen.add((id(a), id(b)))
            pending.extend((name, (*at, key), mine[key], theirs[key]) for key in mine)

    # A linked structure may be deeper than Python's stack.
    pending: deque[tuple[str, tuple[Any, ...], object, object]]
    pending = deque((name, (), value, found.get(name)) for name, value in expected.items())
    while pending:
        if difference := next(compare(*pending.popleft()), None):
            return difference
    return None


def _has_equality(value: object) -> bool:
    return any("__eq__" in vars(each) for each in type(value).__mro__[:-1])


def _parts(value: object) -> Mapping[Any, object] | None:
    if isinstance(value, OrderedDict):
        return dict(enumerate(value.items()))
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple | deque):
        return dict(enumerate(value))
    if isinstance(value, np.ndarray) and value.dtype == object:
        return dict(enumerate(value.flat))
    if isinstance(value, set | frozenset) or callable(value):
        return None
    slots = getattr(type(value), "__slots__", ())
    return getattr(value, "__dict__", None) or {x: getattr(value, x, None) for x in slots} or None


def _wrong(expected: Any, found: Any, terms: int) -> Any:
    wrong = np.asarray(expected != found)
    if expected.dtype.kind in "fc" and wrong.any():
        rounding = min(64 * math.sqrt(terms) * float(np.finfo(expected.dtype).eps), _LOOSEST)
        with np.errstate(all="ignore"):
            wrong &= ~np.isclose(found, expected, rounding, 0, equal_nan=True)
    return wrong


def _brief(value: object) -> str:
    text = str(value) if isinstance(value, np.generic) else repr(value)
    return text if len(text) <= 40 else f"{text[:37]}..."
