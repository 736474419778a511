"""What kernels return, by way of Python at the first call and of the native entry after it."""

import gc
import sys

import numpy as np
import pytest

from polyopt.base.errors import SpecError
from tests.api.calls.support import again, directly, kernel_of, spelt
from tests.frontend.python.harness import define, run

ROW = "def f(a, i):\n    return a[i]"
COUNTED = """
def f(x):
    out = np.zeros((x[0], x[1]), np.int16)
    for i in range(len(out)):
        for j in range(out.shape[1]):
            out[i, j] = 10 * i + j
    return out
"""


def table():
    return np.arange(20.0).reshape(4, 5)


def layout(array):
    return array.ctypes.data, array.shape, array.strides, array.dtype, array.flags.writeable


def both_ways(kernel, *args):
    """A negative subscript is for the careful variant, which Python is asked about."""
    is_usual = not any(isinstance(each, int) and each < 0 for each in args)
    return kernel(*args), directly(kernel, *args) if is_usual else kernel(*args)


@pytest.mark.parametrize("given", [table(), table().T, table()[::-1, ::2]])
@pytest.mark.parametrize("row", [0, 2, -1])
def test_a_row_of_an_argument_is_a_view_of_it(given, row):
    for found in both_ways(kernel_of(ROW), given, row):
        assert layout(found) == layout(given[row])


def test_a_row_that_is_not_there_is_an_error():
    assert isinstance(run(define(ROW), table(), 4, more=[(table(), -5), (table(), -4)]), IndexError)


def test_a_view_of_a_read_only_array_is_read_only():
    given = table()
    given.flags.writeable = False
    assert not any(each.flags.writeable for each in both_ways(kernel_of(ROW), given, 1))


def test_a_view_of_a_byte_swapped_array_is_of_the_array_itself():
    given = table().astype(">f8")
    assert layout(kernel_of(ROW)(given, 1)) == layout(given[1])


def test_a_view_keeps_its_array_and_then_lets_go():
    kernel, given = kernel_of(ROW), table().copy()
    count = sys.getrefcount(given)
    row = again(kernel, given, 1)
    assert row.base is given
    before = sys.getrefcount(given.dtype)
    for _ in range(100):
        row = kernel(given, 1)
    after = sys.getrefcount(given.dtype)
    assert after == before
    del row
    gc.collect()
    assert sys.getrefcount(given) == count


def test_results_that_share_memory_still_do():
    kernel = kernel_of("""
    def f(x):
        a, b = np.zeros((3, len(x))), np.zeros((x[0], 2))
        return a, (a[1], b[1]), b, b
    """)
    for a, (of_a, of_b), b, same in both_ways(kernel, np.array([3, 1])):
        of_a[1], of_b[0] = 5, 6
        assert a[1, 1] == 5 and b[1, 0] == 6 and same is b


@pytest.mark.parametrize("shape", [(3, 4), (0, 4), (2, 0), (900, 700)])
def test_an_array_of_a_shape_from_the_data(shape):
    kernel, x = kernel_of(COUNTED), np.array(shape)
    results = both_ways(kernel, x)
    kernel(x).fill(-1)  # it would spoil a result whose memory had been released
    for found in results:
        assert spelt(found) == spelt(
            (10 * np.arange(shape[0])[:, None] + range(shape[1])).astype("i2")
        )
        assert found.flags.c_contiguous and found.flags.writeable and found.flags.aligned


def test_nested_tuples_and_none():
    text = "def f(x):\n    return (x[0], (None, len(x), ())), x"
    x = np.ones(2)
    run(define(text), x)
    assert spelt(again(kernel_of(text), x)) == spelt(define(text)(x))


def test_check_compares_nested_results():
    kernel = kernel_of("def f(a):\n    return (a[0], (None, a[1, 1])), 2")
    assert str(kernel.check(table())) == "all 27 values are equal"


def test_a_gpu_returns_views():
    given = table()
    assert layout(kernel_of(ROW).options(target="cuda-sim")(given, 2)) == layout(given[2])


def test_emitted_c_refuses_views():
    with pytest.raises(SpecError, match="emitted C cannot return part of an array"):
        kernel_of(ROW).emit("c", table(), 1)


@pytest.mark.parametrize(
    "view",
    [
        "a[1:, 1:]",
        "a.T",
        "a[:n]",
        "a[::-1, n::2]",
        "a[:, n]",
        "a[None, n, ::-2]",
        "a[0].reshape(1, 5)",
    ],
)
def test_any_view_is_numpys(view):
    text, given = f"def f(a, n):\n    return {view}", table()
    kernel = kernel_of(text)
    for n in (2, -1, 0):
        wanted = define(text)(given, n)
        for found in both_ways(kernel, given, n):
            assert spelt(found) == spelt(wanted)
            assert not wanted.size or found.ctypes.data == wanted.ctypes.data
            assert found.flags.c_contiguous == wanted.flags.c_contiguous


def test_a_part_whose_length_the_data_decide():
    f = define("""
    def f(x):
        kept, count = np.empty(len(x)), 0
        for v in x:
            if v > 0:
                kept[count] = v
                count += 1
        return kept[:count], kept[:count] * 2
    """)
    run(f, np.array([1.0, -2, 3]), more=[(np.zeros(3),), (np.ones(3),), (np.ones(3),)])
