"""A function that turns vast sizes away never asks for their memory."""

import numpy as np
import pytest

from tests.frontend.python.harness import compiled, define, run

_TABLE = """
    t = np.ones((n, n))
    for i in range(1, n):
        t[i, i] += t[i - 1, i - 1] + x[0]
    return t[-1, -1]
"""


@pytest.mark.parametrize(
    "guard",
    [
        "if n > 1000: raise ValueError('too large')",
        "if n > 1000: return -1.0",
        "assert n * x[0] < 1000",
        "for v in x:\n        if v * n > 1000: return v",
        "while x[0] * n > 1000:\n        raise KeyError('too large')",
    ],
)
def test_a_guard_comes_before_the_memory(guard):
    f, x = define(f"def f(x, n):\n    {guard}{_TABLE}"), np.ones(3)
    run(f, x, 10**8, more=[(x, 500), (x, 3)], backends=[compiled])
