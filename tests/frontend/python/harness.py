"""Runs a function as CPython does and as polyopt does, and insists that they agree."""

import copy
import itertools
import linecache
import math
import sys
import textwrap
import warnings
from dataclasses import replace

import numpy as np

import polyopt
from polyopt.api.arguments import describe
from polyopt.api.sequences import letters
from polyopt.base.errors import SpecError
from polyopt.base.scalars import ArrayType, NumberType, Scalar
from polyopt.frontend.python.capturing.capture import capture
from polyopt.frontend.python.capturing.forms import take_apart
from polyopt.frontend.python.translate import translate
from polyopt.nest.printer import to_python

_cells = itertools.count()
_RAISED = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    NameError,
    TypeError,
    ValueError,
    SpecError,
)


def define(text, name="f", **names):
    """A function from source text, filed as a notebook files its cells."""
    text, file = textwrap.dedent(text), f"<cell {next(_cells)}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    namespace = {"np": np, "math": math, "sys": sys, **names}
    exec(compile(text, file, "exec"), namespace)
    return namespace[name]


def type_of(value):
    if isinstance(value, np.generic | bool | int | float):
        return NumberType(Scalar(np.asarray(value).dtype.name), not isinstance(value, np.generic))
    if isinstance(value, str | list | tuple):
        return replace(describe("value", value).type, unit_axis=None)
    array = np.asarray(memoryview(value))
    return ArrayType(Scalar(array.dtype.name), array.ndim, None, not isinstance(value, np.ndarray))


def formed(function, args):
    """The capture for arguments like these, and what its nest takes."""
    whole = capture(function)
    forms, leaves = take_apart(dict(zip(whole.parameters, args, strict=True)), whole.words)
    source = whole.given(forms)
    return source, [*leaves.values(), *(table for _, table in source.tables)]


def nest_of(function, *args):
    source, values = formed(function, args)
    return translate(source, tuple(map(type_of, values)))


def printed(function, *args):
    """The function as translated, printed and run by Python."""
    by_form = {}

    def translated(given):
        source, values = formed(function, given)
        if source.fingerprint not in by_form:
            nest, namespace = translate(source, tuple(map(type_of, values))), {}
            exec(to_python(nest), namespace)
            by_form[source.fingerprint] = namespace[nest.name]
        return by_form[source.fingerprint], values

    def call(*given):
        run, values = translated(given)
        return run(*(letters(x).data if isinstance(x, str) else x for x in values))

    translated(args)
    return call


def compiled(function, *args):
    return polyopt.kernel(reassociate=False)(function)


def outcome(function, args):
    """What a call on copies of the arguments returns and leaves in them, or else raises."""
    args = copy.deepcopy(args)
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*args), *args
    except NotImplementedError as error:  # how printed code spells a limit of polyopt's
        return SpecError(str(error))
    except _RAISED as error:
        return error


def agree(expected, found, types=True, tolerance=0.0):
    if isinstance(expected, Exception) or isinstance(found, Exception):
        return type(expected) is type(found)
    if isinstance(expected, tuple | list):
        is_alike = isinstance(found, list if isinstance(expected, list) else tuple)
        return (is_alike and len(expected) == len(found)) and all(
            agree(a, b, types, tolerance) for a, b in zip(expected, found, strict=True)
        )
    if isinstance(expected, np.ndarray):
        return (expected.dtype, expected.shape) == (found.dtype, found.shape) and all(
            agree(a, b, types, tolerance) for a, b in zip(expected.flat, found.flat, strict=True)
        )
    if types and type(expected) is not type(found):
        return False
    a, b = (each.item() if isinstance(each, np.generic) else each for each in (expected, found))
    if isinstance(a, float) and tolerance and math.isclose(a, b, rel_tol=tolerance):
        return True
    return a == b or (a != a and b != b)


def is_limit(found, function, args):
    if isinstance(found, OverflowError):
        with np.errstate(over="raise"):
            return isinstance(outcome(function, args), FloatingPointError)
    return isinstance(found, SpecError)


def run(function, *args, more=(), backends=(printed, compiled), limits=False, **how):
    """Checks a function on the arguments, and on `more` of the same types. Gives Python's outcome.

    With `limits`, polyopt may stop with a SpecError, or an OverflowError where NumPy overflows
    too, but it still may not be wrong.
    """
    for backend in backends:
        translated = backend(function, *args)
        for each in (args, *more):
            expected, found = outcome(function, each), outcome(translated, each)
            if not (limits and is_limit(found, function, each)):
                assert agree(expected, found, **how), (
                    f"{backend.__name__}{each}: {found!r}, but Python gives {expected!r}\n"
                    + to_python(nest_of(function, *args))
                )
    return outcome(function, args)
