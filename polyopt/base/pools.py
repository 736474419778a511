"""A pool of threads that still takes work once the main thread has ended."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

R = TypeVar("R")


class Pool:
    """Python's own then refuses, even to be imported, so the work is done by whoever submits it."""

    def __init__(self, threads: int, name: str) -> None:
        self._executor: futures.Executor | None = None
        with contextlib.suppress(RuntimeError):
            self._executor = futures.ThreadPoolExecutor(threads, name)

    def submit(self, work: Callable[..., R], *arguments: object) -> futures.Future[R]:
        if self._executor:
            with contextlib.suppress(RuntimeError):
                return self._executor.submit(work, *arguments)
        finished: futures.Future[R] = futures.Future()
        try:
            finished.set_result(work(*arguments))
        except Exception as error:
            finished.set_exception(error)
        return finished

    def close(self) -> None:
        """Abandons the work that has not started, and waits for the rest."""
        if self._executor:
            self._executor.shutdown(cancel_futures=True)
