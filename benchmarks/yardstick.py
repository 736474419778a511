"""De Smet's nest against hand-written C kernels, which are built from the file that is given."""

import argparse
import ctypes
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import polyopt
from benchmarks.timing import THREADS, milliseconds, print_table, race, seconds
from tests.programs.intervals import max_plus, sum_product

SEMIRINGS = {
    "float64 sum-product": (sum_product, np.float64),
    "int32 max-plus": (max_plus, np.int32),
}


def build(source, dtype, cpu=None, compiler="clang-19"):
    os.environ.update(OMP_NUM_THREADS=str(THREADS), KMP_BLOCKTIME="10")
    flags = ["-O3", f"-march={cpu or 'native'}", "-mprefer-vector-width=512", "-ffast-math"]
    flags += ["-fopenmp", "-shared", "-fPIC", *(["-DMAXPLUS"] if dtype is np.int32 else [])]
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "cyk.so"
        subprocess.run([compiler, *flags, source, "-o", library], check=True)
        return ctypes.CDLL(library)


def kernel_of(library, name):
    return lambda v, n: library[name](ctypes.c_void_p(v.ctypes.data), ctypes.c_long(n))


def table(n, dtype):
    v = np.full((n + 1, n), 0, dtype)
    rng = np.random.default_rng(1)
    v[1] = rng.uniform(0.2499, 0.2501, n) if dtype is np.float64 else rng.integers(0, 100, n)
    return v, n


def updates(n):
    return (n**3 - n) // 6


def rows(source, sizes, layouts, cpu):
    for label, (nest, dtype) in SEMIRINGS.items():
        library = build(source, dtype, cpu)
        for n in sizes:
            v, _ = table(n, dtype)
            peak = min(seconds(kernel_of(library, "peak"), v[1:], updates(n)) for _ in range(3))
            for layout in layouts:
                ours = polyopt.kernel(nest, layout=layout, threads=THREADS, cpu=cpu)
                contenders = {"C": kernel_of(library, layout), "polyopt": ours}
                time = race(
                    contenders, lambda n=n, dtype=dtype: table(n, dtype), 9 if n < 5000 else 3
                )
                yield (
                    *(label, n, layout),
                    *map(milliseconds, time.values()),
                    f"{time['C'] / time['polyopt']:.2f}",
                    f"{updates(n) / time['polyopt'] / 1e9:.0f}",
                    f"{peak / time['polyopt']:.0%}",
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a C file with `channels`, `blocked` and `peak`")
    parser.add_argument("--sizes", type=int, nargs="+", default=[2000])
    parser.add_argument("--layouts", nargs="+", default=["blocked", "channels"])
    parser.add_argument("--cpu")
    given = parser.parse_args()
    header = ("Work", "n", "Layout", "By hand", "polyopt", "Ratio", "10⁹ updates/s", "Of peak")
    print_table(header, rows(given.source, given.sizes, given.layouts, given.cpu))


if __name__ == "__main__":
    main()
