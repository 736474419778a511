"""The axes of the tiles: the coarsenings of a target's partition with those of its reads' sets."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from polyopt.nest.affine import Affine, affine, at_most
from polyopt.nest.analysis.dependences import Dependence
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.partitions.lattice import linear
from polyopt.partitions.layouts.products.frames import Frame, target_of
from polyopt.partitions.plan.strides import Stride, stride
from polyopt.partitions.plan.tiling import NotBlockable, Point, X, Y, Z


def _lines(frame: Frame) -> list[Affine]:
    """The functions that are constant both on an element of the target and in some set's cells.

    Sets that keep their producers in line with their consumers come first, as they constrain the
    order. Of a set whose values cross every line, only the consumer can be kept in one.
    """
    computed = [each for each in frame.regular_reads if each.members.producers]
    functions = [each.whole for each in computed]
    functions += [each.alone for each in (*computed, *frame.regular_reads)]
    shared = (frame.target | frame.partition(each) for each in functions)
    return list(dict.fromkeys(next(iter(each)) for each in shared if each.rank == 1))


def plane_axes(frame: Frame) -> Iterator[Point]:
    """Pairs of functions that number the target's elements, the most promising first."""
    lines = _lines(frame)
    for x, y in itertools.combinations(dict.fromkeys([*lines, *frame.target]), 2):
        if x in lines and _any_inverse(frame, x, y):
            yield (y, x) if _strides(frame, y, x) < _strides(frame, x, y) else (x, y)


def _loops(frame: Frame) -> list[Affine]:
    return [affine(name) for name in reversed(frame.variables)]


def _invert(frame: Frame, x: Affine, y: Affine, z: Affine) -> dict[str, Affine] | None:
    return linear.solve([x - X, y - Y, z - Z], frame.variables)


def _any_inverse(frame: Frame, x: Affine, y: Affine) -> dict[str, Affine]:
    return next(filter(None, (_invert(frame, x, y, z) for z in _loops(frame))), {})


def _strides(frame: Frame, x: Affine, y: Affine) -> bool:
    """Whether the target's elements lie apart along y."""
    direction = {name: value.coefficient(Y) for name, value in _any_inverse(frame, x, y).items()}
    return stride(target_of(frame.statement), direction) is Stride.LARGE


def reduction_axis(frame: Frame, point: Point) -> tuple[Affine, dict[str, Affine]]:
    """The z that leaves most reads constant in x or y, and the main loops from x, y and z."""
    inner = {each.variable for each in frame.inner}
    if frame.partition(point) != frame.target or any(each.names() & inner for each in point):
        raise NotBlockable("its target is not one element for each point of the tiles")
    ranked = sorted(frame.regular_reads, key=lambda each: not each.members.producers)
    reads = list(dict.fromkeys(frame.partition(each.alone) for each in ranked))
    common = [left | right for left, right in itertools.combinations(reads, 2)]
    candidates = [value for each in common + reads for value in each] + _loops(frame)

    def without_reuse(z: Affine) -> int:
        planes = [frame.partition(pair) for pair in itertools.combinations((*point, z), 2)]
        return sum(not any(plane <= read for plane in planes) for read in reads)

    usable = {z: v for z in dict.fromkeys(candidates) if (v := _invert(frame, *point, z))}
    if not usable:
        raise NotBlockable("its loops do not map one to one onto the axes of the tiles")
    z = min(usable, key=without_reuse)
    return z, usable[z]


def assign_points(leader: Frame, axes: Point, group: Sequence[Statement]) -> dict[Statement, Point]:
    """A statement belongs to the point of its loops, if it shares them, or else of an element."""
    _, values = reduction_axis(leader, axes)
    target = target_of(leader.statement)
    element = [value and value.substitute(values) for value in target.element]
    points = {}
    for statement in group:
        solution: dict[str, Affine] | None = {X: axes[0], Y: axes[1]}
        shared = set(statement.variables[: statement.shared_depth(leader.statement)])
        if not axes[0].names() | axes[1].names() <= shared:
            pairs = zip(element, _home_element(statement, target), strict=False)
            zeros = [a - b for a, b in pairs if a and b and a.names() & {X, Y}]
            solution = linear.solve(zeros, (X, Y))
        if solution is None:
            raise NotBlockable(f"{statement.name} belongs to no one element of the table")
        points[statement] = (solution[X], solution[Y])
    return points


def _home_element(statement: Statement, target: Reference) -> tuple[Affine | None, ...]:
    """What it writes of the target's table, or else all that it reads there, or what it writes."""
    in_table = [each for each in statement.references if each.variable == target.variable]
    writes = [each for each in statement.references if each.writes]
    for references in ([each for each in in_table if each.writes], in_table, writes):
        only, *others = {each.element for each in references} or [()]
        is_known = all(own or not theirs for own, theirs in zip(only, target.element, strict=False))
        if not others and is_known and len(only) == len(target.element):
            return only
    return ()


def orient(
    points: dict[Statement, Point], dependences: Sequence[Dependence]
) -> tuple[dict[Statement, Point], tuple[bool, bool]]:
    """Turns each axis so that no dependence runs against it, and says if any runs along it."""
    axes, ordered = [], []
    for axis in range(2):
        functions = {statement: point[axis] for statement, point in points.items()}
        steps = [(each, each.step(functions)) for each in dependences]
        backward = next((d for d, step in steps if d.pairs & at_most(step, -1)), None)
        forward = next((d for d, step in steps if d.pairs & at_most(1, step)), None)
        if backward and forward:
            raise NotBlockable(
                f"dependences on `{backward.variable.name}` run both ways along "
                f"{functions[backward.sink]}, so tiles would wait for each other"
            )
        # Mirroring about -1/2 keeps the edges of the tiles at multiples of their size.
        axes.append({s: -value - 1 if backward else value for s, value in functions.items()})
        ordered.append(bool(backward or forward))
    return {s: (axes[0][s], axes[1][s]) for s in points}, (ordered[0], ordered[1])
