"""Ordinary loop nests that optimising compilers get wrong, each with its known answer."""

import os
import subprocess
import sys

import numpy as np
import pytest

import polyopt
from polyopt.api.variants import PolyoptWarning
from tests.frontend.python.harness import define
from tests.partitions.harness import after, assert_agrees, assert_same
from tests.programs.intervals import CASES


@pytest.fixture(params=["auto", "channels"])
def compiled(request):
    return polyopt.kernel(layout=request.param, threads=2)


def test_a_guard_is_kept(compiled):
    @compiled
    def f(a):
        for t in range(2):
            for i in range(1, 6):
                if (i + t) % 2 == 0:
                    a[i] = a[i - 1] + 1

    assert after(f, [np.zeros(6, int)])[0].tolist() == [0, 1, 1, 2, 1, 2]


def test_a_descending_loop_does_not_race(compiled):
    function, make = CASES["nussinov"]
    s, t, n = make(300)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            pair = t[i + 1, j - 1] + 1 if j - i > 3 and s[i] + s[j] == 3 else 0
            t[i, j] = max(pair, (t[i, i:j] + t[i + 1 : j + 1, j]).max())
    assert_same((s, t, n), after(compiled(function), make(n)))


def test_updates_of_one_cell_do_not_race(compiled):
    @compiled
    def f(y, n):
        for i in range(n):
            y[i % 2] += i

    assert after(f, [np.zeros(2, int), 1000])[0].tolist() == [249500, 250000]
    half = 2_000_000
    assert after(f, [np.zeros(2, int), 2 * half])[0].tolist() == [half * (half - 1), half * half]


def test_a_counter_is_not_a_reduction(compiled):
    @compiled
    def f(a):
        c = 5
        for i in range(len(a)):
            if a[i] == 0:
                c += 1
                a[i] = c

    assert after(f, [np.array([0, 9, 0, 0])])[0].tolist() == [6, 9, 7, 8]


def test_a_step_other_than_one(compiled):
    @compiled
    def f(a):
        for i in range(6, -1, -2):
            a[i] = i + 1

    assert after(f, [np.zeros(7, int)])[0].tolist() == [1, 0, 3, 0, 5, 0, 7]


def test_a_scalar_that_starts_as_an_integer():
    @polyopt.kernel
    def f(x):
        t = 0
        for i in range(len(x)):
            t += x[i]
        return t

    assert f(np.array([0.5, 0.5, 0.25])) == 1.25


def test_division_of_negatives(compiled):
    @compiled
    def f(q, r):
        for i in range(len(q)):
            q[i] = (i - 3) // 2
            r[i] = (i - 3) % 2

    q, r = after(f, [np.zeros(4, int), np.zeros(4, int)])
    assert (q.tolist(), r.tolist()) == ([-2, -1, -1, 0], [1, 0, 1, 0])


def test_views_that_overlap():
    @polyopt.kernel
    def f(src, dst):
        for i in range(len(src)):
            dst[i] += src[i]

    a = np.array([1, 2, 3, 4])
    f(a[:3], a[1:])
    assert a.tolist() == [1, 3, 6, 10]


def total(x, n):
    t = 0.0
    for i in range(n):
        t += x[i]
    return t


def test_a_read_past_the_end():
    with pytest.raises(IndexError, match=r"`x` has shape \(4,\), .* at least \(5,\)"):
        polyopt.kernel(total)(np.ones(9)[:4], 5)


def test_a_literal_subscript_is_checked_before_anything_is_written():
    @polyopt.kernel
    def f(x, y):
        for i in range(len(x)):
            x[i] = 1
        y[3] = 1

    x = np.zeros(4)
    with pytest.raises(IndexError, match=r"`y` has shape \(2,\), .* at least \(4,\)"):
        f(x, np.zeros(2))
    assert not x.any()


def test_the_order_of_a_sum_when_it_is_asked_for():
    assert polyopt.kernel(total, reassociate=False)(np.array([1e16, 1, -1e16, 1]), 4) == 1.0


SCRIPT = """
import numpy as np
import polyopt

SCALE = {scale}

def helper(x):
    return x + {offset}

@polyopt.kernel
def f(a):
    for i in range(len(a)):
        a[i] = helper(a[i]) * SCALE
    return a[-1]

print(f(np.ones(1, int)))
"""


@pytest.mark.slow
def test_a_new_process_sees_a_changed_constant_or_helper(tmp_path):
    script = tmp_path / "script.py"
    environment = os.environ | {"POLYOPT_CACHE_DIR": str(tmp_path / "cache")}
    for scale, offset in [(2, 1), (3, 1), (3, 2)]:
        script.write_text(SCRIPT.format(scale=scale, offset=offset))
        printed = subprocess.check_output([sys.executable, script], env=environment, text=True)
        assert int(printed) == (1 + offset) * scale


def test_names_that_mean_something_to_isl(compiled):
    def f(N, floor, n):
        for mod in range(1, n):
            for exists in range(mod % 2, mod):
                N[mod] += N[exists] * floor

    assert_agrees(f, compiled(f), (np.arange(9), 3, 9))


def test_an_unsigned_size(compiled):
    function, make = CASES["max_plus"]
    v, n = make(4)
    assert_same(after(function, (v, n))[0], after(compiled(function), (v, np.uint64(n)))[0])


def test_an_analysis_that_would_never_end():
    lines = ["def f(a, n):"]
    lines += [f"{'    ' * depth}for {name} in range(n):" for depth, name in enumerate("ijklmo", 1)]
    for at in range(30):
        guard = f"(i + {at % 3 + 1} * j + k + {at % 5} * l + m + o) % {at + 2} == {at % 2}"
        update = f"a[i + j + m, k + l + {at % 4}] = a[k + o + {at % 3}, j + m] * 3 + {at}"
        lines.append(f"{' ' * 28}if {guard}: {update}")
    function = define("\n".join(lines))
    args = np.arange(100).reshape(10, 10), 3
    with pytest.warns(PolyoptWarning, match="past its budget, so it runs in source order"):
        polyopt.kernel(function)(*(found := (args[0].copy(), 3)))
    assert_same(after(function, args), found)
