"""Whichever phase runs past its budget, the nest gives Python's result or error, and a notice."""

import numpy as np
import pytest

import polyopt
from polyopt.apps.specs import cyk
from polyopt.passes.nests import FALLBACKS, PASSES


@pytest.mark.parametrize("instead_fails", [False, True])
@pytest.mark.parametrize(
    "phase", [each for each in PASSES if each not in ("expectations", "regions")]
)
def test_a_fallback(phase, instead_fails, monkeypatch, tmp_path):
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path))
    spent = FALLBACKS[phase]._replace(budget=1)
    monkeypatch.setitem(FALLBACKS, phase, spent._replace(own_budget=1) if instead_fails else spent)
    kernel, (found, expected) = polyopt.kernel(cyk), np.ones((2, 10, 9))
    with pytest.warns(polyopt.PolyoptWarning, match="past its budget"):
        kernel(found, 9)
    cyk(expected, 9)
    assert (found == expected).all()

    with pytest.raises(IndexError):
        kernel(found, 10)
    assert (found == expected).all()


def test_a_region_past_its_budget_runs_as_it_was(monkeypatch, tmp_path):
    def roll(x, out):
        for i in range(len(x)):
            out[i] = x[(i + 1) % len(x)]

    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path))
    monkeypatch.setitem(FALLBACKS, "regions", FALLBACKS["regions"]._replace(budget=1))
    x, out = np.arange(50.0), np.zeros(50)
    with pytest.warns(polyopt.PolyoptWarning, match="some loops lack lanes"):
        polyopt.kernel(roll)(x, out)
    assert (out == np.roll(x, -1)).all()
