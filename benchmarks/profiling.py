"""A whole profile of a loop, against the same loop compiled and left serial."""

import numpy as np

import polyopt
from benchmarks.figures import Figures
from benchmarks.timing import ONE, Tool, compare


def scatter(x, p, y):
    for i in range(len(x)):
        y[p[i]] = x[i]


def histogram(x, p, y):
    for i in range(len(x)):
        y[p[i]] += x[i]


def triangular_solve(x, p, y):
    for row in range(len(x) // 8):
        total = x[row]
        for k in range(8 * row, 8 * row + 8):
            total -= 0.1 * x[k] * y[p[k] // 8]
        y[row] = total


def row(function, x, p, verdict):
    kernel = polyopt.kernel(function, layout="source", threads=1)
    found = kernel.profile(x, p, x.copy()).to_dict()["loops"][0]["verdict"]
    if found != verdict:
        raise SystemExit(f"{function.__name__} is {found}, and should be {verdict}")
    kernel(x, p, x.copy())
    contenders = {ONE: kernel.profile, Tool("The loop alone"): kernel}
    return compare(contenders, lambda: (x, p, x.copy()), tolerance=0)


def run(small):
    n, random = 10_000 if small else 1_000_000, np.random.default_rng(0)
    x, earlier = random.random(n), (random.random(n) * np.arange(n)).astype(np.int64)
    rows = {
        "A scatter by a permutation": row(scatter, x, random.permutation(n), "parallel"),
        "A histogram of 256 bins": row(histogram, x, random.integers(256, size=n), "reduction"),
        "A sparse triangular solve": row(triangular_solve, x, earlier, "sequential"),
    }
    yield Figures(f"Profiling {n:,} iterations", rows)
