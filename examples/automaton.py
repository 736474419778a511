"""Runs the position automaton of a regular expression over a text.

python examples/automaton.py
"""

import string

import numpy as np

import polyopt


@polyopt.kernel(target="parabix")
def automaton(text, accepts, follows, final, states):
    """`live[q, p]` says that some stretch of text that ends at `p` leads from state 0 to `q`."""
    n = len(text)
    live = np.zeros((states, n + 1), np.bool_)
    ends = np.zeros(n + 1, np.bool_)
    for p in range(n):
        live[0, p] = True
        for q in range(1, states):
            for r in range(states):
                live[q, p + 1] |= live[r, p] & follows[r, q] & accepts[q, text[p]]
            ends[p + 1] |= live[q, p + 1] & final[q]
    return ends


def addresses():
    r"""The automaton of `[a-z]+@([a-z]+\.)+(com|org)`, with a state for each of its classes."""
    word = string.ascii_lowercase
    classes = ["", word, "@", word, ".", "c", "o", "m", "o", "r", "g"]
    successors = [[1], [1, 2], [3], [3, 4], [3, 5, 8], [6], [7], [], [9], [10], []]
    accepts = np.zeros((len(classes), 256), bool)
    follows = np.zeros((len(classes), len(classes)), bool)
    for state, members in enumerate(classes):
        accepts[state, list(members.encode())] = True
        follows[state, successors[state]] = True
    return accepts, follows, ~follows.any(axis=1), len(classes)


if __name__ == "__main__":
    text = b"ada@mail.example.org, not ada@example, but bob@example.com"
    ends = automaton(text, *addresses())
    assert np.array_equal(ends, automaton.options(target="cpu")(text, *addresses()))
    print("addresses end at", *np.flatnonzero(ends))
