"""Divide and conquer, in plain recursive functions."""

import numpy as np
import pytest

import polyopt
from tests.frontend.python.harness import define

ITEMS = np.random.default_rng(0).permutation(30).tolist()
HALVES = """
def f(a, lo, hi):
    if hi - lo < 2:
        {leaf}
    mid = (lo + hi) // 2
    {rest}
"""
QUICKSORT = """
def split(a, lo, hi):
    at = lo
    for i in range(lo, hi):
        if a[i] <= a[hi - 1]:
            a[i], a[at] = a[at], a[i]
            at += 1
    return at - 1

def f(a, lo, hi):
    at = split(a, lo, hi)
    if lo < at:
        f(a, lo, at)
    start = at + 1
    if start < hi:
        f(a, start, hi)
"""


def halves(leaf, *rest):
    return HALVES.format(leaf=leaf, rest="\n    ".join(rest))


BOTH = ("f(a, lo, mid)", "f(a, mid, hi)")
CASES = {
    "quicksort": (QUICKSORT, "commutative"),
    "mergesort": (halves("return", *BOTH, "a[lo:hi] = sorted(a[lo:hi])"), "commutative"),
    "in one expression": (halves("return [a[lo]]", f"return {' + '.join(BOTH)}"), "commutative"),
    "kept in a name": (
        halves("return a[lo]", f"x = {BOTH[0]}", f"return x - {BOTH[1]}"),
        "commutative",
    ),
    "in a comprehension": (
        halves("return a[lo]", "return sum(f(a, *part) for part in ((lo, mid), (mid, hi)))"),
        "commutative",
    ),
    "a name used twice": (
        halves(
            "return a[lo]",
            "ends = lo, mid",
            "x = f(a, *ends)",
            "ends = mid, hi",
            "return x - f(a, *ends)",
        ),
        "commutative",
    ),
    "a return between": (
        halves("return 1", f"x = {BOTH[0]}", "if x < 0: return x", f"return x + {BOTH[1]}"),
        "commutative",
    ),
    "a set of objects": (
        halves("return nodes.add(marks[lo])", *BOTH),
        "commutative",
    ),
    "fed in a loop": (
        halves("return lo", "for _ in range(2):", "    lo = f(a, lo, min(mid, lo + 1))"),
        "sequential",
    ),
    "counted outside": (halves("seen[0] += 1; return", *BOTH), "commutative"),
    "prefix sums": (halves("a[lo] += a[lo - 1]; return", *BOTH), "sequential"),
    "listed outside": (halves("return seen.append(lo)", *BOTH), "sequential"),
    "listed in a loop": (
        halves("return seen.append(lo)", "for part in ((lo, mid), (mid, hi)):", "    f(a, *part)"),
        "sequential",
    ),
    "printed": (halves("return print(lo)", *BOTH), "sequential"),
    "fed": (halves("return hi", f"end = {BOTH[0]}", "return f(a, end, hi)"), "sequential"),
    "a search": (
        halves("return lo", f"return {BOTH[0]} if a[mid] > 9 else {BOTH[1]}"),
        "sequential",
    ),
    "never both": (halves("return", f"if hi < 0: {BOTH[0]}", BOTH[1]), "unobserved"),
}


@pytest.mark.parametrize("name", CASES)
def test_verdict(name, capsys):
    source, verdict = CASES[name]
    items, seen = list(ITEMS), [0]
    profile = polyopt.kernel(
        define(source, seen=seen, nodes=set(), marks=[object() for _ in items])
    ).profile(items, 0, len(items))
    [found] = profile.to_dict()["regions"]
    skeleton = "divide and conquer" if verdict == "commutative" else None
    assert (found["verdict"], found["proven"], found["skeleton"]) == (verdict, False, skeleton)
    assert (items, seen, capsys.readouterr().out) == (ITEMS, [0], "")


def test_the_input_that_shows_an_order_is_named():
    kernel = polyopt.kernel(define(CASES["prefix sums"][0]))
    text = str(kernel.profile((np.zeros(8), 0, 8), (np.ones(8), 0, 8)))
    assert "on input 2: in the other order, `a[0]` is 3.0 and not 2.0" in text


def test_attributes_of_classes_and_functions_are_results_too():
    source = "class Out:\n    items = []\n" + halves(
        "f.calls += 1; return Out.items.append(lo)", *BOTH
    )
    f = define(source + "f.calls = 0", __name__="attributes")
    assert "`Out.items[0]` is 3 and not 0" in str(polyopt.kernel(f).profile([], 0, 4))
    assert (f.calls, f.__globals__["Out"].items) == (0, [])


def test_a_deep_structure():
    tree = []
    for _ in range(600):
        tree = [tree, []]
    f = define("def f(tree):\n    return f(tree[0]) + f(tree[1]) if tree else 1")
    assert "divide and conquer" in str(polyopt.kernel(f).profile(tree))


def test_a_decorated_function_with_a_closure():
    calls = 0

    @polyopt.kernel
    def fibonacci(n):
        nonlocal calls
        calls += 1
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    assert "divide and conquer" in str(fibonacci.profile(10))
    assert calls == 0
