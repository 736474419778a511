"""Jumps, iteration, generators, and names that hold different things, all against Python."""

import itertools

import numpy as np
import pytest

import polyopt
from polyopt.base.errors import SpecError
from polyopt.frontend import limits
from polyopt.nest import walk
from polyopt.nest.ir import Exit, Holds, If, Loop, Raise, While
from tests.frontend.python.harness import compiled, define, nest_of, printed, run

HELPERS = """
def bump(a):
    a[0] += 1
    return a[0]
def find(a, v):
    for i in range(len(a)):
        if a[i] == v:
            return i
    return -1
def place(m, v):
    for i in range(len(m)):
        for j in range(m.shape[1]):
            if m[i, j] > v:
                return i, m[i, j] * 0.5
    return -1, 0.0
def tangled(u, v):
    if u > 0:
        if v > 1:
            return 7
        u += 1
    if v == u:
        return u
    return u - v
def clear(row):
    if len(row) < 2:
        return
    row[1] = 0
def fail(v):
    raise ValueError(f"bad {v}")
def checked(v):
    if v > 3:
        fail(v)
    return v + 1
def longer(a, b):
    if len(a) >= len(b):
        return a
    return b
def first_row(m, v):
    for row in m:
        if row[1] > v:
            return row
    return None
def halved(x):
    y = np.zeros(len(x))
    for i in range(len(x)):
        y[i] = x[len(x) - 1 - i] / 2
    return y
"""

