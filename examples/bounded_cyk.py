"""Finds every substring of up to `longest` bytes that a grammar derives, by Boolean CYK.

python examples/bounded_cyk.py
"""

import numpy as np

import polyopt


@polyopt.kernel(target="parabix")
def bounded_cyk(text, letters, rules, longest):
    """Marks where each ends. `letters[a, c]` is a rule a -> c, and a row of `rules` is a -> b c."""
    n = len(text)
    v = np.zeros((len(letters), longest + 1, n), np.bool_)
    for a in range(len(letters)):
        for i in range(n):
            v[a, 1, i] = letters[a, text[i]]
    for l in range(2, longest + 1):
        for k in range(1, l):
            for r in range(len(rules)):
                for i in range(n - l + 1):
                    v[rules[r, 0], l, i] |= v[rules[r, 1], k, i] & v[rules[r, 2], l - k, i + k]
    ends = np.zeros(n + 1, np.bool_)
    for l in range(1, longest + 1):
        for i in range(n - l + 1):
            ends[i + l] |= v[0, l, i]
    return ends


def balanced_brackets():
    start, rest, opening, closing = range(4)
    letters = np.zeros((4, 256), bool)
    letters[opening, ord("(")] = letters[closing, ord(")")] = True
    rules = [
        (start, opening, closing),
        (start, opening, rest),
        (rest, start, closing),
        (start, start, start),
    ]
    return letters, np.array(rules)


if __name__ == "__main__":
    text = b"(()(())) )( ((()))"
    ends = bounded_cyk(text, *balanced_brackets(), 8)
    assert np.array_equal(ends, bounded_cyk.options(target="cpu")(text, *balanced_brackets(), 8))
    print("balanced brackets end at", *np.flatnonzero(ends))
