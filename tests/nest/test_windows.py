"""Windows get tables and whole vectors, and keep Python's results and errors."""

import math
from dataclasses import replace

import numpy as np
import pytest

import polyopt
from benchmarks.nests import tables
from polyopt.base.sizes import Sizes
from polyopt.nest import points, walk
from polyopt.nest.analysis.outlines import Outline
from polyopt.nest.ir import Loop, Mode, Role, Wavefront
from polyopt.nest.rewrites.windows.search import with_windows
from polyopt.nest.rewrites.windows.shapes import LANE
from tests.partitions.harness import assert_agrees, computation_of, scheduled
from tests.programs.interpreter import interpreted


@pytest.fixture(autouse=True)
def planned_for_large_sizes(monkeypatch):
    monkeypatch.setattr(Outline, "classify", lambda *_: Sizes())


def rewritten(function, *args, reassociate=True, sizes=()):
    """None if the nest has no window."""
    with points.budget():
        computation = computation_of(function, *args, reassociate=reassociate)
        computation = replace(computation, nest=replace(computation.nest, sizes=Sizes(sizes)))
        found = with_windows(computation)
    return None if found is computation else found.nest


def ints(low, high, *shape, dtype=np.int32):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def lanes_of(nest):
    loops = (each for each in walk.nodes(nest.body) if isinstance(each, Loop))
    return [each for each in loops if each.variable.startswith(LANE)]


def loop_energy(left, right, t, u, outer, inner, stack, size, small):
    long, short = max(left, right), min(left, right)
    if long == 0:
        return stack[t, u]
    if short == 0:
        e = size[long]
        if t > 2:
            e += 50
        if u > 2:
            e += 50
        return e
    if long <= 2:
        return small[t, u, left + right]
    if short == 1:
        return size[long + 1] + outer - inner
    return size[long + short] + min(300, 60 * (long - short)) + outer + inner


def branching(seq, kind, stack, size, small, closed):
    n = len(seq)
    for i in range(n - 5, -1, -1):
        for j in range(i + 4, n):
            t = kind[seq[i], seq[j]]
            if t == 0:
                continue
            for p in range(i + 1, min(i + 14, j - 4)):
                for q in range(j - 1, max(p + 4, j - 14 + p - i) - 1, -1):
                    u = kind[seq[q], seq[p]]
                    if u > 0:
                        outer, inner = stack[t, seq[i + 1]], stack[u, seq[q + 1]]
                        left, right = p - i - 1, j - q - 1
                        e = loop_energy(left, right, t, u, outer, inner, stack, size, small)
                        if closed[p, q] + e < closed[i, j]:
                            closed[i, j] = closed[p, q] + e


def _branching(n):
    seq, kind, _, stack, size, _ = tables.CASES[tables.zuker](n)
    return seq, kind, stack, size, ints(-99, 99, 7, 7, 5), ints(0, 900, n, n)


def partition(seq, kind, energy, size, z, heat):
    n = len(seq)
    for j in range(n):
        for i in range(j - 2, -1, -1):
            for both in range(min(12, j - i - 1)):
                for left in range(both + 1):
                    p, q = i + 1 + left, j - 1 - both + left
                    if kind[seq[p], seq[q]] > 0:
                        if both == 0:
                            z[i, j] += z[p, q]
                        else:
                            z[i, j] += z[p, q] * size[both] * math.exp(energy[seq[q]] / heat)


def _partition(n, heat=2.0):
    seq, kind, *_ = tables.CASES[tables.zuker](n)
    return seq, kind, ints(-3, 3, 4, dtype=float), 1 / np.arange(1.0, 13), np.ones((n, n)), heat


def gaps(a, b, cost, h, reach):
    for i in range(1, len(a) + 1):
        h[i, 0] = -i
        for j in range(1, len(b) + 1):
            best = h[i - 1, j - 1] + (a[i - 1] == b[j - 1])
            for k in range(1, min(i, reach) + 1):
                best = max(best, h[i - k, j] - cost[k])
            for k in range(max(j - reach, 0), j):
                best = max(best, h[i, k] - cost[j - k])
            for k in range(1, min(i, j, 11) + 1):
                best = max(h[i - k, j - k] - cost[k] + a[i - k], best)
            h[i, j] = best


def _gaps(n, reach, dtype=np.int32):
    a, b = ints(0, 4, n), ints(0, 4, n + 3)
    return a, b, ints(0, 3, 40, dtype=dtype), ints(-5, 5, n + 1, n + 4, dtype=dtype), reach


def by_span(w, v, n):
    for span in range(2, n):
        for i in range(n - span):
            for left in range(1, 10):
                for right in range(1, 10):
                    if left + right <= span and v[span - left - right, i + left] % 3:
                        v[span, i] += v[span - left - right, i + left] + w[i, right]


@pytest.mark.parametrize("n", [0, 5, 7, 8, 16, 45])
def test_zuker_is_pythons(n):
    kernel = polyopt.kernel(tables.zuker, tile=[16])
    assert_agrees(tables.zuker, kernel, tables.CASES[tables.zuker](n))


