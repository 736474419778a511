"""Timing contenders side by side: each result is checked first, and the rounds are interleaved."""

import functools
import math
import os
import platform
import statistics
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

import polyopt

THREADS = 2
POLYOPT = [sys.executable, "-m", "polyopt"]

Times = dict[Any, float | str]  # seconds, or why there are none


class Tool(NamedTuple):
    name: str
    threads: int = 1

    def __str__(self) -> str:
        return f"{self.name} ({self.threads})"


ONE, ALL = OURS = Tool("polyopt", 1), Tool("polyopt", THREADS)


def machine() -> str:
    model = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
    model = model.partition(":")[2].strip()
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model or platform.machine()} "
        f"(`{llvm.get_host_cpu_name()}`), with polyopt {polyopt.__version__}, "
        f"LLVM {llvm.llvm_version_info[0]} and Python {platform.python_version()}."
    )


def ours(run: Callable) -> dict[Tool, Callable]:
    """A function that takes `threads`, as a contender on one thread and another on all."""
    return {tool: functools.partial(run, threads=tool.threads) for tool in OURS}


def our_kernels(kernel: Any) -> dict[Tool, Callable]:
    return {tool: kernel.options(threads=tool.threads) for tool in OURS}


def race(
    contenders: Mapping[Any, Callable],
    make: Callable[[], Sequence] = tuple,
    rounds: int = 5,
    tolerance: float = 1e-9,
    *,
    answers: Mapping[Any, Callable] | None = None,
    may_be_wrong: Collection = (),
    budget: float = math.inf,
) -> Times:
    """Median seconds by name, on arguments from `make`.

    Unless `tolerance` is 0, all must first return what the first one does, and leave the same
    arrays behind. `answers` puts a contender's result into the common form, outside the timing.
    Rounds stop for one that has spent `budget` seconds, and a peer whose first run took as long
    is timed by that run. Ours never is, for its first run compiles.
    """
    expected, times, spent, missing = None, {}, {}, {}
    for name, run in contenders.items():
        arguments = make()
        try:
            result, first = timed(run, *arguments)
        except subprocess.TimeoutExpired as error:
            missing[name] = f"over {error.timeout:.0f} s"
            continue
        if answers and name in answers:
            result = answers[name](result)
        outcome = [result, *(each for each in arguments if isinstance(each, np.ndarray))]
        expected = expected or outcome
        if tolerance and not agree(outcome, expected, tolerance):
            if name not in may_be_wrong:
                raise SystemExit(f"{name} disagrees with {next(iter(contenders))}")
            missing[name] = "differs"
        elif not rounds or (first > budget and name not in OURS):
            times[name], spent[name] = [first], math.inf
        else:
            times[name], spent[name] = [], 0.0
    for _ in range(rounds):
        for name in [name for name in times if spent[name] < budget]:
            start = time.perf_counter()
            times[name].append(timed(contenders[name], *make())[1])
            spent[name] += time.perf_counter() - start
    return {name: missing.get(name) or statistics.median(times[name]) for name in contenders}


compare = functools.partial(race, budget=0.5)


def agree(got: Any, expected: Any, tolerance: float) -> bool:
    if isinstance(expected, list | tuple):
        return len(got) == len(expected) and all(
            agree(*pair, tolerance) for pair in zip(got, expected, strict=True)
        )
    if not isinstance(expected, np.ndarray | np.floating | float):
        return got == expected
    if np.array_equal(got, expected, equal_nan=np.asarray(expected).dtype.kind == "f"):
        return True
    expected = np.asarray(expected)
    if expected.dtype.kind != "f" or np.shape(got) != expected.shape:
        return False
    # An element that is a difference of much larger ones has only their absolute accuracy.
    sample = np.nan_to_num(np.abs(expected.ravel()[::101]), posinf=0)
    floor = tolerance * np.median(sample[sample > 0]) if sample.any() else 0
    return np.allclose(got, expected, tolerance, floor)


def timed(run: Callable, *arguments: Any) -> tuple[Any, float]:
    # Threads of the contender before may still be spinning.
    time.sleep(0.02)
    start = time.perf_counter()
    return run(*arguments), time.perf_counter() - start


def seconds(run: Callable, *arguments: Any) -> float:
    return timed(run, *arguments)[1]


def copies(arguments: Sequence) -> Callable[[], list]:
    """A maker of copies, so that no contender pays for the first touch of its arguments' pages."""
    return lambda: [each.copy("K") if isinstance(each, np.ndarray) else each for each in arguments]


def drain(command: Sequence, checksum: bool = False) -> int:
    """Runs a command into a pipe, as some stop early for /dev/null."""
    crc = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=1 << 20) as process:
        while block := os.read(process.stdout.fileno(), 1 << 20):
            crc = zlib.crc32(block, crc) if checksum else 0
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return crc


def compare_commands(commands: Mapping[Tool, Sequence]) -> Times:
    """For commands that print much. The checksum of that is taken in a run of its own."""
    return compare(
        {tool: functools.partial(drain, each) for tool, each in commands.items()},
        answers={tool: lambda _, each=each: drain(each, True) for tool, each in commands.items()},
    )


def table(header: Sequence, rows: Iterable[Sequence]) -> str:
    lines = header, ["---"] * len(header), *rows
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def print_table(header: Sequence, rows: Iterable[Sequence]) -> None:
    print(table(header, rows), end="\n\n", flush=True)


def milliseconds(value: float) -> str:
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:.3g} s"
