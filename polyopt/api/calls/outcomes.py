"""A call's arguments and results by name, for the calls that Python itself steers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from polyopt.api.arguments import Argument, Array
from polyopt.base.errors import SpecError
from polyopt.base.scalars import Scalar
from polyopt.nest.ir import SIZE_LIMIT, Nest, Result, Role, extent_name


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


def require_in_range(nest: Nest, values: Sequence[Any]) -> None:
    limit = f"2**{SIZE_LIMIT.bit_length() - 1}"
    for variable, value in zip(nest.arguments, values, strict=True):
        subject = f"argument '{variable.name}'"
        if variable.shape:
            if max(value.shape) >= SIZE_LIMIT:
                raise SpecError(f"{subject} has shape {value.shape}; extents must be below {limit}")
        elif variable.role is Role.SIZE:
            if abs(int(value)) >= SIZE_LIMIT:
                raise SpecError(
                    f"{subject} is used as a size, so its magnitude must be below {limit}"
                )
        elif variable.type is Scalar.I64 and not Scalar.I64.lowest <= value <= Scalar.I64.highest:
            wider = "np.uint64" if 0 < value <= Scalar.U64.highest else "float"
            raise SpecError(f"{subject} does not fit in int64; pass {wider}({variable.name})")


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
