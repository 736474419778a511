"""De Smet's nest across element types, small sizes and thread counts, and on a busy machine."""

import subprocess
import sys
import timeit

import numba
import numpy as np

import polyopt
from benchmarks.timing import THREADS, milliseconds, print_table, race, seconds
from benchmarks.yardstick import SEMIRINGS, table, updates
from tests.programs.intervals import log_chart, log_sum, max_plus


def any_all(v, n):
    for l in range(2, n + 1):
        for i in range(n - l + 1):
            for k in range(1, l):
                v[l, i] |= v[k, i] & v[l - k, i + k]


def small_table(n, dtype, high):
    v = np.full((n + 1, n), 0, dtype)
    v[1] = np.random.default_rng(1).integers(0, high, n)
    return v, n


def element_types(n):
    works = {
        "int32 max-plus": (max_plus, lambda: small_table(n, np.int32, 4)),
        "int16 max-plus": (max_plus, lambda: small_table(n, np.int16, 4)),
        "Boolean": (any_all, lambda: small_table(n, bool, 200)),
        "float64 log-sum-exp": (log_sum, lambda: log_chart(n)),
    }
    kernels = {label: polyopt.kernel(nest, threads=THREADS) for label, (nest, _) in works.items()}
    for label, (_, make) in works.items():
        kernels[label].check(make()[0][:, :80].copy(), 80)
    rounds = [
        [seconds(kernels[label], *make()) for label, (_, make) in works.items()] for _ in range(7)
    ]
    medians = np.median(rounds, axis=0)
    for label, time in zip(works, medians, strict=True):
        rate = f"{updates(n) / time / 1e9:.0f}"
        yield label, n, milliseconds(time), rate, f"{medians[0] / time:.2f}"


def small_sizes():
    for label, (nest, dtype) in SEMIRINGS.items():
        contenders = {"Numba": numba.njit(nest), "polyopt": polyopt.kernel(nest, threads=THREADS)}
        for n in (64, 256):
            race(contenders, lambda n=n, dtype=dtype: table(n, dtype), rounds=0)
            times = [per_call(run, table(n, dtype)[0], n) for run in contenders.values()]
            yield (
                label,
                n,
                *(f"{each * 1e6:.0f} µs" for each in times),
                f"{times[0] / times[1]:.1f}",
            )


def per_call(run, v, n):
    """The best of many calls in a row, each on a fresh copy that is made outside the timing."""
    work = v.copy()
    return min(
        timeit.repeat(lambda: run(work, n), lambda: np.copyto(work, v), number=1, repeat=300)
    )


def arithmetic_alone(y, steps):
    """A control that shares no data, and so shows what the machine itself gains from threads."""
    for i in range(len(y)):
        value = y[i]
        for _ in range(steps):
            value = value * 0.5 + 1
        y[i] = value


def thread_counts(n):
    works = {
        label: (nest, lambda d=dtype: table(n, d)) for label, (nest, dtype) in SEMIRINGS.items()
    }
    works["control: registers alone"] = arithmetic_alone, lambda: (np.ones(n), 1_000_000)
    for label, (nest, make) in works.items():
        counts = {count: polyopt.kernel(nest, threads=count) for count in (1, THREADS)}
        free = race(counts, make, rounds=11)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as hog:
            try:
                busy = race({THREADS: counts[THREADS]}, make)
            finally:
                hog.kill()
        yield label, n, f"{free[1] / free[THREADS]:.2f}", f"{busy[THREADS] / free[1]:.2f}"


def main():
    print_table(("Work", "n", "Time", "10⁹ updates/s", "Over int32"), element_types(4000))
    print_table(("Work", "n", "Numba", "polyopt", "Ratio"), small_sizes())
    header = (
        "Work",
        "n",
        "Gain from threads",
        "Time beside a busy process, over one free thread's",
    )
    print_table(header, thread_counts(4000))


if __name__ == "__main__":
    main()
