"""Timing calls that may take microseconds or may never end: back to back, in a child process."""

import math
import multiprocessing
import os
import resource
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import polyopt
from benchmarks.timing import agree, copies, timed

SPARE_BYTES = 6 << 30  # of address space, for the compilers, scratch and threads' stacks
_TOLERANCE = 1e-4
_BURST_SECONDS = 0.03
_ENOUGH_SECONDS = 0.5


class TrialError(Exception):
    """Why there is no time."""


class WrongResultError(TrialError):
    pass


class Timing(NamedTuple):
    first: float  # the call that compiles
    steady: float


def trial(contenders: Mapping[Any, Callable], arguments: Sequence, rounds: int) -> dict:
    """A `Timing` by name. All must return what the first does, and leave the same arrays."""
    expected, firsts = None, {}
    for name, run in contenders.items():
        working = copies(arguments)()
        result, firsts[name] = timed(run, *working)
        expected = expected or [result, *working]
        if not agree([result, *working], expected, _TOLERANCE):
            raise WrongResultError(f"{name} disagrees with {next(iter(contenders))}")
    written = [
        (now, before)
        for now, before in zip(working, arguments, strict=True)
        if isinstance(now, np.ndarray) and not np.array_equal(now, before)
    ]
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name in [name for name in times if sum(times[name]) < _ENOUGH_SECONDS]:
            times[name].append(timed(_burst, contenders[name], working, written)[0])
    return {name: Timing(firsts[name], statistics.median(times[name])) for name in contenders}


def _burst(run: Callable, working: Sequence, written: Sequence) -> float:
    """The median of calls with no sleep between, each of which starts from the same data."""
    times, end = [], time.perf_counter() + _BURST_SECONDS
    while not times or time.perf_counter() < end:
        for now, before in written:
            np.copyto(now, before)
        start = time.perf_counter()
        run(*working)
        times.append(time.perf_counter() - start)
    return statistics.median_low(times)


def guarded(job: Callable[[Sequence], Any], arguments: Sequence, seconds: float) -> Any:
    """What `job(arguments)` returns in a child process, with memory for three copies of them."""
    fork = multiprocessing.get_context("fork")
    reader, writer = fork.Pipe(duplex=False)
    child = fork.Process(target=lambda: writer.send(_outcome(job, arguments)))
    child.start()
    writer.close()
    try:
        if not reader.poll(seconds):
            raise TrialError(f"over {seconds:.0f} s")
        outcome = reader.recv()
    except EOFError:
        child.join()
        raise TrialError(f"died with status {child.exitcode}") from None
    finally:
        child.kill()
        child.join()
        reader.close()
    if isinstance(outcome, TrialError):
        raise outcome
    return outcome


def _outcome(job: Callable[[Sequence], Any], arguments: Sequence) -> Any:
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    limit = mapped + SPARE_BYTES + 3 * sum(getattr(each, "nbytes", 0) for each in arguments)
    hard = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (min(limit, hard if hard > 0 else math.inf), hard))
    try:
        return job(arguments)
    except TrialError as error:
        return error
    except MemoryError:
        return TrialError("out of memory")
    except Exception as error:
        text = error.message if isinstance(error, polyopt.SpecError) else str(error)
        return TrialError(f"{type(error).__name__}: {' '.join(text.split())[:200]}")
