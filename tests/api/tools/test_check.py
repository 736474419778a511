"""`check` and `compare` accept what is right and catch what is wrong."""

import json
import math
import re

import numpy as np
import pytest

import polyopt
from polyopt.api.arguments import describe
from polyopt.api.dispatch import Dispatcher
from polyopt.api.tools import conditioning
from polyopt.api.tools.agreement import Reference, Rounding
from polyopt.api.tools.copies import copy_arguments
from polyopt.apps.specs import cyk
from tests.frontend.python.harness import define

ROUNDING = Rounding(float(np.finfo(float).eps), 100)


@polyopt.kernel
def total(x, n):
    result = 0.0
    for i in range(n):
        result += x[i]
    return result


def hold(wanted, got, x=0, rounding=ROUNDING):
    """Compare two functions of one argument, as if the second had been compiled from the first."""
    reference = Reference("Python", lambda v: wanted(*v), [describe("x", x)], rounding)
    return reference.require("ours", reference.observe(lambda v: got(*v)))


def table(n):
    return np.random.default_rng(0).random((n + 1, n)) / n


def test_the_arguments_are_left_alone():
    v = table(40)
    assert polyopt.kernel(cyk).check(v, 40).elements == v.size
    assert (v == table(40)).all()


def test_copies_keep_strides_and_overlap():
    a = np.arange(12)
    views = [a[::-2], a[3:].reshape(3, 3).T, a[:0]]
    twins = copy_arguments([describe("a", view) for view in views])
    assert [t.tolist() for t in twins] == [v.tolist() for v in views]
    assert [t.strides for t in twins] == [v.strides for v in views]
    twins[0][0] = -1
    assert (twins[1][2, 2], a[11]) == (-1, 11)


@pytest.mark.parametrize(
    ("wanted", "got", "message"),
    [
        (np.eye(2, dtype=int), np.ones((2, 2), int), "return[0, 1] is 1 in ours, but 0 in Python"),
        (np.array([1e30, 1e-30]), np.array([1e30, 2e-30]), "(1 of 2 elements differ)"),
        (2**62, 2**62 + 1, "return is 4611686018427387905 in ours"),
        (1.0, 1.0 + 1e-9, "return is 1.000000001"),
        (np.inf, 1e308, "but inf in Python"),
        (1.0, np.inf, "is inf in ours"),
        (np.nan, 0.0, "but nan in Python"),
        (np.float32(1), np.float64(1), "the type of return is np.float64 in ours, but np.float32"),
        (np.zeros(2), np.zeros(3), "is a float64 array of shape (3,)"),
        ((1, 2), (1,), "return different numbers of values"),
    ],
)
def test_differences_are_named(wanted, got, message):
    with pytest.raises(polyopt.MismatchError, match=re.escape(message)):
        hold(lambda x: wanted, lambda x: got)


@pytest.mark.parametrize("got", [np.nextafter(0.0, 1), np.float64(-0.0)])
def test_without_rounding_floats_must_be_identical(got):
    hold(lambda x: np.float64(0), lambda x: got)
    with pytest.raises(polyopt.MismatchError):
        hold(lambda x: np.float64(0), lambda x: got, rounding=None)


def test_nan_equals_nan():
    assert str(total.check(np.array([np.nan, 1]), 2)) == "all 3 values are equal"


@pytest.mark.parametrize("seed", range(5))
def test_cancellation_is_allowed_for_but_a_lost_term_is_not(seed):
    x = np.random.default_rng(seed).normal(size=100)
    x -= x.mean()
    assert hold(sum, lambda x: sum(np.sort(x)), x).largest_difference > 1e-3
    with pytest.raises(polyopt.MismatchError):
        hold(sum, lambda x: sum(x[1:]), x)


def test_a_tie_that_flips_excuses_nothing():
    def ties(x):
        return float((x == 1).sum())

    with pytest.raises(polyopt.MismatchError):
        hold(ties, lambda x: ties(x) - 1, np.ones(50))


def test_order_is_kept_when_asked_for():
    x = np.array([1e16, 1, -1e16, 1])
    assert total.options(reassociate=False)(x, 4) == 1.0
    assert total.options(reassociate=False).check(x, 4).largest_difference == 0
    total.check(np.tile(x, 50), 200)


def test_the_same_error_is_agreement():
    assert str(total.check(np.ones(4), 5)).startswith("both raise IndexError")


def test_an_error_on_one_side_is_a_mismatch():
    @polyopt.kernel
    def root(x):
        return abs(float(x[0]) ** 0.5)

    with pytest.raises(polyopt.MismatchError, match=r"raises ValueError .* but Python finishes"):
        root.check(-np.ones(3))


