"""A very long function gets few of LLVM's passes, and is still right."""

import numpy as np

import polyopt
from polyopt.runtime import backend


def spread(a, b):
    for i in range(len(a)):
        for j in range(len(b)):
            a[i] += b[j] * j


def test_a_long_function_is_compiled_quickly(monkeypatch, tmp_path):
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("polyopt.codegen.llvm.compile._MOST_LINES", 10)
    object_code, ways = backend.object_code, []

    def noted(text, triple, quick=False):
        ways.extend([quick] * ("kernel_spread" in text))
        return object_code(text, triple, quick)

    monkeypatch.setattr(backend, "object_code", noted)
    a, b = np.zeros(37, np.int64), np.arange(41)
    polyopt.kernel(spread)(a, b)
    assert ways == [True]
    assert (a == b @ b).all()