def test_zuker_has_tiles_and_its_window_reads_only_whole_vectors_of_its_own_tables():
    found = scheduled(tables.zuker, *tables.CASES[tables.zuker](9))
    tiles = next(each for each in walk.nodes(found.nest.body) if isinstance(each, Wavefront))
    loops = lanes_of(replace(found.nest, body=tiles.body))
    assert loops
    for loop in loops:
        reads = [each for each in walk.block_accesses(loop.body) if each.subscripts]
        assert loop.mode is Mode.VECTOR
        assert len(reads) == 4  # a term and a mask, of the cell and of the offsets
        assert all(e.variable.role is Role.LOCAL and walk.affine_subscripts(e) for e in reads)


@pytest.mark.parametrize(
    ("function", "args", "tolerance"),
    [
        (branching, _branching(7), 0),
        (branching, _branching(30), 0),
        (partition, _partition(25), 1e-13),
        (gaps, _gaps(14, 9), 0),
        (gaps, _gaps(14, 0), 0),
        (gaps, _gaps(9, 10**9), 0),
        (gaps, _gaps(14, 9, np.float32), 0),
        (by_span, (ints(0, 9, 24, 10), ints(0, 9, 24, 24), 24), 0),
    ],
)
def test_the_rewritten_nest_is_pythons(function, args, tolerance):
    nest = rewritten(function, *args, sizes=(("reach", 16),))
    assert lanes_of(nest)
    assert_agrees(function, interpreted(nest), args, tolerance)


def test_sums_wrap_as_they_did():
    seq, kind, *energies = tables.CASES[tables.zuker](45)
    huge = [ints(-(2**31), 2**31, *each.shape) for each in energies]
    assert_agrees(tables.zuker, polyopt.kernel(tables.zuker, tile=[16]), (seq, kind, *huge))


def test_a_float_that_is_masked_does_no_harm():
    args = _partition(25)
    args[3][0], args[4][args[1][args[0][:, None], args[0]] == 0] = np.nan, np.inf
    assert_agrees(partition, interpreted(rewritten(partition, *args)), args, 1e-13)


def test_floats_keep_their_order_if_asked():
    assert rewritten(partition, *_partition(9), reassociate=False) is None


def lookup(code, table, t):
    n = len(code)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            t[i, j] += 1
            if code[i] > code[j]:
                for p in range(i + 1, min(i + 20, j)):
                    for q in range(max(p, j - 20), j):
                        unused = table[code[q] + 1]  # noqa: F841
                        if code[p] > 0:
                            t[i, j] = min(t[i, j], t[p, q] + table[code[p] + code[q]])


@pytest.mark.parametrize(
    ("code", "room", "raises"),
    [
        ([2, 1, 0, 2, 1, 1, 0], 5, False),
        ([2, 1, 0, 2, 1, 1, 0], 4, True),
        ([2, 0, 0, 0, 1, 0, 0], 2, True),  # only in the value that no update uses
        ([0, 1, 2, 3, 4, 5, 6], 1, False),  # no point passes its test
    ],
)
def test_it_raises_if_and_only_if_python_does(code, room, raises):
    args = np.array(code), ints(-9, 0, room), ints(0, 9, 7, 7)
    assert "windows" in dict(scheduled(lookup, *args).stages)
    if raises:
        with pytest.raises(IndexError, match="table"):
            polyopt.kernel(lookup)(*args)
    else:
        assert_agrees(lookup, polyopt.kernel(lookup), args)


@pytest.mark.parametrize("heat", [0.0, 1e-9])
def test_pythons_own_operators_raise_as_they_did(heat):
    seq, kind, energy, *rest = _partition(12, heat)
    assert_agrees(partition, polyopt.kernel(partition), (seq, kind, energy, *rest))
    assert_agrees(partition, polyopt.kernel(partition), (seq, 0 * kind, energy, *rest))


def test_an_element_that_no_update_reaches_is_not_written():
    seq, kind, energy, size, z, heat = args = _partition(12)
    run = interpreted(rewritten(partition, *args))
    z.flags.writeable = False
    run(seq, 0 * kind, energy, size, z, heat)
    with pytest.raises(ValueError, match="read-only"):
        run(*args)


def reads_its_target(t, n):
    for i in range(n):
        for j in range(n):
            for k in range(max(j - 12, 0), j + 1):
                t[i, j] += t[i, k]


def notes_its_winner(t, at, n):
    for i in range(n):
        for j in range(n):
            for k in range(max(j - 12, 0), j):
                if t[i, k] - 1 > t[i, j]:
                    t[i, j] = t[i, k] - 1
                    at[i, j] = k


def is_not_short(t, n):
    for i in range(n):
        for j in range(n):
            for k in range(j):
                t[i, j] += t[i, k]


def writes_anywhere(t, at, n):
    for i in range(n):
        for j in range(n):
            for k in range(max(j - 12, 0), j):
                t[i, j] += t[i, k]
            t[i, at[i, j]] = 0


@pytest.mark.parametrize(
    "function", [reads_its_target, notes_its_winner, is_not_short, writes_anywhere]
)
def test_other_loops_are_left_alone(function):
    arrays = [ints(0, 9, 9, 9) for _ in range(function.__code__.co_argcount - 1)]
    assert rewritten(function, *arrays, 9) is None
