"""Space-time hierarchies: the one that was written, and the one with the most parallelism.

The second follows De Smet's section 4.2.2. It takes the finest space partition if there is one,
and otherwise a time partition that leaves the most room for the next.

It assumes that a cell's dependences are all that orders its operations, so that what is left can
always run as written. A private scalar's dependences are among them, and must stay within a cell.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from polyopt.nest.affine import Affine, at_most, equal, total
from polyopt.nest.analysis.dependences import Dependence, crossing, prime
from polyopt.nest.points import Points, union
from polyopt.partitions.lattice import linear
from polyopt.partitions.lattice.communication import extensions
from polyopt.partitions.lattice.operations import (
    Functions,
    by_statement,
    determines,
    freedom,
    joining,
    partition_by,
)
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.plans import Leaf, Level, Step, series
from polyopt.partitions.plan.strides import change, only_direction, stride_penalty

# Time functions combine this many loops, with coefficients up to this size.
_SKEWED_LOOPS = 3
_LARGEST_SKEW = 2


def as_written(cell: Cell, depth: int | None = None) -> Step:
    """The loops from a depth inwards; by default, those inside the cell's outer levels."""
    depth = len(cell.outer) if depth is None else depth
    steps: list[Step] = []
    for part in cell.by_position(depth):
        if len(part.statements[0].loops) > depth:
            steps.append(part.level(part.loop(depth), lambda inner: as_written(inner, depth + 1)))
        elif steps and isinstance(steps[-1], Leaf):
            steps[-1] = Leaf(steps[-1].statements + part.statements)
        else:
            steps.append(Leaf(part.statements))
    return series(steps)


def alternating(cell: Cell) -> Step:
    if cell.is_single:
        return Leaf(cell.statements)
    if len(parts := cell.components()) > 1:
        return series([alternating(part) for part in parts])
    if space := _space_levels(cell):
        return space
    if len(parts := list(cell.cycles())) > 1:
        return series([alternating(part) for part in parts])
    if time := best_time(cell):
        return cell.level(time, alternating)
    return Leaf(cell.statements)


def nested(cell: Cell, functions: Sequence[Functions], plan_inner: Callable[[Cell], Step]) -> Step:
    if not functions:
        return plan_inner(cell)
    return cell.level(functions[0], lambda inner: nested(inner, functions[1:], plan_inner))


def _space_levels(cell: Cell) -> Step | None:
    outer = partition_by(cell.statements, cell.outer)
    finest = outer & joining(
        cell.statements, ((d.source, d.sink, d.pairs) for d in cell.dependences)
    )
    if finest == outer:
        return None
    choices = extensions(cell.statements, outer, finest) if outer.rank else []
    partition = choices[0].partition if choices else finest
    named = partition.functions(beyond=partition | outer)
    functions = cell.independent(by_statement(cell.statements, each) for each in named)
    if not functions:
        return None
    if len(functions) == 1 and not _numbers_densely(cell, functions[0]):
        # Its loop would skip values, and every subscript would need a division.
        loops = (cell.loop(depth) for depth in range(cell.shared_depth))
        dense = (
            f for f in loops if _numbers_densely(cell, f) and not crossing(cell.dependences, f)
        )
        functions, choices = [next(dense, functions[0])], []

    def penalty(last: Functions) -> float:
        others = [*cell.outer, *(function for function in functions if function is not last)]
        return sum(stride_penalty(statement, others) for statement in cell.statements)

    innermost = min(reversed(functions), key=penalty)
    functions.sort(key=lambda function: function is innermost)
    step = nested(cell, functions, alternating)
    assert isinstance(step, Level)
    return replace(step, alternatives=tuple(choices))


def _numbers_densely(cell: Cell, functions: Functions) -> bool:
    """Whether consecutive operations along a line get consecutive values."""
    lines = ((each, only_direction(each, cell.outer)) for each in cell.statements)
    return all(change(functions[each], line) in (1, -1) for each, line in lines if line)


def best_time(cell: Cell) -> Functions | None:
    """The legal combination of shared loops that leaves dependences in the fewest directions."""
    first = cell.statements[0]
    depths = [
        depth
        for depth in range(cell.shared_depth)
        if not determines(first, cell.outer, [first.variables[depth]])
    ][:_SKEWED_LOOPS]
    names = [f"distance {depth}" for depth in depths]
    distances = _distances(
        cell.dependences, {n: cell.loop(d) for n, d in zip(names, depths, strict=True)}
    )
    tied = _distances(cell.ties, {n: cell.loop(d) for n, d in zip(names, depths, strict=True)})
    room = len(freedom(first, cell.outer))
    best: tuple[int, Functions] | None = None
    for weights in small_vectors(len(depths)):
        step = linear.combination(weights, names)
        if distances & at_most(step, -1) or tied & ~equal(step, 0):
            continue
        value = total(first.progress(d) * w for d, w in zip(depths, weights, strict=True))
        functions = dict.fromkeys(cell.statements, value)
        if len(freedom(first, [*cell.outer, functions])) == room:
            continue
        left = _directions(distances & equal(step, 0), names)
        if best is None or left < best[0]:
            best = left, functions
        if left == 0:
            break
    return best and best[1]


def _distances(dependences: Sequence[Dependence], loops: dict[str, Functions]) -> Points:
    def of(dependence: Dependence) -> Points:
        steps: dict[str, Affine] = {name: dependence.step(loop) for name, loop in loops.items()}
        variables = [*dependence.source.variables, *map(prime, dependence.sink.variables)]
        return dependence.pairs.image(steps, [*variables, *dependence.pairs.names()])

    return union(map(of, dependences))


def _directions(distances: Points, names: Sequence[str]) -> int:
    """The dimension of the linear space that the distances span."""
    if not distances:
        return 0
    hull = ((*linear.coefficients(zero, names), zero.constant) for zero in distances.equalities())
    return len(linear.span(row[:-1] for row in linear.kernel(hull, len(names) + 1)))


def small_vectors(length: int) -> Iterator[linear.Row]:
    """Non-zero coefficient vectors, the simplest first, and of those the outermost loop's."""
    vectors = itertools.product(range(_LARGEST_SKEW, -_LARGEST_SKEW - 1, -1), repeat=length)
    return iter(sorted(filter(any, vectors), key=lambda row: sum(map(abs, row))))
