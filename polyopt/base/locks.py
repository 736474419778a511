"""Locks that a forked child never finds held by a thread that it does not have."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

_T = TypeVar("_T")

_locks: weakref.WeakSet[Any] = weakref.WeakSet()


def new_lock() -> threading.RLock:
    """What it guards must be usable at any moment, or else a fork must wait, as in `turns`."""
    _locks.add(lock := threading.RLock())
    return lock


def _free_orphans() -> None:
    for lock in _locks:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()  # as `logging` does with its own


os.register_at_fork(after_in_child=_free_orphans)


class cached_property(Generic[_T]):
    """As in `functools` from Python 3.12. Before that, all instances share a lock."""

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> _T:
        if instance is None:  # as `inspect` and `help` look at a class
            return cast(_T, self)
        found: _T = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return found
