"""Attempts on what the C back end assumes, against Python."""

import numpy as np
import pytest

from tests.codegen.c.test_functions import agree
from tests.programs.test_fences import difference_of_equal_squares, uniform

NATIVE = ("-O2", "-march=native")


def residuals(y, a, x):
    for i in range(len(y)):
        for k in range(len(x)):
            y[i] -= a[i, k] * x[k]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_product_outside_a_reduction_is_rounded(compiler, tmp_path):
    values = [np.ones(43), uniform(43), uniform(43)]
    agree(difference_of_equal_squares, values, tmp_path, compiler, NATIVE)


@pytest.mark.sample(3)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("cpu", "dtype"), [("skylake-avx512", "f8"), ("haswell", "f4"), ("x86-64", "f8")]
)
def test_a_reduction_is_fused_if_it_may_be_reordered(compiler, cpu, dtype, tmp_path):
    values = [each.astype(dtype) for each in (uniform(3), uniform(3, 77), uniform(77))]
    assert "multiply_add" in agree(residuals, values, tmp_path, compiler, NATIVE, cpu=cpu)


def test_a_name_does_not_make_a_variable_an_estimate(tmp_path):
    def fibonacci(y):
        work = np.empty(2, np.int64)
        work[0] = work[1] = 1
        for i in range(len(y)):
            work[0], work[1] = work[1], work[0] + work[1]
            y[i] = work[0]

    agree(fibonacci, [np.zeros(90, np.int64)], tmp_path)
