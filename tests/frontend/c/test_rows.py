"""Flattened subscripts get their axes back, and give C's result wherever they stray."""

import numpy as np
import pytest

import polyopt
from tests.frontend.c.inspection import floats, source_of, text_of

pytestmark = pytest.mark.filterwarnings("error::polyopt.PolyoptWarning")


def nest(statement, inner="j = 0; j < n; j++", before=""):
    return f"""
        #include <stddef.h>
        void f(int m, int n, int p, double *a) {{
          {before}
          for (int i = 0; i < m; i++) for (int {inner}) {statement};
        }}"""


@pytest.mark.sample(7)
@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("a[i * n + j] += j", "a[i, j]"),
        ("a[j + p * i] += j", "a[i, j]"),
        ("a[(size_t)j * m + i] += j", "a[j, i]"),
        ("a[(i + 1) * n - 1 - j] += j", "a[i, n - j - 1]"),
        ("a[(i + 1) * (n + 1) + j + 1] += a[i * (n + 1) + j]", "a[i + 1, j + 1] += a[i, j]"),
        ("a[i * 2 * n + 2 * j + 1] += a[2 * (i * n + j)]", "a[i, 2 * j + 1] += a[i, 2 * j]"),
        ("a[i * 32 + j] += j", "a[i, j]"),
        ("{ int at = i * n + j; double *row = a + i * n; a[at] += row[0]; }", "a[i, j] += a[i, 0]"),
        ("for (int k = 0; k < p; k++) a[(i * n + j) * p + k] += k", "a[i, j, k]"),
        ("for (int k = 0; k < p; k++) a[i * n * p + j * p + k] += k", "a[i, j, k]"),
        ("for (int k = 0; k < 3; k++) a[(i * n + j) * 3 + k] += k", "a[i, j, k]"),
        ("a[i + j] += j", "a[i + j]"),
        ("a[2 * i] += a[2 * j + 1]", "a[2 * i] += a[2 * j + 1]"),
    ],
)
def test_rows_are_found(agree, statement, expected):
    kernel = agree(nest(statement), (4, 5, 7, floats(200)), (0, 0, 0, floats(0)))
    assert expected in text_of(kernel)


def test_a_flat_product_is_the_nest_of_a_shaped_one(load):
    text = """
        void f(int n, double C DIMS, double A DIMS, double B DIMS) {
          for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)
            C AT(i, j) += A AT(i, k) * B AT(k, j);
        }"""
    flat = load(text, defines={"DIMS": "[]", "AT(i, j)": "[i * n + j]"})
    shaped = load(text, defines={"DIMS": "[n][n]", "AT(i, j)": "[i][j]"})
    assert source_of(flat).nest.body == source_of(shaped).nest.body


def test_any_shape_of_the_same_memory_will_do(load):
    kernel = load(nest("a[i * p + j] += 10 * i + j"))
    expected = np.zeros((4, 6))
    expected[1:, 2:5] = 10 * np.arange(3)[:, None] + np.arange(3)
    for view in (lambda a: a.ravel()[8:], lambda a: a.ravel()[8:23]):
        kernel(3, 3, 6, view(a := np.zeros((4, 6))))
        np.testing.assert_array_equal(a, expected)
    for a in (np.zeros(18), np.zeros((3, 6)), np.zeros((2, 9)), np.zeros((3, 6), order="F")):
        kernel(3, 3, 6, a)
        np.testing.assert_array_equal(a.reshape(3, 6)[:, :3], expected[1:, 2:5])


@pytest.mark.parametrize("statement", ["a[i * p + j] += a[i * p] + j", "a[i * 20 + j] *= 2"])
def test_a_subscript_that_leaves_its_row_gives_the_result_of_c(agree, statement):
    with pytest.warns(polyopt.PolyoptWarning, match="do not keep to whole rows"):
        agree(nest(statement), (4, 25, 3, floats(99)))


@pytest.mark.parametrize("statement", ["a[i * n + j + 1] += a[i * n + j]", "a[i * j] += 1"])
def test_subscripts_without_rows_are_data(agree, statement):
    agree(nest(statement), (4, 5, 0, floats(21)))


def test_a_short_array_is_refused_before_any_store(load):
    a = np.zeros(15)
    with pytest.raises(IndexError, match=r"`a` has shape \(3, 5\).* at least \(4, 5\)"):
        load(nest("a[i * n + j] = 1"))(4, 5, 0, a)
    assert not a.any()


def test_a_flat_local_array(agree):
    statement = "{ t[i * n + j] = a[j]; a[i] += t[i * n]; }"
    kernel = agree(nest(statement, before="double t[n * m];"), (4, 5, 0, floats(9)))
    assert "t = np.empty((m, n)" in text_of(kernel)
