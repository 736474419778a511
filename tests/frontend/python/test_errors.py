"""Each refusal names its cause, points at it and offers a rewrite."""

import inspect
import sys
import time

import numpy as np
import pytest

from polyopt.base.errors import SpecError
from polyopt.frontend.python.capturing.capture import capture
from polyopt.frontend.python.translate import translate
from tests.frontend.python.harness import define, nest_of, type_of

OUTSIDE = """
import itertools
TABLE = np.arange(3)
RAGGED = [[1, 2], [3]]
MIXED = [1, 2.5]
SCALAR = np.array(1)
PAIR = (1, 2)
unseen = eval("lambda x: x")
class Local(Exception): pass
def again(x): return again(x)
"""

# The body of f(a, m, n, x, buffer), part of the message, and the text under the caret.
REFUSALS = [
    ("def g(): pass", "definition inside", "def g(): pass"),
    ("raise Local('no')", "cannot be imported", "Local"),
    ("raise n", "only an exception class", "n"),
    ("raise", "this form of `raise`", "raise"),
    ("for i in reversed(zip(a, a)): pass", "cannot be reversed", "reversed(zip(a, a))"),
    ("for i in zip(a, a, strict=True): pass", "strict zip", "zip(a, a, strict=True)"),
    ("for i in itertools.product(a, a): pass", "product cannot run over", "a"),
    ("import os", "import", "import os"),
    ("global t", "outside name", "global t"),
    ("with a: pass", "`with`", "with a: pass"),
    ("match n:\n        case 1: pass", "`match`", "match n:"),
    ("del n", "`del`", "del n"),
    ("yield 1", "`yield`", "yield 1"),
    ("return max(*a)", "unpacking", "*a"),
    ("return max(**a)", "unpacking", "a"),
    ("return f'{n}'", "formatted", "f'{n}'"),
    ("return n is x", "`is`", "n is x"),
    ("a.size = 1", "assigning to an attribute", "a.size"),
    ("n + 1", "not used", "n + 1"),
    ("print(n)", "print cannot be called", "print(n)"),
    ("return a(1)", "an array cannot be called", "a(1)"),
    ("return a[0] + 'é' or 1j", "not a character", "a[0] + 'é'"),
    ("return missing", "missing is not defined", "missing"),
    ("return np.missing", "np.missing is not defined", "np.missing"),
    ("t += 1", "t is read before it is assigned", "t"),
    ("return a[0, 0]", "too many subscripts: a has 1 axis", "a[0, 0]"),
    ("return m[0][0][0]", "cannot be subscripted", "m[0][0][0]"),
    ("return a[x]", "must be an integer, not float", "a[x]"),
    ("return a[n > 0]", "must be an integer, not bool", "a[n > 0]"),
    ("return a.shape[1]", "no such item", "a.shape[1]"),
    ("a.shape[0] = 1", "cannot be changed", "a.shape[0]"),
    ("p, q = a.shape", "cannot unpack 1 value into 2", "p, q = a.shape"),
    ("TABLE[0] = 1", "TABLE cannot be written", "TABLE[0]"),
    ("buffer[0] = x", "cannot store a float", "buffer[0] = x"),
    ("return RAGGED[n][0]", "rectangular", "RAGGED"),
    ("return MIXED[n]", "rectangular", "MIXED"),
    ("return SCALAR", "no axes", "SCALAR"),
    ("return unseen(1)", "not available", "unseen"),
    ("return again(1)", "recursion", "again(x)"),
    ("return again(1, 2)", "do not match", "again(1, 2)"),
    ("for i in range(n / 2): pass", "must be an integer", "n / 2"),
    ("for i in n: pass", "cannot run over a number", "n"),
    ("t = np.zeros(())", "at least one axis", "np.zeros(())"),
    ("t = np.zeros(n, complex)", "dtype", "np.zeros(n, complex)"),
    ("t = np.zeros(n, order='F')", "arguments of np.zeros", "np.zeros(n, order='F')"),
    ("t = np.zeros_like(n)", "needs an array", "np.zeros_like(n)"),
    ("t = np.full(n, x or 1)", "dtype here depends", "np.full(n, x or 1)"),
    ("return len(n)", "no length", "len(n)"),
    ("return ord('ab')", "one character", "ord('ab')"),
    ("return float('one')", "not a float", "float('one')"),
    ("return np.iinfo(float).max", "does not describe", "np.iinfo(float)"),
    ("return x & 1", "`&` is not defined for float and int", "x & 1"),
    ("return +(a[0] > 0)", "`+` is not defined", "+(a[0] > 0)"),
    ("return np.square(n > 0)", "square of a bool", "np.square(n > 0)"),
    ("return np.sqrt(np.int8(n))", "float16", "np.sqrt(np.int8(n))"),
    ("return 10**30", "64 bits", "return 10**30"),
    (
        "t = sys.maxsize if n else x\n    return t if x else 1",
        "very large integer",
        "t if x else 1",
    ),
]


