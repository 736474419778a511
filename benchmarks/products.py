"""The textbook matrix product in C against NumPy's BLAS, on the same number of threads."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "2"  # read when NumPy is imported

import polyopt
from benchmarks.kernels import KERNELS
from benchmarks.timing import THREADS, milliseconds, print_table, race


def with_blas(m, n, p, alpha, beta, c, a, b):
    c *= beta
    c += alpha * (a @ b)


def main(n=1500):
    gemm = KERNELS["gemm"]
    contenders = {"BLAS": with_blas, "polyopt": polyopt.load(gemm.path).options(threads=THREADS)}
    race(contenders, lambda: gemm.arguments((n, n, n)), rounds=0)
    # BLAS is timed on the product alone, into an array that already exists.
    contenders["BLAS"] = lambda m, n, p, alpha, beta, c, a, b: a.dot(b, out=c)
    times = race(contenders, lambda: gemm.arguments((n, n, n)), rounds=11, tolerance=None)
    row = n, *map(milliseconds, times.values()), f"{times['BLAS'] / times['polyopt']:.2f}"
    print_table(("n", "BLAS", "polyopt", "Ratio"), [row])


if __name__ == "__main__":
    main()
