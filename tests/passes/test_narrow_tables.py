"""Lists of Python ints take 32 bits only where no call of the class could need more."""

from dataclasses import replace

import numpy as np
import pytest

import polyopt
from polyopt.base.scalars import Scalar
from polyopt.base.sizes import Sizes
from polyopt.nest.affine import TRUE
from polyopt.passes.narrow_tables import with_narrow_tables
from tests.frontend.python.harness import define, nest_of

TABLE = """
def f(n, m, gap):
    d = [[0] * (m + 1) for _ in range(n + 1)]
    for i in range(1, n + 1):
        d[i][0] = i
        for j in range(1, m + 1):
            {}
    return d[n][m]
"""
PATH = "d[i][j] = max(d[i - 1][j], d[i][j - 1]) + {}"


def narrowed(cell, size):
    nest = nest_of(define(TABLE.format(cell)), 1, 1, 1)
    nest, tests = with_narrow_tables(replace(nest, sizes=Sizes((("m", size), ("n", size)))))
    [table] = (each for each in nest.variables if each.shape)
    return table.type is Scalar.I32, tests


@pytest.mark.parametrize(
    ("cell", "size", "expected"),
    [
        (PATH.format("1"), 1000, True),
        (PATH.format("1"), 1_000_000, True),
        (PATH.format("(2 if i == j else -3)"), 1_000_000, True),
        ("up = d[i - 1][j] + 2; d[i][j] = min(up, d[i][j - 1] - 1)", 1_000_000, True),
        (PATH.format("i"), 1000, True),
        (PATH.format("i"), 30_000, False),
        (PATH.format("1_000_000"), 1000, False),
        (PATH.format("gap"), 1000, False),
        ("d[i][j] = d[i - 1][j] + d[i][j - 1]", 16, False),
        ("d[i][j] = d[i - 1][j] * 2", 16, False),
        ("d[i][j] = max(d[i - 1][m], d[i][j - 1]) + 1", 1000, True),
        ("d[i][j] = max(d[i - 1][m], d[i][j - 1]) + 1", 100_000, False),
        ("while d[i][j] < gap: d[i][j] += 1", 16, False),
    ],
)
def test_what_is_narrowed(cell, size, expected):
    assert narrowed(cell, size)[0] == expected


def test_sizes_beyond_the_class_are_turned_away():
    _, [test] = narrowed(PATH.format("1"), 1000)
    turned = [test.violated.substitute({"n": n, "m": 9}) == TRUE for n in (4000, 4001, -4001)]
    assert turned == [False, True, True]


@pytest.mark.parametrize("step", [-7, 30_000, 9_000_000])
def test_results_are_pythons(step):
    f = define(TABLE.format(PATH.format(step)))
    assert polyopt.kernel(f)(300, 200, 0) == f(300, 200, 0)


def test_a_table_of_lists_is_contracted_in_narrow_lanes():
    f = define(TABLE.format(PATH.format("1")))
    assert "d_int32 = np.empty((2, " in str(polyopt.kernel(f).explain(2000, 2000, np.int8(0)))
