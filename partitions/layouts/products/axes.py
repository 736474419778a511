"""The axes of the tiles: the pairwise coarsenings of a reduction's access partitions."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from polyopt.nest.affine import Affine, affine, at_most
from polyopt.nest.analysis.dependences import Dependence
from polyopt.nest.analysis.statements import Reference, Statement, Use
from polyopt.partitions.lattice import Partition, linear
from polyopt.partitions.plan.strides import Stride, stride
from polyopt.partitions.plan.tiling import NotBlockable, Point, X, Y, Z


def target_of(statement: Statement) -> Reference:
    assert statement.reduction is not None
    target = statement.reduction.target
    return next(each for each in statement.references if each.writes and each.access == target)


def is_product_shaped(statement: Statement, depth: int) -> bool:
    """Whether it reduces along one of three loops, into a plane of elements."""
    if statement.reduction is None or len(statement.loops) != depth + 3:
        return False
    own = _own_partition(statement, depth, target_of(statement))
    return own is not None and own.rank == 2


def _own_partition(statement: Statement, depth: int, reference: Reference) -> Partition | None:
    subscripts = reference.subscripts
    if subscripts is None or not all(value.is_linear for value in subscripts):
        return None
    return Partition.over(statement.variables[depth:], subscripts)


def _read_partitions(
    statement: Statement, depth: int, group: Sequence[Statement]
) -> list[Partition]:
    """Those of arrays that the group writes come first: they constrain the order."""
    written = {each.variable for other in group for each in other.references if each.writes}
    reads = sorted(statement.references, key=lambda each: each.variable not in written)
    found = (_own_partition(statement, depth, each) for each in reads if each.use is Use.READ)
    return [each for each in dict.fromkeys(found) if each is not None]


def plane_axes(statement: Statement, depth: int, group: Sequence[Statement]) -> Iterator[Point]:
    """Pairs of functions that number the target's elements, the most promising first."""
    target = _own_partition(statement, depth, target_of(statement))
    assert target is not None
    shared = [target | read for read in _read_partitions(statement, depth, group)]
    lines = [next(iter(each)) for each in shared if each.rank == 1]
    for x, y in itertools.combinations(dict.fromkeys([*lines, *target]), 2):
        if x in lines and any(_invert(statement, depth, x, y, z) for z in _loops(statement, depth)):
            yield (
                (y, x)
                if _strides(statement, depth, y, x) < _strides(statement, depth, x, y)
                else (x, y)
            )


def _loops(statement: Statement, depth: int) -> list[Affine]:
    return [affine(name) for name in reversed(statement.variables[depth:])]


def _invert(
    statement: Statement, depth: int, x: Affine, y: Affine, z: Affine
) -> dict[str, Affine] | None:
    return linear.solve([x - X, y - Y, z - Z], statement.variables[depth:])


def _strides(statement: Statement, depth: int, x: Affine, y: Affine) -> bool:
    """Whether the target's elements lie apart along y."""
    values = next(v for z in _loops(statement, depth) if (v := _invert(statement, depth, x, y, z)))
    direction = {name: value.coefficient(Y) for name, value in values.items()}
    return stride(target_of(statement), direction) is Stride.LARGE


def reduction_axis(
    statement: Statement, depth: int, group: Sequence[Statement], point: Point
) -> tuple[Affine, dict[str, Affine]]:
    """The z that leaves most reads constant in x or y, and the loop variables from x, y and z."""
    variables = statement.variables[depth:]
    if Partition.over(variables, point) != _own_partition(statement, depth, target_of(statement)):
        raise NotBlockable("its target is not one element for each point of the tiles")
    reads = _read_partitions(statement, depth, group)
    common = [left | right for left, right in itertools.combinations(reads, 2)]
    candidates = [value for each in common + reads for value in each] + _loops(statement, depth)

    def without_reuse(z: Affine) -> int:
        planes = [
            Partition.over(variables, pair) for pair in itertools.combinations((*point, z), 2)
        ]
        return sum(not any(plane <= read for plane in planes) for read in reads)

    usable = {
        z: v for z in dict.fromkeys(candidates) if (v := _invert(statement, depth, *point, z))
    }
    if not usable:
        raise NotBlockable("its loops do not map one to one onto the axes of the tiles")
    z = min(usable, key=without_reuse)
    return z, usable[z]


def assign_points(
    leader: Statement, axes: Point, depth: int, group: Sequence[Statement]
) -> dict[Statement, Point]:
    """A statement belongs to the point of its loops, if it shares them, or else of an element."""
    _, values = reduction_axis(leader, depth, group, axes)
    target = target_of(leader)
    element = [value.substitute(values) for value in target.subscripts or ()]
    points = {}
    for statement in group:
        solution: dict[str, Affine] | None = {X: axes[0], Y: axes[1]}
        shared = set(statement.variables[: statement.shared_depth(leader)])
        if not axes[0].names() | axes[1].names() <= shared:
            pairs = zip(element, _home_element(statement, target), strict=False)
            solution = linear.solve([a - b for a, b in pairs if a.names() & {X, Y}], (X, Y))
        if solution is None:
            raise NotBlockable(f"{statement.name} belongs to no one element of the table")
        points[statement] = (solution[X], solution[Y])
    return points


def _home_element(statement: Statement, target: Reference) -> tuple[Affine, ...]:
    """What it writes of the target's table, or else all that it reads there, or what it writes."""
    in_table = [each for each in statement.references if each.variable == target.variable]
    writes = [each for each in statement.references if each.writes]
    for references in ([each for each in in_table if each.writes], in_table, writes):
        elements = {each.subscripts for each in references}
        if len(elements) == 1 and (only := elements.pop()) and len(only) == len(target.element):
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
