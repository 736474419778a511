"""The nests that the planner was tuned on, against hand-written C, compilers and BLAS."""

import numpy as np
from numba.extending import register_jitable
from scipy.linalg import blas, lapack

import polyopt
from benchmarks.compilers import BY_HAND, NUMBA, POLLY, c_compilers, jitted, yardstick
from benchmarks.figures import Figures
from benchmarks.kernels import KERNELS
from benchmarks.timing import ALL, THREADS, Tool, compare, copies, seconds
from tests.programs import intervals

BLAS = Tool("OpenBLAS", THREADS)
SEMIRINGS = {
    "float64 sum-product": (intervals.sum_product, np.float64, ["-ffast-math"]),
    "int32 max-plus": (intervals.max_plus, np.int32, ["-ffast-math", "-DMAXPLUS"]),
}
INTERVALS = [
    *("nussinov", "nussinov_by_partner", "matrix_chain", "matrix_chain_with_splits"),
    *("search_tree", "triangulation", "partition_function", "two_reductions"),
]


# BLAS is given transposes, which are in Fortran's order, so that it works in place.
def gemm(m, n, p, alpha, beta, c, a, b):
    blas.dgemm(alpha, b.T, a.T, beta, c.T, overwrite_c=True)


def symm(m, n, alpha, beta, c, s, b):
    blas.dsymm(alpha, s.T, b.T, beta, c.T, side=1, overwrite_c=True)


def syrk(n, p, alpha, beta, c, a):
    blas.dsyrk(alpha, a.T, beta, c.T, trans=1, overwrite_c=True)


def trmm(m, n, b, u):
    blas.dtrmm(1.0, u.T, b.T, side=1, lower=True, overwrite_b=True)


def trsm(m, n, b, l):
    blas.dtrsm(1.0, l.T, b.T, side=1, overwrite_b=True)


def cholesky(n, a):
    lapack.dpotrf(a.T, clean=False, overwrite_a=True)


def normal_product(m, n, y, t, a, x):
    t[:] = blas.dgemv(1.0, a.T, x, trans=1)
    y[:] = blas.dgemv(1.0, a.T, t)


def triangular_solve(n, x, l, b):
    x[:] = blas.dtrsv(l.T, b, trans=1)


ROUTINES = {
    each.__name__: each
    for each in (gemm, symm, syrk, trmm, trsm, cholesky, normal_product, triangular_solve)
}


def cyk(sizes):
    rows, shares, rng = {}, [], np.random.default_rng(1)
    for label, (nest, dtype, flags) in SEMIRINGS.items():
        contenders = {ALL: polyopt.kernel(nest, threads=THREADS)}
        contenders[BY_HAND] = yardstick("cyk.c", "blocked", *flags)
        for n in sizes:
            v = np.zeros((n + 1, n), dtype)
            v[1] = (
                rng.uniform(0.2499, 0.2501, n) if dtype is np.float64 else rng.integers(100, size=n)
            )
            rows[f"{label}, n = {n:,}"] = times = compare(contenders, copies((v, n)))
        peak = yardstick("cyk.c", "peak", *flags)
        limit = min(seconds(peak, v[1:], (n**3 - n) // 6) for _ in range(3))
        shares.append(f"{limit / times[ALL]:.0%} for {label}")
    yield Figures("De Smet's CYK nest", rows, "The CYK nest")
    yield f"At n = {n:,}, polyopt's share of the processor's peak is {' and '.join(shares)}."


def interval_row(name, n):
    function, make = intervals.CASES[name]
    arguments = make(n)
    contenders = {ALL: polyopt.kernel(function, threads=THREADS)}
    return compare(contenders | {NUMBA: jitted(function, arguments)}, copies(arguments))


def kernel_row(benchmark, small):
    contenders = {ALL: polyopt.load(benchmark.path).options(threads=THREADS)}
    contenders |= c_compilers(benchmark.build)
    if benchmark.name in ROUTINES:
        contenders[BLAS] = ROUTINES[benchmark.name]
    arguments = benchmark.arguments(benchmark.small if small else benchmark.large)
    return compare(contenders, copies(arguments), 3, 1e-4, may_be_wrong=[POLLY])


def run(small):
    yield from cyk([200] if small else [1000, 2000, 4000, 8000])
    register_jitable(intervals.distance)
    n = 100 if small else 1200
    rows = {f"`{name}`": interval_row(name, n) for name in INTERVALS}
    yield Figures(f"Interval recurrences, n = {n:,}", rows)

    rows = {name: kernel_row(benchmark, small) for name, benchmark in KERNELS.items()}
    compiled = {
        f"`{name}`": {tool: time for tool, time in times.items() if tool != BLAS}
        for name, times in rows.items()
    }
    title = f"{len(rows)} textbook kernels in C"
    yield Figures(title, compiled, title, folded=True)
    routines = {f"`{name}`": {by: rows[name][by] for by in (ALL, BLAS)} for name in ROUTINES}
    yield Figures("Those with a routine", routines, f"{len(routines)} of them that BLAS has")