def test_compare():
    v = table(150)
    comparison = polyopt.kernel(cyk).compare(v, 150, threads=[1, 2], rounds=2)
    rows = json.loads(json.dumps(comparison.to_dict()))["timings"]
    layouts = ("source", "channels", "blocked")
    assert [(r["layout"], r["threads"]) for r in rows] == [(l, t) for l in layouts for t in (1, 2)]
    assert {row["updates"] for row in rows} == {(150**3 - 150) // 6}
    assert (rows[0]["speedup"], len(rows[0]["seconds"])) == (1, 2)
    assert "n=150: checked against the source layout, and Python at a small" in str(comparison)
    assert (v == table(150)).all()


@pytest.mark.parametrize("n", [20, 150])
@pytest.mark.parametrize("broken", [{"channels"}, {"source", "channels"}])
def test_compare_does_not_time_a_wrong_layout(n, broken, monkeypatch):
    call = Dispatcher.call

    def faulty(self, values):
        call(self, values)
        values[0][5, 3] *= 1.001 if self.options.layout in broken else 1

    monkeypatch.setattr(Dispatcher, "call", faulty)
    with pytest.raises(polyopt.MismatchError, match=r"v\[5, 3\] is .* in the channels layout"):
        polyopt.kernel(cyk).compare(table(n), n, layouts=["channels"])


def test_compare_needs_a_round():
    with pytest.raises(polyopt.InputError, match="at least one layout and one round"):
        total.compare(np.ones(1), 1, rounds=0)


def test_compare_notes_values_that_distort_it():
    x = np.array([5e-324, np.inf, np.nan])
    notes = " ".join(total.compare(x, 3, layouts=["source"], rounds=1).notes)
    assert all(f"x holds {what}" in notes for what in ("denormals", "infinities", "NaN"))


def test_a_mismatch_that_order_explains_says_so():
    def amplified(out, x):
        total = 0.0
        for i in range(len(x)):
            total += x[i]
        out[0] = math.sin(total * 1e16)

    x = np.random.default_rng(0).random(1000)
    with pytest.raises(polyopt.MismatchError, match="with reassociate=False, they agree"):
        polyopt.kernel(amplified).check(np.zeros(1), x)


def warp(x, y):
    d = np.zeros((len(x) + 1, len(y) + 1))
    for i in range(len(x)):
        for j in range(len(y)):
            d[i + 1, j + 1] = math.sqrt(abs(x[i] - y[j])) + min(d[i, j], d[i, j + 1], d[i + 1, j])
    return d[-1, -1]


@pytest.mark.parametrize("function", [warp, lambda x, y: total(x, len(y)) + math.exp(y[0])])
@pytest.mark.parametrize("damage", [1 + 1e-9, 2, math.inf, math.nan])
@pytest.mark.parametrize("only_reordered", [False, True])
def test_a_mismatch_that_rounding_cannot_explain_is_a_bug(
    function, damage, only_reordered, monkeypatch
):
    call = Dispatcher.call

    def faulty(self, values):
        is_spared = self.function is not function or (
            only_reordered and not self.options.reassociate
        )
        return call(self, values) * (1 if is_spared else damage)

    monkeypatch.setattr(Dispatcher, "call", faulty)
    with pytest.raises(polyopt.MismatchError, match=r"a bug in polyopt$") as caught:
        polyopt.kernel(function).check(*np.random.default_rng(0).random((2, 12)))
    assert "ill-conditioned" not in str(caught.value)


@pytest.mark.parametrize("x", [[1e308, -1e308] * 64, [1e308] * 2 + [-1e308] * 2 + [0.0] * 124])
def test_a_sum_that_overflows_in_only_one_order_is_no_bug(x):
    with pytest.raises(polyopt.MismatchError, match="ill-conditioned"):
        total.check(np.array(x), len(x))


def test_a_sum_of_no_float_input_may_be_ill_conditioned():
    def harmonic(n):
        total = 0.0
        for i in range(1, n):
            total += 1 / i
        return int(total * 2**52)

    with pytest.raises(polyopt.MismatchError, match="ill-conditioned"):
        polyopt.kernel(harmonic).check(5000)


@pytest.mark.parametrize("text", ["x.sum()", "np.mean(x)", "x @ x"])
def test_numpys_sums_are_in_no_order_that_an_option_gives(text):
    kernel = polyopt.kernel(reassociate=False)(define(f"def f(x): return {text}"))
    for seed in range(4):
        kernel.check(np.random.default_rng(seed).random(1000))


@pytest.mark.parametrize("statement", ["assert n > 0", "raise RuntimeError('no')"])
def test_the_source_s_own_errors_are_outcomes(statement):
    assert "both raise" in str(polyopt.kernel(define(f"def f(n): {statement}")).check(0))


@pytest.mark.parametrize("other", [[], [1, 1], [(1,)]])
def test_lists_of_other_shapes_differ(other):
    with pytest.raises(polyopt.MismatchError, match="a list of shape"):
        hold(lambda x: [1], lambda x: other)


def test_a_loop_that_worse_rounding_keeps_from_ending(monkeypatch):
    text = """
        def f(x):
            t = 0.0
            while t != 4.0:
                t += 1.0
            return int(x.sum()) + int(t)
    """
    monkeypatch.setattr(conditioning, "_SECONDS", 0)
    x = np.array([1e16, *[1.0] * 63])
    with pytest.raises(polyopt.MismatchError, match="Rounding may explain that"):
        polyopt.kernel(reassociate=False)(define(text)).check(x)
