"""What sets of points assume of their names, and what a budget counts."""

import os
import pickle
import random
import subprocess
import sys

import pytest

from polyopt.nest.affine import affine, all_of, at_most, choose, equal
from polyopt.nest.points import BudgetError, budget, priced_for, spend, steps_taken, where
from tests.nest.test_affine import BOX, GRID, condition


def holds(points, point):
    return bool(points & all_of(*(equal(*pair) for pair in point.items())))


@pytest.mark.parametrize(
    "names",
    [{"i": "mod", "mod": "i"}, {"i": "n"}, {"n": "i"}, {"i": "mod", "mod": "n", "n": "mod"}],
)
def test_renaming_onto_names_that_are_in_use(names):
    rng = random.Random(0)
    for _ in range(8):
        test, text = condition(rng, 0)
        renamed = where(all_of(test, BOX)).renamed(names)
        for point in rng.sample(GRID, 25):
            old = {name: point[names.get(name, name)] for name in point}
            assert holds(renamed, point) == eval(text, {}, old)


@pytest.mark.parametrize("name", ["$n", "c0_0", "$c0_0", "exists", "é"])
def test_no_name_is_taken_for_a_variable_of_a_choice(name):
    size = choose(at_most(0, name), affine(name), -affine(name))
    capped = choose(at_most(size, 2), size, affine(2))
    points = where(equal(capped + size, 5))
    assert [value for value in range(-5, 6) if holds(points, {name: value})] == [-3, 3]


def test_an_expression_from_another_process_hashes_as_it_does_here():
    code = (
        "import pickle, sys; from polyopt.nest.affine import affine;"
        "value = affine('n') // 2; hash(value); sys.stdout.buffer.write(pickle.dumps(value))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "77"}
    stored = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert pickle.loads(stored) in {affine("n") // 2}


def steps_of(action):
    with budget(10**6):
        action()
        return steps_taken()


def test_what_is_remembered_saves_steps_only_within_one_budget():
    square, half = where(BOX), where(at_most("i", "n"))

    def project(times):
        return lambda: [(square & half).without(["i"]) for _ in range(times)]

    project(1)()
    never, once, often = (steps_of(project(times)) for times in (0, 1, 50))
    assert never + 20 < once == pytest.approx(often, rel=0.1)


def test_work_outside_isl_counts():
    with budget(1000):
        spend(600)
    with pytest.raises(BudgetError), budget(1000):
        spend(600)
        spend(600)


def test_steps_among_strides_count_for_more():
    plain = where(BOX)
    strided = where(all_of(equal(affine("i") % 3, 0), equal(affine("n") % 5, 0)))

    def work(points):
        with priced_for([points]):
            for _ in range(40):
                plain.raw.remove_divs().union(plain.raw).lexmin()

    work(plain)
    enough = 2 * steps_of(lambda: work(plain))
    with budget(enough):
        work(plain)
    with pytest.raises(BudgetError), budget(enough):
        work(strided)
