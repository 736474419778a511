"""Loops that keep their lanes or threads in spite of a dependence, and still agree with Python."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

import polyopt
from benchmarks.nests import cliffs, everyday
from polyopt.base.errors import InternalError
from polyopt.nest import walk
from polyopt.nest.ir import Loop, Mode, Role
from polyopt.partitions.plan.checker import check
from polyopt.partitions.plan.plans import Level, descend
from tests.partitions.harness import assert_agrees, plan_of, runnable, scheduled

CPUS = [None, "haswell"]


def modes(function, *args, **options):
    loops = (n for n in walk.nodes(scheduled(function, *args, **options).nest.body))
    return {each.mode for each in loops if isinstance(each, Loop)}


def ints(top, *shape, dtype=np.int32):
    return np.random.default_rng(shape).integers(0, top, shape).astype(dtype)


def ahead(x, k):
    for i in range(len(x) - k):
        x[i] = x[i + k] - 2 * x[i]


def behind(x, k):
    for i in range(k, len(x)):
        x[i] = x[i - k] - x[i]


def downwards(x, k):
    for i in range(len(x) - 1, k - 1, -1):
        x[i] = max(x[i], x[i - k] + 1)


def every_other_downwards(x, k):
    for i in range(len(x) - 1 - k, -1, -2):
        x[i] = x[i + k] - x[i]


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("function", [ahead, behind, downwards, every_other_downwards])
def test_a_shift_in_place_by_any_distance(function, cpu):
    if function is not every_other_downwards:
        assert Mode.VECTOR in modes(function, ints(9, 50), 3)
    kernel = polyopt.kernel(function, cpu=runnable(cpu))
    for n in 0, 40, 131:
        for k in range(min(n, 36) + 1):
            assert_agrees(function, kernel, (ints(9, n), k), context=f"{n, k}")


def test_the_checker_refuses_lanes_that_are_too_many_for_a_distance():
    def by_eight(x):
        for i in range(8, len(x)):
            x[i] += x[i - 8]

    plan = plan_of(by_eight, ints(9, 50), layout="source")
    (region,) = plan.regions
    assert isinstance(region.step, Level) and region.step.vector and region.step.in_step == 8
    wider = replace(region, step=replace(region.step, in_step=9))
    with pytest.raises(InternalError, match="run at once"):
        check(replace(plan, regions=(wider,)))


def by_offsets(x, shifts, wanted, out):
    for j in range(len(out)):
        for k in range(len(shifts)):
            out[j] += x[j + shifts[k]]
            if wanted[j]:
                out[j] -= 2 * x[j - shifts[k]]


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_subscript_that_the_data_shift_is_checked_in_every_lane(cpu, dtype, by_size):
    n, kernel = 300_000, polyopt.kernel(by_offsets, cpu=runnable(cpu))
    x, shifts, wanted = ints(99, n + 5), np.array([0, 5, 2], dtype), np.arange(n) >= 5
    kernel(x, shifts, wanted, out := ints(1, n))
    assert (out == sum(x[k : n + k] - 2 * wanted * np.roll(x, k)[:n] for k in shifts)).all()
    with pytest.raises(IndexError, match=f"subscript {n + 4} is out"):
        kernel(x[:-1], shifts, wanted, out)
    kernel(x, shifts, np.ones(n, bool), out := ints(1, n))
    assert (out == sum(x[k : n + k] - 2 * np.roll(x, k)[:n] for k in shifts)).all()


@pytest.mark.parametrize("cpu", CPUS)
def test_a_counter_becomes_the_nearest_float(cpu):
    def ramp(out, start):
        for i in range(len(out)):
            out[i] = 100_000 * start - 3 * i

    kernel = polyopt.kernel(ramp, cpu=runnable(cpu))
    for start in 0, 1, -7, 2**39 + 1, 1 - 2**39:
        assert_agrees(ramp, kernel, (np.zeros(300), start))


def first_largest(x):
    best, at = -math.inf, -1
    for i in range(len(x)):
        if x[i] > best:
            best, at = x[i], i
    return best, at


def last_smallest(x):
    best, at = math.inf, -1
    for i in range(len(x)):
        if x[i] <= best:
            best, at = x[i], i
    return best, at


def first_largest_from_the_end(x):
    best, at = 2.0, -1
    for i in range(len(x) - 1, -1, -1):
        if x[i] == 3 or i % 5 == 0:
            continue
        if x[i] > best:
            best, at = x[i], i
    return best, at


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("function", [first_largest, last_smallest, first_largest_from_the_end])
def test_a_contest_with_ties_and_special_values(function, cpu):
    assert any(each.vector and each.contests for each in levels(function, np.zeros(3)))
    kernel, rng = polyopt.kernel(function, cpu=runnable(cpu)), np.random.default_rng(0)
    pools = [0.0, -0.0], [math.nan], [math.inf], [-math.inf], [1, 3, 5, math.nan], [-math.inf, 4]
    for pool, n in itertools.product(pools, (0, 1, 37, 40_000)):
        x = rng.choice(np.array(pool, float), n)
        (best, at), (wanted, place) = kernel(x), function(x)
        assert (repr(float(best)), at) == (repr(float(wanted)), place)


def relaxed(d, w, pred):
    for i in range(len(d)):
        for j in range(len(d)):
            if d[j] + w[i, j] > d[i]:
                d[i] = d[j] + w[i, j]
                pred[i] = j


def spaced_records(x, best, at, row):
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            if j - at[row] <= 5:
                continue
            if x[i, j] > best[i]:
                best[i] = x[i, j]
                at[i] = j


def private_winners(x, out):
    for r in range(x.shape[0]):
        best, at = np.zeros(x.shape[1], np.int64), np.zeros(x.shape[1], np.int64)
        for i in range(x.shape[1]):
            for j in range(x.shape[2]):
                if x[r, i, j] > best[i]:
                    best[i] = x[r, i, j]
                    at[i] = j
        for i in range(x.shape[1]):
            out[r] += best[i] * at[x.shape[1] - 1 - i]


CONTESTS = {
    relaxed: (ints(50, 60), ints(50, 60, 60), ints(1, 60)),
    spaced_records: (np.cumsum(ints(50, 5, 90), 1), np.zeros(5, int), np.zeros(5, int), 2),
    private_winners: (ints(999, 30, 10, 300, dtype=int), np.zeros(30, int)),
}


@pytest.mark.parametrize("function", CONTESTS)
def test_a_contest_that_reads_what_it_sets_or_sets_a_work_array(function, by_size):
    for each in True, False:
        assert_agrees(function, polyopt.kernel(function, by_size=each), CONTESTS[function])


def levels(function, *args):
    regions = plan_of(function, *args).regions
    return [step for each in regions for step, _ in descend(each.step) if isinstance(step, Level)]


def local_elements(function, *args):
    found = scheduled(function, *args)
    sizes = {name: 10_000 for v in found.nest.arguments for n in v.shape for name in n.names()}
    arrays = (v for v in found.nest.variables if v.role is Role.LOCAL)
    return sum(math.prod(n.evaluate(sizes | {"w": 50}) for n in each.shape) for each in arrays)


def alternating_rows(a, b):
    t = np.zeros((2, len(b) + 1), np.int32)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            t[i % 2, j] = max(
                t[1 - i % 2, j - 1] + (a[i - 1] == b[j - 1]), t[1 - i % 2, j], t[i % 2, j - 1]
            )
    return t[len(a) % 2, len(b)]


TABLES = {
    everyday.one_row_distance: lambda n, m: (ints(3, n), ints(3, m)),
    alternating_rows: lambda n, m: (ints(3, n), ints(3, m)),
    everyday.banded_dtw: lambda n, m: (ints(9, n, dtype=float), ints(7, n, dtype=float), m // 4),
    cliffs.best_cell: lambda n, m: (ints(4, n), ints(4, m), ints(7, 4, 4) - 4),
}


@pytest.mark.parametrize("function", TABLES)
def test_a_recurrence_runs_along_diagonals_in_linear_memory(function):
    make = TABLES[function]
    diagonals = [each for each in levels(function, *make(5, 5)) if each.vector]
    assert any(len(statement.loops) == 2 for each in diagonals for statement in each.statements)
    assert local_elements(function, *make(5, 5)) < 100_000
    kernel = polyopt.kernel(function, by_size=False)
    for n, m in (0, 0), (0, 3), (3, 0), (1, 1), (7, 30), (290, 70), (40, 300):
        assert_agrees(function, kernel, make(n, m), context=f"{n, m}")


def sorted_rows(x, work, out):
    for i in range(x.shape[0]):
        for j in range(len(work)):
            work[j] = x[i, j]
        for j in range(1, len(work)):
            for k in range(j, 0, -1):
                if work[k] < work[k - 1]:
                    work[k], work[k - 1] = work[k - 1], work[k]
        out[i] = work[len(work) // 2]


def modes_of_rows(x, out):
    for i in range(x.shape[0]):
        counts = np.zeros(6, np.int32)
        for j in range(x.shape[1]):
            counts[x[i, j]] += 1
        for j in range(6):
            out[i] = max(out[i], counts[j])


def selected_rows(x, out):
    """LLVM has moved the masked load of a swap past its store."""
    for column in range(x.shape[1]):
        values = np.empty(len(x), x.dtype)
        for i in range(len(x)):
            values[i] = x[i, column]
        for i in range(len(x) // 2 + 1):
            least = i
            for j in range(i + 1, len(x)):
                if values[j] < values[least]:
                    least = j
            values[i], values[least] = values[least], values[i]
        out[column] = values[len(x) // 2]


PRIVATE = {
    selected_rows: lambda n: (ints(99, 7, n), ints(1, n)),
    cliffs.scratch_row: lambda n: (ints(9, n, 7, dtype=float), np.zeros((n, 7))),
    sorted_rows: lambda n: (ints(99, n, 7), ints(9, 7), ints(1, n)),
    modes_of_rows: lambda n: (ints(6, n, 7), ints(1, n)),
}


@pytest.mark.parametrize("function", PRIVATE)
def test_a_work_array_is_private_to_its_iteration(function):
    make = PRIVATE[function]
    assert Mode.THREADS in modes(function, *make(3))
    assert local_elements(function, *make(3)) < 100_000
    kernel = polyopt.kernel(function, threads=3)
    for n in 0, 1, 33, 5000:
        assert_agrees(function, kernel, make(n), context=f"{n}")


def test_the_copies_of_a_buffer_hold_only_the_part_in_use(by_size):
    def through(x, out, buffer):
        for i in range(len(x)):
            buffer[7], buffer[8] = math.exp(x[i]), math.sin(x[i])
            buffer[9] = buffer[7] + buffer[8]
            out[i] = buffer[7] * buffer[9]

    x, out, buffer = ints(9, 300_000) / 9, np.zeros(300_000), np.zeros(10**7)
    kernel = polyopt.kernel(through)
    (copies,) = kernel.explain(x, out, buffer).to_dict()["scratch"]
    assert copies["bytes"]["value"] < 1000
    kernel(x, out, buffer)
    np.testing.assert_allclose(out, np.exp(x) * (np.exp(x) + np.sin(x)))
    np.testing.assert_allclose(buffer[6:9], [0, np.exp(x[-1]), np.sin(x[-1])])


def likelihood(x, centres):
    total = 0.0
    for i in range(len(x)):
        d = np.empty(len(centres))
        for k in range(len(centres)):
            d[k] = math.exp(-((x[i] - centres[k]) ** 2))
        total += math.log(d[0] + d[1] * d[len(centres) - 1])
    return total


def test_a_work_array_in_a_loop_that_is_summed_in_blocks(by_size):
    x, centres = ints(9, 150_000) / 9, np.arange(4) / 4
    kernel = polyopt.kernel(likelihood)
    assert "by_block" in str(kernel.explain(x, centres))
    assert kernel(x, centres) == pytest.approx(likelihood(x, centres), rel=1e-10)


def tally(keys, counts):
    for key in keys:
        counts[key] += 1


def test_an_error_names_the_source_s_array_and_not_its_copies():
    x, keys = ints(6, 5000, 7), ints(10, 200_000)
    x[4321, 2] = keys[150_000] = 11
    with pytest.raises(IndexError, match="11 is out of range for axis 0 of `counts`, of length 6"):
        polyopt.kernel(modes_of_rows)(x, ints(1, 5000))
    with pytest.raises(IndexError, match="11 is out of range for axis 0 of `counts`, of length 10"):
        polyopt.kernel(tally)(keys, np.zeros(10, int))


def test_a_histogram_is_counted_in_blocks():
    keys, counts, kernel = ints(10, 200_000), np.ones(10, int), polyopt.kernel(tally)
    assert "by_block" in str(kernel.explain(keys, counts))
    kernel(keys, counts)
    assert (counts == np.bincount(keys) + 1).all()
