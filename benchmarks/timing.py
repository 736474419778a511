"""Timing contenders side by side: each result is checked first, and the rounds are interleaved."""

import statistics
import time

import numpy as np

THREADS = 2


def race(contenders, make, rounds=7, rtol=1e-9):
    """Median seconds by name. All must leave their arguments as the first one does."""
    expected = None
    times = {name: [] for name in contenders}
    for name, run in contenders.items():
        arguments = make()
        run(*arguments)
        arrays = [each for each in arguments if isinstance(each, np.ndarray)]
        expected = expected or arrays
        for got, want in zip(arrays, expected, strict=True):
            exact = want.dtype.kind != "f"
            same = np.array_equal(got, want) if exact else np.allclose(got, want, rtol, 0)
            if not same:
                raise SystemExit(f"{name} disagrees with {next(iter(contenders))}")
    for _ in range(rounds):
        for name, run in contenders.items():
            times[name].append(seconds(run, *make()))
    return {name: statistics.median(each) for name, each in times.items()}


def seconds(run, *arguments):
    # Threads of the contender before may still be spinning.
    time.sleep(0.03)
    start = time.perf_counter()
    run(*arguments)
    return time.perf_counter() - start


def print_table(header, rows):
    print("| " + " | ".join(header) + " |")
    print("|" + " --- |" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def milliseconds(value):
    return f"{value * 1e3:.3g} ms" if value < 1 else f"{value:.3g} s"
