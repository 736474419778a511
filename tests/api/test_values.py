"""Arguments other than numbers and arrays mean what they do in Python."""

import collections
import copy
import enum
import math
import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest

import polyopt
from polyopt.api import sequences
from polyopt.api.dispatch import Dispatcher
from polyopt.base.errors import SpecError
from tests.frontend.python.harness import compiled, define, run

X = np.arange(1.0, 6.0)
TEXTS = ["", "A", "GATTACA", "naïve café", "€uro ∑ A", "a😀b\ud800"]


class Scores(NamedTuple):
    gap: int
    table: np.ndarray
    scale: float = 2.0


Pair = collections.namedtuple("Pair", "left right")


def weighted(x, w=None):
    total = 0.0
    for i in range(len(x)):
        total += x[i] if w is None else x[i] * w[i]
    return total


def scored(x, scores, box):
    (low, high), extra = box
    total = 0.0
    for i in range(low, high):
        total += x[i] * scores.scale + scores.table[i] - scores[0]
    return total if extra is None else total + extra.left - extra.right


def distance(a, b):
    d = np.zeros((len(a) + 1, len(b) + 1), np.int32)
    for i in range(len(a) + 1):
        for j in range(len(b) + 1):
            if i == 0 or j == 0:
                d[i, j] = i + j
            else:
                same = d[i - 1, j - 1] + (a[i - 1] != b[j - 1])
                d[i, j] = min(d[i - 1, j] + 1, d[i, j - 1] + 1, same)
    return d[-1, -1]


def reduced(x, mode="sum"):
    total = 0.0
    for each in x:
        if mode == "sum":
            total += each
        elif mode in ("max", "m"):
            total = max(total, each)
        else:
            total -= each
    return total


def mapped(x, f, dtype=np.float64):
    out = np.zeros(len(x), dtype)
    for i in range(len(x)):
        out[i] = f(x[i])
    return out


def prefix(a, b):
    for i in range(1, len(a)):
        a[i] += b[i - 1]
    return a


def bump(table, n):
    for i in range(len(table)):
        for j in range(len(table[i])):
            table[i][j] += 10 // (n - i)


@pytest.fixture
def served(monkeypatch):
    """The calls that Python has had to serve."""
    calls, serve = [], Dispatcher.serve
    monkeypatch.setattr(Dispatcher, "serve", lambda *a: calls.append(a) or serve(*a))
    return calls


def test_none_is_part_of_the_signature():
    kernel = polyopt.kernel(weighted)
    assert [kernel(X), kernel(X, X), kernel(X, None), kernel(X, w=X)] == [15, 55, 15, 55]


def test_nested_and_named_tuples():
    scores = Scores(1, X[::-1].copy())
    run(scored, X, scores, ((1, 4), None), more=[(X, scores, ((0, 9), None))])
    run(scored, X, scores, ((0, 5), Pair(np.float32(2), True)))


def test_a_named_tuple_can_be_made_and_passed_to_a_helper():
    text = """
        def g(s): return s.gap * s.scale + s.table[0]
        def f(x, n):
            s = Scores(table=x, gap=n + 1) if n else Scores(7, x, 0.5)
            return g(s)
    """
    run(define(text, Scores=Scores), X, 3, more=[(X, 0)])


def test_a_write_through_a_tuple_sees_its_overlap():
    f = define("def f(p):\n    for i in range(1, 5):\n        p[0][i] = p[1][i - 1] * 2")
    kernel = polyopt.kernel(f)
    for _ in range(2):
        kernel((a := X.copy(), X))
        kernel((b := X.copy(), b))
        assert (a.tolist(), b.tolist()) == ([1, 2, 4, 6, 8], [1, 2, 4, 8, 16])


def test_a_long_tuple_is_a_table_or_is_refused():
    assert polyopt.kernel(weighted)(tuple(range(1000))) == 499500
    with pytest.raises(SpecError, match="'x' is too long"):
        polyopt.kernel(weighted)((0.5, *range(1000)))


def test_strings_of_any_width():
    kernel = polyopt.kernel(distance)
    for a, b in zip(TEXTS * 2, [*TEXTS[1:], "uro"] * 2, strict=True):
        assert kernel(a, b) == distance(a, b)


