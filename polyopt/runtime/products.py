"""What the compiler has made, kept in the cache until the compiler changes."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import TypeVar

from polyopt.runtime import cache
from polyopt.runtime.identity import identity

T = TypeVar("T")


def remembered(what: object, build: Callable[[], T]) -> T:
    """`build()`, or what it gave before. The `repr` of `what` must tell all that it depends on."""
    key = ascii((identity(), what))
    if (stored := cache.load(key)) is not None:
        found: T = pickle.loads(stored)
        return found
    from polyopt.base.turns import COMPILER  # slow to import

    with COMPILER:
        built = build()
    cache.store(key, pickle.dumps(built))
    return built
