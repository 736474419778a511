"""How references move through memory as a level's cells go by."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from enum import Enum

from polyopt.nest import walk
from polyopt.nest.affine import Affine, Choice, Extremum, Quotient
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Index
from polyopt.partitions.lattice.operations import Functions, freedom

# The change in each loop variable from one operation to the next.
Direction = Mapping[str, int]


class Stride(Enum):
    NONE = "none"
    UNIT = "unit"
    LARGE = "large"
    UNKNOWN = "data-dependent"


def only_direction(statement: Statement, outer: Sequence[Functions]) -> Direction | None:
    """The line along which the statement runs in a cell, if its operations there form one."""
    match freedom(statement, outer):
        case [row]:
            return {name: c for name, c in zip(statement.variables, row, strict=True) if c}
    return None


def change(value: Affine, direction: Direction) -> int | None:
    slopes = [(value.slope(name), step) for name, step in direction.items()]
    known = [slope * step for slope, step in slopes if slope is not None]
    return sum(known) if len(known) == len(slopes) else None


def drift(value: Affine, direction: Direction) -> float:
    """The average change, which is zero for an expression such as `t % 2`."""
    return sum(
        c * (direction.get(atom, 0) if isinstance(atom, str) else _atom_drift(atom, direction))
        for atom, c in value.terms
    )


def _atom_drift(atom: Quotient | Extremum | Choice, direction: Direction) -> float:
    match atom:
        case Quotient(dividend, divisor):
            return drift(dividend, direction) / divisor
        case Extremum(_, operands):
            return max((drift(each, direction) for each in operands), key=abs)
        case Choice(_, then, otherwise):
            return max(drift(then, direction), drift(otherwise, direction), key=abs)


def element_step(reference: Reference, direction: Direction) -> tuple[int, ...] | None:
    steps = []
    for subscript in reference.access.subscripts:
        if isinstance(subscript, Index):
            steps.append(change(subscript.value, direction))
        else:
            scalars = any(not access.subscripts for access in walk.accesses(subscript))
            steps.append(None if scalars or walk.names(subscript) & direction.keys() else 0)
    known = tuple(step for step in steps if step is not None)
    return known if len(known) == len(steps) else None


def stride(reference: Reference, direction: Direction) -> Stride:
    return _stride(reference, tuple(direction.items()))


@functools.lru_cache(maxsize=4096)
def _stride(reference: Reference, direction: tuple[tuple[str, int], ...]) -> Stride:
    step = element_step(reference, dict(direction))
    if step is None:
        return Stride.UNKNOWN
    moving = {axis: abs(each) for axis, each in enumerate(step) if each}
    if not moving:
        return Stride.NONE
    return Stride.UNIT if moving == {reference.variable.unit_axis: 1} else Stride.LARGE


def stride_penalty(statement: Statement, outer: Sequence[Functions]) -> int:
    direction = only_direction(statement, outer) or {}
    return sum(stride(reference, direction) is Stride.LARGE for reference in statement.references)
