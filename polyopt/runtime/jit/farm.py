"""Compiles many LLVM modules, in other processes if there is enough to do."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING

from polyopt.runtime import host
from polyopt.runtime.jit import backend

if TYPE_CHECKING:
    from concurrent.futures import Future

    from polyopt.runtime.jit.farmhands import Farmhands

# Compiling this much text takes a few times as long as starting a process.
_TEXT_FOR_ONE_PROCESS = 600_000


def object_codes(
    texts: Iterable[tuple[int, str]], triple: str, quick: bool = True
) -> Generator[tuple[int, bytes], None, None]:
    """The code of each numbered text, as it is finished. The texts may be made meanwhile.

    Only the `quick` passes, which are for bit programs, are ever shared among processes.
    """
    pending: dict[int, Future[bytes]] = {}
    hands: Farmhands | None = None
    threads, size = host.default_threads(), 0
    try:
        for number, text in texts:
            size += len(text)
            if size <= _TEXT_FOR_ONE_PROCESS or threads == 1 or not quick:
                yield number, backend.object_code(text, triple, quick)
                continue
            if hands is None:
                from polyopt.runtime.jit import farmhands

                hands = farmhands.Farmhands(threads)
            pending[number] = hands.submit(text, triple)
            for done in [at for at, future in pending.items() if future.done()]:
                yield done, pending.pop(done).result()
        for number, future in pending.items():
            yield number, future.result()
    finally:
        if hands is not None:
            hands.dismiss()
