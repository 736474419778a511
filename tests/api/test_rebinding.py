"""A call sees the defaults and the code that the function has at that moment."""

import numpy as np
import pytest

import polyopt
from tests.frontend.python.harness import define


def test_defaults_and_code_are_those_of_the_moment():
    helper = define("def f(v, a=1, *, b=10): return v * a + b")
    function = define("def f(x, c=100, *, d=1000): return helper(x[0]) + c + d", helper=helper)
    kernel, x = polyopt.kernel(function), np.ones(1)
    other = kernel.options(threads=1)
    changes = [
        lambda: None,
        lambda: setattr(function, "__defaults__", (200,)),
        lambda: setattr(function, "__defaults__", (200.5,)),
        lambda: function.__kwdefaults__.update(d=2000),
        lambda: setattr(function, "__kwdefaults__", {"d": 3000}),
        lambda: setattr(helper, "__defaults__", (2,)),
        lambda: helper.__kwdefaults__.update(b=20),
        lambda: setattr(helper, "__kwdefaults__", {"b": 30}),
        lambda: setattr(helper, "__code__", define("def f(v, a, *, b): return v - a * b").__code__),
        lambda: setattr(function, "__code__", define("def f(x, e, *, d): return d - e").__code__),
    ]
    for change in changes:
        change()
        assert kernel(x) == other(x) == function(x)
    function.__defaults__ = None
    with pytest.raises(TypeError, match="missing a required argument: 'e'"):
        kernel(x)


def test_a_helper_loses_and_regains_a_default():
    helper = define("def f(*, b=1): return b")
    kernel = polyopt.kernel(define("def f(): return helper()", helper=helper))
    assert kernel() == 1
    helper.__kwdefaults__.clear()
    with pytest.raises(polyopt.SpecError, match="do not match"):
        kernel()
    helper.__kwdefaults__["b"] = 2
    assert kernel() == 2
