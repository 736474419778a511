"""Which parameters of a stream kernel are its ports. This needs none of the analysis."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from numpy.typing import NDArray

from polyopt.base.errors import SpecError
from polyopt.frontend.python.capturing.capture import Capture, Function, dotted

_READS, _WRITES = {"pop", "peek"}, {"push"}


class GivenArray(NamedTuple):
    """A constant or a state. If it is `weak`, as a list or bytes is, its items are Python's own."""

    items: NDArray[Any]
    weak: bool


def ports_of(source: Capture) -> tuple[list[str], list[str]]:
    """The inputs, which it pops or peeks at, and the outputs, which it pushes to."""
    methods, definition = _methods(source.function, ()), source.function.definition
    span = definition.span(definition.node)
    inputs, outputs = (
        [name for name in source.parameters if methods.get(name, set()) & wanted]
        for wanted in (_READS, _WRITES)
    )
    if both := [name for name in inputs if name in outputs]:
        hint = "A stream goes one way: give the kernel a parameter for each direction."
        raise SpecError(f"`{both[0]}` is both read and pushed to", span, hint)
    if not inputs:
        hint = "A kernel fires for as long as its inputs last: call pop() on a parameter, by name."
        raise SpecError(f"`{definition.name}` has no input stream", span, hint)
    return inputs, outputs


def _methods(function: Function, callers: tuple[Function, ...]) -> dict[str, set[str]]:
    """Those called on each name, by the function or by a helper that it hands the name to."""
    found: dict[str, set[str]] = {}
    for call in (each for each in function.definition.walk() if isinstance(each, ast.Call)):
        if isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Name):
            found.setdefault(call.func.value.id, set()).add(call.func.attr)
        helper = function.outside.get(dotted(call.func) or "")
        if isinstance(helper, Function) and helper not in callers:
            theirs = _methods(helper, (*callers, function))
            passed = dict(zip(helper.definition.parameters, call.args, strict=False))
            for name, given in (passed | {k.arg or "": k.value for k in call.keywords}).items():
                if isinstance(given, ast.Name):
                    found.setdefault(given.id, set()).update(theirs.get(name, ()))
    return found
