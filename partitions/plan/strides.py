"""How references move through memory as a level's cells go by."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from enum import Enum

from polyopt.base.operators import Op
from polyopt.base.sizes import Sizes
from polyopt.nest import walk
from polyopt.nest.affine import Affine, Choice, Extremum, Quotient
from polyopt.nest.analysis.outlines import typical
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Apply, Cast, Checked, Expr, Index, Role, type_of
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
            steps.append(None if _may_change(subscript, direction) else 0)
    known = tuple(step for step in steps if step is not None)
    return known if len(known) == len(steps) else None


def _may_change(subscript: Expr, direction: Direction) -> bool:
    scalars = any(not access.subscripts for access in walk.accesses(subscript))
    return scalars or not walk.names(subscript).isdisjoint(direction)


def stride(reference: Reference, direction: Direction) -> Stride:
    return _stride(reference, tuple(direction.items()))


@functools.lru_cache(maxsize=4096)
def _stride(reference: Reference, direction: tuple[tuple[str, int], ...]) -> Stride:
    step = element_step(reference, dict(direction))
    return Stride.UNKNOWN if step is None else _kind(reference, step)


def _kind(reference: Reference, step: Sequence[float | None]) -> Stride:
    moving = {axis: abs(each) for axis, each in enumerate(step) if each}
    if not moving:
        return Stride.NONE
    return Stride.UNIT if moving == {reference.variable.unit_axis: 1} else Stride.LARGE


def usual_stride(reference: Reference, direction: Direction) -> Stride:
    """The stride away from the borders, and between the points at which a subscript wraps round."""
    steps = [_usual_step(each, direction) for each in reference.access.subscripts]
    return Stride.UNKNOWN if None in steps else _kind(reference, steps)


def _usual_step(subscript: Expr, direction: Direction) -> float | None:
    match subscript:
        case Index(value):
            is_clamped = not any(isinstance(atom, Quotient) for atom, _ in value.terms)
            return drift(value, direction) if is_clamped else change(value, direction)
        case Cast(value) | Checked(value) if type_of(value).is_integer:
            return _usual_step(value, direction)
        case Apply(Op.ADD | Op.SUB | Op.MOD | Op.REM as op, operands):
            left, right = (_usual_step(each, direction) for each in operands)
            if left is None or right is None or (right and op in (Op.MOD, Op.REM)):
                return None
            return left + right if op is Op.ADD else left - right
    return 0 if is_invariant(subscript, frozenset(direction)) else None


def is_invariant(expr: Expr, changing: frozenset[str]) -> bool:
    """An estimate: arrays and arguments are taken to stay as they are."""
    scalars = (each.variable for each in walk.accesses(expr) if not each.subscripts)
    return walk.names(expr).isdisjoint(changing) and all(s.role is Role.ARGUMENT for s in scalars)


def known_step(reference: Reference, direction: Direction) -> int | None:
    """In elements, if it is a constant."""
    moves = element_step(reference, direction)
    if moves is None:
        return None
    strides = [(reference.variable.stride(axis), move) for axis, move in enumerate(moves) if move]
    known = [stride * move for stride, move in strides if stride is not None]
    return sum(known) if len(known) == len(strides) else None


def stride_bytes(reference: Reference, direction: Direction, sizes: Sizes) -> float:
    """If the array is dense, in the order that its adjacent axis suggests."""
    array, apart, total = reference.variable, reference.variable.type.size, 0.0
    if array.unit_axis not in (0, len(array.shape) - 1):
        return math.inf
    axes = list(zip(reference.access.subscripts, array.shape, strict=True))
    for subscript, extent in axes[:: -1 if array.unit_axis else 1]:
        total += (_usual_step(subscript, direction) or 0) * apart
        apart *= max(typical(extent, sizes), 1)
    return abs(total)


def stride_penalty(statement: Statement, outer: Sequence[Functions]) -> int:
    direction = only_direction(statement, outer) or {}
    return sum(stride(reference, direction) is Stride.LARGE for reference in statement.references)
