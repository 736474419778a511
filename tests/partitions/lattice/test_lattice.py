"""The lattice of affine partitions against partitions that are written out cell by cell."""

import itertools
import random

import networkx as nx
import numpy as np
import pytest

from polyopt import ScheduleError
from polyopt.nest.affine import affine
from polyopt.partitions.lattice import Operations, Partition, linear
from polyopt.partitions.lattice.communication import producer_consumer_sets
from tests.frontend.python.harness import define
from tests.nest.analysis.traces import trace
from tests.partitions.harness import computation_of

# Over the integers modulo a prime, affine partitions are finite and their cells are whole, so
# coarsening can be done by merging cells. No minor of the coefficients below is a multiple of it.
PRIME = 17
ONE = Operations((("S", ("i", "j", "k")),))
SEVERAL = Operations((("S", ("i", "j")), ("T", ("i",)), ("U", ())))


def random_partition(rng, operations):
    width = len(operations.columns)
    rows = [
        tuple(rng.choices([-1, 0, 0, 1], k=width)) for _ in range(rng.choice([0, 1, 1, 2, 2, 3]))
    ]
    return Partition.spanning(operations, rows), rows


def labels(operations, rows, side=range(-2, 3), modulus=None):
    """For each operation, the number of its cell. Cells are numbered as they first appear."""
    points = [
        [
            (label == own) * {**dict(zip(names, point, strict=True)), None: 1}.get(name, 0)
            for own, name in operations.columns
        ]
        for label, names in operations.statements
        for point in itertools.product(side, repeat=len(names))
    ]
    values = np.array(points) @ np.array(rows, int).reshape(-1, len(operations.columns)).T
    return numbered(map(tuple, (values % modulus if modulus else values).tolist()))


def numbered(keys):
    numbers = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def refined(a, b):
    return numbered(zip(a, b, strict=True))


def merged(a, b):
    cells = nx.utils.UnionFind()
    for left, right in set(zip(a, b, strict=True)):
        cells.union(("a", left), ("b", right))
    return numbered(cells["a", left] for left in a)


@pytest.mark.parametrize("operations", [ONE, SEVERAL], ids=["one", "several"])
@pytest.mark.parametrize("seed", range(3))
def test_order_equality_and_refinement_are_those_of_the_cells(operations, seed):
    rng = random.Random(seed)
    for _ in range(30):
        (a, a_rows), (b, b_rows) = (random_partition(rng, operations) for _ in range(2))
        left, right = labels(operations, a_rows), labels(operations, b_rows)
        assert labels(operations, a.rows) == left
        assert labels(operations, (a & b).rows) == refined(left, right)
        coarse = labels(operations, (a | b).rows)
        assert (refined(left, coarse), refined(right, coarse)) == (left, right)
        if a <= b:
            assert refined(left, right) == left
        if operations is ONE:
            assert (a <= b, a == b) == (refined(left, right) == left, left == right)


@pytest.mark.sample(4)
@pytest.mark.parametrize("seed", range(12))
def test_coarsening_merges_the_cells_that_meet(seed):
    rng = random.Random(seed)
    (a, _), (b, _) = (random_partition(rng, ONE) for _ in range(2))
    left, right, coarse = (labels(ONE, p.rows, range(PRIME), PRIME) for p in (a, b, a | b))
    assert coarse == merged(left, right)


@pytest.mark.parametrize("operations", [ONE, SEVERAL], ids=["one", "several"])
@pytest.mark.parametrize("seed", range(3))
def test_the_laws(operations, seed):
    rng = random.Random(seed)
    top = Partition.of(operations)
    bottom = Partition.separating_all_but(operations, [])
    for _ in range(25):
        a, b, c = (random_partition(rng, operations)[0] for _ in range(3))
        assert (a & b, a | b) == (b & a, b | a)
        assert ((a & b) & c, (a | b) | c) == (a & (b & c), a | (b | c))
        assert a & a == a | a == a & (a | b) == a | (a & b) == a & top == a | bottom == a
        assert bottom <= a & b <= a <= a | b <= top
        assert (a <= b) == (a & b == a) == (a | b == b)
        assert (a < b) == (a <= b and not b <= a)
        assert (a & c) | (b & c) == ((a & c) | b) & c  # subspaces are modular
        assert (a & b).rank + (a | b).rank == a.rank + b.rank
        assert hash(a & b) == hash(b & a)
        assert Partition.of(operations, a.functions()) == a
        assert Partition.of(operations, (a & b).functions(beyond=a)) & a == a & b


