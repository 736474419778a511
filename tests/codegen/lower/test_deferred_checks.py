"""Range checks that are tested when their loop ends, and sums that gather in narrow lanes."""

import inspect

import numpy as np
import pytest

import polyopt
from tests.codegen.c import c_harness

CPUS = pytest.mark.parametrize(
    "cpu", [None, *(pytest.param(each, marks=pytest.mark.slow) for each in ("haswell", "x86-64"))]
)
LENGTH = 256 + 64 + 16 + 3  # several vectors at once, single ones, and a remainder


def dot(x, y):
    s = np.int64(0)
    for i in range(len(x)):
        s += x[i] * y[i]
    return s


def distance(x, y):
    s = np.int64(0)
    for i in range(len(x)):
        s += abs(x[i] - y[i])
    return s


def chosen_products(x, y, wanted, factor):
    s = np.int64(0)
    for i in range(len(x)):
        if wanted[i]:
            s += x[i] * y[i]
            s += factor * factor
    return s


def product(c, a, b):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def lower_product(c, a, b):
    for i in range(c.shape[0]):
        for j in range(i + 1):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def sums(x, y):
    plain = twice = np.int64(0)
    for i in range(len(x)):
        plain += x[i]
        twice += y[i]
        twice += y[i]
    return plain, twice


def raises(function, value, text):
    """The error names the value, and the line that has this text."""
    lines, first = inspect.getsourcelines(function)
    line = first + next(at for at, each in enumerate(lines) if text in each)
    return pytest.raises(OverflowError, match=rf":{line}: .*so {value} would wrap")


@pytest.mark.sample(2)
@CPUS
@pytest.mark.parametrize(
    ("dtype", "fitting", "wrapping"),
    [
        (np.uint8, [(15, 17)], [(16, 16), (255, 255)]),
        (np.int8, [(-16, 8), (127, 1)], [(-43, 3), (-128, -1)]),
        (np.int16, [(-256, 128), (217, 151)], [(-331, 99), (256, 128), (-32768, -32768)]),
        (np.uint16, [(255, 257)], [(256, 256), (65535, 65535)]),
    ],
)
def test_a_fault_in_any_lane(dtype, fitting, wrapping, cpu):
    kernel = polyopt.kernel(dot, cpu=cpu)
    for at in range(LENGTH):
        x, y = np.ones((2, LENGTH), dtype)
        for x[at], y[at] in fitting:
            assert kernel(x, y) == x.astype(np.int64) @ y
        for x[at], y[at] in wrapping:
            with raises(dot, int(x[at]) * int(y[at]), "s +="):
                kernel(x, y)


@CPUS
def test_the_inner_of_two_checks_is_reported(cpu):
    kernel = polyopt.kernel(distance, cpu=cpu)
    for at in (0, 300, LENGTH - 1):
        for pair, value in (((-30000, 30000), -60000), ((-32767, 1), 32768)):
            x, y = np.zeros((2, LENGTH), np.int16)
            x[at], y[at] = pair
            with raises(distance, value, "s +="):
                kernel(x, y)


@CPUS
def test_no_fault_from_lanes_that_are_masked_off(cpu):
    kernel = polyopt.kernel(chosen_products, cpu=cpu)
    small, large = np.int16(3), np.int16(200)
    for length in (0, 1, 17, LENGTH):
        wanted = np.arange(LENGTH + 64) % 3 == 0
        x = np.where(wanted, 5, 999).astype(np.int16)
        x[length:] = 999
        x, wanted = x[:length], wanted[:length]
        assert kernel(x, x, wanted, small) == 34 * wanted.sum()
        assert kernel(x, x, np.zeros_like(wanted), large) == 0
    with raises(chosen_products, 40000, "factor * factor"):
        kernel(x, x, wanted, large)


@CPUS
@pytest.mark.parametrize(
    ("dtype", "large"), [(np.int16, 200), pytest.param(np.uint8, 16, marks=pytest.mark.slow)]
)
def test_whole_and_partial_register_tiles(dtype, large, cpu):
    kernel = polyopt.kernel(product, layout="blocked", cpu=cpu)
    random = np.random.default_rng(0)
    for rows, depth, columns in ((70, 67, 131), (3, 2, 63), (64, 64, 64)):
        a, b = (random.integers(0, 2, s).astype(dtype) for s in ((rows, depth), (depth, columns)))
        for i, k, j in ((0, 0, 0), (rows - 1, depth - 1, columns - 1), (2, 1, 62)):
            x, y, c = a.copy(), b.copy(), np.zeros((rows, columns), np.int32)
            x[i, k] = y[k - 1, j] = large
            kernel(c, x, y)
            np.testing.assert_array_equal(c, x.astype(np.int32) @ y)
            y[k, j] = large
            with raises(product, large * large, "+="):
                kernel(c, x, y)


@CPUS
def test_no_fault_from_beyond_a_diagonal(cpu):
    kernel = polyopt.kernel(lower_product, layout="blocked", cpu=cpu)
    for i in (0, 62, 63, 64, 127, 128):
        a, b, c = (
            np.ones((130, 5), np.int16),
            np.ones((5, 130), np.int16),
            np.zeros((130, 130), int),
        )
        a[i, 2] = b[2, i + 1] = 200
        kernel(c, a, b)
        np.testing.assert_array_equal(c, np.tril(a.astype(int) @ b))
        b[2, i] = 200
        with raises(lower_product, 40000, "+="):
            kernel(c, a, b)


def test_a_value_that_fails_is_not_stored():
    def add(c, x, y):
        for i in range(len(c)):
            c[i] = x[i] + y[i]

    c, x = np.zeros(LENGTH, np.int32), np.ones(LENGTH, np.uint8)
    x[100] = 200
    with raises(add, 400, "c[i] ="):
        polyopt.kernel(add)(c, x, x)
    assert c[100] == 0


def test_a_value_that_fails_causes_no_other_error():
    def looked_up(table, x, offset):
        s = np.int64(0)
        for i in range(len(x)):
            s += table[x[i] * x[i] + offset]
        return s

    x = np.ones(LENGTH, np.int16)
    x[100] = 200
    with raises(looked_up, 40000, "s +="):
        polyopt.kernel(looked_up)(np.ones(9, np.int16), x, np.int64(1))


@CPUS
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
def test_narrow_sums_of_extreme_values(dtype, cpu):
    kernel = polyopt.kernel(sums, cpu=cpu)
    for value in (np.iinfo(dtype).min, np.iinfo(dtype).max):
        for length in (0, 5, LENGTH, 16384, 70001):
            x = np.full(length, value, dtype)
            assert kernel(x, x) == (length * value, 2 * length * value)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_in_emitted_c(dtype, tmp_path):
    x, result = np.full(40003, 15, dtype), np.zeros(1, np.int64)
    run = c_harness.load(polyopt.kernel(dot).emit("c", x, x), tmp_path)
    assert (run(x, x, result), result[0]) == (0, 225 * len(x))
    for at in (0, 16383, len(x) - 1):
        y = x.copy()
        y[at] = 200
        assert run(y, y, result) != 0


@pytest.mark.slow
def test_register_tiles_in_emitted_c(tmp_path):
    a, c = np.full((70, 70), 2, np.int16), np.zeros((70, 70), np.int32)
    run = c_harness.load(polyopt.kernel(product, layout="blocked").emit("c", c, a, a), tmp_path)
    assert run(c, a, a) == 0
    np.testing.assert_array_equal(c, 280)
    for at in (0, 69):
        b = a.copy()
        b[at, at] = 200
        assert run(c, b, b) != 0
