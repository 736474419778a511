"""Makes a recorded call larger, until plain Python would take a good part of a second."""

import copy
import math
import time

import numpy as np

from benchmarks.packages.checking import parts
from benchmarks.packages.finding import Overdue, in_python, limited

_LONG = 10  # a shorter axis, such as that of the channels, stays as it is
_NEAR = 2  # an integer as near as this to a long extent grows with it
_PYTHON_SECONDS = 0.5
_MOST_ELEMENTS = 1 << 21


def grown(arguments, more):
    """Each long axis has `more` elements, which repeat its own."""
    args, kwargs = arguments
    arrays = parts([args, list(kwargs.values())])
    extents = {extent for each in arrays for extent in each.shape if extent >= _LONG}

    def grow(value):
        if isinstance(value, np.ndarray) and value.ndim:
            places = (np.arange(n + more * (n >= _LONG)) % max(n, 1) for n in value.shape)
            return value[np.ix_(*places)]
        if isinstance(value, list) or type(value) is tuple:
            return type(value)(map(grow, value))
        if isinstance(value, int | np.integer) and value >= _LONG:
            return value + more * (not extents or any(abs(value - n) <= _NEAR for n in extents))
        return value

    return grow(args), {name: grow(value) for name, value in kwargs.items()}


def _seconds(function, arguments):
    args, kwargs = copy.deepcopy(arguments)
    start = time.process_time()
    with in_python(), limited(4 * _PYTHON_SECONDS):
        function(*args, **kwargs)
    return time.process_time() - start + 1e-6


def enlarged(function, arguments):
    """The largest of those tried on which the function still returns."""
    best, more, before = arguments, 16, _seconds(function, arguments)
    while True:
        trial = grown(arguments, more)
        elements = sum(each.size for each in parts([trial[0], list(trial[1].values())]))
        try:
            taken = _seconds(function, trial)
        except (Exception, Overdue):
            return best
        best, growth = trial, max(taken / before, 2)
        if taken * math.sqrt(growth) > _PYTHON_SECONDS or max(4 * elements, more) > _MOST_ELEMENTS:
            return best
        more, before = 2 * more, taken
