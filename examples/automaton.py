"""Runs the position automaton of a regular expression over a text: the built-in nest `regex`.

python examples/automaton.py
polyopt explain regex --target parabix
"""

import string

import numpy as np

import polyopt
from polyopt.apps.specs import regex

automaton = polyopt.kernel(regex, target="parabix")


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
