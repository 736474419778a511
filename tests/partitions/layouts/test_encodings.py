"""Blocked log-sum-exp as scaled products, and Boolean updates as bytes, on awkward values."""

import functools

import numpy as np
import pytest

import polyopt
from polyopt.partitions.plan.plans import descend
from polyopt.partitions.plan.tiling import Tiling
from tests.frontend.python.harness import define
from tests.partitions.harness import after, plan_of

PRODUCT = """
def f(c, a, b, w, n):
    for i in range(n):
        for j in range(n):
            for k in range(n):
                {}
"""
INTERVALS = """
def f(c, a, b, w, n):
    for l in range(1, n):
        for i in range(n - l):
            j = i + l
            for k in range(i, j):
                {}
"""
PLAIN = "c[i, j] = np.logaddexp(c[i, j], a[i, k] + b[k, j])"
BASE_TWO = PLAIN.replace("logaddexp", "logaddexp2")
SUMS = {
    "float64": (PRODUCT, PLAIN, np.float64),
    "float32": (PRODUCT, PLAIN, np.float32),
    "base 2": (PRODUCT, BASE_TWO, np.float32),
    "guarded": (PRODUCT, f"if w[k] > -1 and k != j: {PLAIN}", np.float64),
    "several terms": (PRODUCT, BASE_TWO.replace("j])", "j] + w[k] - w[j] + 0.5)"), np.float64),
    "intervals": (INTERVALS, PLAIN.replace("a[i, k] + b[k,", "c[i, k] + c[k + 1,"), np.float64),
}
N = 19


@functools.cache
def compiled(form, update):
    return polyopt.kernel(define(form.format(update)), layout="blocked", tile=(8, 16))


def logs(dtype, low=-5.0, high=0.0):
    rng = np.random.default_rng(0)
    return [rng.uniform(low, high, s).astype(dtype) for s in ((N, N), (N, N), (N, N), N)]


def assert_close(name, arrays, absolute=None):
    """By default a logarithm may be off by some roundings of 1, or of itself if that is more."""
    form, update, dtype = SUMS[name]
    kernel, rounding = compiled(form, update), 8 * N * np.finfo(dtype).eps
    expected, found = (after(f, (*arrays, N))[0] for f in (kernel.py_func, kernel))
    absolute = rounding if absolute is None else absolute
    np.testing.assert_allclose(found, expected, rtol=rounding, atol=absolute)


@pytest.mark.parametrize("name", SUMS)
def test_log_sums_are_hoisted_as_scaled_products(name, monkeypatch):
    monkeypatch.setattr("polyopt.passes.nests.with_factored_sums", lambda computation: computation)
    form, update, dtype = SUMS[name]
    plan = plan_of(compiled(form, update).py_func, *logs(dtype), N, layout="blocked")
    (tiling,) = (s for s, _ in descend(plan.regions[0].step) if isinstance(s, Tiling))
    assert all(each.scaled for each in tiling.hoisted)


@pytest.mark.parametrize("span", [(-5, 0), (-1e-6, 1e-6), (-3000, -1000), (-1e6, 0), (500, 900)])
@pytest.mark.parametrize("name", SUMS)
def test_finite_logarithms_of_any_size(name, span):
    assert_close(name, logs(SUMS[name][2], *span))


@pytest.mark.parametrize("share", [0.01, 0.5, 1.0])
@pytest.mark.parametrize("special", [-np.inf, np.inf, np.nan, -1e30, "lowest", -0.0, 1e-40])
@pytest.mark.parametrize("name", SUMS)
def test_special_values(name, special, share):
    dtype, rng = SUMS[name][2], np.random.default_rng(1)
    arrays = logs(dtype)
    for each in arrays[:3]:
        each[rng.random(each.shape) < share] = (
            np.finfo(dtype).min if special == "lowest" else special
        )
    assert_close(name, arrays)


@pytest.mark.parametrize("name", SUMS)
def test_opposite_infinities_meet_as_nan(name):
    c, a, b, w = logs(SUMS[name][2])
    a[2, 11] = c[2, 11] = np.inf
    b[11, 17] = c[12, 17] = -np.inf
    assert_close(name, (c, a, b, w))


@pytest.mark.parametrize("name", ["float64", "float32", "base 2"])
def test_a_lone_term_near_zero_keeps_its_absolute_precision(name):
    dtype = SUMS[name][2]
    c, a, b, w = logs(dtype, -1e-4, 0)
    c[...] = -np.inf
    a[~np.eye(N, dtype=bool)] = -np.inf
    assert_close(name, (c, a, b, w), absolute=4 * np.finfo(dtype).eps)


def test_what_a_guard_skips_cannot_spoil_the_sum():
    c, a, b, w = logs(np.float64)
    a[:, w <= -1], b[w <= -1] = np.nan, np.inf
    np.fill_diagonal(b, np.nan)
    assert_close("guarded", (c, a, b, w))


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("form", "update"),
    [
        (PRODUCT, "c[i, j] |= a[i, k] & b[k, j]"),
        (PRODUCT, "c[i, j] ^= a[i, k] & (b[k, j] ^ w[k])"),
        (PRODUCT, "c[i, j] = c[i, j] and (a[i, k] or not b[k, j])"),
        (PRODUCT, "if a[i, k] and b[k, j]: c[i, j] = True"),
        (INTERVALS, "c[i, j] |= c[i, k] & c[k + 1, j]"),
    ],
    ids=["or", "xor", "and", "guarded", "intervals"],
)
def test_any_nonzero_byte_is_true(form, update):
    kernel, rng = compiled(form, update), np.random.default_rng(0)
    for n, share in ((1, 1.0), (N, 0.2), (N, 0.7), (37, 0.1)):
        # No two of the first three have a bit in common.
        raw = rng.choice(np.uint8([1, 2, 128, 255]), (4, n, n)) * (rng.random((4, n, n)) < share)
        c, a, b, w = raw.view(bool)
        expected = after(kernel.py_func, (*(raw[:3] != 0), raw[3, 0] != 0, n))[0]
        kernel(c, a, b, w[0], n)
        np.testing.assert_array_equal(raw[0] != 0, expected, f"n = {n}")
