"""What a job asks of whatever runs its chunks, and the threads of this process, which do."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Generic, NamedTuple, Protocol, TypeVar

from polyopt.base.errors import InputError
from polyopt.base.pools import Pool

T = TypeVar("T")
R = TypeVar("R")
T_contra = TypeVar("T_contra", contravariant=True)
R_co = TypeVar("R_co", covariant=True)


class Job(Protocol[T_contra, R_co]):
    """What to do with each record. Several threads call it at once, and a cluster pickles it."""

    def cost(self, record: T_contra, /) -> float:
        """Roughly the seconds that the record takes on one core."""

    def run(self, records: Sequence[T_contra], threads: int, /) -> Sequence[R_co | InputError]:
        """For each record its result, or why it has none. Kernels are to use so many threads."""


class Pending(NamedTuple, Generic[R]):
    """The results of a chunk that has been handed over."""

    done: Callable[[], bool]
    results: Callable[[], Sequence[R | InputError]]


class Workers(Protocol[T_contra, R]):
    """Where chunks run."""

    def capacity(self) -> int:
        """How many chunks to keep in flight."""

    def submit(self, records: Sequence[T_contra], is_long: bool) -> Pending[R]: ...

    def close(self) -> None:
        """Abandon the chunks that have not started."""


class Threads(Generic[T, R]):
    """The threads of this process. Compiled code releases the GIL."""

    def __init__(
        self, job: Job[T, R], threads: int, watch: Callable[[T], AbstractContextManager[object]]
    ) -> None:
        self._job, self._threads, self._watch = job, threads, watch
        self._pool = Pool(threads, "polyopt-batch")
        self._capacity, self._process = 1, os.getpid()

    def capacity(self) -> int:
        return self._capacity

    def submit(self, records: Sequence[T], is_long: bool) -> Pending[R]:
        # Nothing may follow a long record until it is done, for it needs every core.
        self._capacity = 1 if is_long else 2 * self._threads + 1
        if is_long or self._is_forked():
            # It runs when its turn comes, on the caller's thread: the one that Ctrl-C can stop.
            return Pending(lambda: True, functools.partial(self._run_long, records))
        future = self._pool.submit(self._job.run, records, 1)
        return Pending(
            lambda: self._is_forked() or future.done(),
            lambda: self._run_long(records) if self._is_forked() else future.result(),
        )

    def close(self) -> None:
        if not self._is_forked():
            self._pool.close()

    def _is_forked(self) -> bool:
        """The pool's threads have then stayed behind in the parent."""
        return os.getpid() != self._process

    def _run_long(self, records: Sequence[T]) -> Sequence[R | InputError]:
        with self._watch(records[0]):
            return self._job.run(records, self._threads)
