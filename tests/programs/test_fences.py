"""Nests whose guards keep subscripts in range, run on arrays that end at an unreadable page."""

import ctypes
import math
import mmap

import numpy as np
import pytest

import polyopt

FENCE = 1 << 20


def fenced(array):
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = mmap.mmap(-1, size + FENCE)
    end = ctypes.addressof(ctypes.c_char.from_buffer(memory)) + size
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(end), ctypes.c_size_t(FENCE), 0) == 0
    copy = np.frombuffer(memory, array.dtype, array.size, size - array.nbytes).reshape(array.shape)
    copy[...] = array
    return copy


def uniform(*shape):
    return np.random.default_rng(sum(shape)).random(shape)


def flag_rows(flags, x, n):
    for i in range(n):
        for j in range(n):
            if x[i, j] > 0.5 and i < len(flags):
                flags[i] = True


def flag_columns(flags, x, n):
    for i in range(n):
        for j in range(n):
            if x[i, j] > 0.5 and j < len(flags):
                flags[j] = True


def product_into_fewer_rows(c, a, b, n):
    for i in range(n):
        for j in range(n):
            for k in range(n):
                if a[i, k] > 0.5 and i < len(c):
                    c[i, j] += a[i, k] * b[k, j]


def product_of_next_row(c, a, b, x, n):
    for i in range(n):
        if x[i] > 0 and i + 1 < n:
            for j in range(n):
                for k in range(n):
                    c[i, j] += a[i + 1, k] * b[k, j]
        else:
            x[i] = 0


def one_lookup_under_two_guards(c, b, w, index, n):
    for i in range(n):
        for j in range(n):
            for k in range(n):
                near = w[index[i, k]] if k + 5 < j else 0.0
                c[i, j] += near * b[k, j] + (w[index[i, k]] if b[k, j] > 0.5 else 0.0)


def size_named_like_a_level(a, y, n, time):
    for i in range(1, n):
        for j in range(1, n):
            a[i, j] = a[i - 1, j] + a[i, j - 1]
    for i in range(time):
        y[i] = 1


def minima_of_nothing_but_nans(y, z, x, n):
    for i in range(n):
        ignoring, latest = np.nan, 0.0
        for j in range(n):
            ignoring = np.fmin(ignoring, x[i, j])
            latest = min(x[i, j], latest)
        y[i], z[i] = ignoring, latest


def difference_of_equal_squares(y, a, b):
    for i in range(len(y)):
        y[i] = math.sqrt(a[i] * a[i] - b[i] * b[i])


def three_sums_of_one_scalar(y, x, a, n):
    total = 0.0
    for i in range(n):
        total += x[i]
    for i in range(n):
        for j in range(n):
            total += a[i, j]
    y[0] = 1
    for i in range(n):
        total += x[i] * 2
    return total


def guard_that_could_be_packed(c, a, b, w, n):
    for i in range(n):
        for j in range(n):
            for k in range(n):
                c[i, j] += (w[k + i + j] if b[k, j] > 0.5 and k + j + n < len(w) else 1.0) * a[i, k]


SQUARE = uniform(9, 9)
CASES = {
    flag_rows: (np.zeros(4, bool), SQUARE, 9),
    flag_columns: (np.zeros(4, bool), SQUARE, 9),
    product_into_fewer_rows: (uniform(4, 9), SQUARE, SQUARE.T.copy(), 9),
    product_of_next_row: (SQUARE + 1, SQUARE + 2, SQUARE, uniform(9), 9),
    one_lookup_under_two_guards: (SQUARE + 1, SQUARE, uniform(9), (SQUARE * 9).astype(int), 9),
    guard_that_could_be_packed: (SQUARE + 1, SQUARE + 2, SQUARE, uniform(12), 9),
    size_named_like_a_level: (SQUARE, uniform(3), 9, 3),
    minima_of_nothing_but_nans: (uniform(9), uniform(9), SQUARE * np.nan, 9),
    difference_of_equal_squares: (uniform(40), uniform(40), uniform(40)),
    three_sums_of_one_scalar: (uniform(1), uniform(9), SQUARE, 9),
}


@pytest.mark.sample(6)
@pytest.mark.parametrize("layout", ["auto", "channels"])
@pytest.mark.parametrize("function", CASES)
def test_nothing_is_touched_beyond_the_fence(function, layout):
    ours, plain = (
        [copy(each) if isinstance(each, np.ndarray) else each for each in CASES[function]]
        for copy in (fenced, np.copy)
    )
    ours.append(polyopt.kernel(function, layout=layout)(*ours) or 0)
    plain.append(function(*plain) or 0)
    for got, expected in zip(ours, plain, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-12)


def test_a_substituted_subscript_is_still_checked():
    def shifted(y, a, x):
        for i in range(len(y)):
            at = 0
            if x[i] > 2:
                at = 1
            at, other = i + 5, at
            y[i] += a[at] + other

    with pytest.raises(IndexError, match="`a`"):
        polyopt.kernel(shifted)(uniform(9), fenced(uniform(9)), uniform(9))
