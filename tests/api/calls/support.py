"""Tells the calls that enter native code directly from those that Python serves."""

import sys

import numpy as np

import polyopt
from tests.frontend.python.harness import define


def kernel_of(text, **names):
    return polyopt.kernel(define(text, **names), by_size=False)


@polyopt.kernel(by_size=False)
def add(x, y):
    for i in range(min(len(x), len(y))):
        x[i] += y[i]


@polyopt.kernel(by_size=False)
def total(x, /, start=0, *, step=1):
    result = start
    for i in range(len(x)):
        result += step * x[i]
    return result


def python_calls(function, /, *args, **kwargs):
    """The result, and the names of the Python functions that ran."""
    names = []

    def note(frame, event, _):
        if event == "call":
            names.append(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        result = function(*args, **kwargs)
    finally:
        sys.setprofile(None)
    return result, names


def directly(kernel, /, *args, **kwargs):
    result, names = python_calls(kernel, *args, **kwargs)
    assert names == []
    return result


def again(kernel, /, *args, **kwargs):
    """The result of a second call."""
    kernel(*args, **kwargs)
    return directly(kernel, *args, **kwargs)


def spelt(value):
    """Equal only for values of the same types and bits."""
    if isinstance(value, tuple):
        return tuple(map(spelt, value))
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    return type(value), repr(value)
