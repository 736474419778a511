"""Local tables are folded onto a few lines exactly when no element is still needed."""

import functools
from dataclasses import replace

import numpy as np
import pytest

import polyopt
from polyopt.api.arguments import size_values
from polyopt.api.kernel import dispatcher_of
from polyopt.base.errors import InternalError
from polyopt.partitions.plan.checker import check
from tests.frontend.python.harness import define
from tests.partitions.harness import assert_agrees, scheduled
from tests.partitions.layouts.test_tiled import found
from tests.programs.sweeps import CASES, letters


def levenshtein_by_rows(a, b):
    row = steps = np.arange(len(b) + 1)
    for i, letter in enumerate(a, 1):
        row = np.r_[i, np.minimum(row[1:] + 1, row[:-1] + (b != letter))]
        row = np.minimum.accumulate(row - steps) + steps
    return row[-1]


def common_subsequence_by_rows(a, b):
    row = np.zeros(len(b) + 1, int)
    for letter in a:
        row = np.maximum.accumulate(np.r_[0, np.maximum(row[1:], row[:-1] + (b == letter))])
    return row[-1]


def local_alignment_by_rows(a, b):
    h, f, steps, best = np.zeros(len(b) + 1, int), 0, np.arange(len(b)), 0
    for letter in a:
        f = np.maximum(f - 1, h[1:] - 3)
        h = np.r_[0, np.maximum(f, h[:-1] + np.where(b == letter, 2, -1)).clip(0)]
        # Extending a gap beats opening one where it ends, so gaps open from these cells only.
        h[1:] = np.maximum(h[1:], np.maximum.accumulate(h[:-1] + steps) - steps - 3)
        best = max(best, h.max())
    return best


BY_ROWS = {
    "levenshtein": levenshtein_by_rows,
    "common_subsequence": common_subsequence_by_rows,
    "local_alignment": local_alignment_by_rows,
}
TABLE = """
def f(a, b, out):
    m, n = len(a), len(b)
    d = np.zeros((m + 1, n + 1), np.int32)
    for i in range(1, m + 1):
        for j in range(1, n + 1):
            score = 1 if a[i - 1] == b[j - 1] else 0
            d[i, j] = max(d[i - 1, j] - 1, d[i, j - 1] - 1, d[i - 1, j - 1] + score)
"""
ENDINGS = {
    "last row and column": """
    for j in range(n + 1):
        out[j] = d[m, j]
    for i in range(m + 1):
        out[n + 1 + i] = d[i, n]
""",
    "traceback": """
    p, q = m, n
    for step in range(m + n):
        out[step] = d[p, q]
        if p > 0 and (q == 0 or d[p - 1, q] >= d[p, q - 1]):
            p -= 1
        else:
            q -= 1
""",
    "returned": """
    return d
""",
}


def contractions(plan):
    return {each.array.name: each for region in plan.regions for each in region.contractions}


@functools.cache
def kernel(name):
    return polyopt.kernel(CASES[name][0], threads=2)


@pytest.mark.parametrize(
    ("name", "tables"),
    [("levenshtein", "d"), ("common_subsequence", "c"), ("local_alignment", "hef")],
)
def test_alignment_tables_keep_a_few_antidiagonals(name, tables):
    folded = contractions(found(name))
    assert folded.keys() == set(tables)
    for each in folded.values():
        assert str(each.axes[0]) == "axis.0 + axis.1" and each.period <= 3


@pytest.mark.sample(2)
@pytest.mark.parametrize("name", [*BY_ROWS, "binomial_tree"])
def test_scratch_is_linear_in_the_sizes(name):
    dispatcher = dispatcher_of(kernel(name))

    def scratch(n):
        arguments = dispatcher.describe(CASES[name][1](n))
        compiled = dispatcher.variant(arguments).compiled
        return compiled.scratch_bytes(size_values(compiled.nest.arguments, arguments))

    assert 0 < scratch(10_000) < 100 * 10_000
    assert scratch(100_000) == pytest.approx(10 * scratch(10_000), rel=0.05)


@pytest.mark.sample(1)
@pytest.mark.parametrize("name", BY_ROWS)
def test_several_default_tiles_against_numpy(name):
    function, oracle = CASES[name][0], BY_ROWS[name]
    assert oracle(*letters(40)) == function(*letters(40))
    a, b = letters(3300)
    # A long match far from the main diagonal carries a score across the edges of tiles.
    b[200:1500] = a[1900:3200]
    for pair in ((a, b), (a[:1025], b), (a, b[:257]), (a, b[:1]), (a[:0], b)):
        assert kernel(name)(*pair) == oracle(*pair)


def test_the_same_table_contracts_if_only_its_corner_is_read():
    function = define(TABLE + "    return d[m, n]")
    assert contractions(scheduled(function, *letters(5), np.zeros(1)).plan)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_table_that_is_needed_afterwards_is_still_right(ending):
    function = define(TABLE + ENDINGS[ending])

    def arguments(n):
        return *letters(n), np.zeros(2 * n + 5, np.int32)

    if ending != "last row and column":
        assert not contractions(scheduled(function, *arguments(5)).plan)
    compiled = polyopt.kernel(function, tile=(8, 8), threads=2)
    for n in (0, 1, 2, 9, 50):
        assert_agrees(function, compiled, arguments(n), context=f"n = {n}")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("levenshtein", lambda each: replace(each, period=1, shift=0)),
        ("levenshtein", lambda each: replace(each, shift=-each.shift)),
        ("levenshtein", lambda each: replace(each, axes=(-each.axes[0], each.axes[1]))),
        ("binomial_tree", lambda each: replace(each, period=1)),
    ],
    ids=["one antidiagonal", "sliding the wrong way", "folded backwards", "one row"],
)
def test_the_checker_refuses_a_contraction_that_is_too_tight(name, change):
    plan = found(name)
    check(plan)
    regions = (replace(r, contractions=tuple(map(change, r.contractions))) for r in plan.regions)
    with pytest.raises(InternalError, match="a place is reused while it is still needed"):
        check(replace(plan, regions=tuple(regions)))