# Each is the body of f(a, b, x, m, n), after `s = t = 0`. A bar starts a line.
JUMPS = [
    "while s < n: s += 2; t += s",
    "while True:|    s += 1|    if s % 2: continue|    if s > n: break|    t += s",
    "while s < len(a):|    if a[s] == 2: break|    s += 1|else: t = 9",
    "for i in range(len(a)):|    if a[i] == 2: break|    s += 1|else: t = 9|s += i",
    "for i in range(n):|    for j in range(i):|        if i * j == 2: break|    else: continue|"
    "    t = j; break",
    "for i in range(n):|    while t < i:|        t += 2|        if t == 4: return i, t|    s += 1",
    "for v in a:|    if v > 0:|        if v == 2: continue|        s += 1|    t += v",
    "for i in range(n):|    if i > 0:|        if i == 2: continue|        s += 1|    t += i",
    "for i in range(n):|    if i == 0: continue|    elif a[0] == i: continue|    s += i",
    "if n > 3: return 0.5|if n: return|s = 1",
    "if n > 2:|    if len(a) > 4: return a|    s = 1|a[0] = s",
    "if x.ndim == 2: return x[0, 0]|elif x.ndim == 1: return len(x)|return x[0, 0, 0]",
    "if n > 2: u = 1|else: return|s = u",
    "assert n < 4|assert len(a), 'empty'|s = a[0]",
    "for i in range(len(a)):|    a[i] += 1|    if a[i] == 3: raise KeyError(i)",
    "for v in a:|    s += checked(v) if v else fail(n)",
    "for v in a: s += find(b, v)",
    "for v in a:|    i, u = place(m, v)|    s += i; t += u",
    "for i in range(n): s += tangled(i, n - i) + tangled(a[0], i)",
    "for row in m: clear(row)|clear(a)",
    "s = a[0] + bump(a) + a[0] * bump(a)",
    "a[0] += bump(a)|b[bump(a) % 2] = a[0]",
    "s, t = a[0], bump(a)|if a[0] < bump(a): s += 1",
    "s = max(a[0] + 5, bump(a))|t = (a + bump(a))[0] + (a * 2 + bump(a))[0]",
    "while (u := a[s]) != 2: s += 1; t += u",
    "s = 3|t = s + (s := 5) + s",
]
ITERATIONS = [
    "for u, v in zip(a, b): s += u * v",
    "for i, (u, v, w) in enumerate(zip(reversed(a), range(9, 0, -2), x), 1): s += i * u + v * w",
    "for u, v in zip(range(a[0], 7, 2), range(a[1])): s += u * v; a[0] = 0",
    "for i in range(1, 9, n): s = 2 * s + i",
    "for i in range(n, -3, a[0] - 2): s = 2 * s + i",
    "for k, i in enumerate(reversed(range(0, 9, n + 1))): s += k * i",
    "for v in m.flat: s = 2 * s + v",
    "for k, v in enumerate(m.T.flat):|    if v == n: break|    s += k|t = k",
    "for u, v in zip(m.flat, a): s = 2 * s + u * v",
    "for i, j in np.ndindex(*m.shape):|    if m[i, j] == n: break|    s += j|else: t = 1",
    "for at in np.ndindex(m.shape): m[at] += at[0]",
    "for (i, j), v in np.ndenumerate(m): s += i * v + j",
    "for i, j in itertools.product(range(n), range(1, 4)):|    if i == j: continue|"
    "    s = 2 * s + j",
    "for i, j in itertools.product((-1, 0, 2), repeat=2): s = 2 * s + i - j",
    "for i, j in ((0, 1), (1, 0.5), (n, 2)):|    if i > 2: break|    if j == 1: continue|"
    "    s += j",
    "for u in (a, b): s += len(u); u[0] = 5",
    "for i, u in enumerate(reversed((a[0], 2, x[0]))): a[0] = 0; s += i * u",
    "for u, v in zip([1, 2, 3, 4, 5], a): s += u * v",
    "s, t = b",
    "for u, v, w in m: s += u * v - w",
    "s, *u = (n, *m.shape)|t = np.zeros((*u, 2)).size",
]
GENERATORS = [
    "s = sum(v * v for v in a)|t = sum((v for v in x if v > 0), 0.5)",
    "s = sum([i * j for i in range(n) for j in range(i) if j != 1], start=n)",
    "s = math.prod(v + 1 for v in a)",
    "s = max(a[i] - i for i in range(len(a)))|t = min(v for v in x)",
    "s = max(x[i] for i in range(n))",
    "s = max((v for v in a if v < n), default=-1)|t = min((v for v in x if v != 0), default=n)",
    "s = min(m[i, j] for i in range(n - 2) for j in range(3))",
    "s = max(u * v for u in x for v in x)",
    "s = max(v if v else 0.0 for v in a)",
    "s = max(v > 1 for v in a)|t = min(u for u in (n, 2.0, 2))",
    "s = any(v == n for v in a)|t = all(a[i] < 4 for i in range(9))",
    "s = any([v == n for v in a])|t = all([v for v in a])",
    "s = sum(max(m[i, j] for j in range(i + 1)) for i in range(len(m)))",
    "for i in range(n): s += min((a[k] for k in range(i)), default=0.5)",
    "s = max((v for v in a if v > 2), default=None)",
    "s, t = min((a[i] % 2, -i) for i in range(len(a)))",
    "s, t = max([(v, i) for i, v in enumerate(x) if i != 1], default=(0, -1))",
    "s = min(range(len(a)), key=lambda i: abs(a[i] - n))|t = max(x, key=abs)",
    "for i in range(n): s += max(range(i), key=lambda i: (b[i % 2], -i), default=7)",
    "s = max(m, key=lambda row: row[n % 3] % 4)[0] + len(min((a, b), key=len))",
    "v = 1|s = sum(v * max(b, key=lambda v: -v) for v in range(n))",
    "s = max(b, key=lambda v: v * min(b, key=lambda v: -v) * (min(b, key=lambda v: -v) - b[0]))",
    "s = min(range(2), key=lambda i: sum((m[i, j] - n) ** 2 for j in range(3)))",
    "s = max(a, default=-1) + min([v for v in b][n:], default=n) + sum(reversed(b))",
    "u = [(v % 2, i) for i, v in enumerate(a)]|s, t = max(u), min(u)",
    "s = (math.inf, -1)|for i, v in enumerate(x): s = min(s, (v, i), (2, n))",
    "s = sum(range(n)) + max(range(n, 4))",
    "s = sum(bump(a) + a[0] for _ in range(n))",
    "return sum(m), sum(m.T * 0.5, n), sum(m > n), sum(m.astype(np.uint8) * 50), sum(m[:1], m)",
]
CHOICES = [
    "if len(a) < len(b): a, b = b, a|a[0] = 9|s = len(b)",
    "if a[0] > 1: a, b = b, a|for i in range(len(a)): a[i] += len(b)|return a",
    "for i in range(n): a, b = b, a; a[0] += i|return a, b",
    "for i in range(n):|    u = a; a = b; b = u|    a[0] += b[1]",
    "for i in range(n):|    if a[0] > i: a, b = b, a|    a[0] += 1",
    "u, v, w = np.zeros(2), np.ones(2), np.ones(2)|for i in range(1, n, 2):|"
    "    w[0] = u[0] + v[0]|    u, v, w = v, w, u|return u",
    "for i in range(n): x = x - 0.5 * x[::-1]|return x",
    "while s < n: x = halved(x); s += 1|return x",
    "u = np.ones(3)|for i in range(n):|    v = u|    u = np.zeros(3)|    u[1] = v[1] + v[0]|"
    "return u",
    "u = v = np.ones(3)|for i in range(n):|    w = np.zeros(3)|    w[0] = u[0] + v[0]|"
    "    u, v = v, w|return u, v",
    "u = np.zeros(1)|for v in a:|    w = np.full(1, v * 1.0)|    if w[0] > u[0]: u = w|return u",
    "for i in range(n): u = np.full(i + 1, i)|return u",
    "u = np.ones(1)|for i in range(n):|    w = np.zeros(len(u) + 1)|    w[1:] += u; w[:-1] += u|"
    "    u = w|return u",
    "u = np.ones(2)|for i in range(2):|    for v in u: u = u + v|return u",
    "u = np.ones(2)|for i in range(n):|    for j in range(i): u = u[::-1] * 2 + j|return u",
    "u = a|for i in range(n):|    u[0] += 1|    while s < i: s += 1; u = b",
    "for i in range(n):|    a, b = b, a|    if a[0] > 1:|        for j in range(len(b)): s += j",
    "for i in range(n):|    u = np.ones(2) * i|    if i: s += v[0][0]|    v = (u, i)",
    "for i in range(n):|    s += u.sum() if i > 0 or n == 2 else 0|    u = np.arange(i + 1)",
    "for i in range(2):|    for j in range(n):|        u = np.full(j + 1, i)|"
    "        if j == 1: v = u|s = v.sum() + u.sum()",
    "u = None|for v in a:|    t += v - u if s else (u or 3) + bool(u) + (v != u)|    u = v; s = 1",
    "u = [1]|for i in range(n):|    w = []|    for v in u: w.append(v); w.append(v + 1)|    u = w|"
    "return u",
    "u = 0|for i in range(n): u += m[0]|return u",
    "u = a|while len(u): s = 2 * s + u[0]; u = u[1:]",
    "u = a|for i in range(n): u = u[1:]; u += 1",
    "u = (0, 1)|for i in range(n): u = (u[1], u[0] + u[1])|return u",
    "u = None|for v in a:|    if u is None or v > u: u = v|return u",
    "u = None|for i in range(len(a)):|    if a[i] == 2: u = (i, x[i])|s = u[0]",
    "u = None|for v in a:|    if s: t += v - u|    u = v; s = 1",
    "u = a if n > 2 else None|if u is None: u = np.ones(2)|s = u[1]",
    "u = x if n > 2 else (a if n else m)|s = u.ndim",
    "s = longer(a, b)[0] + len(longer(b, x))|longer(b, a)[1] = 7",
    "u = first_row(m, n)|if u is not None: u[0] = 9",
    "s = first_row(m, n)[0]",
    "for i in range(len(m)):|    u = m[i]|    if u[0] > n: break|s = u[1]",
    "if n > 2: u = a|elif n: u = b|s = u[0]",
]


