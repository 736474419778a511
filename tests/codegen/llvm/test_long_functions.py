"""A very long function gets few of LLVM's passes, and is still right."""

import numpy as np
import pytest

import polyopt
from polyopt.runtime.jit import backend


def spread(a, b):
    for i in range(len(a)):
        for j in range(len(b)):
            a[i] += b[j] * j


@pytest.mark.parametrize("is_crude", [False, True])
def test_a_long_function_is_compiled_quickly(is_crude, monkeypatch, tmp_path):
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("polyopt.codegen.llvm.compile._QUICK_LINES", 10)
    monkeypatch.setattr("polyopt.codegen.llvm.compile._CRUDE_LINES", 10 if is_crude else 10**6)
    object_code, ways = backend.object_code, []

    def noted(text, triple, quick=False, crude=False):
        ways.extend([(quick, crude)] * ("kernel_spread" in text))
        return object_code(text, triple, quick, crude)

    monkeypatch.setattr(backend, "object_code", noted)
    a, b = np.zeros(37, np.int64), np.arange(41)
    polyopt.kernel(spread)(a, b)
    assert ways == [(True, is_crude)]
    assert (a == b @ b).all()
