"""Lanes across problems: which nests get them, and that they keep Python's results and errors."""

import math
from dataclasses import replace

import numpy as np
import pytest

import polyopt
from benchmarks.nests.axes import batched_cyk, dtw_pairs, protein_search
from benchmarks.nests.tables import eisner
from polyopt.base.options import Options
from polyopt.base.sizes import Sizes
from polyopt.nest import walk
from polyopt.nest.analysis.outlines import Outline
from polyopt.nest.ir import Loop
from polyopt.nest.printer import to_python
from polyopt.partitions import planner
from polyopt.partitions.plan.plans import Level, descend
from polyopt.passes.cpu import backend
from polyopt.passes.nests import schedule
from tests.partitions.harness import AVX2, assert_agrees, nest_of, runnable, scheduled
from tests.programs.interpreter import interpreted

rng = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def large_plans(monkeypatch):
    """Plans are for a thousand problems of size 64, whatever Python has the time to run."""

    def classify(outline, values, dense):
        def size(name):
            return 1024 if name in ("t.shape[0]", "x.shape[0]", "out.shape[0]") else 64

        known = {"score.shape[0]": 16, "letters.shape[0]": 1 << 16, "arc.shape[0]": 1024}
        return Sizes(tuple((n, known.get(n, size(n))) for n in sorted(outline.names)))

    monkeypatch.setattr(Outline, "classify", classify)
    return classify


def ints(high, *shape, dtype=np.int64):
    return rng.integers(0, high, shape).astype(dtype)


def tridiagonal(x, lower, middle, upper):
    n = x.shape[1]
    for s in range(len(x)):
        ratios = np.empty(n)
        ratios[0] = upper[s, 0] / middle[s, 0]
        x[s, 0] /= middle[s, 0]
        for i in range(1, n):
            pivot = middle[s, i] - lower[s, i] * ratios[i - 1]
            ratios[i] = upper[s, i] / pivot
            x[s, i] = (x[s, i] - lower[s, i] * x[s, i - 1]) / pivot
        for i in range(n - 2, -1, -1):
            x[s, i] -= ratios[i] * x[s, i + 1]


def innermost(t):
    n = t.shape[1]
    for w in range(2, n):
        for i in range(n - w):
            for b in range(i + w, i):
                t[b, i, i + w] = 0
            for k in range(i + 1, i + w):
                for b in range(len(t)):
                    t[b, i, i + w] = max(t[b, i, i + w], t[b, i, k] + t[b, k, i + w])


def padded(x, y, rows, columns, out):
    for b in range(len(out)):
        row = np.zeros(y.shape[1] + 1, np.int32)
        for j in range(columns[b] + 1):
            row[j] = j
        for i in range(1, rows[b] + 1):
            corner = row[0]
            row[0] = i
            for j in range(1, columns[b] + 1):
                up = row[j]
                row[j] = min(up + 1, row[j - 1] + 1, corner + (x[b, i - 1] != y[b, j - 1]))
                corner = up
        out[b] = row[columns[b]]


def concatenated(letters, starts, longest, out):
    for b in range(len(out) - 1):
        row = np.zeros(longest + 1, np.int32)
        length = starts[b + 2] - starts[b + 1]
        for p in range(starts[b], starts[b + 1]):
            corner = 0
            for j in range(1, length + 1):
                same = letters[p] == letters[starts[b + 1] + j - 1]
                corner, row[j] = row[j], max(row[j], row[j - 1], corner + same)
        out[b] = row[length]


def likelihood(x, moves):
    total = 0.0
    for b in range(len(x)):
        old, new = np.ones(4), np.ones(4)
        own = 0.0
        for t in range(x.shape[1]):
            for j in range(4):
                new[j] = 0.0
                for i in range(4):
                    new[j] += old[i] * moves[i, j] * x[b, t]
            own += math.log(new[0])
            for j in range(4):
                old[j] = new[j] / new[0]
        total += own
    return total


def prefixes(w, out):
    for b in range(len(out)):
        h = np.zeros(len(w), np.int32)
        for i in range(b):
            for j in range(1, len(w)):
                h[j] = max(h[j] - 1, h[j - 1] - w[j, i]) + w[0, i]
        out[b] = h[len(w) - 1]


def proteins(count, n):
    starts = np.concatenate(([0], np.cumsum(ints(12, count))))
    query, letters = (ints(5, each, dtype=np.uint8) for each in (n, starts[-1]))
    return query, letters, starts, ints(9, 5, 5, dtype=np.int32) - 4, ints(1, count, dtype=np.int32)