@pytest.mark.parametrize(
    "step",
    [
        'n += c in "ACGT€"',
        'n += c not in ("a", "ab", 3, None)',
        'n += "a" <= c <= "z"',
        "n += ord(c) * len(c)",
        "n += c != last; last = c",
        "n += ord(last); last = c",
        "n += 2 if last else 1; last = c",
        'n += last in "xyz"; last = c',
        "n += c == mixed; mixed = c",
        "n += c == 65",
        "n += c == t",
        "n += c > last; last = chr(ord(c) + 1)",
        'n += (t == "A") + 2 * (s == "GATTACA") + 4 * (s != "")',
        "n += ord(t) if s else 0",
    ],
)
def test_characters(step):
    lines = 'n, last, mixed = 0, "", 65', "for c in s:", f"    {step}", "return n"
    f = define("def f(s, t):\n" + "".join(f"    {line}\n" for line in lines))
    more = [("", "A"), ("AAbAA", ""), ("abc", "ab"), ("GATTACA", "A"), ("GATTACC", "T")]
    run(f, "€uro ∑ AA", "u", more=more, backends=[compiled])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("return s[0] + 1", "not a character"),
        ("return x[s[0]]", "not a character"),
        ("x[0] = s[0]", "not a character"),
        ("return s[0]", "a character cannot be returned"),
        ("s[0] = 1", "a string cannot be changed"),
        ("return s[0] < 3", "in order only with another"),
        ("return s * 2", "a string"),
        ("return np.sum(s)", "not a string"),
        ("return x + s", "not a string"),
        ("x[:3] = s", "a string"),
        ("return s.shape", "attribute shape of a string"),
        ("return 3 in s", "a number cannot be compared with a string"),
    ],
)
def test_characters_are_not_numbers(line, message):
    with pytest.raises(SpecError, match=message) as caught:
        polyopt.kernel(define(f"def f(s, x):\n    {line}"))("abc", X.copy())
    assert caught.value.span.line == 2


@pytest.mark.parametrize(
    "value",
    [
        "s == t, s != t[::-1], s[1:3] == t[:2], s < t, s >= t, s[:1] <= 'b' < t",
        "t in s, s[-1:] not in t, t in 'banana€', 'an' in s, '' in s",
        "s.find(t), s.find(t, 2), s.find('a', -3), s.count(t), s.count('a'), s.index(t)",
        "s.startswith(t), s.endswith(t), s.endswith('na'), 'ACGTa'.find(s[1])",
        "'banana'[len(t) - 2] == s[1], 'banana'[1:3] == t, s[0][len(t) - 1] == 'b'",
    ],
)
def test_whole_strings(value):
    pairs = [("banana", "ana"), ("banana", ""), ("", "a"), ("aaaa", "aa"), ("ban", "ban")]
    more = [*pairs, ("banana", "b"), ("anana", "nab"), ("ab", "abcdefghi")]
    run(define(f"def f(s, t): return {value}"), "banana", "an", more=more, backends=[compiled])


@pytest.mark.parametrize(
    "rows",
    [
        [np.arange(6.0).reshape(2, 3), np.ones((3, 2)).T],
        [np.arange(6.0).reshape(2, 3), np.ones((3, 1)), np.ones((4, 5))[::2], np.ones((0, 2))],
        [np.ones((2, 2)), np.ones((1, 0))],
    ],
)
def test_lists_of_arrays(rows):
    text = """
        def g(a, b): return a[-1, -1] * b.sum() + a[:, 0].sum() + b.shape[1]
        def f(rows, n):
            total = 0.0
            for i in range(n):
                for other in rows:
                    total += g(rows[i - 1 + (i == 0)], other)
            return total, len(rows), rows[-2][1].copy()
    """
    run(define(text), rows, 2, more=[(rows, 3), (rows, 9)])
    assert polyopt.kernel(define(text)).check(rows, 2).elements


def test_ragged_lists():
    text = """
        def f(edges, start):
            seen, stack = [False] * len(edges), [start]
            while stack:
                for v in edges[stack.pop()]:
                    if not seen[v]:
                        seen[v] = True
                        stack.append(v)
            return seen, edges[start][1], len(edges[-1])
    """
    edges = [[1, 2], [], [3], [0, 2, 1], [4]]
    run(define(text), edges, 0, more=[(edges, 3), (edges, 2), (edges, 5)])


def test_the_copy_of_a_list_of_arrays_hides_no_write():
    kernel = polyopt.kernel(define("def f(rows, out):\n    out[0] = 7\n    return rows[0][0]"))
    assert kernel([X, X], X.copy()) == 1
    with pytest.raises(SpecError, match="also part of a list"):
        kernel([shared := X.copy(), X], shared[:2])
    with pytest.raises(SpecError, match="an item of it, cannot be returned"):
        polyopt.kernel(define("def f(rows): return rows[0]"))([X, X])


