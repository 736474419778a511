"""What a kernel's body may do, and what is found out about it."""

import numpy as np
import pytest

import polyopt
from polyopt import stream
from tests.frontend.python.harness import define
from tests.stream.kernels import difference, running_sum, scale

NUMBERS = np.arange(1, 101)


def kernel(body, parameters="src, dst", **names):
    lines = body.replace("\n", "\n    ")
    return stream.kernel(define(f"def f({parameters}):\n    {lines}\n", **names))


def test_the_example_in_the_interface():
    samples = np.random.default_rng(0).normal(size=300_000)
    out = stream.pipeline(difference, difference).run(samples, threads=2)
    assert np.array_equal(out, np.diff(samples, 2))


@pytest.mark.parametrize(
    ("body", "rates"),
    [
        ("dst.push(src.pop() - src.pop())", ([2], [2], [1])),
        ("src.pop()\ndst.push(src.peek(3))", ([1], [5], [1])),
        ("for k in range(40):\n    dst.push(src.peek(2 * k))\nsrc.pop()", ([1], [79], [40])),
        (
            "for i in range(3):\n    for j in range(i):\n        dst.push(src.pop())",
            ([3], [3], [3]),
        ),
        (
            "if src.pop() > 9:\n    dst.push(src.pop())\nelse:\n    dst.push(-src.pop())",
            ([2], [2], [1]),
        ),
        ("x = src.pop()\nwhile x % 2 == 0:\n    x //= 2\ndst.push(x)", ([1], [1], [1])),
        ("x = src.pop()\ndst.push(src.peek(5) if x % 7 else x)", None),
        ("if src.pop() % 3:\n    dst.push(1)", None),
        ("for _ in range(src.pop() % 4):\n    dst.push(src.pop())", None),
        ("for k in range(9):\n    if src.pop() % 4 == 0:\n        break\ndst.push(k)", None),
        ("dst.push(src.pop() % 2 and src.pop())", None),
        (
            "while src.pop() % 5:\n    while src.pop() % 2:\n        dst.push(0)\n    dst.push(1)",
            None,
        ),
        (
            "while src.peek(0) % 9:\n    if src.pop() % 2: continue\n    dst.push(1)\nsrc.pop()",
            None,
        ),
    ],
)
def test_rates_come_from_the_body(body, rates):
    made = kernel(body)
    (facts,) = made.explain(NUMBERS).to_dict()["kernels"]
    assert (facts["pop"], facts["peek"], facts["push"]) == (rates or (None,) * 3)
    expected = made.interpret(NUMBERS)
    assert len(expected)
    for buffer in None, 1:
        assert np.array_equal(made.run(NUMBERS, buffer=buffer), expected)


def test_a_firing_that_cannot_complete_pushes_nothing():
    fixed = kernel("for _ in range(3):\n    dst.push(src.pop())")
    varying = kernel("for _ in range(src.pop()):\n    dst.push(src.pop())")
    assert fixed.run([1, 2, 3, 4, 5]).tolist() == [1, 2, 3]
    assert varying.run([2, 7, 8, 3, 5, 6]).tolist() == [7, 8]


def test_a_suspended_firing_leaves_its_state_as_it_was():
    body = "for _ in range(src.pop()):\n    counts[src.pop()] += 1\ndst.push(counts[1])"
    counter = kernel(body, "src, dst, counts")(np.zeros(2, int))
    chunks = ([each] for each in [3, 1, 1, 0, 700, *[1] * 700])
    assert counter.run(chunks, buffer=2).tolist() == [2, 702]


def test_each_run_and_each_place_in_a_graph_has_its_own_state():
    total = np.zeros(1, int)
    summing = running_sum(total)
    for _ in range(2):
        assert np.array_equal(
            stream.pipeline(summing, summing).run(NUMBERS), NUMBERS.cumsum().cumsum()
        )
    assert total == [0]


def test_constants_may_change_between_runs():
    table = np.array([1.0, 2.0])
    lookup = kernel("dst.push(table[src.pop()])", table=table)
    assert lookup.run([1, 0]).tolist() == [2, 1]
    table[1] = 5
    assert lookup.run([1, 0]).tolist() == [5, 1]
    assert [scale(by).run([3])[0] for by in (2, 3, 0.5, 0.25)] == [6, 9, 1.5, 0.75]


def test_a_helper_may_use_the_ports():
    def pair(source):
        return source.pop() * 10 + source.pop()

    assert kernel("dst.push(pair(src))", pair=pair).run([1, 2, 3, 4]).tolist() == [12, 34]


@pytest.mark.parametrize(
    ("body", "parameters", "kind"),
    [
        ("dst.push(src.pop() + 1)", "src, dst", np.int16),
        ("dst.push(src.pop() / 2)", "src, dst", np.float64),
        ("dst.push(src.pop() > 2)", "src, dst", np.bool_),
        ("dst.push(0)\ndst.push(src.pop())", "src, dst", np.int16),
        ("dst.push(src.pop())", "src, dst: np.float32", np.float32),
    ],
)
def test_an_outputs_type(body, parameters, kind):
    made, items = kernel(body, parameters), NUMBERS.astype(np.int16)
    assert made.run(items).dtype == kind
    assert np.array_equal(made.run(items), made.interpret(items))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("dst.push(1)", "has no input stream"),
        ("src.push(src.pop())", "both read and pushed to"),
        ("dst.push(src.pop(0))", "not something that the stream src can do"),
        ("dst.push(src.pop())\nreturn 1", "returns nothing"),
        ("while True:\n    dst.push(src.pop())", "this loop never ends"),
        ("dst.push([src.pop()])", r":2: "),
    ],
)
def test_bodies_that_are_refused(body, message):
    with pytest.raises(polyopt.SpecError, match=message):
        kernel(body).run(NUMBERS)


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("dst.push(7 // int(src.pop() - 60))", ZeroDivisionError, "by zero"),
        ("dst.push(table[src.pop()])", IndexError, "table"),
        ("src.pop()\ndst.push(table[10])", IndexError, "table"),
        ("dst.push(src.peek(5 - src.pop()))", IndexError, "before the front"),
        ("dst.push(src.peek(0))", polyopt.ScheduleError, "would repeat for ever"),
    ],
)
def test_a_firing_raises_as_in_python(body, error, message):
    made = kernel(body, table=np.arange(10))
    with pytest.raises(error):
        made.interpret(NUMBERS)
    with pytest.raises(error, match=message):
        stream.pipeline(scale(1), made, scale).run(NUMBERS, threads=2)


def test_a_missing_constant_is_named():
    with pytest.raises(polyopt.SpecError, match="`running_sum` has no value for `total`"):
        running_sum.run(NUMBERS)
