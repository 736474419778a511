"""What the compiler has made, kept in the cache until the compiler changes.

A product goes by a `what`, whose `repr` must tell all that it depends on besides the compiler.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import Any, TypeVar

from polyopt.runtime import cache
from polyopt.runtime.identity import identity

T = TypeVar("T")


def remembered(
    what: object, build: Callable[[], T], is_current: Callable[[T], bool] = lambda _: True
) -> T:
    """`build()`, which has the compiler to itself, or what it gave before."""
    found: T | None = recalled(what)
    if found is None or not is_current(found):
        from polyopt.base.turns import COMPILER  # slow to import

        with COMPILER:
            found = build()
        keep(what, found)
    return found


def recalled(what: object) -> Any:
    """None on a miss. With `keep`, it serves products that are built several at a time."""
    stored = cache.load(_key(what))
    return None if stored is None else pickle.loads(stored)


def keep(what: object, product: object) -> None:
    cache.store(_key(what), pickle.dumps(product))


def _key(what: object) -> str:
    return ascii((identity(), what))
