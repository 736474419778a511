"""Finds where a pattern ends in a text with at most k edits, by Lin's equation 6.2.

python examples/approximate.py
"""

import numpy as np

import polyopt


@polyopt.kernel(target="parabix")
def approximate(text, pattern, k):
    """`e[i, j, p]` says that `pattern[:i]` ends at `p` with at most `j` edits."""
    n, m = len(text), len(pattern)
    e = np.zeros((m + 1, k + 1, n + 1), np.bool_)
    for j in range(k + 1):
        for p in range(n + 1):
            e[0, j, p] = True
    for i in range(m):
        for j in range(k + 1):
            e[i + 1, j, 0] = i < j
            for p in range(1, n + 1):
                same = text[p - 1] == pattern[i]
                e[i + 1, j, p] = e[i, j, p - 1] & same
                if j > 0:
                    changed = e[i, j - 1, p - 1] & (not same)
                    e[i + 1, j, p] |= changed | e[i, j - 1, p] | e[i + 1, j - 1, p - 1]
    ends = np.zeros(n + 1, np.bool_)
    for p in range(n + 1):
        ends[p] = e[m, k, p]
    return ends


if __name__ == "__main__":
    text, pattern = b"GATTACA GATACA GATTTACA CATTAGA", b"GATTACA"
    ends = approximate(text, pattern, 1)
    assert np.array_equal(ends, approximate.options(target="cpu")(text, pattern, 1))
    print("matches with one edit end at", *np.flatnonzero(ends))
