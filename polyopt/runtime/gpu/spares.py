"""Memory and streams that one call leaves for the next, as a driver is slow to hand them out."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from polyopt.base.locks import new_lock

_Thing = TypeVar("_Thing")
_MOST_KEPT = 64


class Spares(Generic[_Thing]):
    """Keeps things whose sizes add up to at most `limit`, and frees the oldest first."""

    def __init__(self, free: Callable[[_Thing], None], limit: int) -> None:
        self._free, self._limit = free, limit
        self._kept: list[tuple[int, _Thing]] = []
        # A finaliser may give something back in the middle of any of these methods.
        self._lock = new_lock()

    @property
    def total(self) -> int:
        return sum(size for size, _ in self._kept[:])

    def take(self, size: int) -> tuple[int, _Thing] | None:
        """The smallest that is large enough, if it is less than twice that, with its size."""
        with self._lock:
            fitting = [each for each in self._kept[::-1] if size <= each[0] < 2 * size]
            best = min(fitting, key=lambda each: each[0], default=None)
            return best if self._withdraw(best) else None

    def keep(self, size: int, thing: _Thing) -> None:
        """Nothing may be using it."""
        if size > self._limit:
            return self._free(thing)
        self._kept.append((size, thing))
        return self.trim(self._limit)

    def trim(self, limit: int = 0) -> None:
        with self._lock:
            while self.total > limit or len(self._kept) > _MOST_KEPT:
                self._free(self._kept.pop(0)[1])

    def _withdraw(self, entry: tuple[int, _Thing] | None) -> bool:
        at = next((at for at, each in enumerate(self._kept) if each is entry), None)
        return at is not None and self._kept.pop(at) is entry
