"""The time of a whole profile of a million iterations, over that of the compiled serial loop.

python -m benchmarks.profiling
"""

import numpy as np

import polyopt
from benchmarks.timing import milliseconds, print_table, race

N = 1_000_000


def scatter(x, p, y):
    for i in range(len(x)):
        y[p[i]] = x[i]


def histogram(x, p, y):
    for i in range(len(x)):
        y[p[i]] += x[i]


def mark(x, p, y):
    for i in range(len(x)):
        y[p[i]] = 1.0


def inherit(x, p, y):
    for i in range(len(x)):
        y[i] = 0.5 * y[p[i]] + x[i]


def triangular_solve(x, p, y):
    for row in range(len(x) // 8):
        total = x[row]
        for k in range(8 * row, 8 * row + 8):
            total -= 0.1 * x[k] * y[p[k] // 8]
        y[row] = total


def product(x, p, y):
    for i in range(100):
        for k in range(100):
            for j in range(100):
                y[100 * i + j] += x[100 * i + k] * x[100 * k + j]


def triad(x, p, y):
    for i in range(len(x)):
        y[i] += 3.0 * x[i]


random = np.random.default_rng(0)
X, DISTINCT, ANY = random.random(N), random.permutation(N), random.integers(N, size=N)
EARLIER = (random.random(N) * np.arange(N)).astype(np.int64)
CASES = {
    "scatter by a permutation": (scatter, DISTINCT, "parallel"),
    "scatter in order": (scatter, np.arange(N), "parallel"),
    "scatter with collisions": (scatter, ANY, "sequential"),
    "histogram of 256 bins": (histogram, ANY % 256, "reduction"),
    "marking a million places": (mark, ANY, "commutative"),
    "marking 256 places": (mark, ANY % 256, "commutative"),
    "values passed down a tree": (inherit, EARLIER, "sequential"),
    "sparse triangular solve": (triangular_solve, EARLIER, "sequential"),
    "matrix product, 100 by 100": (product, ANY, "parallel"),
    "`y[i] += 3 * x[i]`": (triad, ANY, "parallel"),
}


def row(name, function, p, verdict):
    kernel = polyopt.kernel(function, layout="source", threads=1)
    found = kernel.profile(X, p, X.copy()).to_dict()["loops"][0]["verdict"]
    if found != verdict:
        raise SystemExit(f"{name} is {found}, and should be {verdict}")
    contenders = {"serial": kernel, "profile": kernel.profile}
    times = race(contenders, lambda: (X, p, X.copy()), tolerance=0)
    ratio = times["profile"] / times["serial"]
    return name, verdict, *map(milliseconds, times.values()), f"{ratio:.0f}"


if __name__ == "__main__":
    rows = (row(name, *case) for name, case in CASES.items())
    print_table(["Loop", "Verdict", "Serial", "Profile", "Ratio"], rows)