def refusal(text):
    with pytest.raises(SpecError) as caught:
        nest_of(define(text), np.zeros(3, int), np.zeros((3, 3)), 3, 0.5, bytearray(3))
    assert caught.value.hint
    return caught.value


@pytest.mark.parametrize(("body", "message", "marked"), REFUSALS, ids=[r[0] for r in REFUSALS])
def test_refusal(body, message, marked):
    error = refusal(f"{OUTSIDE}def f(a, m, n, x, buffer):\n    {body}\n")
    assert message in error.message
    assert error.span.text == marked


@pytest.mark.parametrize(
    ("body", "rewrite"),
    [
        ("for i in range(n)[::-1]: pass", "reversed"),
    ],
)
def test_the_rewrite_fits_the_idiom(body, rewrite):
    assert rewrite in refusal(f"{OUTSIDE}def f(a, m, n, x, buffer):\n    {body}\n").hint


def test_the_whole_message():
    error = refusal("def f(a, m, n, x, buffer):\n    é = 1; del a[é]\n")
    assert str(error).partition(":")[2].splitlines() == [
        "2: `del` is not supported",
        "    é = 1; del a[é]",
        "           ^^^^^^^^",
        "Remove it.",
    ]


DOUBLING = "".join(f"def g{n + 1}(x): return g{n}(x) + g{n}(x)\n" for n in range(25))
TOO_LARGE = {
    "nested more than 100": "return " + " + ".join(["x"] * 400),
    "nested more than 16": "".join(f"for i in a:\n{' ' * (5 + n)}" for n in range(17)) + "pass",
    "too long": "return g25(x)",
    "too large": "return " + "(" * 40 + "x" + " or a[0])" * 40,
    "depth of 200": "return max(" + "x, " * 3000 + ")",
}


@pytest.mark.parametrize("message", TOO_LARGE)
def test_limits_are_enforced_quickly(message):
    start = time.process_time()
    text = f"def g0(x): return x\n{DOUBLING}def f(a, m, n, x, buffer):\n    {TOO_LARGE[message]}"
    assert message in refusal(text).message
    assert time.process_time() - start < 5


def test_a_nearly_full_stack_is_not_a_recursion_error():
    source = capture(define("def f(x): return " + " + ".join(["x"] * 90)))
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 100)
    try:
        with pytest.raises(SpecError, match="nested too deeply"):
            translate(source, (type_of(1.0),))
    finally:
        sys.setrecursionlimit(limit)


def test_a_long_chain_of_types():
    names = [f"t{n}" for n in range(110)]
    steps = "; ".join(f"{a} = {b}" for a, b in zip(names, [*names[1:], "x"], strict=True))
    text = f"def f(a, m, n, x, buffer):\n    {' = '.join(names)} = 0\n    for i in a: {steps}"
    assert "too long a chain" in refusal(text).message


def test_a_refusal_lists_all_that_is_in_the_way_and_nothing_that_follows_from_it():
    error = refusal(
        """
        def g(v):
            return {v: 1}
        def f(a, m, n, x, buffer):
            t = print(n)
            u = t + 1
            for i in n:
                a[i] = u[0] + w
                w = g(i) + g(1)
                if a[x]:
                    del u
            with a:
                m[g(2)] = g(3)
            return missing
        """
    )
    found = [error, *error.others]
    assert [each.span.text for each in found] == [
        *("print(n)", "n", "a[x]", "del u", "with a:", "{v: 1}", "missing")
    ]
    assert error.message == "print cannot be called in a kernel"
    assert all(each.message in str(error) and each.hint in str(error) for each in found)


def test_too_many_options():
    chain = "".join(f"    if n == {k}: a = np.zeros({k})\n" for k in range(12))
    assert "too many" in refusal(f"def f(a, m, n, x, buffer):\n{chain}    return a[0]").message