def test_named_tuples_are_returned():
    f = define("def f(x, p): return Pair(x[1:], p) if x[0] else (p, 1)", Pair=Pair)
    kernel, scores = polyopt.kernel(f), Scores(1, X)
    for _ in range(3):
        found = kernel(X, scores)
        assert type(found) is Pair and type(found.right) is Scores and found.right.table is X
        assert found.left.tolist() == [2, 3, 4, 5] and type(kernel(X - 1, scores)) is tuple


def test_a_large_string_is_not_copied():
    text = "é" * 1_000_000
    tracemalloc.start()
    view = sequences.letters(text)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100_000 and (view == 0xE9).all() and not view.flags.writeable


def test_strings_work_where_their_layout_is_unknown(monkeypatch):
    monkeypatch.setattr(sequences, "string_headers", lambda: None)
    kernel = polyopt.kernel(distance)
    assert [kernel("a😀b\ud800", "ab"), kernel("a😀b\ud800", "😀b")] == [2, 2]


def test_a_mode_is_part_of_the_signature():
    kernel, mode = polyopt.kernel(reduced), enum.StrEnum("Mode", ["max", "other"])
    for each in ("sum", "max", "m", "sun", "".join(["s", "um"]), "", *mode, np.str_("max")) * 2:
        assert kernel(X, each) == reduced(X, each)
    assert "mode[" not in str(kernel.explain(X, "sum"))


def test_a_flag_is_part_of_the_signature_but_not_of_emitted_c(served):
    f = define("def f(x, fast, other):\n    return (x[0] if fast else x[1]) + other, fast")
    kernel, calls = (
        polyopt.kernel(f),
        [(X, a, b) for a in (True, False, np.True_) for b in (1, True)],
    )
    for args in calls:
        kernel(*args)
    served.clear()
    assert all(repr(kernel(*args)) == repr(f(*args)) for args in calls) and not served
    assert "x[1]" not in str(kernel.explain(X, True, 1)).partition("The nest that runs")[2]
    assert kernel.emit("c", X, True, 1) == kernel.emit("c", X, False, 1)
    assert len({polyopt.kernel(reduced).emit("c", X, mode) for mode in ("sum", "max", "mid")}) == 1


def test_functions_and_dtypes():
    kernel = polyopt.kernel(mapped)
    for f in (lambda v: v * v, lambda v: -v, math.sqrt, np.floor, polyopt.kernel(lambda v: v + 1)):
        for dtype in np.float64, np.dtype(np.int16):
            for _ in range(2):
                np.testing.assert_array_equal(kernel(X, f, dtype), mapped(X, f, dtype), strict=True)


def test_a_function_that_is_given_follows_its_outside_names():
    f, kernel = define("def f(v): return v * K + T[1]", K=2, T=(0, 1)), polyopt.kernel(mapped)
    g = define("def f(v): return v * K", K=2)
    for k in 2, 2, 2, 3, 3, 2:
        f.__globals__.update(K=k, T=(0, k))
        g.__globals__.update(K=k)
        assert (kernel(X, f)[1], kernel(X, g)[1]) == (3 * k, 2 * k)


def test_the_native_entry_serves_calls_of_each_form(served):
    scores, square = Scores(1, X), lambda v: v * v
    calls = {
        weighted: [(X,), (X, X), (X, None)],
        scored: [(X, scores, ((1, 4), None)), (X, scores, ((1, 4), Pair(1, 2.0)))],
        reduced: [(X,), (X, "max"), (X, "min"), (X, "m"), (X, "é")],
        mapped: [(X, square), (X, math.sqrt), (X, square, np.float32)],
    }
    for function, several in calls.items():
        kernel = polyopt.kernel(function)
        for args in several * 2:
            kernel(*args)
        served.clear()
        for args in several:
            np.testing.assert_array_equal(kernel(*args), function(*args), strict=True)
        assert not served


def test_lists_are_written_back():
    kernel = polyopt.kernel(prefix)
    a = [1, 2, 3, 4]
    assert kernel(a, [5, 6, 7]) is a and a == [1, 7, 9, 11] and type(a[1]) is int
    assert kernel(a, a) == [1, 8, 17, 28]
    assert kernel([], []) == []
    assert kernel([0.5, 1.0], (1,) * 20) == [0.5, 2.0]
    singles = kernel(list(np.float32([1, 2])), list(np.float32([1, 2])))
    assert singles == [1, 3] and type(singles[1]) is np.float32


