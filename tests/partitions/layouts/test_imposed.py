"""The options `time` and `space`: legal choices run, and illegal ones are shown to be so."""

import itertools
import re

import numpy as np
import pytest

import polyopt
from polyopt import ScheduleError
from polyopt.partitions.plan.plans import Level, descend
from tests.frontend.python.harness import define, nest_of
from tests.nest.analysis.traces import conflicts, trace
from tests.partitions.harness import assert_agrees, plan_of, scheduled
from tests.programs.interpreter import interpreted
from tests.programs.intervals import CASES

CYK, SPANS = CASES["max_plus"]


def stencil(a, n):
    for i in range(1, n):
        for j in range(1, n - 1):
            a[i, j] = a[i - 1, j + 1] * 3 - a[i, j - 1] - a[i + 1, j]


def grid(n):
    return np.random.default_rng(0).integers(0, 9, (n + 1, n)), n


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("max_plus", {"time": ["l"], "space": ["l + i"]}),
        ("max_plus", {"time": ["l + i", "-i"]}),
        ("max_plus", {"space": ["i"]}),
        ("nussinov", {"time": ["j - i"], "space": ["j"]}),
        ("matrix_chain", {"time": ["-i", "length"]}),
        ("product", {"time": ["k"], "space": ["i", "j"]}),
    ],
)
def test_a_legal_choice_is_the_plan_that_runs(name, options):
    function, make = CASES[name]
    plan = plan_of(function, *make(5), **options)
    deepest = max(plan.computation.statements, key=lambda statement: len(statement.loops))
    levels = [step for step, _ in descend(plan.regions[0].step) if isinstance(step, Level)]
    probe = {name: 10**at for at, name in enumerate(deepest.variables)}
    found = [(each.kind, each.functions[deepest].evaluate(probe)) for each in levels]
    asked = [(kind, eval(text, {}, probe)) for kind, texts in options.items() for text in texts]
    assert found[("time" not in options) :][: len(asked)] == asked
    kernel = polyopt.kernel(function, **options)
    for n in (0, 1, 2, 19):
        assert_agrees(function, kernel, make(n), 1e-12)


REFUSAL = re.compile(
    r"breaks an? (?P<kind>\w+) dependence on `(?P<array>\w+)\[(?P<element>.*?)\]`: "
    r"`(?P<first>.*?)` on line (\d+) (?P<first_use>\w+)s it at \((?P<source>.*?)\), and then "
    r"`(?P<second>.*?)` on line (\d+) (?P<second_use>\w+)s it at \((?P<sink>.*?)\), "
    r"for n=(?P<n>\d+)\. They would run (?P<how>in the wrong order|at once)"
)


def assert_is_a_counterexample(error, function, args, time, space):
    told = REFUSAL.search(str(error))
    assert told, str(error)
    n, element = int(told["n"]), (told["array"], *eval(f"{told['element']},"))
    source, sink = (eval(f"dict({told[end]})") for end in ("source", "sink"))
    for reference, point in ((told["first"], source), (told["second"], sink)):
        assert eval(reference.partition("[")[2][:-1], {"n": n}, point) == element[1:]
    assert (element, tuple(source.values()), tuple(sink.values())) in {
        (a.element, a.point, b.point)
        for a, b in conflicts(trace(nest_of(function, *args), {"n": n}))
    }

    def values(texts):
        return [[eval(text, {"n": n}, point) for text in texts] for point in (source, sink)]

    (early, late), (here, there) = values(time), values(space)
    if told["how"] == "at once":
        assert early == late and here != there
    else:
        assert early > late


