"""Textbook kernels in C, with seeded arguments for each and a way to run a C compiler's build.

Each kernel is the function `NAME` in `NAME.c`, and leaves all its results in its arrays.
"""

import ctypes
import subprocess
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent
KERNELS = {}


@dataclass(frozen=True)
class Benchmark:
    """At the `large` sizes `gcc -O3 -march=native -ffast-math` takes about a second.

    Kernels that read their data only once or twice stop short of that, at about 1 GB.
    """

    name: str
    make: Callable
    small: tuple[int, ...]
    large: tuple[int, ...]
    stack: Callable | None = None  # the bytes of local arrays, if they outgrow the usual stack

    @property
    def path(self):
        return FOLDER / f"{self.name}.c"

    def arguments(self, sizes, seed=0):
        """Fresh arguments, in the function's order. The sizes always come first."""
        return (*sizes, *self.make(np.random.default_rng(seed), *sizes))

    def build(self, compiler="gcc", flags=("-O2",)):
        function = build(self.path, self.name, compiler, flags)
        if self.stack is None:
            return function
        return lambda *given: _on_stack(self.stack(*given), function, given)


def build(path, name, compiler="gcc", flags=("-O2",), returns=None):
    """A C function as a Python one. An int is passed as an int, and a float as a double."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "kernel.so"
        # Linked with -ffast-math, a library would flush denormals throughout this process.
        unit = Path(folder) / "kernel.o"
        linking = [flag for flag in flags if flag not in ("-ffast-math", "-Ofast")]
        subprocess.run([compiler, *flags, "-fPIC", "-c", path, "-o", unit], check=True)
        link = [compiler, "-w", "-shared", unit, *linking, "-lm", "-o", library]
        subprocess.run(link, check=True)
        function = getattr(ctypes.CDLL(library), name)
    function.restype = returns
    return lambda *arguments: function(*map(_foreign, arguments))


def _foreign(value):
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, np.generic):
        return np.ctypeslib.as_ctypes_type(value.dtype)(value.item())
    return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int(value)


def _on_stack(size, function, arguments):
    usual = threading.stack_size(((size >> 20) + 8) << 20)
    try:
        thread = threading.Thread(target=function, args=arguments)
        thread.start()
    finally:
        threading.stack_size(usual)
    thread.join()


def _kernel(small, large, stack=None):
    def register(make):
        KERNELS[make.__name__] = Benchmark(make.__name__, make, small, large, stack)
        return make

    return register


def _uniform(random, *shapes):
    """Positive arrays, so that sums do not cancel."""
    return [random.random(shape) for shape in shapes]


def _dominant(random, n):
    """A matrix whose diagonal outweighs the rest of its row and column."""
    matrix = random.random((n, n))
    matrix[np.diag_indices(n)] += 2 * n
    return matrix


def _letters(random, *lengths):
    return [random.integers(4, size=length, dtype=np.int8) for length in lengths]


def _table(*shape):
    return np.full(shape, 0, np.int32)  # unlike np.zeros, this pays for its pages at once


@_kernel((37, 41, 35), (1000, 1000, 1000))
def gemm(random, m, n, p):
    return 1.5, 0.75, *_uniform(random, (m, n), (m, p), (p, n))


@_kernel((37, 41, 35, 33), (760, 760, 760, 760))
def two_products(random, m, n, p, q):
    return _uniform(random, (m, q), (m, p), (m, n), (n, p), (p, q))


@_kernel((37,), (780,))
def three_products(random, n):
    return _uniform(random, *[(n, n)] * 7)


@_kernel((7, 11, 37), (230, 230, 230))
def mode_product(random, m, n, p):
    return _uniform(random, (m, n, p), (p, p))


@_kernel((37, 41), (900, 900))
def symm(random, m, n):
    return 1.5, 0.75, *_uniform(random, (m, n), (m, m), (m, n))


@_kernel((41, 37), (1300, 1300))
def syrk(random, n, p):
    return 1.5, 0.75, *_uniform(random, (n, n), (n, p))


@_kernel((41, 37), (1000, 1000))
def syr2k(random, n, p):
    return 1.5, 0.75, *_uniform(random, (n, n), (n, p), (n, p))


@_kernel((37, 41), (1100, 1100))
def trmm(random, m, n):
    return _uniform(random, (m, n), (m, m))


@_kernel((37, 41), (1200, 1200))
def trsm(random, m, n):
    return 1 + random.random((m, n)), _dominant(random, m)


@_kernel((67, 71), (11000, 11000))
def normal_product(random, m, n):
    return _uniform(random, n, m, (m, n), n)


@_kernel((67, 71), (11000, 11000))
def two_sided_product(random, m, n):
    return _uniform(random, m, n, (m, n), n, m)


@_kernel((67,), (8000,))
def summed_products(random, n):
    return 1.5, 0.75, *_uniform(random, n, (n, n), (n, n), n)


@_kernel((67,), (11000,))
def rank_two_update(random, n):
    return _uniform(random, (n, n), *[n] * 5)


def _observations(random, n, p):
    """Variables with a common factor, so that no covariance is near zero."""
    return random.random((n, p)) + random.random((n, 1))


@_kernel((41, 37), (1100, 1100))
def covariance(random, n, p):
    return *_uniform(random, (p, p), p), _observations(random, n, p)


@_kernel((41, 37), (1100, 1100))
def correlation(random, n, p):
    return random.random((p, p)), _observations(random, n, p)


@_kernel((67,), (1900,))
def cholesky(random, n):
    matrix = _dominant(random, n)
    return [matrix + matrix.T]


@_kernel((67,), (1900,))
def lu(random, n):
    return [_dominant(random, n)]


@_kernel((67,), (1500,))
def doolittle(random, n):
    return _dominant(random, n), random.random(n), 1 + random.random(n)


@_kernel((131,), (11000,))
def triangular_solve(random, n):
    return random.random(n), _dominant(random, n), 1 + random.random(n)


@_kernel((41, 37), (900, 800))
def gram_schmidt(random, m, n):
    return random.random((m, n)) + np.sqrt(m) * np.eye(m, n), random.random((n, n))


@_kernel((131,), (55000,))
def durbin(random, n):
    # A convex, falling sequence is an autocorrelation, and this one's predictor never underflows.
    r = 1 / (1 + np.arange(n + 1.0))
    r[0] += 1 + random.random()
    return random.random(n + 1), r


@_kernel((19, 131), (1200, 1000000))
def jacobi_1d(random, steps, n):
    return _uniform(random, n, n)


@_kernel((11, 37), (200, 2000))
def jacobi_2d(random, steps, n):
    return _uniform(random, (n, n), (n, n))


@_kernel((5, 19), (60, 200))
def jacobi_3d(random, steps, n):
    return 0.125, *_uniform(random, (n, n, n), (n, n, n))


@_kernel((19, 131), (500, 1000000))
def seidel_1d(random, steps, n):
    return _uniform(random, n, n)


@_kernel((11, 37), (50, 2000))
def seidel_2d(random, steps, n):
    return _uniform(random, (n, n))


@_kernel((5, 19), (30, 200))
def seidel_3d(random, steps, n):
    return _uniform(random, (n, n, n))


@_kernel((11, 35, 37), (160, 1400, 1400))
def fdtd(random, steps, m, n):
    return 0.5, *_uniform(random, (m, n), (m, n), (m, n), steps)


@_kernel((5, 37), (30, 1000))
def adi(random, steps, n):
    return 0.25, *_uniform(random, *[(n, n)] * 4)


@_kernel((37, 41), (8000, 8000))
def recursive_blur(random, m, n):
    return np.float32(0.5), random.random((m, n), np.float32)


@_kernel((67,), (1100,))
def floyd_warshall(random, n):
    lengths = random.integers(1, 10 * n, size=(n, n), dtype=np.int32)
    np.fill_diagonal(lengths, 0)
    return [lengths]


@_kernel((67,), (1800,))
def nussinov(random, n):
    return _table(n, n), *_letters(random, n)


@_kernel((67, 71), (10000, 10000))
def affine_gaps(random, m, n):
    return 3, 1, *(_table(m + 1, n + 1) for _ in "HEF"), *_letters(random, m, n)


@_kernel((67,), (1100,))
def general_gaps(random, n):
    gap = (2 + 3 * np.log1p(np.arange(n + 1))).astype(np.int32)
    return _table(n + 1, n + 1), gap, *_letters(random, n, n)


@_kernel((131, 139), (15000, 15000), stack=lambda m, n, *_: 4 * (m + 1) * (n + 1))
def edit_distance(random, m, n):
    return _table(1), *_letters(random, m, n)
