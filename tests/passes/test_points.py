"""The loops that a point of a tile has of its own get lanes, and keep Python's results."""

import numpy as np
import pytest

import polyopt
from polyopt.nest import walk
from polyopt.nest.ir import If, Loop, Mode, Wavefront
from tests.partitions.harness import assert_agrees, scheduled


def ragged_window(w, t, n):
    for d in range(1, n):
        for i in range(n - d):
            j = i + d
            e = t[i, j]
            if w[i, j] > 0:
                for p in range(i + 1, min(i + 20, j)):
                    for q in range(p + 1, j):
                        x = t[p, q] + w[i, q]
                        if x > 0:
                            e = min(e, x + w[p, j])
            for k in range(i, j):
                e = min(e, t[i, k] + t[k + 1, j])
            t[i, j] = e


def steady_window(w, t, n):
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            for k in range(i, j):
                t[i, j] = max(t[i, j], t[i, k] - t[k + 1, j])
            if t[i, j] % 2:
                for p in range(i, min(i + 9, j)):
                    for q in range(16):
                        t[i, j] += w[p, j + q] * w[i, q]


def _arguments(n):
    rng = np.random.default_rng(n)
    return *(rng.integers(-3, 9, (n + 16, n + 16), dtype=np.int32) for _ in "wt"), n


def _own_loops(function):
    body = scheduled(function, *_arguments(9), layout="blocked").nest.body
    tiles = next(each for each in walk.nodes(body) if isinstance(each, Wavefront))
    loops = (each for each in walk.nodes(tiles.body) if isinstance(each, Loop))
    return [each for each in loops if each.variable[0] in "pq" and "point" not in each.variable]


@pytest.mark.parametrize("function", [ragged_window, steady_window])
@pytest.mark.parametrize("n", [0, 3, 37])
def test_results_are_pythons(function, n):
    assert_agrees(function, polyopt.kernel(function, layout="blocked", tile=[8]), _arguments(n))


def test_the_innermost_loop_has_lanes_and_a_test_of_the_point_is_outside():
    loops = _own_loops(ragged_window)
    assert {(each.variable[0], each.mode) for each in loops} == {
        ("p", Mode.SERIAL),
        ("q", Mode.VECTOR),
    }
    tests = (each for each in walk.nodes(tuple(loops)) if isinstance(each, If))
    assert not any(each.sunk for each in tests)


def test_the_report_knows_of_those_lanes():
    report = str(polyopt.kernel(ragged_window, layout="blocked").explain(*_arguments(400)))
    assert "one element at a time, each in " in report
    assert "runs without lanes" not in report


def test_lanes_of_one_length_are_folded_once():
    lanes = [each for each in _own_loops(steady_window) if each.mode is Mode.VECTOR]
    assert lanes
    assert all(isinstance(each.body[0], Loop) for each in lanes)