@pytest.mark.parametrize(
    "read", ["x[i + j]", "x[j + 3]", "x[n + i - j]", "x[2 * i + j]", "x[0]", "x[i + 1]"]
)
def test_a_data_access_partition_has_the_cells_that_sharing_makes(read):
    text = f"""
    def f(x, y, n):
        for i in range(3 * n + 3):
            x[i] = 1.0
        for i in range(n):
            for j in range(n):
                y[i, j] = {read}
    """
    computation = computation_of(define(text), np.zeros(9), np.zeros((9, 9)), 2)
    [shared] = [s for s in producer_consumer_sets(computation.statements) if s.array.name == "x"]
    functions = shared.data_access_partition(computation.statements).functions()
    by_line = {each.span.line: each for each in computation.statements}
    touches = [each for each in trace(computation.nest, {"n": 5}) if each.element[0] == "x"]

    def cell(touch):
        statement = by_line[touch.line]
        values = dict(zip(statement.variables, touch.point, strict=True), n=5)
        return tuple(function[statement.name].evaluate(values) for function in functions)

    assert numbered(map(cell, touches)) == numbered(each.element for each in touches)


@pytest.mark.parametrize("seed", range(3))
def test_linear_algebra_against_numpy(seed):
    rng = np.random.default_rng(seed)
    for _ in range(30):
        matrix = rng.integers(-3, 4, (rng.integers(1, 5), 4))
        rows, rank = list(map(tuple, matrix.tolist())), np.linalg.matrix_rank(matrix)
        basis, kernel = linear.span(rows), linear.kernel(rows, 4)
        assert (len(basis), len(kernel)) == (rank, 4 - rank)
        assert not (matrix @ np.array(kernel, int).reshape(-1, 4).T).any()
        assert linear.span([*rows[::-1], tuple((-2 * matrix.sum(axis=0)).tolist())]) == basis


def test_solving_gives_whole_numbers_or_nothing():
    i, j = affine("i"), affine("j")
    assert linear.solve([i + j - "x", j - "y" + 1], "ij") == {
        "i": affine("x") - "y" + 1,
        "j": affine("y") - 1,
    }
    assert linear.solve([i + j - "x", i - j - "y"], "ij") is None
    assert linear.solve([i + j - "x"], "ij") is None


def test_the_public_spelling():
    def partition(functions):
        return Partition(functions, over="l, i, k")

    assert partition("l, i") | partition("l - k, i + k") == partition("l + i")
    assert partition("l") & partition("l + i") == partition(["i", "2 * l + 7"])
    assert str(partition("-3 * l - 3 * i")) == "J(i + l)"
    assert str(partition("")) == "J()"
    assert eval(repr(partition("l - k, i + k"))) == partition("l - k, i + k")
    assert partition("l") != "l"
    with pytest.raises(TypeError):
        partition("l") & "l"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Partition("i", over="i, i"), "`over` must list distinct variable names"),
        (lambda: Partition("i", over="i, 2"), "`over` must list distinct variable names"),
        (lambda: Partition("i // 2", over="i"), "`i // 2` divides"),
        (lambda: Partition("j", over="i"), "`j` is not one of the variables"),
        (lambda: Partition([1], over="i"), "expected a string or a list of strings"),
        (lambda: Partition(1, over="i"), "expected a string or a list of strings"),
        (lambda: Partition(over="i") & Partition(over="j"), "not over the same variables"),
        (lambda: Partition(over="i") | Partition(over="j"), "not over the same variables"),
        (lambda: Partition(over="i") <= Partition(over="j"), "not over the same variables"),
    ],
)
def test_errors(make, message):
    with pytest.raises(ScheduleError, match=message):
        make()
