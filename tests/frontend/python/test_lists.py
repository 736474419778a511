"""Lists mean what they do in Python, or are refused."""

import heapq
import math

import numpy as np
import pytest

import polyopt
from polyopt.base.errors import SpecError
from tests.api.calls.support import again, kernel_of
from tests.frontend.python.harness import agree, compiled, define, printed, run

X = np.array([3, 0, 7, 2, 9, 4, 4, 1])
MORE = [(X[:1], 0), (X[::-1].copy(), -2), (np.arange(300) * 7 % 31, 11), (X[:0], 1)]

# The bodies of f(x, n).
BODIES = [
    "return []",
    "return [n, 2, len(x)], [0.5] * n, 2 * [1, n], [n] + [0] * len(x) + [1]",
    "return list(range(n)), list(range(len(x), n, -2)), list(x), x.tolist()",
    "return [v * 2 for v in x], [i for i in range(len(x)) if x[i] > n]",
    "return [(i, j) for i in range(n) for j in range(i)]",
    "return list(zip(x, range(n))), list(enumerate(x)), list(i * i for i in range(n))",
    "a = list(x)\nreturn a[::-1], a[1:], a[n:-1], a[::2], a + a, a * n, a.copy(), [*a, n]",
    "a = list(x)\nb = a[:]\nb[0] += 1\nreturn a, b, a == b, a != b, a == a[:]",
    "a = list(x)\nb = a\nb.append(x[0])\nb[0] = x[-1]\nreturn a, len(a), a[-1]",
    "a = list(x)\nreturn n in a, n not in a, a.count(4), a.index(n)",
    "a = [n]\nfor v in x:\n    a.append(a[-1] + len(a))\nreturn a, sum(a), min(a), max(a)",
    "a = list(x)\nreturn a.pop(), a.pop(0), len(a), a.pop(n), a",
    "a = list(x)\nreturn a[-1] + a.pop(), len(a) - a.pop(), a + [a.pop()]",
    "a = x.tolist()\na.insert(n, -1)\na.insert(-1, -2)\na.remove(4)\na.reverse()\nreturn a",
    "a = [1]\na.extend(range(n))\na.extend(a)\na += [5, 6]\na += (7,)\nreturn a",
    "a = list(x)\na.clear()\na.append(x[n])\nreturn a",
    "a = list(x)\na[1:3] = a[0:2]\nreturn a",
    "a = list(x)\na.sort()\nreturn a, sorted(x, reverse=True), sorted((v % 3, -v) for v in x)",
    "a = [1, 1.0, 0.0, 0, True]\nreturn sorted(a), sorted(a, reverse=True)",
    "a = [math.inf] * (len(x) + 1)\na[0] = 0\nfor i in range(len(x)):\n"
    "    if x[i] > 1:\n        a[i + 1] = min(a[i], 5) + 1\nreturn a",
    "a = [0] * len(x)\nfor i in range(len(x)):\n    a[i] = i if x[i] % 2 else i / 2\n"
    "return a, [v * 2 for v in a]",
    "p = [(0, 0.5)] * 3\np[1] = (n, 2.0)\np[p[0][0]] = (1, p[1][1])\nreturn p, (n, 2.0) in p",
    "stack, total = [(0, len(x))], 0\nwhile stack:\n    low, high = stack.pop()\n"
    "    total += high - low\n    if high - low > 1:\n"
    "        stack.append((low, (low + high) // 2))\n"
    "        stack.append(((low + high) // 2, high))\nreturn total",
    "queue = [1]\nfor v in queue:\n    if v < len(x):\n        queue.append(2 * v)\n"
    "        queue.append(2 * v + 1)\nreturn queue",
    "a = list(x)\nfor v in a:\n    if v % 2:\n        a.remove(v)\nreturn a",
    "d = [[0] * (n + 3) for _ in range(len(x) + 1)]\nd[-1][1] = 4\nrow = d[0]\nrow[0] += 1\n"
    "return d, len(d), len(d[0]), d[-1][1:]",
    "return [[i * j for j in range(n)] for i in range(len(x))], [[1, 2], [n, 4]]",
    "return [[[i + j] * 2 for j in range(3)] for i in range(n)]",
    "m = int(x[0])\nd = [[1] * m for _ in x]\ne = [row[:] for row in d]\ne[0][0] = 5\nreturn d, e",
    "prev = list(range(n + 3))\nfor v in x:\n    cur = [int(v)] + [0] * (n + 2)\n"
    "    for j in range(1, n + 3):\n        cur[j] = min(prev[j], cur[j - 1]) + 1\n"
    "    prev = cur\nreturn prev",
    "level = [0]\nfor _ in range(n):\n    following = []\n    for v in level:\n"
    "        following.append(v + 1)\n        following.append(v * 2)\n"
    "    level = following\nreturn level",
    "total = 0\nfor i in range(len(x)):\n    row = [(i, 1)] * (i + 1)\n    total += row[-1][0]\n"
    "return total",
    "a = [n]\na.extend(x)\nreturn np.array(a), np.array([(1, v) for v in a]), np.sum(a)",
    "return np.array([[1, n], [3, 4.5]]), np.array([[i] * 2 for i in range(3)], np.int8)",
    "a = [1, 2, 3]\ny = np.ones(3)\ny[:] = a\nreturn y * a, [2, 1, 0] + y, y[[v - 1 for v in a]]",
    "heap = list(x)\nheapq.heapify(heap)\nheapq.heappush(heap, x[0] + n)\n"
    "return heapq.heappop(heap), heapq.heappushpop(heap, x[0]), heap",
    "heap = []\nfor i, v in enumerate(x):\n    heapq.heappush(heap, (v / 2, i))\n"
    "return [heapq.heappop(heap) for _ in range(n)], heap",
    "a = [1, 2]\ngrow(a, len(a))\nreturn a, grow([n], 1)",
    "if n > 2:\n    return [1.5]\nif n < 0:\n    return None\nreturn [(1, 2)], x[1:]",
    "a = [1] if n > 0 else [2, 3]\na.append(4)\nreturn a, not a",
    "return [1, 2][n]",
    "a = []\na.append(a[0])\nreturn len(a)",
    "a = []\nfor v in a:\n    n += x[v]\nreturn np.array(a), a[:], a[0] if n > 3 else n",
    "a, b = [1], [2, 3]\nfor i in range(n):\n    a, b = b, a\n    a.append(i)\nreturn a, b",
    "best, run = [], []\nfor v in x:\n    if run and v < run[-1]:\n        run = []\n"
    "    run.append(v)\n    if len(run) > len(best):\n        best = run\nreturn best",
    "a = [0, 1]\na.extend(a[-1] + a[-2] for _ in range(n))\nreturn a",
]


