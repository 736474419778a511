"""Nests in which a special case of the compiler's meets a compound statement or a scalar."""

import math

import numpy as np
import pytest

import polyopt
from polyopt.nest import walk
from polyopt.nest.ir import If, Loop, Mode
from tests.partitions.harness import assert_agrees, scheduled


def warp(x, y):
    t = np.zeros((len(x), len(y)))
    for i in range(len(x)):
        for j in range(len(y)):
            cost = abs(x[i] - y[j])
            if i == 0 and j == 0:
                t[i, j] = cost
            elif i == 0:
                t[i, j] = cost + t[i, j - 1]
            elif j == 0:
                t[i, j] = cost + t[i - 1, j]
            else:
                t[i, j] = cost + min(t[i - 1, j], t[i, j - 1], t[i - 1, j - 1])
    return t[-1, -1]


def corner(w, d):
    n = len(w)
    for i in range(1, n):
        for j in range(1, n):
            if i == n - 1 and j == n - 1:
                down = w[0, 0]
                right = w[0, 1]
            else:
                down = w[i, j]
                right = w[i, j - 1]
            d[i, j] = max(d[i - 1, j] + down, d[i, j - 1] + right)


def ring(x, out):
    n = len(x)
    for j in range(n):
        if j == n - 1:
            a = x[j]
            b = x[0]
        else:
            a = x[j]
            b = x[j + 1]
        out[j + 1] = out[j] + a * b


def third_moment(x, y):
    last = x[0]
    total = 0
    for i in range(len(x)):
        last = x[i]
        for j in range(len(y)):
            d = last - y[j]
            total += d * d * d
    return total, last


def differences(x, out):
    prev = 0.0
    s = 0.0
    for i in range(len(x)):
        out[i] = x[i] - prev
        prev = x[i]
        if x[i] > 0:
            d = prev - 3
            s += d * d * d
    return s


def read_total(w, total, out):
    for i in range(len(w)):
        for j in range(len(w)):
            if w[i, j] > 0:
                if i == j:
                    total[i] += w[i, j]
                    out[i, j] = total[i]
                else:
                    out[i, j] = 0


def twin_updates(w, total, out):
    for i in range(len(w)):
        for j in range(len(w)):
            if w[i, j] > 0:
                if i == 0:
                    total[i] += w[i, j]
                else:
                    total[i] += w[i, j]
                    out[i, j] = total[i]


def live_store(x):
    keep = np.ones(len(x), np.int64)
    for i in range(len(x)):
        if i == 0 or x[i] < 3:
            keep[i] = 0
    count = 0
    for i in range(1, len(x)):
        count += keep[i]
    return count


def guarded_argmin(w, d, via):
    n = len(w)
    for i in range(n):
        for j in range(i, n):
            for k in range(n):
                if via[j, i] < 0:  # noqa: SIM102
                    if w[i, k] + w[k, j] < d[i, j]:
                        d[i, j] = w[i, k] + w[k, j]
                        via[i, j] = k


def numbers(*shape, dtype=np.int64):
    return np.random.default_rng(sum(shape)).integers(1, 9, shape).astype(dtype)


CASES = {
    warp: (numbers(41, dtype=float), numbers(37, dtype=float)),
    corner: (numbers(9, 9), np.zeros((9, 9), int)),
    ring: (numbers(9), np.zeros(10, int)),
    third_moment: (numbers(5), numbers(6)),
    differences: (numbers(9, dtype=float), np.zeros(9)),
    read_total: (numbers(9, 9), numbers(9), np.zeros((9, 9), int)),
    twin_updates: (numbers(9, 9), numbers(9), np.zeros((9, 9), int)),
    live_store: (numbers(19),),
    guarded_argmin: (numbers(9, 9), np.full((9, 9), 99), np.full((9, 9), -1)),
}


@pytest.mark.sample(9)
@pytest.mark.parametrize("layout", ["auto", "channels"])
@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_results_are_pythons(function, layout):
    assert_agrees(function, polyopt.kernel(function, layout=layout), CASES[function])


def test_time_warping_has_a_wavefront_and_lanes_that_test_no_border():
    loops = [n for n in walk.nodes(scheduled(warp, *CASES[warp]).nest.body) if isinstance(n, Loop)]
    (tiles,) = (each for each in loops if each.mode is Mode.THREADS)
    (lanes,) = (each for each in loops if each.mode is Mode.VECTOR)
    assert lanes in walk.nodes(tiles.body)
    assert not any(isinstance(node, If) for node in walk.nodes(lanes.body))


def poisson(rate, count):
    p = math.exp(-rate)
    for i in range(1, count + 1):
        p *= rate / i
    return p


def product(x):
    p = 1.0
    for i in range(len(x)):
        p *= x[i]
    return p


def test_a_running_product_of_floats_keeps_its_order():
    assert polyopt.kernel(poisson)(720.0, 720) == poisson(720.0, 720)
    assert polyopt.kernel(product)(np.array([2.0, 0.5] * 20000)) == 1.0


def banded(v, p, n, m):
    for b in range(len(v)):
        d = np.full((2 * max(n, m), n), 9, np.int64)
        for i in range(1, p[b]):
            for j in range(1, p[b]):
                d[i, j] = i - j
        v[b] = d[2, 1]


def test_a_region_writes_the_table_around_it_whose_shape_it_could_simplify():
    found, expected, p = np.zeros(4, np.int64), np.zeros(4, np.int64), np.array([300, 2, 90, 200])
    polyopt.kernel(banded)(found, p, 300, 200)
    banded(expected, p, 300, 200)
    assert found.tolist() == expected.tolist()
