"""Each operation's cycle and processing element."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polyopt.base.errors import ScheduleError
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine
from polyopt.nest.ir import Holds, Index
from polyopt.nest.points import union
from polyopt.nest.statements import Statement
from polyopt.partitions.hardware.clock import Clock, time_name
from polyopt.partitions.hardware.instances import Instances, Numbers
from polyopt.partitions.hardware.limits import LARGEST_INDEX, MOST_ELEMENTS, Unbuildable
from polyopt.partitions.hardware.schedules import Schedule


class Element(NamedTuple):
    """A space cell. Each outermost loop that computes has an array of its own."""

    array: int
    place: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Placed:
    """A statement's functions at these sizes, and their values. No two operations share both."""

    instances: Instances
    time: tuple[Affine, ...]
    space: tuple[Affine, ...]
    cycles: Numbers
    elements: Numbers  # by their position among all


@dataclass(frozen=True, eq=False)
class Placement:
    clock: Clock
    elements: tuple[Element, ...]
    statements: Mapping[Statement, Placed]


def place(
    schedules: Sequence[Schedule],
    instances: Mapping[Statement, Instances],
    sizes: Mapping[str, int],
) -> Placement:
    """The arrays run one after another, under one clock."""
    depth = max(1, *(len(each.time) for each in schedules))
    times, spaces, cells = {}, {}, {}
    for array, schedule in enumerate(schedules):
        phase = [affine(array)] * (len(schedules) > 1) + [affine(0)] * (depth - len(schedule.time))
        for each in (s for s in schedule.statements if instances[s].count):
            times[each] = (*phase, *(f[each].substitute(sizes) for f in schedule.time))
            spaces[each] = tuple(f[each].substitute(sizes) for f in schedule.space)
            _require_small(each, instances[each], (*times[each], *spaces[each]))
            columns = [instances[each].values(f) for f in (affine(array), *spaces[each])]
            found, which = np.unique(np.stack(columns, axis=1), axis=0, return_inverse=True)
            cells[each] = [Element(row[0], tuple(row[1:])) for row in found.tolist()], which
    elements = sorted({element for own, _ in cells.values() for element in own})
    if len(elements) > MOST_ELEMENTS:
        raise Unbuildable(f"it has {len(elements):,} elements, and the limit is {MOST_ELEMENTS:,}")

    constants = {name: affine(size) for name, size in sizes.items()}
    busy = union(
        each.domain.substitute(constants).image(
            {time_name(level): value for level, value in enumerate(time)}, each.variables
        )
        for each, time in times.items()
    )
    clock = Clock.over(busy, depth + (len(schedules) > 1), sizes)
    position = {element: at for at, element in enumerate(elements)}
    placed = {
        each: Placed(
            instances[each],
            times[each],
            spaces[each],
            clock.cycle_of([*map(instances[each].values, times[each])]),
            np.array([position[element] for element in own])[which.ravel()],
        )
        for each, (own, which) in cells.items()
    }
    return Placement(clock, tuple(elements), placed)


def _require_small(statement: Statement, own: Instances, functions: Sequence[Affine]) -> None:
    """Counters and loop variables have 32 bits, which leaves room for the tests on them."""
    parts = [p for expr in walk.expressions((statement.node,)) for p in walk.subexpressions(expr)]
    values = [*functions, *map(affine, statement.variables)]
    values += [p.value for p in parts if isinstance(p, Index) and p.value.names() & {*own.loops}]
    tests = (part.condition for part in parts if isinstance(part, Holds))
    if max(*map(own.reach, values), *map(own.reach, tests), 0) >= LARGEST_INDEX:
        raise ScheduleError(
            f"in hardware, loop variables and sums of them must stay below {LARGEST_INDEX:,}",
            statement.span,
            "Count from zero, and add a large offset as a NumPy integer.",
        )
