"""Verifying a plan against the dependences, using nothing of how the plan was found."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping

from polyopt.base.errors import InternalError
from polyopt.nest import walk
from polyopt.nest.affine import Affine, Condition, affine, all_of, any_of, at_most, equal
from polyopt.nest.dependences import Dependence, Kind, primes
from polyopt.nest.points import Points, union
from polyopt.nest.statements import Reference, Statement, Use
from polyopt.partitions.blocked.tiling import RUN, STRIP, Hoisted, Point, Tiling, X, Y, Z
from polyopt.partitions.cells import Cell
from polyopt.partitions.plan import Leaf, Level, Plan, Series, Step


class Violation(Exception):
    """A plan would change the result. The dependence holds just the pairs that it breaks."""

    def __init__(self, what: str, dependence: Dependence | None = None) -> None:
        super().__init__(what)
        self.dependence = dependence


def check(plan: Plan) -> None:
    step = Series(tuple(region.step for region in plan.regions))
    try:
        check_step(step, Cell.whole(plan.computation))
    except Violation as violation:
        raise InternalError(f"the plan is illegal: {violation}") from violation


def check_step(step: Step, cell: Cell) -> None:
    if sorted(map(id, step.statements)) != sorted(map(id, cell.statements)):
        raise Violation("a statement is lost or repeated")
    match step:
        case Leaf():
            pass
        case Series(steps):
            rank = {s: affine(at) for at, each in enumerate(steps) for s in each.statements}
            _check_order(cell, rank)
            for each in steps:
                check_step(each, cell.only(each.statements))
        case Level():
            _check_level(step, cell)
            check_step(step.inner, cell.divided(step.functions))
        case Tiling():
            check_tiling(step, cell)


def _forbid(dependence: Dependence, pairs: Condition | Points, what: str) -> None:
    if broken := dependence.where(pairs):
        raise Violation(f"{what}, for `{dependence.variable.name}`", broken)


def _check_order(cell: Cell, time: Mapping[Statement, Affine]) -> None:
    for each in cell.dependences:
        if each.kind is not Kind.REDUCTION:
            _forbid(
                each, at_most(each.step(time), -1), "an operation runs before one that it needs"
            )
    for each in cell.ties:
        _forbid(each, ~equal(each.step(time), 0), "the lives of a scalar overlap")


def _check_level(level: Level, cell: Cell) -> None:
    for each in cell.dependences:
        ends = {(each.source, each.source_reference), (each.sink, each.sink_reference)}
        gathered = each.kind is Kind.REDUCTION and ends <= level.accumulated
        if ends & level.accumulated and not gathered:
            raise Violation("an accumulator hides updates from another operation", each)
        if level.kind == "space" or level.threads or (level.vector and not gathered):
            _forbid(each, ~equal(each.step(level.functions), 0), "dependent operations run at once")
    _check_order(cell, level.functions)
    if level.threads or level.vector:
        _check_registers(cell, () if level.threads else level.accumulated)


def _check_registers(cell: Cell, exempt: Iterable[tuple[Statement, Reference]]) -> None:
    """A scalar that threads or lanes set must be of no use outside them."""
    inside = {(s, each) for s in cell.statements for each in s.references} - set(exempt)
    scalars = {each.variable for _, each in inside if each.writes and not each.variable.shape}
    outside = set(cell.computation.statements) - set(cell.statements)
    escaping = {each.variable for statement in outside for each in statement.references}
    for scalar in scalars:
        if scalar in escaping or scalar not in cell.computation.private:
            raise Violation(f"`{scalar.name}` carries a value from one element to another")


def check_tiling(tiling: Tiling, cell: Cell) -> None:
    _check_registers(cell, ())
    for axis, is_ordered in enumerate(tiling.ordered):
        along = {statement: point[axis] for statement, point in tiling.points.items()}
        for each in cell.dependences:
            shares_register = each.variable in cell.computation.private
            step = each.step(along)
            wrong = at_most(step, -1) if is_ordered and not shares_register else ~equal(step, 0)
            _forbid(each, wrong, "a tile needs one that it does not wait for")
    for update in tiling.hoisted:
        _check_coverage(tiling, update)
        _check_hoisted(tiling, update, cell)


def _check_coverage(tiling: Tiling, update: Hoisted) -> None:
    shape, awaited = tiling.shape, update.awaited
    # Each update is in one strip and waits for one run, so naming those loses and repeats none.
    whole = update.updates & shape.has(X, Y) & shape.has_in_strip(X)
    cells = shape.has_in_strip(X)
    if awaited is not None:
        whole, cells = whole & shape.has_in_run(awaited), all_of(cells, shape.has_in_run(awaited))
    phases = [each & cells for each in vars(update.phases).values()]
    overlap = any(a & b for a, b in itertools.combinations(phases, 2))
    if overlap or not whole <= union(phases) <= whole:
        raise Violation("an update is lost or repeated")
    if not update.first <= update.updates <= update.statement.domain.substitute(update.loop_values):
        raise Violation("an update is invented")
    if not update.updates.without([Z]) <= update.first.without([Z]):
        raise Violation("an accumulator never joins its target")


def _check_hoisted(tiling: Tiling, update: Hoisted, cell: Cell) -> None:
    statement = update.statement
    coordinates = {**tiling.coordinates(statement), Z: update.z}
    early = {access for expr in update.expressions for access in walk.accesses(expr)}
    operands = {operand.value: operand for operand in update.operands}

    def moved(reference: Reference) -> bool:
        access = walk.substitute_expression(reference.access, update.loop_values)
        return reference.use is Use.READ and access in early

    for operand in update.operands:
        if operand.producer:
            _check_finished(tiling, update, update.updates, operand.producer)
    hoisted = update.updates.substitute(coordinates)
    for each in cell.dependences:
        if each.source is statement and moved(each.source_reference):
            _forbid(each, hoisted, "an operand is overwritten after an update has read it")
        if each.sink is not statement or each.kind is Kind.REDUCTION:
            continue
        sinks = each.pairs & hoisted.renamed(primes(statement))
        if not moved(each.sink_reference):
            if update.rank is not None and each.source is statement and _is_one_point(tiling, each):
                continue  # a contest's updates of one point, of which only the winner runs
            # What comes before any hoisted update must come before the first, which stands for all.
            first = each.pairs & update.first.substitute(coordinates).renamed(primes(statement))
            late = sinks.without(primes(statement).values()) - first.without(
                primes(statement).values()
            )
            _forbid(each, sinks & late, "something else uses a target between two of its updates")
            continue
        at = {name: value.substitute(primes(statement)) for name, value in coordinates.items()}
        pairs = sinks & all_of(*(equal(name, value) for name, value in at.items()))
        writer = tiling.points[each.source]
        _check_finished(tiling, update, pairs, writer)
        access = walk.substitute_expression(each.sink_reference.access, update.loop_values)
        if access in operands:
            copied = operands[access].producer
            if pairs and not (copied and pairs <= all_of(*map(equal, copied, writer))):
                raise Violation("a channel is filled before its value is final", each)


def _is_one_point(tiling: Tiling, dependence: Dependence) -> bool:
    axes = ({s: point[axis] for s, point in tiling.points.items()} for axis in range(2))
    return dependence.pairs <= all_of(*(equal(dependence.step(axis), 0) for axis in axes))


def _check_finished(tiling: Tiling, update: Hoisted, updates: Points, producer: Point) -> None:
    """Each of the updates must run after the point that produces what it reads."""
    (x, y), (top, left), shape = producer, tiling.shape.corner, tiling.shape
    in_row, in_column = shape.has_row(x), shape.has_column(y)
    waited_for = all_of(
        at_most(x, top + shape.rows - 1) if tiling.ordered[0] else in_row,
        at_most(y, left + shape.columns - 1) if tiling.ordered[1] else in_column,
    )
    by_tile = all_of(waited_for, ~all_of(in_row, in_column))
    by_strip = any_of(by_tile, all_of(waited_for, at_most(x + 1, affine(STRIP) * shape.strip)))
    by_row = any_of(by_tile, all_of(waited_for, at_most(x + 1, X)))
    end = (affine(RUN) + 1) * shape.run - 1
    after_run = any_of(by_row, all_of(equal(x, X), at_most(y, end)))
    by_run = all_of(after_run, shape.has_column(end), at_most(end + 1, Y))
    by_point = any_of(by_row, all_of(equal(x, X), at_most(y + 1, Y)))
    moments = (by_tile, by_strip, by_row, by_run, by_point)
    for phase, finished in zip(vars(update.phases).values(), moments, strict=True):
        if updates & phase & ~finished:
            raise Violation("an update runs before what it reads is finished")