def strings(count, n):
    letters = (ints(3, count, n, dtype=np.uint8) for _ in "xy")
    return *letters, ints(n + 1, count), ints(n + 1, count), ints(1, count, dtype=np.int32)


def solves(count, n):
    return *rng.random((2, count, n)), rng.random((count, n)) + 3, rng.random((count, n))


# How to make a batch of so many problems of a size, and the rewrites that it needs.
CASES = {
    batched_cyk: (lambda c, n: (ints(9, c, n, n, dtype=np.float32),), {"staging"}),
    dtw_pairs: (lambda c, n: (rng.random((c // 2, n)), np.zeros((c, c))), {"privatisation"}),
    protein_search: (proteins, {"privatisation", "staging"}),
    eisner: (lambda c, n: (rng.random((c, n, n), np.float32), np.zeros(c, np.float32)), set()),
    tridiagonal: (solves, {"staging"}),
    innermost: (lambda c, n: (ints(9, c, n, n, dtype=np.uint8),), {"hoisting"}),
    padded: (strings, {"staging"}),
    concatenated: (lambda c, n: (*proteins(c, n)[1:3], 11, ints(1, c)), {"staging"}),
    likelihood: (lambda c, n: (rng.random((c, n)), rng.random((4, 4))), {"tails"}),
    prefixes: (lambda c, n: (ints(9, n, c, dtype=np.int32), ints(1, c, dtype=np.int32)), set()),
}
each_case = pytest.mark.parametrize("function", CASES, ids=lambda each: each.__name__)


def planned(function, classify, *args):
    nest = nest_of(function, *args)
    sizes = classify(Outline.of(nest), {}, ())
    return schedule(replace(nest, sizes=sizes), Options(), backend(AVX2))


def batches(plan):
    steps = (step for region in plan.regions for step, _ in descend(region.step))
    return [each.batch for each in steps if isinstance(each, Level) and each.batch]


@each_case
def test_the_batch_has_the_lanes(function, large_plans):
    make, rewrites = CASES[function]
    found = planned(function, large_plans, *make(9, 5))
    assert batches(found.plan) and rewrites <= dict(found.plan.rewrites).keys()
    assert any(isinstance(each, Loop) and each.abreast for each in walk.nodes(found.nest.body))
    assert_agrees(function, interpreted(found.nest), make(9, 5), tolerance=1e-5)


@each_case
@pytest.mark.parametrize("cpu", [None, pytest.param("x86-64", marks=pytest.mark.slow)])
def test_results_are_pythons(function, cpu):
    kernel = polyopt.kernel(function, cpu=runnable(cpu))
    for count, n in (0, 3), (1, 1), (3, 18), (37, 2), (70, 6):
        assert_agrees(function, kernel, CASES[function][0](count, n), tolerance=1e-5)


@pytest.mark.parametrize("order", [(1, 2, 0), (2, 1, 0), (1, 0, 2)])
def test_the_batch_may_lie_along_any_axis(order):
    tables = ints(9, 41, 9, 9, dtype=np.float32)
    found = tables.transpose(order).copy().transpose(np.argsort(order))
    batched_cyk(tables)
    polyopt.kernel(batched_cyk)(found)
    np.testing.assert_array_equal(found, tables)


def test_a_private_table_shrinks_to_a_row(large_plans):
    plan = planned(dtw_pairs, large_plans, np.zeros((9, 5)), np.zeros((9, 9))).plan
    assert [each.period for region in plan.regions for each in region.contractions] == [1]


def test_ragged_problems_go_by_length(large_plans):
    assert batches(planned(protein_search, large_plans, *proteins(9, 5)).plan)[0].is_sorted


def test_only_problems_that_run_can_fail():
    kernel = polyopt.kernel(protein_search)
    query, letters, starts, score, out = proteins(37, 6)
    spare = np.append(letters, np.full(20, 99, np.uint8))  # where an idle lane would read on
    assert_agrees(protein_search, kernel, (query, spare, starts, score, out))
    letters[-1] = 5
    assert_agrees(protein_search, kernel, (query[:0], letters, starts, score, out))
    with pytest.raises(IndexError, match="subscript 5 is out of range for axis 1 of `score`"):
        kernel(query, letters, starts, score, out)
    with pytest.raises(IndexError, match="`letters`"):
        kernel(query, letters[:-1], starts, score, out)


def test_a_length_beyond_the_padding_names_the_argument():
    x, y, rows, columns, out = strings(37, 6)
    rows[20], columns[20] = 7, 3
    with pytest.raises(IndexError, match="subscript 6 is out of range for axis 1 of `x`"):
        polyopt.kernel(padded)(x, y, rows, columns, out)


def test_a_stretch_beyond_the_row_names_the_row():
    with pytest.raises(IndexError, match="subscript 6 is out of range for axis 0 of `row`"):
        polyopt.kernel(concatenated)(*proteins(37, 1)[1:3], 5, ints(1, 37))


@pytest.mark.parametrize("scale", [300, 40_000, 1 << 26])
def test_scores_of_any_size(scale):
    query, letters, starts, score, out = proteins(70, 9)
    args = query, letters, starts, score * np.int32(scale), out
    assert_agrees(protein_search, polyopt.kernel(protein_search), args)


def test_small_scores_take_16_bits():
    assert "<32 x i16>" in polyopt.kernel(protein_search, cpu="haswell").emit(
        "llvm", *proteins(9, 5)
    )


def aligned(x, y, gap, out):
    for b in range(len(out)):
        d = np.zeros((x.shape[1] + 1, y.shape[1] + 1), np.int64)
        for i in range(1, x.shape[1] + 1):
            for j in range(1, y.shape[1] + 1):
                same = 2 if x[b, i - 1] == y[b, j - 1] else -1
                d[i, j] = max(d[i - 1, j - 1] + same, d[i - 1, j] - gap, d[i, j - 1] - gap)
        out[b] += d[x.shape[1], y.shape[1]]


@pytest.mark.parametrize("gap", [1, -1100, -5000, 65_537, -(1 << 40)])
def test_a_score_that_outgrows_16_bits_is_computed_again(gap):
    args = *ints(3, 2, 21, 8, dtype=np.uint8), gap, ints(9, 21)
    assert "x i16>" in polyopt.kernel(aligned).emit("llvm", *args)
    assert_agrees(aligned, polyopt.kernel(aligned), args)


def matrix_chains(t, split, w):
    for b in range(len(t)):
        for n in range(1, t.shape[1]):
            for i in range(t.shape[1] - n):
                for k in range(i, i + n):
                    cost = t[b, i, k] + t[b, k + 1, i + n] - w[b, k]
                    if cost < t[b, i, i + n]:
                        t[b, i, i + n] = cost
                        split[b, i, i + n] = k


def test_winners_are_copied_out_where_there_were_any(large_plans):
    args = ints(9, 37, 6, 6, dtype=np.float32), -ints(9, 37, 6, 6), ints(5, 37, 6, dtype=np.float32)
    assert "split_staged_written" in to_python(planned(matrix_chains, large_plans, *args).nest)
    assert_agrees(matrix_chains, polyopt.kernel(matrix_chains), args)


@pytest.mark.parametrize("odd", [-np.inf, np.inf, np.nan, 500, -500])
def test_log_sums_keep_their_range(odd):
    arc = rng.standard_normal((20, 7, 7), np.float32)
    arc[1:][rng.random((19, 7, 7)) < np.linspace(0, 1, 19)[:, None, None]] = odd
    assert_agrees(eisner, polyopt.kernel(eisner), (arc, np.zeros(20, np.float32)), tolerance=1e-5)


def raised(t, w):
    for b in range(len(t)):
        for i in range(1, t.shape[1]):
            for k in range(i):
                if t[b, k] < w[b, i - k]:
                    t[b, i] = t[b, k] + 1


def test_an_element_that_the_source_may_not_write_is_not_copied_out(large_plans, monkeypatch):
    monkeypatch.setattr(planner, "_BATCH_MARGIN", math.inf)

    class Watched(np.ndarray):
        def __setitem__(self, index, value):
            raise AssertionError("it is written")

    t, w = np.zeros((9, 6)), -np.ones((9, 6))
    found = planned(raised, large_plans, t, w)
    namespace = {}
    exec(to_python(found.nest), namespace)
    assert batches(found.plan) and "t_staged" in to_python(found.nest)
    namespace["raised"](t.view(Watched), w)


def knapsacks(weights, values, room, out):
    for b in range(len(out)):
        best = np.zeros(room + 1, np.int32)
        for i in range(weights.shape[1]):
            for c in range(room, weights[b, i] - 1, -1):
                best[c] = max(best[c], best[c - weights[b, i]] + values[b, i])
        out[b] = best[room]


def test_lanes_that_would_gather_their_own_tables_are_left_to_the_inner_loop(large_plans):
    args = ints(5, 9, 4), ints(5, 9, 4, dtype=np.int32), 12, ints(1, 9, dtype=np.int32)
    assert not batches(planned(knapsacks, large_plans, *args).plan)


def test_without_sizes_no_lane_has_a_copy_of_an_argument():
    assert not batches(scheduled(batched_cyk, np.zeros((9, 5, 5), np.float32)).plan)