def grow(items, count):
    for _ in range(2):
        items.append(count)
    return items


def function(body):
    text = "def f(x, n):\n" + "".join(f"    {line}\n" for line in body.splitlines())
    return define(text, heapq=heapq, grow=grow, math=math)


@pytest.mark.parametrize("backend", [printed, compiled])
@pytest.mark.parametrize("body", BODIES, ids=range(len(BODIES)))
def test_as_python(body, backend):
    more = MORE[::2] if "a[1:3] =" in body else MORE
    run(function(body), X, 3, more=more[-1:] if more is not MORE else more, backends=[backend])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("d = [[0] * n] * n", "share its rows"),
        ("row = [0] * n\nd = [row for _ in range(n)]", "would be shared"),
        ("d = [1, 2]\nd += np.arange(2)", "turn this list into one"),
        ("d = [(row := [0] * n) for _ in range(n)]", "would be shared"),
        ("d = [[0] * n for _ in range(n)]\ne = d[:]", "share its rows"),
        ("d = [[0] * i for i in range(n)]", "one length"),
        ("d = [[1], [1, 2]]", "one length"),
        ("d = [[] for _ in range(n)]\nd[0].append(1)", "cannot change its length"),
        ("d = [[0] * n for _ in range(n)]\nd[0] = d[1]", "cannot be replaced"),
        ("d = [[0] * n for _ in range(n)]\nd[0] += [1]", "cannot change a list"),
        ("d = [[0] * n for _ in range(n)]\nreturn d[0, 0]", "one integer or a slice"),
        ("d = []\nd.append([1])", "a list cannot be put in a list"),
        ("d = [x]", "an array cannot be put in a list"),
        ("d = [1]\nd.append((1, 2))", "one form"),
        ("d = [1]\nreturn d.sum()", "no attribute sum"),
        ("d = [1]\nreturn d + 1", "a number is needed"),
        ("d = [1]\nreturn d - d", "a number is needed"),
        ("d = [1]\nd.sort(key=abs)", "these arguments of d.sort"),
        ("d = [1]\nfor i, v in enumerate(d):\n    d.pop()", "a loop runs over"),
    ],
)
def test_refusal(body, words):
    with pytest.raises(SpecError, match=words):
        printed(function(body), X, 3)


@pytest.mark.parametrize("given", [[1, 2, 3], [np.float64(1), np.float64(2)]])
def test_a_list_that_is_given_is_no_array(given):
    f = define(
        """
    def f(a):
        b = a[1:]
        b[0] = a[0]
        return a + a, a * 2, a == b, b, a[::-1] + TABLE[:1], np.array(a) * 2
    """,
        TABLE=list(range(100)),
    )
    run(f, given, backends=[compiled])


def test_a_list_that_is_given_keeps_its_length():
    with pytest.raises(SpecError, match="a list that is given cannot change its length"):
        printed(define("def f(a):\n    a.append(1)"), [1])


def test_a_nan_is_not_sorted():
    with pytest.raises(SpecError, match="NaN"):
        polyopt.kernel(function("return sorted(x)"))(np.array([1, np.nan]), 0)


@pytest.mark.parametrize("made", ["list(x)", "x.tolist()", "[[n] * 2 for _ in x]"])
def test_the_native_entry_returns_a_list(made):
    text = f"def f(x, n):\n    if n > 2:\n        return None\n    return {made}"
    kernel = kernel_of(text)
    for n in (1, 3):
        assert agree(define(text)(X, n), again(kernel, X, n))


def test_a_typed_list_of_numbas_is_a_list():
    typed = pytest.importorskip("numba.typed")
    text = "def f(n):\n    a = List()\n    a.append(n)\n    return a[0], len(a)"
    assert printed(define(text, List=typed.List), 3)(3) == (3, 1)


def test_the_tools_take_lists():
    kernel = polyopt.kernel(
        function("a = [(i, v / 2) for i, v in enumerate(x) if v]\nreturn a, []")
    )
    assert str(kernel.check(X, 1)) == "all 22 values are equal"
    assert "np.resize" in str(kernel.explain(np.arange(10**5), 1))


def test_a_list_that_keeps_its_length_runs_on_a_gpu():
    f = function("d = [[v * j for j in range(n)] for v in x]\nreturn d[-1], d[1][1]")
    assert agree(f(X, 3), polyopt.kernel(f, target="cuda-sim")(X, 3))
