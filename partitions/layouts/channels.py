"""The `channels` layout: a copy of an array for each read that would stride through it.

It assumes that every write of the array in the region has affine subscripts, so that the copy can
follow it. A read that is spelled like a target of its statement is left alone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from polyopt.nest.affine import Affine, affine
from polyopt.nest.analysis.statements import Reference, Statement, Use
from polyopt.nest.ir import Variable
from polyopt.partitions.lattice import linear
from polyopt.partitions.plan.plans import CopiedChannel, Leaf, Step, descend, subscript_names
from polyopt.partitions.plan.registers import RegisterTile
from polyopt.partitions.plan.strides import (
    Direction,
    Stride,
    change,
    element_step,
    only_direction,
    stride,
)


def choose_channels(
    step: Step, left_alone: Collection[Variable] = (), everywhere: bool = True
) -> tuple[CopiedChannel, ...]:
    """Reads that move through an array in the same direction share one channel.

    Unless they are wanted `everywhere`, only register tiles get them.
    """
    references = [each for statement in step.statements for each in statement.references]
    unpredictable = {each.variable for each in references if each.writes and not each.subscripts}
    unpredictable |= set(left_alone)
    reads: dict[tuple[Variable, tuple[Affine, ...]], list[tuple[Statement, Reference]]]
    reads = defaultdict(list)
    for statement, direction, sign in _innermost_lines(step, everywhere):
        for each in statement.references:
            if each.variable in unpredictable or not _is_reused(statement, each):
                continue
            moves = element_step(each, direction)
            if not moves or stride(each, direction) is not Stride.LARGE:
                continue
            if axes := axes_along(each.variable, tuple(sign * move for move in moves)):
                reads[each.variable, axes].append((statement, each))
    return tuple(CopiedChannel(array, axes, tuple(own)) for (array, axes), own in reads.items())


def _innermost_lines(step: Step, everywhere: bool) -> Iterator[tuple[Statement, Direction, int]]:
    """The line that each statement runs along, and which way."""
    for leaf, levels in descend(step):
        if isinstance(leaf, RegisterTile):
            yield leaf.statement, {leaf.columns.variable: 1}, 1
        elif isinstance(leaf, Leaf) and levels and everywhere:
            for each in leaf.statements:
                if direction := only_direction(each, [level.functions for level in levels[:-1]]):
                    advance = change(levels[-1].functions[each], direction) or 0
                    yield each, direction, -1 if advance < 0 else 1


def _is_reused(statement: Statement, read: Reference) -> bool:
    """Whether many operations read each element, which repays copying it."""
    if read.use is not Use.READ or not read.subscripts:
        return False
    if any(each.writes and each.access == read.access for each in statement.references):
        return False
    rows = (linear.coefficients(value, statement.variables) for value in read.subscripts)
    return len(linear.span(rows)) < len(statement.variables)


def axes_along(array: Variable, step: tuple[int, ...]) -> tuple[Affine, ...] | None:
    """Coordinates of which the step changes only the last, by one.

    The others are constant along the innermost loop: they are the data-access partition.
    """
    names = subscript_names(array)
    along = next((axis for axis in reversed(range(len(step))) if abs(step[axis]) == 1), None)
    if along is None:
        return None
    last = affine(names[along]) * step[along]
    others = (affine(name) - last * step[axis] for axis, name in enumerate(names) if axis != along)
    return (*others, last)