def function(body):
    lines = "\n    ".join(body.split("|"))
    text = f"{HELPERS}def f(a, b, x, m, n):\n    s = t = 0\n    {lines}\n    return s, t"
    return define(text, itertools=itertools)


def calls():
    m = np.arange(6).reshape(2, 3)
    rows = [
        ([3, 1, 2, 0, 2, 1], [1, 2], [1.5, np.nan, -2, 0, 4, 1], 5),
        ([0, 2, 4, 1], [4, 0, 1, 2, 2], [np.nan, 1, 0, 3], 3),
        ([2, 5], [3, 3], [-0.5, 2], 2),
        ([1, 1, 1], [0, 7], [0, 0, 0], 1),
        ([], [1, 2], [], 0),
    ]
    return [(np.array(a, int), np.array(b), np.array(x, float), m, n) for a, b, x, n in rows]


@pytest.mark.parametrize("backend", [printed, compiled])
@pytest.mark.parametrize("body", JUMPS + ITERATIONS + GENERATORS + CHOICES)
def test_agrees_with_python(body, backend):
    first, *more = calls()
    run(function(body), *first, more=more, backends=[backend], types=False)


@pytest.mark.parametrize("body", CHOICES)
def test_statements_that_are_too_long_to_copy(body, monkeypatch):
    monkeypatch.setattr(limits, "COPIED", 0)
    first, *more = calls()
    run(function(body), *first, more=more, backends=[printed], types=False)


@pytest.mark.parametrize(
    "use",
    [
        *(f"s = {each}" for each in ("-u", "1 < u", "abs(u)", "math.sqrt(u)", "max(1, u)")),
        *(f"s = {each}" for each in ("[1, 2][u]", "(u, 1) == (1, 1)", "None is u", "v.sum()")),
        *(f"s = {each}" for each in ("len(v)", "v[0]", "1 in v", "(b + u)[0]")),
        "for i in range(u): s += 1",
        "for i in v: s += 1",
        "s, t = v",
        "v[0] = 1",
    ],
)
def test_none_raises_what_python_raises(use):
    first, *more = calls()
    body = f"u = None if n > 2 else 1|v = None if n > 2 else b|{use}"
    run(function(body), *first, more=more, backends=[printed], types=False)


