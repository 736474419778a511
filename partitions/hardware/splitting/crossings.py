"""Finding the reductions in which one operand is ready ever later, and another ever earlier.

Taken in the order written, such a reduction starts and ends on a value of the previous time step,
so it cannot begin before that step is over. Taken outwards from where the two ready times cross,
it needs its newest operands last.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from polyopt.nest import walk
from polyopt.nest.affine import Affine, Condition, all_of, at_most, equal
from polyopt.nest.analysis.dependences import meetings, primes
from polyopt.nest.analysis.reductions import Contest
from polyopt.nest.analysis.statements import Reference, Statement, Use
from polyopt.nest.points import union
from polyopt.partitions.lattice import linear
from polyopt.partitions.lattice.operations import Functions, freedom
from polyopt.partitions.layouts.hierarchy import alternating
from polyopt.partitions.layouts.products.axes import assign_points
from polyopt.partitions.layouts.products.frames import frames, target_of
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.checker import check_step
from polyopt.partitions.plan.plans import Leaf, Level, Series, Step, descend
from polyopt.partitions.plan.strides import change, only_direction
from polyopt.partitions.plan.tiling import NotBlockable
from polyopt.partitions.plan.violations import Violation

_READY = "ready time"


@dataclass(frozen=True)
class Crossing:
    """A reduction with two of its reads, and the time step in which each one's value is made."""

    statement: Statement
    reads: tuple[Reference, Reference]
    ready: tuple[Affine, Affine]

    @property
    def condition(self) -> Condition:
        """Where the first read is ready no later than the second: the half that is reversed."""
        return at_most(*self.ready)

    @property
    def halves(self) -> tuple[tuple[Condition, Affine], ...]:
        """Each half, with the ready time of its older operand, by which the two are fused."""
        return (self.condition, self.ready[0]), (~self.condition, self.ready[1])


@dataclass(frozen=True)
class Table:
    """The statements of one time level, which fill a table a point at a time.

    `point` is one point's cell: its last two functions are time and space. `order` is an order in
    which a point's statements can run, each of them whole.
    """

    level: Level
    point: Cell
    order: tuple[Statement, ...]
    crossings: Mapping[Statement, Crossing]


def tables(hierarchy: Step, cell: Cell) -> Iterator[Table]:
    """The time levels of an alternating hierarchy in which all that is left to loop over splits."""
    for step, around in descend(hierarchy):
        if isinstance(step, Level) and step.kind == "time":
            outer = [level.functions for level in around]
            if (space := _space(step, outer)) and (table := _table(step, space, outer, cell)):
                yield table


def table_hierarchy(cell: Cell) -> Step:
    """The alternating hierarchy, or if that has no table, one by the diagonals of the target.

    A reduction whose loop is not the innermost has its table hidden in this way.
    """
    usual = alternating(cell)
    steps = itertools.chain([usual], _by_elements(cell))
    return next((each for each in steps if any(tables(each, cell))), usual)


def _by_elements(cell: Cell) -> Iterator[Step]:
    for leader in (f for s in cell.statements if len(s.loops) == 3 for f in frames(s, cell)):
        subscripts = target_of(leader.statement).subscripts or ()
        for first, second in itertools.permutations(subscripts, 2):
            try:
                points = assign_points(leader, (second - first, first), cell.statements)
            except NotBlockable:
                continue
            time, space = ({s: point[at] for s, point in points.items()} for at in (0, 1))
            yield Level("time", time, Level("space", space, Leaf(cell.statements)))


def _space(time: Level, outer: Sequence[Functions]) -> Functions | None:
    """The space function under a time level, if just that and a reduction's loop are left."""
    deepest = max(time.statements, key=lambda statement: len(statement.loops))
    if deepest.reduction is None or len(freedom(deepest, [*outer, time.functions])) != 2:
        return None
    levels = (step for step, _ in descend(time.inner) if isinstance(step, Level))
    level = next((each for each in levels if deepest in each.functions), None)
    if level is None or level.kind != "space":
        return None
    # A statement that needs nothing of its step has a space level of its own, and joins this one.
    shared = level.functions[deepest]
    needed = shared.names() & set(deepest.variables)
    if any(s not in level.functions and not needed <= set(s.variables) for s in time.statements):
        return None
    return {each: level.functions.get(each, shared) for each in time.statements}


def _table(time: Level, space: Functions, outer: Sequence[Functions], whole: Cell) -> Table | None:
    cell = whole.only(time.statements)
    for functions in outer:
        cell = cell.divided(functions)
    point = cell.divided(time.functions).divided(space)
    crossings = {}
    for statement in point.statements:
        if freedom(statement, point.outer):
            if (crossing := _crossing(statement, point)) is None:
                return None
            crossings[statement] = crossing
    parts = [part.statements for part in point.cycles()]
    if any(len(part) > 1 and not crossings.keys().isdisjoint(part) for part in parts):
        return None
    in_turn = Series(tuple(map(Leaf, parts)))
    try:
        check_step(Level("time", time.functions, Level("space", space, in_turn)), cell)
    except Violation:
        return None
    return Table(time, point, in_turn.statements, crossings)


def _crossing(statement: Statement, point: Cell) -> Crossing | None:
    direction = only_direction(statement, point.outer)
    if direction is None or not _may_reorder(statement, direction, point):
        return None
    reads = (each for each in statement.references if each.use is Use.READ)
    times = {each: ready for each in reads if (ready := _ready_time(statement, each, point))}
    forward = next(c for value in statement.order if (c := change(value, direction)))
    rising = [each for each in times if (change(times[each], direction) or 0) * forward > 0]
    falling = [each for each in times if (change(times[each], direction) or 0) * forward < 0]
    if not rising or not falling:
        return None
    first, second = (max(side, key=lambda r: times[r].constant) for side in (rising, falling))
    crossing = Crossing(statement, (first, second), (times[first], times[second]))
    return crossing if all(statement.domain & half for half, _ in crossing.halves) else None


def _may_reorder(statement: Statement, direction: Mapping[str, int], point: Cell) -> bool:
    """Whether a point's updates all go to one place, and none reads what another wrote."""
    if statement.reduction is None:
        return False
    for each in statement.references:
        if each.writes and (
            each.subscripts is None or any(change(v, direction) != 0 for v in each.subscripts)
        ):
            return False
    target = statement.reduction.target
    if isinstance(statement.core, Contest) and any(map(walk.can_fault, statement.guards)):
        return False
    own = (d for d in point.dependences if d.source is statement and d.sink is statement)
    return all(
        each.writes or each.access == target
        for d in own
        for each in (d.source_reference, d.sink_reference)
    )


def _ready_time(statement: Statement, read: Reference, point: Cell) -> Affine | None:
    """The time step that writes the element read, if that is a function of the reader.

    Elements that the table starts with get the time that extends the same function.
    """
    *outer, time, _ = point.outer
    sources = union(
        (
            meetings(read, writer, write)
            & all_of(*(equal(f[statement], f[writer].substitute(primes(writer))) for f in outer))
        ).image({_READY: time[writer].substitute(primes(writer))}, primes(writer).values())
        for writer in point.statements
        for write in writer.references
        if write.writes and write.variable == read.variable
    )
    solution = linear.solve(sources.equalities(), [_READY]) if sources else None
    return solution[_READY] if solution else None
