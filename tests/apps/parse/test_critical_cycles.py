"""Cycles of empty rules on the edge of diverging, against solutions in closed form."""

import math
import random

import pytest

from polyopt import parse

HALVES = "S -> S S [0.5] | [0.5]"


def inside(grammar, sentence=""):
    return parse(grammar, sentence, "inside").value


@pytest.mark.parametrize(
    ("grammar", "logarithm"),
    [
        (HALVES, 0),
        ("S -> S S [0.1] | S [0.8] | [0.1]", 0),
        ("S -> S S [1e-6] | S [0.999998] | [1e-6]", 0),
        ("S -> S S [1] | [0.25]", math.log(0.5)),
        ("S -> S S S [0.25] | S [0.25] | [0.5]", 0),
        ("S -> S S [0.5e400] | [0.5e-400]", -400 * math.log(10)),
        (f"U -> U U [0.5] | T [0.5]\nT -> T T [0.5] | S [0.5]\n{HALVES}", 0),
    ],
)
def test_a_double_root_has_all_its_digits(grammar, logarithm):
    assert inside(grammar) == pytest.approx(logarithm, abs=1e-9 if "e-6" in grammar else 1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_critical_branching_dies_out_surely_but_has_no_mean_size(seed):
    """Each symbol has one child on average, and is scaled so that the solution is not all ones."""
    rng = random.Random(seed)
    size = rng.randint(2, 6)
    scale = [rng.uniform(0.01, 50) for _ in range(size)]
    lines = []
    for a in range(size):
        b, c, d, p = (a + 1) % size, *rng.choices(range(size), k=2), rng.uniform(0.05, 0.45)
        two, one = p * scale[a] / scale[b] / scale[c], (1 - 2 * p) * scale[a] / scale[d]
        lines.append(f"N{a} -> N{b} N{c} [{two}] | N{d} [{one}] | [{p * scale[a]}] | 'a' [0.1]")
    assert inside("\n".join(lines)) == pytest.approx(math.log(scale[0]), abs=1e-12)
    assert inside("\n".join(lines), "a") == math.inf


def test_a_unary_cycle_through_a_double_root():
    assert inside(f"T -> T S [1] | 'a' [1]\n{HALVES}", "a") == math.inf
    assert inside(f"T -> T S [0.5] | 'a' [1]\n{HALVES}", "a") == pytest.approx(math.log(2), 1e-13)


@pytest.mark.parametrize("gap", [1e-2, 1e-6, 1e-10])
def test_either_side_of_critical(gap):
    below = f"S -> S S [0.5] | [{0.5 - gap}] | 'a' [1]"
    root = math.sqrt(2 * gap)
    assert inside(below) == pytest.approx(math.log1p(-root), abs=1e-15 / root)
    assert inside(below, "a") == pytest.approx(-math.log(root), abs=1e-15 / gap)
    assert inside(f"S -> S S [0.5] | [{0.5 + gap}]") == math.inf
