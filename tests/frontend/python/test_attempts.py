"""Programs aimed at what the Python front end assumes, where two of its special cases meet."""

import numpy as np
import pytest

from tests.frontend.python.harness import define, printed, run

HELPERS = {
    "same": define("def f(v): return v"),
    "both": define("def f(u, v): return v, u"),
    "bump": define("def f(v):\n    w = v\n    v += 1\n    return w * 10 + v"),
    "last": define("def f(a, n):\n    for i in range(n):\n        v = a[i]\n    return v"),
    "ramp": define(
        "def f(n, v):\n    r = np.zeros(n)\n    for i in range(n):\n        r[i] += v + i\n"
        "    return r"
    ),
}

# Each is the body of a loop over i, after `s, t, k = 0, 1, 0`. A bar starts a line.
BODIES = [
    # Loop variables that are read after their loop, assigned in it, or reused inside it.
    "for j in range(i): pass|t += j if i else 0",
    "for j in range(a[i]): t += j; j = 2 * j; s += j|k = j if a[i] > 0 else k",
    "u = i|for i in range(2): t += i + u|s += i",
    "k = a[i]|for j in range(k): k -= 2; s += k",
    "for j in range(a[i]): s += k; k = j",
    "for j, v in enumerate(reversed(range(k, 9, 2)), k): k += 1; s += j * v|k %= 3",
    "for v in a: a[-1] += 1; s += v",
    # Names that may be unassigned.
    "if a[i] > 1: u = i|s += u",
    "if i > 0: s += u|u = a[i]",
    "s += last(a, a[i] % len(a))",
    # What follows `continue` is translated once for each way to it, with other types.
    "u = i|if a[i] > 0:|    u = x[i]|    if a[i] == 2: continue|v = u * 2|s += v|t = v",
    "j = i|if i % 2:|    j = 0|    if a[i] == 1: continue|w = np.zeros(2)|w[1] += a[j]|s += w[1]",
    "if i > 1:|    if a[i] > 1: t = 0.5; continue|    k = i|for j in range(k): s += t",
    # Affine names that are rebound in branches.
    "j = i|if i > 2: j = i - 2|elif a[i]: j = 0|a[j] += 1|s += j",
    "j = k|k = i|s += a[j]|if i % 2: k = 0",
    # The order of evaluation, with helpers, tuples and chains.
    "s, t = same(t), same(s) + 1",
    "s, t = both(s + 1, t)|k = bump(k) % 7 + bump(k) % 3",
    "k = a[k] = (k + 2) % len(a)",
    "k = a[i] % len(a)|a[k], k, a[k] = a[0], 0, a[k]",
    "a[i], a[a[i] % len(a)] = a[0], a[i]",
    "p = (s, a[i])|s += 1|a[i] = 9|t += p[0] + p[1]",
    "s += a[i] > 0 and bump(a[i]) or last(a, i + 1)",
    # Rows keep the subscript that they were made with, and see later writes.
    "row = m[k]|k = (k + 1) % 2|m[0, 0] += 1|row[1] += row[0]|s += m[k][1]",
    "row = m[a[i] % 2]|a[i] += 1|for v in row: row[1] += 1; s += v",
    # Arrays made in loops and helpers start afresh, and are not each other.
    "u = ramp(3, i)|v = ramp(3, s)|u[0] += 5|s = u[0] + v[0] - v[1]",
    "w = np.full(2, s)|s += 1|z = w|z[0] += 1|t += w[0] + w[1]",
]


@pytest.mark.parametrize("body", BODIES)
def test_an_attempt(body):
    lines = "\n        ".join(body.split("|"))
    text = "def f(a, x, m):\n    s, t, k = 0, 1, 0\n    for i in range(len(a)):\n        {}\n"
    function = define(text.format(lines) + "    return s, t, k", **HELPERS)
    calls = [
        (np.array(a, int), np.arange(len(a)) - 1.5, np.arange(4).reshape(2, 2))
        for a in ([3, 1, 2, 0, 2, 1], [0, 2, 4, 1], [2], [])
    ]
    run(function, *calls[0], more=calls[1:], backends=[printed], types=False)
