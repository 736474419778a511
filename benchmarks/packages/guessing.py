"""Finds arguments for a function that no driver has called. polyopt has no say in them."""

import inspect
import itertools
import re

import numpy as np

from benchmarks.packages.finding import Overdue, jit, limited
from polyopt.frontend.python.capturing.capture import array_ranks, capture

EXTENT = 12
_TRIES = 150
_INTEGERS = re.compile(r"ind|idx|ptr|^head$|^tail$|label|state|word|order|rows|cols|path|vertex")
_DTYPE = re.compile(r"\b(float32|float64|int32|int64|uint32|uint64|f4|f8|i4|i8)\b")


def _array(rng, rank, dtype):
    shape = (EXTENT,) * rank
    if np.dtype(dtype).kind == "f":
        return (rng.random(shape) + 0.1).astype(dtype)
    return np.sort(rng.integers(0, EXTENT - 1, shape)).astype(dtype)


def _choices(parameter, rank, declared, rng):
    """The likeliest first. `declared` is the text of its annotation or its type in a signature."""
    if parameter.default is not parameter.empty:
        return [parameter.default]
    if "Callable" in declared or re.search("func|^f$|^fun$|metric|^dist$", parameter.name):
        return [jit(lambda x, y: np.abs(x - y).sum()), jit(lambda x: x * x - 2), 2]
    if re.search("args$|kwds$", parameter.name):
        return [()]
    if not rank and not re.search(r"rray|\[(:|\d)", declared):
        numbers = {"int": [3, 2, 1, 0, EXTENT], "float": [0.5, 2.0], "bool": [True, False]}
        named = [value for kind, each in numbers.items() if kind in declared for value in each]
        return named or [3, 0.5, EXTENT, 1, 0, (), _array(rng, 1, float), _array(rng, 2, float)]
    rank = max(rank, declared.count(","), 1) if "[:" in declared else max(rank, 1)
    dtypes = _DTYPE.findall(declared)[:1] or [np.float64, np.int64]
    dtypes = dtypes[::-1] if _INTEGERS.search(parameter.name) else dtypes
    return [_array(rng, each, dtype) for each in range(min(rank, 3), 4) for dtype in dtypes]


def candidates(function):
    """Calls, from the one with every likeliest value on to ever more departures from it."""
    rng, ranks = np.random.default_rng(0), array_ranks(capture(function))
    parameters = inspect.signature(function.py_func).parameters.values()
    signature = function.signature
    signature = signature[0] if isinstance(signature, list) else signature
    if isinstance(signature, str):
        types = re.split(r",(?![^[]*])", signature.partition("(")[2])
    else:
        types = map(str, getattr(signature, "args", signature or ()))
    choices = [
        _choices(each, ranks.get(each.name, 0), declared or str(each.annotation), rng)
        for each, declared in zip(parameters, itertools.chain(types, itertools.repeat("")))  # noqa: B905
    ]
    for attempt in range(_TRIES):
        odds = min(attempt / 60, 0.5)
        picked = (x[rng.integers(len(x))] if rng.random() < odds else x[0] for x in choices)
        yield {
            each.name: value.copy() if isinstance(value, np.ndarray) else value
            for each, value in zip(parameters, picked, strict=True)
        }


def guess(function):
    """Calls it until it returns, which records the arguments, and those of its helpers."""
    try:
        with limited(1):
            for given in candidates(function):
                try:
                    return function(**given)
                except Exception:
                    continue
    except Overdue:
        return None
