"""A call's arguments and results by name, for the targets that Python itself steers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from polyopt.api.arguments import Argument, Array
from polyopt.api.calls.cpu import require_in_range
from polyopt.nest.ir import Nest, Result, Role, extent_name


def call_values(nest: Nest, values: Sequence[Any]) -> tuple[dict[str, int], dict[str, Array]]:
    """The sizes, and the other arguments as arrays, by name."""
    require_in_range(nest, values)
    sizes, arrays = {}, {}
    for variable, value in zip(nest.arguments, values, strict=True):
        if variable.role is Role.SIZE:
            sizes[variable.name] = int(value)
        elif variable.shape:
            arrays[variable.name] = value
            sizes |= {extent_name(variable.name, d): n for d, n in enumerate(value.shape)}
        else:
            arrays[variable.name] = np.array(value, variable.type.value)
    return sizes, arrays


def argument_values(
    nest: Nest, arguments: Sequence[Argument]
) -> tuple[dict[str, int], dict[str, Array]]:
    return call_values(nest, [each.given if each.view is None else each.view for each in arguments])


def fresh_results(nest: Nest, sizes: Mapping[str, int]) -> dict[str, Array]:
    """Room for each, where a scalar is an array of no dimensions."""
    return {
        each.name: np.empty([x.evaluate(sizes) for x in each.shape], each.type.value)
        for each in nest.variables
        if each.role is Role.RESULT
    }


def returned(nest: Nest, given: Sequence[object], results: Mapping[str, Array]) -> Any:
    boxed = dict(zip((each.name for each in nest.arguments), given, strict=True))
    for each in (each for each in nest.variables if each.role is Role.RESULT):
        array = results[each.name]
        boxed[each.name] = array if each.shape else array.item() if each.weak else array[()]
    return _returned(nest.returns, boxed)


def _returned(returns: Result | tuple[Result, ...] | None, boxed: Mapping[str, Any]) -> Any:
    if isinstance(returns, Result):
        choice = int(boxed[returns.selector.name]) if returns.selector else 0
        return boxed[returns.choices[choice].name]
    return None if returns is None else tuple(_returned(each, boxed) for each in returns)
