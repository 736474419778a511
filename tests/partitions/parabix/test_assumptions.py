"""Attempts on what each pass of `partitions/parabix` assumes, against plain Python."""

import copy

import numpy as np
import pytest

import polyopt
from tests.frontend.python.harness import define
from tests.partitions.parabix import scanning_nests
from tests.programs.test_random_nests import seeds

SIZES = (1100, 0, 1, 5, 513)


def outcome(function, arguments):
    """Spelt out, so that a NaN equals itself and the zeros differ."""
    arguments = copy.deepcopy(arguments)
    try:
        with np.errstate(over="ignore"):
            returned = function(*arguments)
    except (ArithmeticError, IndexError, UnboundLocalError, ValueError) as error:
        return type(error)
    values = returned if isinstance(returned, tuple) else (returned,)
    return [repr(np.asarray(each).tolist()) for each in (*values, *arguments)]


def assert_agrees(text, arguments, sizes=SIZES):
    function = define(text)
    kernel = polyopt.kernel(function, target="parabix")
    for n in sizes:
        assert outcome(kernel, arguments(n)) == outcome(function, arguments(n)), f"{text}n = {n}"


def scan(before, body, after, loop="range(len(x))"):
    lines = [before, f"for p in {loop}:", *(f"    {x}" for x in body.split("\n")), after]
    return "def f(x, m, t):\n" + "".join(f"    {x}\n" for x in "\n".join(lines).split("\n"))


def arguments(n):
    rng = np.random.default_rng(n)
    return rng.integers(4, size=n).astype(np.uint8), rng.random(n) < 0.5, np.array([2, 0, 1])


ATTEMPTS = {
    "a latch that ends as a NaN": scan(
        "v = 1.5", "if x[p] == 3 and v > 1: v = math.nan", "return v"
    ),
    "a latch that starts as the other zero": scan(
        "v = -0.0", "v = 0.0 if x[p] == 9 and v == 0 else v", "return v"
    ),
    "a latch that is never set": scan("", "if x[p] == 3 and p > 600: v = 1", "return v"),
    "a count that is subtracted from": scan("c = 10", "if x[p] == 1: c = 1 - c", "return c"),
    "a count that wraps": scan("c = np.uint64(3)", "c -= np.uint64(x[p] & 3)", "return c"),
    "a count that other counts start": scan(
        "c = 0\nfor q in range(len(m)):\n    c += int(m[q])\nc = 5 - c if len(x) % 2 else c * c",
        "if x[p]: c += 1",
        "return c",
    ),
    "a remainder that Python refuses": scan(
        "c = 0\ng = math.inf if t[0] else 1.0", "c += math.fmod(g, 2.0) > x[p]", "return c"
    ),
    "a division by the data": scan("", "if p > 600: m[p] = 6 // int(x[p]) == 3", ""),
    "a small table that is too short": scan("", "if p > 600: t[x[p]] += 1", ""),
    "a start from the data, and a read past the end": scan(
        "c = 0", "c += x[p + 1] == 0", "return c", "range(t[0], len(x))"
    ),
    "a shift from a table, and a read past the end": scan(
        "", "if p + t[0] <= len(x): m[p] = x[p + t[0]] == 0", ""
    ),
    "a byte kept backwards": scan(
        "k = 9", "m[p] = x[p] == k\nk = x[p]", "return k", "range(len(x) - 1, -1, -2)"
    ),
    "elements read before and after the stream": scan(
        "a = m[0]", "m[p] ^= m[p - 1]", "m[0] ^= a\nreturn a, m[-1]", "range(1, len(x))"
    ),
    "a table that changes between streams": scan(
        "u = np.zeros(4, np.bool_)\nu[2] = True\nfor q in range(0, len(x), 2):\n"
        "    m[q] = u[x[q]]\nu[2], u[1] = False, True",
        "m[p] = u[x[p]] and m[p - 1]",
        "return u",
        "range(1, len(x), 2)",
    ),
}


@pytest.mark.parametrize("name", ATTEMPTS)
def test_aimed_nests(name):
    assert_agrees(ATTEMPTS[name], arguments)


@pytest.mark.parametrize(
    "start",
    [
        "c = 2**63 - 5",
        "c = 2**63 - 5 if x[0] < 9 else 0",
        "c = 0\nfor q in range(len(x)):\n    c += int(x[q] == 0)\nc = 2**63 - 1 - c",
    ],
)
def test_a_count_that_starts_near_the_limit_does_not_wrap(start):
    function = define(scan(start, "if x[p]: c += 1", "return c"))
    kernel, (x, m, t) = polyopt.kernel(function, target="parabix"), arguments(900)
    assert kernel(x * 0, m, t) == function(x * 0, m, t)
    with pytest.raises(polyopt.SpecError, match="does not fit in 64 bits"):
        kernel(x, m, t)


def test_a_count_over_many_streams_needs_no_rehearsal():
    text = """
    def f(x, m, t):
        c = 0
        for k in range(3):
            for p in range(len(x)):
                m[p] ^= x[p] == k
                if m[p]:
                    c += 1
            c -= 7
        return c
    """
    assert_agrees(text, arguments)
    pablo = polyopt.kernel(define(text.replace("return c", "")), target="parabix")
    assert "kernel count" not in pablo.emit("pablo", *arguments(900))


def test_arguments_that_are_not_plain_arrays():
    function = define(scan("c = 0", "c += x[p] == 1", "return c"))
    kernel, (x, m, t) = polyopt.kernel(function, target="parabix"), arguments(900)
    packed = np.zeros(900, [("pad", "u1"), ("item", "i4")])
    packed["item"] = x
    for each in packed["item"], x.astype(">i4"), np.broadcast_to(x[2], 900), x.data[::-3]:
        assert kernel(each, m, t) == function(each, m, t)


@pytest.mark.parametrize("seed", seeds(3))
def test_scans_in_the_style_of_people(seed):
    """The sizes come in both orders, as the first call chooses the loop that is the stream."""
    sizes = (1100, 0, 3, 67, 515, 6)[:: -1 if seed % 2 else 1]
    for attempt in range(seed * 20, seed * 20 + 20):
        try:
            assert_agrees(scanning_nests.random_scan(attempt), scanning_nests.arguments, sizes)
        except polyopt.ScheduleError:
            continue
        return
    pytest.fail("twenty scans in a row were refused")
