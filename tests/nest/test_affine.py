"""Affine expressions, sets of points, scanning and counting, against brute force."""

import itertools
import random

import pytest

from polyopt.base.errors import ScheduleError
from polyopt.base.scalars import Scalar
from polyopt.nest.affine import (
    TRUE,
    affine,
    all_of,
    any_of,
    at_most,
    choose,
    equal,
    maximum,
    minimum,
)
from polyopt.nest.affine_text import parse_affine
from polyopt.nest.analysis.counting import count
from polyopt.nest.ir import Access, Assign, Const, If, Index, Loop, Role, Variable
from polyopt.nest.points import EVERYTHING, BudgetError, budget, where
from polyopt.nest.scanning import Item, key, scan

# `mod` is a keyword to isl.
NAMES = ("i", "mod", "n")
SIDE = range(-3, 4)
GRID = [dict(zip(NAMES, point, strict=True)) for point in itertools.product(SIDE, repeat=3)]
BOX = all_of(*(all_of(at_most(-3, name), at_most(name, 3)) for name in NAMES))


def expression(rng, depth):
    """An expression, and Python text for it that is written without the class's help."""
    if depth == 0:
        leaf = rng.choice([*NAMES, *NAMES, rng.randint(-3, 3)])
        return affine(leaf), f"({leaf})"
    (a, left), (b, right) = expression(rng, depth - 1), expression(rng, rng.randrange(depth))
    c = rng.choice([-3, -2, -1, 2, 3, 4])
    return rng.choice(
        [
            (a + b, f"({left} + {right})"),
            (a - b, f"({left} - {right})"),
            (a * c + b, f"({left} * {c} + {right})"),
            (a // c, f"({left} // {c})"),
            (a % c, f"({left} % {c})"),
            (minimum(a, b), f"min({left}, {right})"),
            (maximum(a, b), f"max({left}, {right})"),
            (choose(at_most(a, c), a, b), f"({left} if {left} <= {c} else {right})"),
        ]
    )


def condition(rng, depth):
    if depth == 0:
        (a, left), (b, right) = expression(rng, 2), expression(rng, 1)
        if rng.random() < 0.25:
            return equal(a, b), f"({left} == {right})"
        return at_most(a, b), f"({left} <= {right})"
    (a, left), (b, right) = condition(rng, depth - 1), condition(rng, depth - 1)
    return rng.choice(
        [
            (all_of(a, b), f"({left} and {right})"),
            (any_of(a, b), f"({left} or {right})"),
            (all_of(~a, b), f"(not {left} and {right})"),
        ]
    )


def on_grid(text):
    code = compile(str(text), "<test>", "eval")
    return [eval(code, {}, point) for point in GRID]


def members(text):
    return {tuple(p.values()) for p, inside in zip(GRID, on_grid(text), strict=True) if inside}


def random_set(rng):
    test, text = condition(rng, 1)
    return where(test) & BOX, members(text)


def listed(points):
    return members(points.condition())


@pytest.mark.parametrize("seed", range(4))
def test_expressions_evaluate_print_and_substitute_as_python_does(seed):
    rng = random.Random(seed)
    for _ in range(40):
        (value, text), (other, other_text) = expression(rng, 3), expression(rng, 1)
        expected = on_grid(text)
        assert on_grid(value) == expected, text
        assert [value.evaluate(point) for point in GRID[::17]] == expected[::17], text
        substituted = on_grid(text.replace("(i)", other_text))
        assert on_grid(value.substitute({"i": other})) == substituted, text


@pytest.mark.parametrize("seed", range(2))
def test_conditions_and_their_negations(seed):
    rng = random.Random(seed)
    for _ in range(30):
        test, text = condition(rng, 2)
        assert on_grid(test) == on_grid(text)
        assert on_grid(~test) == on_grid(f"not {text}")


@pytest.mark.parametrize("seed", range(20))
def test_set_algebra(seed):
    rng = random.Random(seed)
    (a, left), (b, right) = random_set(rng), random_set(rng)
    assert listed(a) == left
    assert listed(a & b) == left & right
    assert listed(a | b) == left | right
    assert listed(a - b) == left - right
    assert (a <= b, bool(a)) == (left <= right, bool(left))
    assert members(a.condition(b)) & right == left & right
    assert listed(a.convex_cover()) >= left
    assert {p[1:] for p in listed(a.without(["i"]))} == {p[1:] for p in left}
    moved = {(i, m, n) for i, m, n in itertools.product(SIDE, repeat=3) if (m - i, i, n) in left}
    assert listed(a.substitute({"i": affine("mod") - "i", "mod": affine("i")})) == moved


@pytest.mark.parametrize("seed", range(20))
def test_extremes_and_hulls(seed):
    rng = random.Random(100 + seed)
    points, inside = random_set(rng)
    value = affine("i") * rng.choice([1, -2]) + "mod"
    low, high = points.least(value, NAMES[:2]), points.greatest(value, NAMES[:2])
    named = [dict(zip(NAMES, each, strict=True)) for each in inside]
    for n in {each["n"] for each in named}:
        values = [value.evaluate(each) for each in named if each["n"] == n]
        assert (low.evaluate({"n": n}), high.evaluate({"n": n})) == (min(values), max(values))
    last = {p for p in inside if not any(q[0] > p[0] and q[1:] == p[1:] for q in inside)}
    assert listed(points.first([-affine("i")])) == last
    if inside:
        assert tuple(points.witness(NAMES).values()) in inside
        assert all(zero.evaluate(each) == 0 for zero in points.equalities() for each in named)
        assert all(side.evaluate(each) >= 0 for side in points.inequalities() for each in named)


def visits(block, values):
    """Runs loops whose only statements say which item they are, and at which point."""
    for node in block:
        if isinstance(node, Loop):
            for at in range(node.start.evaluate(values), node.stop.evaluate(values), node.step):
                yield from visits(node.body, values | {node.variable: at})
        elif isinstance(node, If):
            holds = node.condition.condition.substitute(values) == TRUE
            yield from visits(node.then if holds else node.otherwise, values)
        else:
            yield node.value.value, *(s.value.evaluate(values) for s in node.target.subscripts)


@pytest.mark.parametrize("seed", range(16))
def test_scanning_visits_each_point_once_and_in_order(seed):
    rng = random.Random(seed)
    i, m = affine("i"), affine("mod")
    mark = Access(Variable("mark", Scalar.I64, Role.LOCAL), (Index(i), Index(m)))
    orders = [(i, m), (-i, m), (m, -i), (i + m, i), (i - m * 2, -m), (i // 2, m, i)]
    items, expected = [], {n: [] for n in SIDE}
    for label in range(2):
        points, inside = random_set(rng)
        first, *others = rng.choice(orders)
        order = (first, affine(label), *others)
        body = (Assign(mark, Const(label, Scalar.I64)),)
        items.append(Item(NAMES[:2], points, tuple(map(key, order)), body))
        for *point, n in inside:
            place = [each.evaluate(dict(zip(NAMES, point, strict=False))) for each in order]
            expected[n].append((place, (label, *point)))
    block = scan(items, EVERYTHING, compact=seed % 2 == 0)
    for n in SIDE:
        assert list(visits(block, {"n": n})) == [visit for _, visit in sorted(expected[n])]


def region(*sides):
    return where(all_of(*(at_most(0, parse_affine(side, "ijkn")) for side in sides)))


@pytest.mark.parametrize(
    ("sides", "exact"),
    [
        (["i", "n - 1 - i", "j", "n - j", "k", "2 - k"], True),
        (["i - 2", "n - i", "j", "n - i - j", "k - 1", "i - 1 - k"], True),
        (["i", "n - i", "j - i", "2 * i - j", "k - j", "2 * n - k"], True),
        (["i", "n - i", "j", "i - 2 * j", "k", "j - k"], False),
        (["i", "n - i", "j", "n - j", "k", "n - k", "(i + j) % 2 - 1"], False),
    ],
)
def test_counting(sides, exact):
    formula = count(region(*sides), "ijk")
    assert formula.exact == exact
    assert str(formula).startswith("about") != exact
    test = compile(" and ".join(f"{side} >= 0" for side in sides), "<test>", "eval")
    for n in (16, 21):
        box = itertools.product(range(n + 1), range(2 * n + 1), range(2 * n + 1))
        expected = sum(eval(test, {}, {"i": i, "j": j, "k": k, "n": n}) for i, j, k in box)
        for found in (formula, count(region(*sides), "ijk", {"n": n})):
            assert found.at({"n": n}) == pytest.approx(expected, rel=0 if exact else 0.1)


def test_a_count_prints_factored():
    assert str(count(region("i", "j - i - 1", "n - 1 - j"), "ij")) == "n * (n - 1) / 2"


def test_a_budget_stops_the_analysis_and_leaves_isl_usable():
    rng = random.Random(0)
    with pytest.raises(BudgetError), budget(10):
        for _ in range(20):
            listed(random_set(rng)[0])
    points, inside = random_set(rng)
    assert listed(points) == inside


@pytest.mark.parametrize("text", ["2 * (i - n) + 1", "-(i // 2)", " +i % 3 ", "i * -3 - n // -2"])
def test_text_is_read_as_python_reads_it(text):
    assert on_grid(parse_affine(text, NAMES)) == on_grid(text.strip())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("i +", "cannot read `i \\+` as an expression"),
        ("i\0", "cannot read"),
        ("i + q", "`q` in `i \\+ q` is not one of the variables: i, mod, n"),
        ("i * n", "`i \\* n` is not affine\nAdd and subtract"),
        ("i // 0", "is not affine"),
        ("i / 2", "is not affine"),
        ("0.5", "is not affine"),
        ("abs(i)", "is not affine"),
        ("1000 * (1000 * i)", "has a number above 65536"),
        ("i + " * 200 + "i", "at most 500 characters"),
    ],
)
def test_text_that_is_refused(text, message):
    with pytest.raises(ScheduleError, match=message):
        parse_affine(text, NAMES)
