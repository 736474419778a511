"""Schedules for hardware: a hierarchy flattened to one vector of time and one of space."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from polyopt.nest.affine import Affine, affine, at_most
from polyopt.nest.analysis.dependences import Kind
from polyopt.nest.analysis.statements import Statement
from polyopt.partitions.hardware.instances import Instances
from polyopt.partitions.lattice import linear
from polyopt.partitions.lattice.operations import Functions, freedom
from polyopt.partitions.layouts.hierarchy import alternating, small_vectors
from polyopt.partitions.layouts.imposed import everywhere
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.checker import check_step
from polyopt.partitions.plan.plans import Leaf, Level, Series, Step
from polyopt.partitions.plan.strides import change
from polyopt.partitions.plan.violations import Violation

MOST_DIMENSIONS = 2


@dataclass(frozen=True, eq=False)
class Schedule:
    """Operations that share a time and a place run within one cycle, in source order."""

    statements: tuple[Statement, ...]
    time: tuple[Functions, ...]
    space: tuple[Functions, ...]


def flattened(step: Step, dimensions: int = MOST_DIMENSIONS) -> Schedule:
    """Space levels beyond so many become time."""
    paths = {each: (time, space) for each, time, space in _paths(step, (), (), dimensions)}

    def levels(which: int) -> tuple[Functions, ...]:
        columns = itertools.zip_longest(
            *(each[which] for each in paths.values()), fillvalue=affine(0)
        )
        varying = (each for each in columns if len(set(each)) > 1 or not each[0].is_constant)
        return tuple(dict(zip(paths, each, strict=True)) for each in varying)

    return Schedule(tuple(paths), levels(0), levels(1))


def planned(cell: Cell, dimensions: int = MOST_DIMENSIONS) -> Schedule:
    """The alternating hierarchy. If they can, all statements follow that of the deepest.

    They then share its elements and its cycles, where the hierarchy would give them their own.
    """
    apart = flattened(alternating(cell), dimensions)
    depth = max(len(each.loops) for each in cell.statements)
    for leader in (each for each in reversed(cell.statements) if len(each.loops) == depth):
        time, space = (
            [f[leader] for f in own if not f[leader].is_constant]
            for own in (apart.time, apart.space)
        )
        # Counting an inner loop from its start keeps neighbours in step with each other.
        counted = [*time[:1], *(_from_start(leader, each) for each in time[1:])]
        for functions in (counted, time):
            if schedule := _shared(cell, functions, space):
                return schedule
    return apart


def _from_start(statement: Statement, function: Affine) -> Affine:
    for depth, loop in enumerate(statement.loops):
        if function == statement.progress(depth) and loop.start.is_linear and loop.start.terms:
            return function - function.substitute({loop.variable: loop.start})
    return function


def _shared(cell: Cell, time: Sequence[Affine], space: Sequence[Affine]) -> Schedule | None:
    """The same functions for every statement, if that is legal and leaves no loop over."""
    times, spaces = (tuple(everywhere(cell, each) for each in own) for own in (time, space))
    if any(freedom(each, [*times, *spaces]) for each in cell.statements):
        return None
    step: Step = Leaf(cell.statements)
    for functions in reversed(spaces):
        step = Level("space", functions, step)
    for functions in reversed(times):
        step = Level("time", functions, step)
    try:
        check_step(step, cell)
    except Violation:
        return None
    return Schedule(cell.statements, times, spaces)


def _paths(
    step: Step, time: Sequence[Functions | int], space: Sequence[Functions], dimensions: int
) -> Iterator[tuple[Statement, list[Affine], list[Affine]]]:
    match step:
        case Series(steps):
            for at, part in enumerate(steps):
                yield from _paths(part, (*time, at), space, dimensions)
        case Level("space") if len(space) < dimensions:
            yield from _paths(step.inner, time, (*space, step.functions), dimensions)
        case Level():
            yield from _paths(step.inner, (*time, step.functions), space, dimensions)
        case Leaf(statements):
            fixed = [each for each in (*time, *space) if not isinstance(each, int)]
            has_loops = any(freedom(each, fixed) for each in statements)
            for each in statements:
                own = [affine(f) if isinstance(f, int) else f[each] for f in time]
                yield each, [*own, *each.order[1:] * has_loops], [f[each] for f in space]


def leader_of(
    statements: Sequence[Statement], instances: Mapping[Statement, Instances]
) -> Statement:
    return max(statements, key=lambda each: (len(each.loops), instances[each].count))


def projections(cell: Cell, instances: Mapping[Statement, Instances]) -> Iterator[Schedule]:
    """The classic systolic arrays, fastest first: one loop is projected away, and time is skewed.

    No read may be needed by two elements at once. Loops beyond the inner three stay in time.
    """
    leader = leader_of(cell.statements, instances)
    own, outer = instances[leader], leader.variables[: -MOST_DIMENSIONS - 1]
    inner = leader.variables[len(outer) :]
    if len(inner) < 2 or not own.count:
        return
    leading, within = [leader.progress(depth) for depth in range(len(outer))], cell
    for each in leading:
        within = within.divided(everywhere(cell, each))
    is_forward, reuse = _forward_test(within), _reuse_directions(leader, inner)
    spaces = sorted(
        itertools.combinations(inner, len(inner) - 1),
        key=lambda names: len(np.unique(np.stack([own.loops[n] for n in names]), axis=1).T),
    )
    skews = [linear.combination(weights, inner) for weights in small_vectors(len(inner))]
    for skew, names in itertools.product(
        sorted(skews, key=lambda f: np.ptp(own.values(f))), spaces
    ):
        is_broadcast = any(not change(skew, direction) for direction in reuse)
        if is_broadcast or skew.names() <= set(names) or not is_forward(skew):
            continue
        if schedule := _shared(cell, [*leading, skew], [*map(affine, names)]):
            yield schedule


def _forward_test(cell: Cell) -> Callable[[Affine], bool]:
    ordered = [each for each in cell.dependences if each.kind is not Kind.REDUCTION]
    known: dict[Affine, bool] = {}

    def is_forward(skew: Affine) -> bool:
        if skew not in known:
            time = everywhere(cell, skew)
            known[skew] = not any(each.pairs & at_most(each.step(time), -1) for each in ordered)
        return known[skew]

    return is_forward


def _reuse_directions(statement: Statement, loops: Sequence[str]) -> list[dict[str, int]]:
    """Of the references that stay on one element along exactly one line."""
    subscripts = (each.subscripts for each in statement.references if each.subscripts)
    linear_ones = (own for own in subscripts if all(value.is_linear for value in own))
    kernels = (
        linear.kernel((linear.coefficients(value, loops) for value in own), len(loops))
        for own in linear_ones
    )
    return [dict(zip(loops, lines[0], strict=True)) for lines in kernels if len(lines) == 1]
