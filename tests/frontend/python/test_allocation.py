"""Local arrays whose shapes are not affine in the sizes."""

import resource

import numpy as np
import pytest

import polyopt
from polyopt.base.errors import SpecError
from polyopt.nest import walk
from polyopt.nest.ir import Resize
from tests.frontend.python.harness import define, nest_of, run

X = np.array([3, 0, 7, 2, 9, 4, 4, 1])

POSITIVES = """
def f(x, limit):
    count = 0
    for v in x:
        count += v > limit
    out = np.zeros(count, x.dtype)
    at = 0
    for v in x:
        if v > limit:
            out[at] = v
            at += 1
    return out
"""

TRIANGLE = """
def f(x):
    total = 0
    for i in range(len(x)):
        row = np.ones(i + 1, np.int64)
        for j in range(1, i + 1):
            row[j] += row[j - 1] * x[j] % 5
        total += row[-1] + len(row)
    return total
"""


def is_resized(function, *args):
    return any(isinstance(each, Resize) for each in walk.nodes(nest_of(function, *args).body))


def test_a_length_from_the_data():
    more = [(X, 100), (np.arange(5000), 3), (X[:0], 0)]
    assert run(define(POSITIVES), X, 2, more=more)[0].tolist() == [3, 7, 9, 4, 4]


def test_a_shape_that_is_not_affine():
    f = define("""
    def f(x, steps, every):
        kept = np.full((steps // every + 1, len(x) * every), -1)
        for t in range(steps):
            for i in range(len(x)):
                kept[t // every, i * every + t % every] = x[i] + t
        return kept, kept.shape
    """)
    run(f, X, 10, 3, more=[(X, 300, 7), (X[:0], 4, 2), (X, 1, 0), (X, -9, 2), (X, 0, -1)])


def test_each_iteration_has_a_shape_of_its_own():
    f = define("""
    def f(x, out):
        for i in range(len(x)):
            table = np.zeros((x[i], x[i] % 3 + 1), np.int64)
            for r in range(len(table)):
                for c in range(table.shape[1]):
                    table[r, c] += r * c + i
            for r in range(len(table)):
                out[i] += table[r, table.shape[1] - 1]
    """)
    many = np.arange(300) * 7 % 101
    run(f, X, X * 0, more=[(many, many * 0), (X - 1, X * 0)])


def test_a_subscript_is_held_to_the_shape_and_not_to_the_room():
    f = define("""
    def f(x, at):
        total = 0
        for v in x:
            row = np.ones(v, np.int64)
            total += row[at]
        return total
    """)
    assert isinstance(run(f, np.array([9, 2]), 5, more=[(np.array([9, 6]), 5)]), IndexError)


def test_a_histogram_of_a_length_from_the_data():
    f = define("""
    def f(x):
        top = 0
        for v in x:
            top = max(top, int(v))
        counts = np.zeros(top + 1, np.int64)
        for v in x:
            counts[v] += 1
        return counts
    """)
    run(f, X, more=[(np.arange(600_000) % 1001,)])


def test_an_array_that_one_iteration_makes_outlives_a_loop_with_no_dependences():
    f = define("""
    def f(x, y):
        for i in range(len(x)):
            y[i] = x[i] * 2
            if i == 1:
                z = np.ones(x[i])
                y[i] += len(z) + z[0]
    """)
    many = np.arange(1, 700_000)
    run(f, X + 1, X * 0, more=[(many, many * 0)])


def test_a_length_in_a_loop_variable_is_allocated_once():
    f = define(TRIANGLE)
    run(f, X, more=[(np.arange(200),), (X[:0],)], types=False)
    assert not is_resized(f, X)


@pytest.mark.parametrize(
    "length", ["i", "n - i", "2 * i - n", "i // 3 + 1", "min(i, 4)", "abs(3 - i)", "i % 3"]
)
@pytest.mark.parametrize("loop", ["range(n)", "range(n, 0, -2)"])
def test_the_room_holds_every_length(loop, length):
    f = define(f"""
    def f(n, at):
        total = 0
        for i in {loop}:
            row = np.full({length}, i)
            for v in row:
                total += v
            if i == 5:
                total += row[at]
        return total
    """)
    run(f, 9, 0, more=[(9, 4), (9, 5), (0, 0), (-3, 0), (14, -2)], types=False)


def test_a_bound_that_is_never_approached_is_not_allocated():
    f = define("""
    def f(n):
        total = 0.0
        for i in range(n):
            if i < 4:
                cube = np.ones((i, i, i))
                total += cube.size
        return total
    """)
    assert polyopt.kernel(f)(10**6) == f(10**6) == 36


def test_too_much_memory_is_an_error():
    f = polyopt.kernel(define("def f(x):\n    return np.empty((x[0], x[1]))"))
    for shape in ([1 << 50, 1], [1 << 39, 1 << 39], [1 << 30, 1 << 20]):
        with pytest.raises(MemoryError):
            f(np.array(shape))
    assert f(np.array([0, 1 << 30])).shape == (0, 1 << 30)


@pytest.mark.parametrize("fails", [False, True])
def test_memory_is_given_back(fails):
    f = polyopt.kernel(
        define("""
    def f(x):
        out = np.ones(x[0])
        out[x[1]] = 2
        return out
    """)
    )
    x, before = np.array([1 << 20, fails << 30]), resource.getrusage(0).ru_maxrss
    for _ in range(150):  # 1.2 GB in all
        try:
            assert f(x)[0] == 2
        except IndexError:
            assert fails
    assert resource.getrusage(0).ru_maxrss - before < 400 << 10


def test_the_tools_take_it():
    f = polyopt.kernel(define(POSITIVES))
    assert "are equal" in str(f.check(X, 2))
    assert "np.empty((out_length,), np.int64)" in str(f.explain(np.arange(10**6), 2))


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda f: f.emit("c", X, 2), "emitted C"),
        (lambda f: f.emit("verilog", X, 2), "hardware"),
        (lambda f: f.options(target="cuda-sim")(X, 2), "a GPU"),
        (lambda f: f.options(target="parabix")(X, 2), "the parabix target"),
        (lambda f: f.profile(X, 2), "`profile`"),
    ],
)
def test_other_targets_refuse_it_by_name(use, name):
    with pytest.raises(SpecError, match=f"{name} has no lists that grow"):
        use(polyopt.kernel(define(POSITIVES)))
