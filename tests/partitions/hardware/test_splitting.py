"""Split reductions: the rewritten nest, its schedules run step by step, and their counts."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import pytest

from polyopt.nest.points import EVERYTHING
from polyopt.nest.printer import to_python
from polyopt.nest.scanning import Item, key, scan
from polyopt.partitions.hardware.splitting import split_architectures
from tests.frontend.python.harness import define
from tests.partitions.harness import assert_agrees, computation_of
from tests.programs.interpreter import interpreted
from tests.programs.intervals import CASES, table
from tests.programs.random_nests import random_interval_program

SPLIT = [
    "log_sum",
    "nussinov_by_partner",
    "sum_product",
    "max_plus",
    "recognise",
    "nussinov",
    "matrix_chain",
    "matrix_chain_with_splits",
    "search_tree",
    "triangulation",
    "partition_function",
    "two_reductions",
    "lower_triangle",
    "offsets",
    "batch",
]


@functools.cache
def architectures(name):
    function, make = CASES[name]
    return split_architectures(computation_of(function, *make(5)))


def step_by_step(architecture):
    """The nest in the order of the schedule, with each step's processors taken backwards.

    Whatever is outside the table keeps its place before or after it.
    """
    computation, own = architecture.computation, architecture.statements
    depth = 2 * len(architecture.outer) + 1
    items = []
    for each in computation.statements:
        order = each.order
        if each in own:
            backwards = (-function[each] for function in architecture.space)
            order = (*order[:depth], architecture.time[each], *backwards, *order)
        items.append(Item(each.variables, each.domain, tuple(map(key, order)), (each.node,)))
    return replace(computation.nest, body=scan(items, EVERYTHING, compact=True))


def assert_keeps_the_result(function, found, arguments, tolerance=1e-12):
    for nest in (*(each.nest for each in found[:1]), *map(step_by_step, found)):
        candidate = interpreted(nest)
        for args in arguments:
            assert_agrees(function, candidate, args, tolerance, to_python(nest))


@pytest.mark.sample(5)
@pytest.mark.parametrize("name", SPLIT)
def test_the_nest_and_its_schedules_keep_the_result(name):
    function, make = CASES[name]
    assert architectures(name)[-1].is_systolic
    assert_keeps_the_result(function, architectures(name), [make(n) for n in (0, 1, 2, 3, 8, 11)])


@pytest.mark.parametrize("name", ["sum_product", "nussinov", "matrix_chain", "partition_function"])
def test_steps_and_processors_are_counted_exactly(name):
    for architecture, n in itertools.product(architectures(name), (6, 7)):
        steps, processors = set(), set()
        for each in architecture.statements:
            inside = compile(str(each.domain.condition()), "<test>", "eval")
            for point in itertools.product(range(n + 1), repeat=len(each.variables)):
                values = dict(zip(each.variables, point, strict=True), n=n)
                if eval(inside, {}, values):
                    steps.add(architecture.time[each].evaluate(values))
                    processors.add(tuple(f[each].evaluate(values) for f in architecture.space))
        assert architecture.steps.exact and architecture.processors.exact
        assert architecture.steps.at({"n": n}) == max(steps) - min(steps) + 1
        assert architecture.processors.at({"n": n}) == len(processors)


@pytest.mark.parametrize(
    "loops",
    [
        ("i in range(n - 1, -1, -1)", "j in range(i + 2, n)", "k in range(i + 1, j)"),
        ("j in range(n)", "i in range(j - 2, -1, -1)", "k in range(j - 1, i, -1)"),
        ("i in range(n - 1, -1, -1)", "k in range(i + 1, n)", "j in range(k + 1, n)"),
        ("j in range(n)", "k in range(j - 1, -1, -1)", "i in range(k)"),
    ],
)
def test_any_order_of_the_loops_gives_the_same_array(loops):
    lines = [f"{'    ' * depth}for {loop}:" for depth, loop in enumerate(loops, 1)]
    update = " " * 16 + "t[i, j] = min(t[i, j], t[i, k] + t[k, j])"
    function, make = define("\n".join(["def f(t, n):", *lines, update])), table(np.int32)
    found = split_architectures(computation_of(function, *make(5)))
    assert [str(each.steps) for each in found] == ["n - 2", "2 * n - 5"]
    assert {str(each.processors) for each in found} == {"(n - 2) * (n - 1) / 2"}
    assert_keeps_the_result(function, found, [make(9)])


def test_an_operand_that_all_processors_share_is_not_regular():
    fastest, _ = architectures("matrix_chain")
    assert {each.set.array.name for each in fastest.traffic if not each.regular} <= {"p"}
    assert all(each.regular for each in fastest.traffic if each.set.array.name == "m")


@pytest.mark.parametrize("name", sorted(CASES.keys() - set(SPLIT)))
def test_nests_without_a_crossing_or_with_another_loop_in_a_point(name):
    assert architectures(name) == ()


def test_a_float_sum_is_not_split_unless_it_may_be_reassociated():
    function, make = CASES["sum_product"]
    assert split_architectures(computation_of(function, *make(5), reassociate=False)) == ()


def test_an_accumulator_that_a_condition_leaves_unset():
    function = define("""
    def f(t, n):
        for i in range(n - 1, -1, -1):
            for j in range(i + 1, n):
                if t[i, j] > 20:
                    best = t[i, j - 1]
                    for k in range(i + 1, j):
                        best = min(best, t[i, k] + t[k, j])
                    t[i, j] = best
    """)
    make = table(np.int32)
    found = split_architectures(computation_of(function, *make(5)))
    assert found
    assert_keeps_the_result(function, found, [make(n) for n in range(2, 9)])


def check_generated(seed):
    program = random_interval_program(seed)
    function = program.function()
    found = split_architectures(computation_of(function, *program.arguments(5)))
    arguments = [program.arguments(n) for n in (0, 1, 4, 9)]
    assert_keeps_the_result(function, found, arguments, program.tolerance)
    return found


def test_generated_programs():
    assert sum(bool(check_generated(seed)) for seed in range(10)) >= 3
