"""The parts of what a nest returns, and the refusals of targets that lack some kinds of memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from polyopt.base.errors import SpecError
from polyopt.nest import walk
from polyopt.nest.ir import (
    Block,
    Listing,
    Nest,
    Resize,
    Result,
    Returns,
    Variable,
    View,
    result_parts,
)


def with_variables(returns: Returns, changes: Mapping[Variable, Variable]) -> Returns:
    """Changes any of its arrays."""

    def changed(part: Variable | Returns) -> Variable | Returns:
        return changes.get(part, part) if isinstance(part, Variable) else inside(part)

    def inside(part: Returns) -> Returns:
        match part:
            case Result(choices, selector):
                which = selector and changes.get(selector, selector)
                return replace(part, choices=tuple(map(changed, choices)), selector=which)
            case View(variable):
                return replace(part, variable=changes.get(variable, variable))
            case Listing(item):
                return Listing(inside(item))
        return part and tuple(map(inside, part))

    return inside(returns)


def paired(returns: Returns, value: Any, place: str) -> Iterator[tuple[Variable | None, str, Any]]:
    """What a call gave, item by item: the variable that each is, if just one, and its place."""
    if isinstance(value, tuple):
        inner = returns if isinstance(returns, tuple) else (None,) * len(value)
        for at, (part, item) in enumerate(zip(inner, value, strict=True)):
            yield from paired(part, item, f"{place}[{at}]")
    elif value is not None:
        only = returns.choices[0] if isinstance(returns, Result) and not returns.selector else None
        yield only if isinstance(only, Variable) else None, place, value


def require_fixed_shapes(body: Block, target: str) -> None:
    for node in walk.nodes(body):
        if isinstance(node, Resize):
            raise SpecError(
                f"{target} has no lists that grow, nor arrays whose shape is found as they run",
                node.span,
                "Make an array of the largest shape that is needed, and count what is in use.",
            )


def require_whole_results(nest: Nest, target: str) -> None:
    require_fixed_shapes(nest.body, target)
    for each in result_parts(nest.returns):
        if isinstance(each, View | Listing):
            what = "part of an array" if isinstance(each, View) else "a list"
            hint = "Return numbers and whole arrays."
            raise SpecError(f"{target} cannot return {what}", nest.span, hint)
