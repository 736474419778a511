"""Exact dependences against an enumerated trace, and what counts as a reduction."""

import itertools
import random

import numpy as np
import pytest

from polyopt.base.operators import Op
from polyopt.nest.affine import all_of, equal
from polyopt.nest.analysis.dependences import Kind, prime
from polyopt.nest.analysis.reductions import Contest
from tests.frontend.python.harness import define
from tests.nest.analysis.traces import conflicts, trace
from tests.partitions.harness import computation_of
from tests.programs.intervals import CASES

N = 4
VECTOR, MATRIX = np.zeros(40), np.zeros((40, 40))


def affine_nest(rng):
    def element(loops):
        forms = ["{}", "{} + 1", "{} + {}", "n + {} - {}", "2 * {}", "{} // 2", "{} % 2", "1"]
        one, two = (rng.choice(forms).format(*rng.choices(loops, k=2)) for _ in range(2))
        return rng.choice([f"a[{one}, {two}]", f"x[{one}]"])

    def statement(loops):
        return f"{element(loops)} = {element(loops)} / {element(loops)}"

    outer = ["range(n)", "range(n, -1, -1)", "range(1, n + 1, 2)"]
    inner = [*outer, "range(i, n)", "range(i, -1, -2)", "range(i // 2, min(n, i + 2))"]
    return f"""
    def f(a, x, n):
        for i in {rng.choice(outer)}:
            {statement("i")}
            for j in {rng.choice(inner)}:
                if {rng.choice(["(i + j) % 2 == 0", "i != j", "i + j < n", "j >= 1"])}:
                    {statement("ij")}
                else:
                    {statement("ij")}
        for j in {rng.choice(outer)}:
            {statement("j")}
    """


def pairs_of(dependence):
    names = [*dependence.source.variables, *map(prime, dependence.sink.variables)]
    at_size = dependence.pairs & all_of(equal("n", N))
    text = str(at_size.condition()).replace("'", "_")
    test, split = compile(text, "<test>", "eval"), len(dependence.source.variables)
    for point in itertools.product(range(N + 1), repeat=len(names)):
        values = {name.replace("'", "_"): at for name, at in zip(names, point, strict=True)}
        if eval(test, {"n": N}, values):
            yield point[:split], point[split:]


def assert_exact(computation):
    kinds = {(True, False): Kind.FLOW, (False, True): Kind.ANTI, (True, True): Kind.OUTPUT}
    expected = {
        (kinds[a.writes, b.writes], a.element[0], a.line, b.line, a.point, b.point)
        for a, b in conflicts(trace(computation.nest, {"n": N}))
    }
    found = {
        (each.kind, each.variable.name, each.source.span.line, each.sink.span.line, *pair)
        for each in computation.dependences
        for pair in pairs_of(each)
    }
    assert found == expected


@pytest.mark.sample(10)
@pytest.mark.parametrize("seed", range(25))
def test_dependences_are_those_of_the_trace(seed):
    assert_exact(computation_of(define(affine_nest(random.Random(seed))), MATRIX, VECTOR, N))


def test_the_dependences_of_cyk_in_source_order():
    assert_exact(computation_of(CASES["sum_product"][0], MATRIX, N, reassociate=False))


def loop(body, dtype=np.float64, **options):
    lines = "".join(f"\n        {line}" for line in body.split("\n"))
    function = define(f"def f(y, x, p, n):\n    for i in range(n):{lines}")
    values = VECTOR.astype(dtype)
    return computation_of(function, values, values, VECTOR.astype(int), N, **options)


@pytest.mark.parametrize(
    ("body", "op"),
    [
        ("y[0] += x[i]", Op.ADD),
        ("y[0] -= x[i]", Op.ADD),
        ("y[0] = x[i] + y[0] - x[i + 1]", Op.ADD),
        ("y[0] *= x[i]", Op.MUL),
        ("y[0] ^= x[i]", Op.XOR),
        ("y[0] = max(x[i], y[0])", Op.MAX),
        ("if x[i] < y[0]: y[0] = x[i]", Op.MIN),
        ("c = x[i] + 1\nif y[0] <= c: y[0] = c", Op.MAX),
        ("if p[i] > 0: y[0] += x[i]", Op.ADD),
        ("y[p[i]] += x[i]", Op.ADD),
    ],
)
def test_updates_that_commute(body, op):
    computation = loop(body, np.int32)
    assert [each.reduction.op for each in computation.statements] == [op]
    assert {each.kind for each in computation.dependences} == {Kind.REDUCTION}


@pytest.mark.parametrize(
    "body",
    [
        "y[0] = x[i] - y[0]",
        "y[0] = y[0] * 2 + x[i]",
        "y[0] += y[0] * x[i]",
        "y[0] += y[i]",
        "y[0] //= x[i]",
        "if y[0] > 3: y[0] += x[i]",
        "if x[i] < y[0]: y[0] = x[i + 1]",
        "y[0] += x[i]\ny[0] *= x[i]",
        "y[0] += 1\nx[i] = y[0]",
    ],
)
def test_updates_that_do_not(body):
    assert {each.kind for each in loop(body, np.int32).dependences} - {Kind.REDUCTION}


def test_float_sums_commute_only_if_they_may_be_reassociated():
    assert loop("y[0] += x[i]").statements[0].reduction
    assert not loop("y[0] += x[i]", reassociate=False).statements[0].reduction
    assert loop("y[0] += x[i]", np.int64, reassociate=False).statements[0].reduction


@pytest.mark.parametrize(("test", "last_wins"), [("<", False), (">=", True)])
def test_a_minimum_that_notes_its_winner(test, last_wins):
    [statement] = loop(f"if x[i] {test} y[0]:\n    y[0] = x[i]\n    p[0] = i").statements
    assert isinstance(statement.core, Contest)
    assert statement.core.last_wins_ties == last_wins


def test_a_computed_subscript_may_meet_any_other():
    computation = loop("y[p[i]] = x[i]")
    [dependence] = computation.dependences
    assert set(pairs_of(dependence)) == {((a,), (b,)) for b in range(N) for a in range(b)}


def test_a_scalar_is_private_only_if_each_iteration_sets_it_first():
    def private(first):
        text = f"""
        def f(y, x, n):
            t = 0.0
            for i in range(n):
                {first}
                y[i] = t * t
        """
        source = text.replace("t = 0.0", "pass") if first.startswith("t =") else text
        return {each.name for each in computation_of(define(source), VECTOR, VECTOR, N).private}

    assert private("t = x[i]") == {"t"}
    assert private("if x[i] > 0: t = x[i]") == set()
    assert private("t += x[i]") == set()
