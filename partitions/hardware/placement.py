"""Each operation's cycle and processing element."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polyopt.base.errors import ScheduleError
from polyopt.nest import walk
from polyopt.nest.affine import Affine, Condition, affine
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.points import union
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
    domain: Condition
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
    constants = {name: affine(size) for name, size in sizes.items()}
    domains, times, spaces, cells = {}, {}, {}, {}
    for array, schedule in enumerate(schedules):
        phase = [affine(array)] * (len(schedules) > 1) + [affine(0)] * (depth - len(schedule.time))
        for each in (s for s in schedule.statements if instances[s].count):
            times[each] = (*phase, *(f[each].substitute(sizes) for f in schedule.time))
            spaces[each] = tuple(f[each].substitute(sizes) for f in schedule.space)
            domains[each] = _domain(each, instances[each], constants)
            _require_small(each, instances[each], (domains[each], *times[each], *spaces[each]))
            columns = [instances[each].values(f) for f in (affine(array), *spaces[each])]
            found, which = np.unique(np.stack(columns, axis=1), axis=0, return_inverse=True)
            cells[each] = [Element(row[0], tuple(row[1:])) for row in found.tolist()], which
    elements = sorted({element for own, _ in cells.values() for element in own})
    if len(elements) > MOST_ELEMENTS:
        raise Unbuildable(f"it has {len(elements):,} elements, and the limit is {MOST_ELEMENTS:,}")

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
            domains[each],
            times[each],
            spaces[each],
            clock.cycle_of([*map(instances[each].values, times[each])]),
            np.array([position[element] for element in own])[which.ravel()],
        )
        for each, (own, which) in cells.items()
    }
    return Placement(clock, tuple(elements), placed)


def _domain(statement: Statement, own: Instances, constants: Mapping[str, Affine]) -> Condition:
    """A bound that is far out of reach at these sizes is dropped, as it would overflow."""
    whole = statement.domain.condition().substitute(constants)
    return whole if own.are_small([whole]) else statement.domain.substitute(constants).condition()


def _require_small(
    statement: Statement, own: Instances, control: Sequence[Affine | Condition]
) -> None:
    """Counters and loop variables have 32 bits, which leaves room for the tests on them."""
    inside = own.control_in(walk.expressions((statement.node,)))
    if not own.are_small([*control, *map(affine, statement.variables), *inside]):
        raise ScheduleError(
            f"in hardware, loop variables and sums of them must stay below {LARGEST_INDEX:,}",
            statement.span,
            "Count from zero, and add a large offset as a NumPy integer.",
        )
