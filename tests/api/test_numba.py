"""`polyopt.kernel` takes the place of Numba's decorators, and takes what they have made."""

import subprocess
import sys

import numpy as np
import pytest

import polyopt
from tests.frontend.python.harness import define

X = np.arange(5.0)
pytestmark = pytest.mark.filterwarnings("error")


def total(x):
    s = 0.0
    for i in range(len(x)):
        s += x[i]
    return s


@pytest.mark.parametrize(
    ("signature", "options"),
    [
        ((), {"cache": True, "nogil": True, "fastmath": {"reassoc"}, "parallel": True}),
        ((), {"nopython": True, "boundscheck": False, "inline": "always", "error_model": "python"}),
        (("f8(f4[:])",), {"locals": {}, "threads": 1}),
        ((["float64(float64[::1])", "float64(int32[:])"],), {}),
    ],
)
def test_options_that_change_no_result_are_accepted(signature, options):
    assert polyopt.kernel(*signature, **options)(total)(X) == 10


@pytest.mark.parametrize(
    ("signature", "options", "notice"),
    [
        ((), {"error_model": "numpy"}, "raises ZeroDivisionError"),
        ((), {"locals": {"s": "float32"}}, r"s = np.float32\(...\)"),
        (("f4(f4[:])",), {}, "converted to f4"),
    ],
)
def test_options_that_would_change_it_are_explained(signature, options, notice):
    with pytest.warns(polyopt.PolyoptWarning, match=notice) as caught:
        kernel = polyopt.kernel(*signature, **options)(total)
    assert caught[0].filename == __file__ and kernel(X) == 10


def test_no_fastmath_keeps_the_order_of_a_sum():
    x = np.random.default_rng(0).standard_normal(10_000)
    assert polyopt.kernel(fastmath=False)(total)(x) == total(x)
    assert "reassociate" not in repr(polyopt.kernel(fastmath=False, reassociate=True)(total))


def test_numbas_objects_stand_for_plain_ones():
    numba = pytest.importorskip("numba")
    text = """
        @numba.vectorize
        def square(v): return v * v
        @numba.extending.register_jitable
        def twice(v): return 2 * v
        @numba.njit
        def less(v): return v - 1
        @numba.njit(cache=False, parallel=True)
        def f(x, g, dtype):
            out = np.zeros(len(x), dtype)
            for i in numba.prange(len(x)):
                out[i] = g(twice(square(x[i]))) + numba.int32(0.5)
            return out
    """
    f = define(text, numba=numba)
    args = X, f.py_func.__globals__["less"], numba.float32
    assert polyopt.kernel(f).py_func is f.py_func
    np.testing.assert_array_equal(polyopt.kernel(f)(*args), np.float32(2 * X * X - 1), strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("bumped(x)", "the vectorized bumped takes only numbers"),
        ("numba.get_num_threads()", "numba.get_num_threads cannot be called"),
        ("np.random.rand()", "Draw the numbers before the call"),
    ],
)
def test_calls_that_numba_has(call, message):
    text = f"""
        @numba.vectorize
        def bumped(v):
            v += 1
            return v
        def f(x): return {call}
    """
    with pytest.raises(polyopt.SpecError, match=message):
        polyopt.kernel(define(text, numba=pytest.importorskip("numba")))(X.copy())


def test_signatures_as_objects():
    numba = pytest.importorskip("numba")
    for signature in numba.float64(numba.float32[:]), (numba.float64[:],), [(numba.int8[:, ::1],)]:
        assert polyopt.kernel(signature)(total)(X) == 10
    with pytest.warns(polyopt.PolyoptWarning, match="converted to float32"):
        polyopt.kernel(numba.njit("f4(f8[:])")(total))


def test_numba_is_never_imported():
    code = "import polyopt, sys; polyopt.kernel('f8(f8)', cache=True); exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
