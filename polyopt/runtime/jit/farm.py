"""Compiles many LLVM modules through the cache, in other processes if there is enough to do."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from polyopt.runtime import host, products
from polyopt.runtime.jit import backend

if TYPE_CHECKING:
    from concurrent.futures import Future

    from polyopt.runtime.jit.farmhands import Farmhands

# Compiling this much text takes a few times as long as starting a process.
_TEXT_FOR_ONE_PROCESS = 600_000


def object_codes(
    texts: Iterable[str], triple: str, tell: Callable[[int], object], quick: bool = True
) -> list[bytes]:
    """The texts may be made meanwhile. `tell` hears how many are finished.

    Only the `quick` passes, which are for bit programs, are ever shared among processes.
    """
    codes: dict[int, bytes] = {}
    pending: dict[int, tuple[str, Future[bytes]]] = {}
    hands: Farmhands | None = None
    threads, size = host.default_threads(), 0

    def finish(at: int, key: str, code: bytes) -> None:
        products.keep(key, code)
        codes[at] = code
        tell(len(codes))

    def collect(wait: bool) -> None:
        for at, (key, future) in list(pending.items()):
            if wait or future.done():
                finish(at, key, future.result())
                del pending[at]

    try:
        for at, text in enumerate(texts):
            key = hashlib.sha256(f"{triple} {quick} {text}".encode()).hexdigest()
            if (stored := products.recalled(key)) is not None:
                codes[at] = stored
                continue
            size += len(text)
            if size <= _TEXT_FOR_ONE_PROCESS or threads == 1 or not quick:
                finish(at, key, backend.object_code(text, triple, quick))
                continue
            if hands is None:
                from polyopt.runtime.jit import farmhands

                hands = farmhands.Farmhands(threads)
            pending[at] = key, hands.submit(text, triple)
            collect(wait=False)
        collect(wait=True)
    finally:
        if hands is not None:
            hands.dismiss()
    return [codes[at] for at in range(len(codes))]
