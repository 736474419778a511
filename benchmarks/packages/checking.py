"""Holds a kernel to the plain function, in what it returns and what it leaves in its arguments."""

import copy
from unittest import mock

import numpy as np

from benchmarks.packages.finding import in_python

_ARGSORT = np.argsort
_TOLERANCE = {4: 1e-3, 8: 1e-7}  # by the bytes of the least precise float in a call


def parts(value):
    """The arrays and numbers in it."""
    if isinstance(value, list | tuple):
        yield np.array(len(value))
        for each in value:
            yield from parts(each)
    elif not callable(value):
        yield np.asarray(value)


def outcome(function, arguments):
    args, kwargs = copy.deepcopy(arguments)
    return list(parts([function(*args, **kwargs), args, list(kwargs.values())]))


def _in_python(function, arguments, junk):
    """Where `np.empty` holds this junk, and `np.argsort` leaves no ties open."""
    fills = {
        "empty": lambda shape, dtype=float: np.full(shape, junk, dtype),
        "empty_like": lambda like, dtype=None: np.full_like(like, junk, dtype),
        "argsort": lambda array, axis=-1, kind=None: _ARGSORT(array, axis, "stable"),
    }
    with in_python(), mock.patch.multiple(np, **fills):
        return outcome(function, arguments)


def difference(kernel, arguments):
    """What is wrong, if anything. An element that depends on what `np.empty` holds may differ."""
    found = outcome(kernel, arguments)
    expected, other = (_in_python(kernel.py_func, arguments, junk) for junk in (0, 1))
    if [each.shape for each in found] != [each.shape for each in expected]:
        return "the shapes differ"
    floats = [each.itemsize for each in expected if each.dtype.kind == "f"]
    tolerance = _TOLERANCE[min(floats, default=8)]
    for at, (got, wanted, again) in enumerate(zip(found, expected, other, strict=False)):
        if got.ndim and got.dtype != wanted.dtype:
            return f"part {at} is of {got.dtype}, and not of {wanted.dtype}"
        same = got == wanted
        if wanted.dtype.kind == "f":
            scale = np.abs(wanted).max(initial=0, where=np.isfinite(wanted))
            same = np.isclose(got, wanted, tolerance, tolerance * min(scale, 1), equal_nan=True)
        if again.shape == wanted.shape and not np.all(same | (again != wanted) & (again == again)):
            return f"part {at} differs"
    return None