@pytest.mark.parametrize(
    "use", ["x[0] = u", "x[:] = u", "s = (x == u).sum()", "v = [u]", "s = (n, u) < (9, 1)"]
)
def test_none_that_python_takes_is_a_limit(use):
    kernel, (with_none, _, without, *_) = function(f"u = None if n > 2 else 1|{use}"), calls()
    run(kernel, *without, backends=[printed], types=False)
    with pytest.raises(SpecError, match="None"):
        compiled(kernel)(*with_none)


def test_a_refusal_that_only_mentions_none_is_still_one():
    with pytest.raises(SpecError, match="cannot be called"):
        nodes_of("u = None if n > 2 else 1|if u is None: s = (print if u is None else abs)(u)")


def test_the_sum_of_no_rows_is_a_limit():
    with pytest.raises(SpecError, match="no rows"):
        compiled(function("return sum(m[n:])"))(*calls()[0])


@pytest.mark.parametrize(
    "test", ["s[i]", "s[i] != '€'", "s[i] != 'ab'", "s[i] is not None", "(s[i] and 1) > 0"]
)
def test_a_test_that_is_known_still_faults(test):
    scan = define(f"def f(s):\n    i = 0\n    while {test} and i < 9: i += 1")
    assert isinstance(run(scan, "text"), IndexError)


def test_the_length_of_no_rows_is_not_evaluated():
    first, *more = calls()
    run(function("return [[1] * a[0] for _ in a], [[0] * (6 // n) for _ in a]"), *first, more=more)


def nodes_of(body):
    return list(walk.nodes(nest_of(function(body), *calls()[0]).body))


@pytest.mark.parametrize("count", [10, 200])
@pytest.mark.parametrize("test", ["a[i] == {0}", "i == {0}"])
@pytest.mark.parametrize("shape", ["if {}: continue", "if i > 1:|        if {}: continue"])
def test_guards_make_linear_code_and_no_jumps(shape, test, count):
    guards = (f"    {shape.format(test.format(k + 2))}|    a[0] += {k}" for k in range(count))
    body = "|".join(["for i in range(len(a)):", *guards])
    found = nodes_of(body)
    assert len(found) < 8 * count
    assert not any(isinstance(each, While | Exit) for each in found)
    run(function(body), *calls()[0], backends=[printed])


def test_a_helper_with_many_returns():
    guards = "".join(f"    if v == {k}: return {k * k}\n" for k in range(200))
    helper = define(f"def f(v):\n{guards}    return -1")
    kernel = define("def f(a):\n    for i in range(len(a)): a[i] = g(a[i])", g=helper)
    run(kernel, np.array([0, 5, 190, 199, 200]), backends=[printed])


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(n):|    if i > 0:|        if i == 2: continue|        s += 1|    t += i",
        "for i in range(n):|    if tangled(i, n - i) > 2: s += 1",
        "for i in range(n): a, b = b, a; a[0] += i|b[0] = 1",
        "if len(a) < len(b): a, b = b, a|a[0] = b[0]",
    ],
)
def test_affine_conditions_stay_affine(body):
    tests = [each.condition for each in nodes_of(body) if isinstance(each, If)]
    assert tests
    assert all(isinstance(each, Holds) for each in tests)


def test_a_loop_that_raises_is_in_a_while_that_runs_once():
    found = nodes_of("for i in range(n):|    for j in range(n): assert a[j] != i")
    kinds = [type(each) for each in found if isinstance(each, While | Loop | Raise)]
    assert kinds == [While, Loop, Loop, Raise]


def test_an_array_that_is_dead_at_the_next_turn_has_one_variable():
    body = "for i in range(n): u = np.zeros(3); u[0] = i; s += u[0]"
    [array] = [each for each in nest_of(function(body), *calls()[0]).variables if each.shape]
    assert array.made_in == ("i",)


class TooLongError(ValueError):
    pass


def test_the_message_has_the_numbers_and_the_line():
    text = """
    def f(a, x):
        if len(a) > 2:
            raise TooLongError(f"{{a}} has {a.shape}, not {LIMIT}: " + str(a[0]) + f" {x}")
    """
    kernel = polyopt.kernel(define(text, TooLongError=TooLongError, LIMIT=2))
    with pytest.raises(TooLongError) as caught:
        kernel(np.full(3, 7), 0.5)
    assert str(caught.value).splitlines()[0].endswith(":4: {a} has (3,), not 2: 7 {x}")
