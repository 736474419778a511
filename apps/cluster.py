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

from polyopt.apps.batch import Job, Pending, R, T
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
    logger = logging.getLogger("distributed")
    with contextlib.ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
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
        self._count_threads()
        if not self._worker_threads:
            warnings.warn("the cluster has no workers yet; waiting for one", stacklevel=2)
        # A task, because scattered data would be lost with the worker that held it.
        self._job = self._submit(pickle.loads, pickle.dumps(job))

    def capacity(self) -> int:
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self._count_threads()
        return max(_LEAST_IN_FLIGHT, 4 * self._worker_threads)

    def submit(self, records: Sequence[T], is_long: bool) -> Pending[R]:
        threads = self._threads if is_long else 1
        # As bytes, or Dask would search every record for tasks and keys.
        future = self._submit(_run_chunk, self._job, pickle.dumps(records), threads)
        return Pending(future.done, functools.partial(self._results, future, len(records)))

    def close(self) -> None:
        while self._futures:
            self._futures.pop().release()

    def _count_threads(self) -> None:
        with self._connected():
            self._worker_threads = sum(self._client.nthreads().values())
        self._counted = time.monotonic()

    def _submit(self, *call: object) -> Any:
        with self._connected(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self._client.submit(*call, pure=False)
        self._futures.add(future)
        return future

    def _results(self, future: Any, count: int) -> Sequence[R | InputError]:
        try:
            with self._connected():
                results: Sequence[R | InputError] = pickle.loads(future.result())
        except self._dask.KilledWorker:
            results = [InputError("every worker that tried this record's chunk died")] * count
        except ImportError as error:
            raise DeviceError(f"install the same polyopt on the whole cluster: {error}") from None
        self._futures.remove(future)
        future.release()
        return results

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
    return pickle.dumps(job.run(pickle.loads(records), threads))