def test_rows_are_written_back_even_after_an_error():
    kernel, table = polyopt.kernel(bump, layout="source", threads=1), [[0, 1], [2, 3], [4, 5]]
    row = table[0]
    with pytest.raises(ZeroDivisionError):
        kernel(table, 2)
    assert table == [[5, 6], [12, 13], [4, 5]] and table[0] is row
    for empty in [], [[], []]:
        kernel(empty, 0)


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        ([[1, 2], [3]], SpecError, "cannot be written"),
        ([[1, 2], [3.0]], SpecError, "holds float and int"),
        ([[1, 2], 3], SpecError, "not a rectangular table"),
        ([[1, 2.0]], SpecError, "holds float and int"),
        ([X, X], SpecError, "cannot be written"),
        ([X, X > 0], SpecError, "of one dtype"),
        ([[1 << 70]], SpecError, "does not fit in int64"),
        ([[0] * 2] * 2, SpecError, "the same list as another"),
        ([(1, 2)], SpecError, "a tuple cannot be changed"),
        (((1,) * 17,), TypeError, "has tuples"),
        ([[(1, 2)], [(3,), (4,)]], SpecError, "tuples of numbers that are all as long"),
        ([[True]], SpecError, "is a list of bool"),
    ],
)
def test_lists_that_no_array_can_stand_for(table, error, message):
    with pytest.raises(error, match=message):
        polyopt.kernel(bump)(table, 5)


def marked(grid, points):
    for point in points:
        grid[point] += 1
    return points[-1], points[0] == (0, 1), (2, 2) in points, sorted(points), np.array(points)


def lightest(edges):
    return [weight * u for weight, u, _ in sorted(edges)], np.array(edges)


def spread(pairs):
    return sum(each.right - each.left for each in pairs), pairs[0]


def degrees(links):
    return [sum(weight * (to + 1) for to, weight in row) + len(row) for row in links]


def walls(rows):
    return [sum(cell == "#" for cell in row) for row in rows], rows[-1][0] == "é"


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (marked, (np.zeros((3, 3)), [(2, 2), (0, 1), (2, 2)])),
        (lightest, ([(0.5, 3, True), (0.25, 4, False)],)),
        (spread, ([Pair(1, 2.5), Pair(3, 5.0)],)),
        (degrees, ([[(1, 0.5), (2, 0.25)], [], [(0, 2.0)]],)),
        (degrees, ([[(1, 5)], [(0, 7)]],)),
        (walls, (["#.#", "", "é#"],)),
        (walls, ([list("#."), list("##")],)),
    ],
)
def test_lists_of_tuples_and_of_strings(function, args):
    kernel, mine, theirs = polyopt.kernel(function), copy.deepcopy(args), copy.deepcopy(args)
    assert repr((kernel(*mine), mine)) == repr((function(*theirs), theirs))
    kernel.check(*args)


@pytest.mark.parametrize(
    ("statement", "use"),
    [
        ("grid[POINTS[0]] = 1", "a subscript"),
        ("grid[LONG[:2]] = 1", "a subscript"),
        ("return POINTS[1]", "returned"),
        ("return POINTS[0] == [0, 1]", "compared with a list"),
    ],
)
def test_a_table_s_tuple_is_not_taken_for_a_list(statement, use):
    names = {"POINTS": [(0, 1), (2, 2)], "LONG": (1,) * 20}
    function = define(f"def f(grid):\n    {statement}", **names)
    with pytest.raises(SpecError, match=f"cannot be {use}"):
        polyopt.kernel(function)(np.zeros((3, 3)))


def test_a_refusal_says_which_types_were_guessed():
    kernel = polyopt.kernel(define("def f(x, at, n, k=1): return x[at[n]] * k"))
    with pytest.raises(SpecError, match="took at for a 1-d array of float64, n for one int"):
        kernel.explain(X)
    with pytest.raises(SpecError) as caught:
        kernel.explain(X, X, 0)
    assert "took" not in str(caught.value)


CALLS = [
    (weighted, (X,)),
    (scored, (X, Scores(1, X), ((1, 4), None))),
    (distance, ("naïve", "na€")),
    (reduced, (X, "max")),
    (mapped, (X, math.sqrt)),
    (bump, ([[0.5, 1.0], [2.0, 3.0]], 7)),
]


@pytest.mark.parametrize(("function", "args"), CALLS)
def test_the_tools_take_them(function, args):
    kernel, before = polyopt.kernel(function), repr(args)
    assert kernel.check(*args).elements
    assert function.__name__ in str(kernel.explain(*args))
    assert function.__name__ in kernel.emit("c", *args)
    assert kernel.compare(*args, layouts=["source"], rounds=1).timings
    assert function.__name__ in str(kernel.profile(args))
    assert kernel.options(target="cuda-sim").check(*args).elements
    assert repr(args) == before


def test_the_tools_need_only_some_of_them():
    assert "weighted" in str(polyopt.kernel(weighted).explain())
    assert "scored" in polyopt.kernel(scored).emit("c", scores=Scores(1, X), box=((1, 4), None))
