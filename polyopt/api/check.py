"""Holds a kernel's compiled code against the plain function."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polyopt.api import survey
from polyopt.api.agreement import Agreement, MismatchError, Reference, Rounding, Runner
from polyopt.api.dispatch import Dispatcher

_ILL_CONDITIONED = (
    "In source order, with reassociate=False, they agree: these arguments may be so "
    "ill-conditioned that the order of a sum matters"
)


def check(dispatcher: Dispatcher, values: Sequence[object]) -> Agreement:
    # Compiling comes first: its errors are quick to find, and are no outcome of the function's.
    dispatcher.variant(dispatcher.describe(values))
    expected = reference("Python", dispatcher.interpret, dispatcher, values)
    try:
        return expected.require("the compiled code", expected.observe(dispatcher.call))
    except MismatchError as mismatch:
        if dispatcher.options.reassociate and _agrees_in_order(expected, dispatcher):
            raise MismatchError(f"{mismatch}. {_ILL_CONDITIONED}") from None
        raise


def _agrees_in_order(expected: Reference, dispatcher: Dispatcher) -> bool:
    values = expected.outcome.values.values()
    if not any(np.asarray(each).dtype.kind == "f" for each in values):
        return False
    in_order = dispatcher.updated(
        {"reassociate": False, "layout": "source", "time": None, "space": None}
    )
    try:
        expected.require("the compiled code", expected.observe(in_order.call))
    except MismatchError:
        return False
    return True


def reference(
    label: str, run: Runner, dispatcher: Dispatcher, values: Sequence[object]
) -> Reference:
    """A run to compare with, as strict as the dispatcher's options promise."""
    arguments = dispatcher.describe(values)
    nest = dispatcher.nest(arguments)
    rounding = None
    if dispatcher.options.reassociate or survey.calls_inexact_functions(nest):
        precision = np.finfo(np.float32 if survey.uses_single_precision(nest) else np.float64)
        longest = max(map(abs, survey.size_values(nest, arguments).values()), default=0)
        rounding = Rounding(float(precision.eps), longest)
    return Reference(label, run, arguments[: len(values)], rounding)
