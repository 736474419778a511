"""Attempts to break contraction and tiling: tables that are used in more ways than one."""

import numpy as np
import pytest

from polyopt.partitions.cost.model import Model
from tests.frontend.python.harness import define
from tests.partitions.harness import assert_agrees, scheduled
from tests.programs.interpreter import interpreted

TEMPLATE = """
def f(x, out, n):
    t = np.zeros((n + 2, n + 2), np.int64)
    s = 0
    for i in range(1, n + 1):
        for j in range(1, n + 1):
            t[i, j] = max(t[i - 1, j], t[i, j - 1]) + x[i, j]
            {inside}
        {between}
    {after}
    return s + t[n, n]
"""
USES = {
    "alone": {},
    "overwritten, then read, in one branch": {
        "inside": "if x[j, i] > 3: t[i, j] = 1; out[i, j] = t[i - 1, j]; t[i, j] += t[i - 1, j - 1]"
    },
    "written ahead in a branch": {"inside": "if x[j, i] > 3: t[i + 1, j] = 2; s = t[i - 1, j]"},
    "read in a loop on the data": {"inside": "for k in range(x[i, j] % 2): s += t[i - k, j]"},
    "a scalar read in the next iteration": {"inside": "out[i, j] = s; s = t[i - 1, j]"},
    "a border that was never written": {"inside": "out[i, j] = t[i + 1, j + 1]"},
    "the first row, long after": {"between": "out[i, 0] = t[1, i]"},
    "a column afterwards": {"after": "for k in range(n): out[k, 0] = t[k + 1, n]"},
    "a row afterwards, many times": {
        "after": "for k in range(n):\n        for l in range(n): out[k, l] += t[n, l] * x[k, l]"
    },
    "a cell that the data choose": {"after": "s = t[x[0, 0] % (n + 1), n]"},
}


@pytest.mark.sample(10)
@pytest.mark.parametrize("layout", ["channels", "blocked"])
@pytest.mark.parametrize("use", USES)
def test_a_table_keeps_what_is_still_needed(use, layout, monkeypatch):
    cycles = Model.cycles  # with tiles this small, folding would gain too little to be chosen
    monkeypatch.setattr(Model, "cycles", lambda m, *a: cycles(m, *a) / (9 if m.small else 1))
    parts = dict.fromkeys(("inside", "between", "after"), "pass") | USES[use]
    function = define(TEMPLATE.format(**parts))
    x = np.random.default_rng(0).integers(0, 8, (12, 12))
    found = scheduled(function, x, x.copy(), 3, layout=layout, tile=(2, 4))
    assert use != "alone" or any(each.contractions for each in found.plan.regions)
    run = interpreted(found.nest)
    for n in (0, 1, 2, 9):
        assert_agrees(function, run, (x, np.zeros_like(x), n))
