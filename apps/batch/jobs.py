"""Runs a job over a stream of records, on threads or on a cluster, and keeps their order.

Short records go in chunks, each on one thread. A long record goes alone and gets all the threads.
"""

from __future__ import annotations

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, ParamSpec

from polyopt.apps.batch.cluster import Cluster
from polyopt.apps.batch.workers import Job, Pending, R, R_co, T, Threads, Workers
from polyopt.apps.io.live_input import Pause, with_pauses
from polyopt.base.errors import InputError
from polyopt.base.options import Options
from polyopt.runtime import host

if TYPE_CHECKING:
    from distributed import Client

    from polyopt.api.kernel import Kernel, OptionValues

P = ParamSpec("P")

# Enough work to hide the cost of handing it over, and little enough to wait for after Ctrl-C.
CHUNK_SECONDS = 0.02
_LEAST_SECONDS = 1e-5  # so that a chunk of trivial records is bounded too


class Kernels:
    """A job's kernels under the user's options, for whichever thread count a chunk is given."""

    def __init__(self, options: OptionValues) -> None:
        self._options = Options().updated(options)  # a bad one is refused before any record is read

    def get(self, kernel: Kernel[P, R], threads: int | None) -> Kernel[P, R]:
        made: Kernel[P, R] = _configured(kernel, self._options, threads)
        return made


@functools.lru_cache(128)
def _configured(kernel: Kernel[..., Any], options: Options, threads: int | None) -> Any:
    """Kept between jobs, as a new kernel's first call costs as much as twenty short records."""
    return kernel.options(**vars(replace(options, threads=threads)))


class Several(NamedTuple, Generic[R_co]):
    """Records that were read at once. To pass each between threads would cost more than reading."""

    records: Iterable[R_co]


def run_batch(
    job: Job[T, R],
    records: Iterable[T | InputError | Several[T]],
    *,
    threads: int | None = None,
    client: Client | None = None,
    live: bool = False,
    watch: Callable[[T], AbstractContextManager[object]] = contextlib.nullcontext,
) -> Generator[list[tuple[T, R | InputError] | InputError], None, None]:
    """Each record with its outcome, in order, a chunk at a time. Only a few chunks are held.

    An error among the records, which stands for one that could not be read, is passed on in its
    place. One that `records` raises is raised after the results before it. If `live`, the records
    are read on another thread, so that results still come while a pipe is silent. `watch`
    surrounds the work on each long record that runs in this process.
    """
    threads = Options().updated({"threads": threads}).threads
    workers: Workers[T, R]
    if client is None:
        workers = Threads(job, threads or host.default_threads(), watch)
    else:
        workers = Cluster(job, client, threads)

    flying: deque[tuple[_Chunk[T], Pending[R]]] = deque()
    with contextlib.closing(workers), contextlib.ExitStack() as stack:
        source = stack.enter_context(contextlib.closing(with_pauses(records))) if live else records
        failure = None
        for chunk in _chunks(job, _one_by_one(source)):
            failure = chunk.failure
            if chunk.entries:
                readable = [each for each in chunk.entries if not isinstance(each, InputError)]
                flying.append((chunk, workers.submit(readable, chunk.is_long)))
            while flying and (flying[0][1].done() or len(flying) >= workers.capacity()):
                yield _outcomes(*flying.popleft())
        while flying:
            yield _outcomes(*flying.popleft())
        if failure:
            raise failure


def results_of(
    job: Job[T, R],
    records: Iterable[T | InputError],
    *,
    threads: int | None = None,
    client: Client | None = None,
) -> Iterator[R | InputError]:
    """The outcomes of `run_batch` one by one, without their records."""
    with contextlib.closing(run_batch(job, records, threads=threads, client=client)) as chunks:
        for chunk in chunks:
            yield from (each if isinstance(each, InputError) else each[1] for each in chunk)


def checked(outcomes: Iterable[R | InputError], noun: str) -> Iterator[R]:
    """The results, up to the first error, which is raised with the index of its record."""
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, InputError):
            raise InputError(f"{noun} {index}: {outcome}")
        yield outcome


def attempt(function: Callable[..., R], *arguments: object) -> R | InputError:
    """The result, or else the error if it concerns this record alone."""
    try:
        return function(*arguments)
    except InputError as error:
        return error.with_traceback(None)
    except MemoryError as error:
        return InputError(f"out of memory: {error}" if str(error) else "out of memory")


@dataclass
class _Chunk(Generic[T]):
    entries: list[T | InputError] = field(default_factory=list)
    seconds: float = 0.0
    failure: Exception | None = None  # what ended the input after these entries

    @property
    def is_long(self) -> bool:
        return len(self.entries) == 1 and self.seconds >= CHUNK_SECONDS


def _one_by_one(
    source: Iterable[T | InputError | Several[T] | Pause],
) -> Iterator[T | InputError | Pause]:
    for entry in source:
        if isinstance(entry, Several):
            yield from entry.records
        else:
            yield entry


def _chunks(job: Job[T, R], source: Iterable[T | InputError | Pause]) -> Iterator[_Chunk[T]]:
    chunk: _Chunk[T] = _Chunk()
    try:
        for entry in source:
            if not isinstance(entry, Pause):
                seconds = _LEAST_SECONDS + (0 if isinstance(entry, InputError) else job.cost(entry))
                if seconds >= CHUNK_SECONDS:
                    yield chunk
                    chunk = _Chunk()
                chunk.entries.append(entry)
                chunk.seconds += seconds
                if chunk.seconds < CHUNK_SECONDS:
                    continue
            yield chunk
            chunk = _Chunk()
    except Exception as error:
        chunk.failure = error
    yield chunk


def _outcomes(chunk: _Chunk[T], pending: Pending[R]) -> list[tuple[T, R | InputError] | InputError]:
    results = iter(pending.results())
    return [
        entry if isinstance(entry, InputError) else (entry, next(results))
        for entry in chunk.entries
    ]
