"""Runs the chunks of a batch on a Dask cluster, which runs a lost worker's chunks again."""

from __future__ import annotations

import contextlib
import functools
import logging
import pickle
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, Any, Generic

from polyopt.apps.batch.workers import Job, Pending, R, T
from polyopt.base.errors import DeviceError, InputError

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 2  # workers come and go
_LEAST_IN_FLIGHT = 8


def _dask() -> Any:
    try:
        import distributed
    except ImportError:
        raise DeviceError("a cluster needs Dask: pip install 'dask[distributed]'") from None
    return distributed


@contextlib.contextmanager
def connect(address: str) -> Iterator[Client]:
    """A client of the scheduler at that address, which keeps Dask's own logs off the terminal."""
    dask = _dask()
    if not address.strip():
        raise InputError("the scheduler's address is empty; give one such as tcp://HOST:8786")
    with contextlib.ExitStack() as stack:
        # Several of Dask's loggers have levels of their own, and Tornado's speak for it too.
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        try:
            client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            cause = str(error).partition("\n")[0]
            raise DeviceError(f"cannot reach a Dask scheduler at {address}: {cause}") from None
        stack.callback(client.close)
        yield client


class Cluster(Generic[T, R]):
    """The workers behind a client. Each unpickles the job once, and compiles for its own CPU."""

    def __init__(self, job: Job[T, R], client: Client, threads: int | None) -> None:
        self._dask = _dask()
        if not isinstance(client, self._dask.Client):
            raise InputError(f"client must be a distributed.Client, not {type(client).__name__}")
        self._client: Any = client
        self._threads = threads
        self._futures: set[Any] = set()
        self._worker_threads: int | None = None
        self._count_threads()
        # A task, because scattered data would be lost with the worker that held it.
        self._job = self._submit(pickle.loads, pickle.dumps(job))

    def capacity(self) -> int:
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self._count_threads()
        return max(_LEAST_IN_FLIGHT, 4 * (self._worker_threads or 0))

    def submit(self, records: Sequence[T], is_long: bool) -> Pending[R]:
        threads = self._threads if is_long else 1
        # As bytes, or Dask would search every record for tasks and keys.
        future = self._submit(_run_chunk, self._job, pickle.dumps(records), threads)
        return Pending(future.done, functools.partial(self._results, future, records))

    def close(self) -> None:
        while self._futures:
            self._futures.pop().release()

    def _count_threads(self) -> None:
        with self._connected():
            threads = sum(self._client.nthreads().values())
        if not threads and self._worker_threads != 0:
            when = "yet" if self._worker_threads is None else "left"
            warnings.warn(f"the cluster has no workers {when}; waiting for one", stacklevel=1)
        self._worker_threads, self._counted = threads, time.monotonic()

    def _submit(self, *call: object) -> Any:
        with self._connected(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self._client.submit(*call, pure=False)
        self._futures.add(future)
        return future

    def _results(self, future: Any, records: Sequence[T]) -> Sequence[R | InputError]:
        try:
            outcome: Sequence[R | InputError] | Exception = pickle.loads(self._wait_for(future))
        except self._dask.KilledWorker:
            outcome = self._by_halves(records)
        except ImportError as error:
            raise DeviceError(f"install the same polyopt on the whole cluster: {error}") from None
        self._futures.remove(future)
        future.release()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _wait_for(self, future: Any) -> bytes:
        patience: float = _RECOUNT_SECONDS
        while True:
            with self._connected(), contextlib.suppress(TimeoutError):
                outcome: bytes = future.result(timeout=patience)
                return outcome
            if future.done():  # so the time went on fetching it
                patience *= 2
            self._count_threads()

    def _by_halves(self, records: Sequence[T]) -> list[R | InputError]:
        """Find the record that kills workers, so that it does not take its neighbours with it."""
        if len(records) < 2:
            return [InputError("every worker that tried this record died") for _ in records]
        halves = records[: len(records) // 2], records[len(records) // 2 :]
        return [each for half in halves for each in self.submit(half, is_long=False).results()]

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, CancelledError | OSError) or self._client.status != "running":
                raise DeviceError("the connection to the Dask scheduler was lost") from error
            raise


def _run_chunk(job: Job[T, R], records: bytes, threads: int | None) -> bytes:
    threads = threads or _dask().get_worker().state.nthreads
    try:
        return pickle.dumps(job.run(pickle.loads(records), threads))
    except OSError as error:  # raised from here, it would pass for a lost connection
        return pickle.dumps(DeviceError(f"on the worker {_dask().get_worker().address}: {error}"))
