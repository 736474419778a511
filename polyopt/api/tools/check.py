"""Holds a kernel's compiled code against the plain function, and says why they differ."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Sequence

import numpy as np

from polyopt.api.arguments import size_values
from polyopt.api.dispatch import Dispatcher
from polyopt.api.tools import survey
from polyopt.api.tools.agreement import (
    Agreement,
    MismatchError,
    Outcome,
    Reference,
    Rounding,
    Runner,
)
from polyopt.api.tools.conditioning import SUMS, TooSlowError, explains
from polyopt.api.variants import PolyoptWarning
from polyopt.base.sizes import ANY_SIZES
from polyopt.frontend.limits import is_wrap
from polyopt.frontend.python.source import PythonSource

_LABEL = "the compiled code"
_IN_ORDER = "In source order, with reassociate=False, they agree"
_ILL_CONDITIONED = (
    f"{_IN_ORDER}: these arguments may be so ill-conditioned that the order of a sum matters"
)
_NANS = f"{_IN_ORDER}: the arguments hold NaN, which min and max treat by its place in the order"
_LIBRARY = (
    "These arguments may be so ill-conditioned that the last bits of `**` or of a function such "
    "as exp matter, and there NumPy and the C library differ"
)
_AS_NUMPY = (
    "These arguments may be so ill-conditioned that the order of a sum matters, and in its "
    "functions and `@` NumPy has another"
)
_UNKNOWN = (
    "Rounding may explain that, as when a test on floats ends a loop; smaller arguments may tell"
)
_BUG = "Rounding cannot explain that, so this is a bug in polyopt"
_UNLESS_UNDEFINED = ", unless an element of a new array is used before it is written"


def check(dispatcher: Dispatcher, values: Sequence[object]) -> Agreement:
    """Python can afford only small calls, so the plan for sizes at large is checked on them too."""
    arguments = dispatcher.describe(values)
    # Compiling comes first: its errors are quick to find, and are no outcome of the function's.
    dispatcher.variant(arguments)
    expected = reference("Python", dispatcher.interpret, dispatcher, values)
    if dispatcher.sizes(arguments) != ANY_SIZES:
        _check(expected, dispatcher.updated({"by_size": False}), values)
    return _check(expected, dispatcher, values)


def _check(expected: Reference, dispatcher: Dispatcher, values: Sequence[object]) -> Agreement:
    actual = expected.observe(dispatcher.call)
    if is_wrap(actual.error) and expected.observe(dispatcher.call_carefully).error is None:
        message = f"{_LABEL} finds an overflow that the nest as written does not. {_BUG}"
        raise MismatchError(message) from actual.error
    try:
        return expected.require(_LABEL, actual)
    except MismatchError as mismatch:
        try:
            cause = _cause(expected, actual, dispatcher, values)
        except TooSlowError:
            cause = _UNKNOWN
        if cause:
            raise MismatchError(f"{mismatch}. {cause}") from mismatch.__cause__
        raise


def _cause(
    expected: Reference, actual: Outcome, dispatcher: Dispatcher, values: Sequence[object]
) -> str | None:
    if actual.error is not None and expected.observe(dispatcher.call_carefully).error is not None:
        return None  # the language refuses more than Python, and may meet its errors in any order
    arguments = dispatcher.describe(values)
    nest = dispatcher.nest(arguments)
    is_sensitive = functools.partial(explains, expected, actual, nest, arguments[len(values) :])
    if dispatcher.options.reassociate and _agrees_in_order(expected, dispatcher):
        if is_sensitive(SUMS):
            return _ILL_CONDITIONED
        if survey.compares_floats(nest) and any(np.isnan(x).any() for x in expected.float_inputs):
            return _NANS
    if _sums_as_numpy(dispatcher) and is_sensitive(SUMS):
        return _AS_NUMPY
    if is_sensitive(survey.INEXACT):
        return _LIBRARY
    return _BUG + _UNLESS_UNDEFINED * survey.has_unfilled_arrays(nest)


def _sums_as_numpy(dispatcher: Dispatcher) -> bool:
    source = dispatcher.program.source
    return isinstance(source, PythonSource) and source.has_numpys_sums()


def _agrees_in_order(expected: Reference, dispatcher: Dispatcher) -> bool:
    """The layout stays, as another could agree merely by avoiding a bug."""
    in_order = dispatcher.updated({"reassociate": False, "time": None, "space": None})
    try:
        with warnings.catch_warnings(action="ignore", category=PolyoptWarning):
            expected.require(_LABEL, expected.observe(in_order.call))
    except (MismatchError, OverflowError):
        return False
    return True


def reference(
    label: str, run: Runner, dispatcher: Dispatcher, values: Sequence[object]
) -> Reference:
    """A run to compare with, as strict as the dispatcher's options promise."""
    arguments = dispatcher.describe(values)
    nest = dispatcher.nest(arguments)
    rounding = None
    is_reordered = dispatcher.options.reassociate or _sums_as_numpy(dispatcher)
    if is_reordered or survey.calls_inexact_functions(nest):
        precision = np.finfo(np.float32 if survey.uses_single_precision(nest) else np.float64)
        longest = max(map(abs, size_values(nest.arguments, arguments).values()), default=0)
        rounding = Rounding(float(precision.eps), longest, survey.sums_logarithms(nest))
    return Reference(label, run, arguments[: len(values)], rounding, survey.named_errors(nest))
