"""Timing contenders side by side: each result is checked first, and the rounds are interleaved."""

import statistics
import time

import numpy as np

THREADS = 2


def race(contenders, make, rounds=7, tolerance=1e-9, may_be_wrong=()):
    """Median seconds by name. All must first leave the same arrays behind as the first one does.

    One that `may_be_wrong` and does not is left out.
    """
    expected = None
    times = {name: [] for name in contenders}
    for name, run in contenders.items():
        arguments = make()
        first = seconds(run, *arguments)
        arrays = [each for each in arguments if isinstance(each, np.ndarray)]
        expected = expected or arrays
        if tolerance and not all(
            agree(*pair, tolerance) for pair in zip(arrays, expected, strict=True)
        ):
            if name not in may_be_wrong:
                raise SystemExit(f"{name} disagrees with {next(iter(contenders))}")
            del times[name]
        elif not rounds:
            times[name].append(first)
    for _ in range(rounds):
        for name, each in times.items():
            each.append(seconds(contenders[name], *make()))
    return {name: statistics.median(each) for name, each in times.items()}


def agree(got, expected, tolerance):
    if np.array_equal(got, expected) or expected.dtype.kind != "f":
        return np.array_equal(got, expected)
    # An element that is a difference of much larger ones has only their absolute accuracy.
    floor = tolerance * np.median(np.abs(expected.ravel()[::101]))
    return np.allclose(got, expected, tolerance, floor)


def seconds(run, *arguments):
    # Threads of the contender before may still be spinning.
    time.sleep(0.05)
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