@pytest.mark.parametrize(
    ("time", "space"),
    [
        (["i"], []),
        (["-l"], []),
        (["k"], []),
        (["l - k"], ["l", "i"]),
        (["l // 2"], ["i"]),
        (["l"], ["k"]),
        (["l + i"], ["i"]),
        (["n - l"], ["i"]),
        ([], ["i"]),
    ],
)
def test_an_illegal_choice_for_cyk_names_a_pair_that_it_breaks(time, space):
    with pytest.raises(ScheduleError) as caught:
        polyopt.kernel(CYK, time=time, space=space or None)(*SPANS(5))
    assert_is_a_counterexample(caught.value, CYK, SPANS(5), time, space)
    assert "^" in str(caught.value)


@pytest.mark.parametrize("space", [[], ["j"]])
def test_exactly_the_legal_times_of_a_stencil_are_accepted(space):
    pairs = [(a.point, b.point) for a, b in conflicts(trace(nest_of(stencil, *grid(6)), {"n": 6}))]
    for a, b in itertools.product(range(-1, 3), repeat=2):
        if a == b == 0:
            continue
        time = [f"{a} * i + {b} * j"]
        steps = [(a * (q[0] - p[0]) + b * (q[1] - p[1]), p[1] != q[1]) for p, q in pairs]
        legal = all(step > 0 or (step == 0 and not (space and apart)) for step, apart in steps)
        if legal:
            nest = scheduled(stencil, *grid(6), time=time, space=space or None).nest
            assert_agrees(stencil, interpreted(nest), grid(7))
        else:
            with pytest.raises(ScheduleError) as caught:
                plan_of(stencil, *grid(6), time=time, space=space or None)
            assert_is_a_counterexample(caught.value, stencil, grid(6), time, space)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": ["l"], "layout": "blocked"}, "the blocked layout makes its own partitions"),
        ({"time": ["j"]}, "`j` is not one of the variables: l, i, k, n"),
        ({"space": ["l * i"]}, r"`l \* i` is not affine"),
    ],
)
def test_other_refusals(options, message):
    with pytest.raises(ScheduleError, match=message):
        polyopt.kernel(CYK, **options)(*SPANS(5))


def test_loops_that_no_statement_is_in_together():
    text = """
    def f(x, n):
        for i in range(n):
            x[i] = 1
        for j in range(n):
            x[j] += 1
    """
    with pytest.raises(ScheduleError, match="no statement is inside loops over all of `i`, `j`"):
        plan_of(define(text), np.zeros(3), 3, time=["i + j"])


@pytest.mark.parametrize(
    ("statement", "element"), [("x[p[i]] = i", r"x\[\?\]"), ("t = t / 2 + x[i]; x[i] = t", "t")]
)
def test_a_refusal_for_a_computed_subscript_or_a_scalar(statement, element):
    text = f"""
    def f(x, p, n):
        t = 0.0
        for i in range(n):
            {statement}
    """
    with pytest.raises(ScheduleError, match=f"dependence on `{element}`.* at once"):
        plan_of(define(text), np.zeros(3), np.zeros(3, int), 3, time=[], space=["i"])


def test_a_choice_that_cannot_be_checked_is_refused(no_planning_budget):
    with pytest.raises(ScheduleError, match="ran past its budget, so `time` and `space` cannot"):
        polyopt.kernel(CYK, time=["l"])(*SPANS(5))


def test_partitions_can_be_imposed_as_objects():
    cyk = polyopt.kernel(CASES["sum_product"][0])
    time, space = (polyopt.Partition(each, over="l, i, k") for each in ("l", "l + i"))
    assert repr(cyk.options(time=time, space=space)).endswith("time=('l',) space=('i + l',)>")


def test_a_layout_that_does_not_apply_is_reported():
    def double(a):
        for i in range(len(a)):
            a[i] *= 2

    with pytest.warns(polyopt.PolyoptWarning, match="blocked layout does not apply to `double`"):
        polyopt.kernel(double, layout="blocked")(np.ones(3))
    with pytest.warns(polyopt.PolyoptWarning, match="no tiles, so `tile` has no effect"):
        polyopt.kernel(double, tile=8)(np.ones(3))
