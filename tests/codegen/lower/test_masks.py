"""Attempts on what lowering assumes of masks, guards and stores, on arrays that end at a fence."""

import ctypes
import math
import mmap

import numpy as np
import pytest

import polyopt
from tests.programs.test_fences import fenced, uniform


def column_sums_or_counts(y, z, a):
    for j in range(a.shape[1]):
        for k in range(len(a)):
            if a[k, j] > 0.5 and j < len(y):
                y[j] += a[k, j]
            else:
                z[j] += 1


def row_minima_or_counts(y, z, a):
    for j in range(len(a)):
        for k in range(a.shape[1]):
            if a[j, k] > 0.5 and j < len(y):
                y[j] = min(a[j, k], y[j])
            else:
                z[j] += 1


def guard_that_is_skipped(y, a, b, c, x):
    for i in range(len(y)):
        if a[i] > 0:
            if b[i] > 0 and (math.sqrt(c[0]) > 0 and i < len(x)):
                y[i] = x[i]
            else:
                y[i] = 2


def scalars_under_masks(y, a, x):
    total = 0
    for i in range(len(y) - 1, -1, -1):
        t, wanted = 1.0, a[i] > 0.3
        if wanted:
            wanted = a[i] > 0.6
            t = x[i - 30] if i >= 30 else 5.0
            total += 1 if wanted else 0
        elif i % 3 == 0:
            t = -t
        y[i] = t + wanted
    return total


def one_address_in_all_lanes(y, last, a, x):
    for i in range(len(y)):
        y[i] = a[i] + 1
        if i == len(x) and a[i] > 0:
            last[0] += x[i - 1]


def lookups_under_masks(y, index, x, a):
    for i in range(len(y)):
        if 0 <= index[i] < len(x) and a[i] > 0.2:
            y[i] = x[index[i]] + 7 // (int(index[i]) + 1)


SQUARE, ROW = uniform(60, 60), uniform(67)
# After the first vectors, no element is positive in both.
EVEN, ODD = (((np.arange(200) < 16) | (np.arange(200) % 2 == rest)) * 1.0 for rest in (0, 1))
CASES = {
    column_sums_or_counts: (uniform(5), np.zeros(60), SQUARE),
    row_minima_or_counts: (uniform(5), np.zeros(60), SQUARE),
    guard_that_is_skipped: (np.zeros(200), EVEN, ODD, np.ones(1), uniform(40)),
    scalars_under_masks: (np.zeros(67), ROW, uniform(37)),
    one_address_in_all_lanes: (np.zeros(67), np.ones(1), ROW, uniform(21)),
    lookups_under_masks: (np.zeros(67), np.arange(67) % 9 * 4 - 1, uniform(9), ROW),
}


@pytest.mark.parametrize(
    "cpu", [None, *(pytest.param(each, marks=pytest.mark.slow) for each in ("haswell", "x86-64"))]
)
@pytest.mark.parametrize("function", CASES)
def test_only_what_python_touches(function, cpu):
    ours, plain = ([*map(copy, CASES[function])] for copy in (fenced, np.copy))
    assert polyopt.kernel(function, cpu=cpu)(*ours) == function(*plain)
    for got, expected in zip(ours, plain, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-12)


def test_a_store_that_the_source_skips_is_not_made():
    """Another thread may own that element. Here it is on a page that cannot be written."""

    def running_total_of_own(y, owner, x):
        total = 0.0
        for i in range(len(y)):
            total = total * 0.5 + x[i]
            if owner[i] == 1:
                y[i] = total

    half = mmap.PAGESIZE // 8
    y, expected = fenced(np.zeros(2 * half)), np.zeros(2 * half)
    second = ctypes.c_void_p(y[half:].ctypes.data)
    assert ctypes.CDLL(None).mprotect(second, ctypes.c_size_t(mmap.PAGESIZE), mmap.PROT_READ) == 0
    given = (np.arange(2 * half) < half) * (np.arange(2 * half) % 3), uniform(2 * half)
    polyopt.kernel(running_total_of_own)(y, *given)
    running_total_of_own(expected, *given)
    np.testing.assert_array_equal(y, expected)
