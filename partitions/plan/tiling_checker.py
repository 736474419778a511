"""Verifying a blocked product against the dependences, with no regard to how it was found."""

from __future__ import annotations

import itertools

from polyopt.nest import walk
from polyopt.nest.affine import affine, all_of, any_of, at_most, equal
from polyopt.nest.analysis.dependences import Dependence, Kind, prime, primes
from polyopt.nest.analysis.statements import Reference, Use
from polyopt.nest.ir import Const, Expr, Variable, type_of
from polyopt.nest.points import Points, union
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.lives import uses_of
from polyopt.partitions.plan.tiling import (
    RUN,
    STRIP,
    Hoisted,
    Point,
    Tiling,
    X,
    Y,
    Z,
    box_of,
)
from polyopt.partitions.plan.violations import Violation, check_registers, forbid


def check_tiling(tiling: Tiling, cell: Cell) -> None:
    check_registers(cell, ())
    for axis, is_ordered in enumerate(tiling.ordered):
        along = {statement: point[axis] for statement, point in tiling.points.items()}
        for each in cell.dependences:
            shares_register = each.variable in cell.computation.private
            step = each.step(along)
            wrong = at_most(step, -1) if is_ordered and not shares_register else ~equal(step, 0)
            forbid(each, wrong, "a tile needs one that it does not wait for")
    for update in tiling.hoisted:
        _check_coverage(tiling, update)
        _check_hoisted(tiling, update, cell)
    for array in tiling.folded:
        if not lives_in_one_point(array, tiling, cell):
            raise Violation(f"two copies of `{array.name}` are needed at once")


def lives_in_one_point(array: Variable, tiling: Tiling, cell: Cell) -> bool:
    """Whether each copy of a private array is done with before a tile starts on the next."""
    uses = uses_of(array, tiling)
    first, count = uses[0][0], array.copies
    outside = set(cell.computation.statements) - set(tiling.statements)
    early = (a for u in tiling.hoisted for expr in u.expressions for a in walk.accesses(expr))
    elsewhere = {a.variable for a in early} | {r.variable for s in outside for r in s.references}
    copy, *other_copies = {each.element[:count] for _, each in uses}
    if array in elsewhere or other_copies or any(first.shared_depth(s) < count for s, _ in uses):
        return False
    loops = zip(copy, first.variables, strict=False)
    if not all(at and (at - name).names().isdisjoint(first.variables) for at, name in loops):
        return False
    own = (each for each in cell.dependences if each.variable == array)
    return count > tiling.depth and all(_is_within_point(tiling, each) for each in own)


def _check_coverage(tiling: Tiling, update: Hoisted) -> None:
    shape, awaited = tiling.shape, update.awaited
    # Each update is in one strip and waits for one run, so naming those loses and repeats none.
    whole = update.updates & shape.has(X, Y) & shape.has_in_strip(X)
    cells = shape.has_in_strip(X)
    if awaited is not None:
        whole, cells = whole & shape.has_in_run(awaited), all_of(cells, shape.has_in_run(awaited))
    phases = [each & cells for each in update.phases.coarsest_first]
    overlap = any(a & b for a, b in itertools.combinations(phases, 2))
    if overlap or not whole <= union(phases) <= whole:
        raise Violation("an update is lost or repeated")
    domain = update.statement.domain.substitute(update.loop_values)
    if not domain <= box_of(update.inner):
        raise Violation("an update is lost or repeated")
    if not (update.first <= update.updates and update.updates & box_of(update.inner) <= domain):
        raise Violation("an update is invented")
    if not update.updates.without([Z]) <= update.first.without([Z]):
        raise Violation("an accumulator never joins its target")


def _check_hoisted(tiling: Tiling, update: Hoisted, cell: Cell) -> None:
    statement = update.statement
    coordinates = {**tiling.coordinates(statement), Z: update.z}
    coordinates |= {each.name: each.position for each in update.inner}
    # The operations of one accumulator differ only in these.
    kept = {each.loop.variable for each in update.kept}
    summed = [primed for name, primed in primes(statement).items() if name not in kept]
    early = {access for expr in update.expressions for access in walk.accesses(expr)}

    def moved(reference: Reference) -> bool:
        access = walk.substitute_expression(reference.access, update.loop_values)
        return reference.use is Use.READ and access in early

    for operand in update.operands:
        if operand.producer:
            if operand.place is None:
                raise Violation("an operand is gathered before it is computed")
            _check_finished(tiling, update, update.updates, operand.producer)
    hoisted = (update.updates & box_of(update.inner)).substitute(coordinates)
    if not all(hoisted <= each.points for each in statement.references if each.writes):
        raise Violation("an accumulator joins a target that the source does not touch")
    for each in cell.dependences:
        if each.source is statement and moved(each.source_reference):
            access = walk.substitute_expression(each.source_reference.access, update.loop_values)
            if not _is_copied_first(update, access):
                forbid(each, hoisted, "an operand is overwritten after an update has read it")
        if each.sink is not statement or each.kind is Kind.REDUCTION:
            continue
        sinks = each.pairs & hoisted.renamed(primes(statement))
        if not moved(each.sink_reference):
            if update.rank is not None and _is_within_contest(tiling, update, each):
                continue  # of one point's updates, only the winner runs
            # What comes before any hoisted update must come before the first, which stands for all.
            first = each.pairs & update.joins.substitute(coordinates).renamed(primes(statement))
            late = sinks.without(summed) - first.without(summed)
            forbid(each, sinks & late, "something else uses a target between two of its updates")
            continue
        at = {name: value.substitute(primes(statement)) for name, value in coordinates.items()}
        pairs = sinks & all_of(*(equal(name, value) for name, value in at.items()))
        writer = tiling.points[each.source]
        _check_finished(tiling, update, pairs, writer)
        access = walk.substitute_expression(each.sink_reference.access, update.loop_values)
        for operand in update.operands:
            copied = operand.producer
            final = copied and pairs <= all_of(*map(equal, copied, writer))
            if pairs and not final and access in walk.subexpressions(operand.value):
                raise Violation("a channel is filled before its value is final", each)


def _is_copied_first(update: Hoisted, access: Expr) -> bool:
    """Whether the updates read it only through channels that are filled before any tile runs."""
    copies = {
        o.value: Const(0, type_of(o.value)) for o in update.operands if o.place and not o.producer
    }
    rest = (walk.replace_parts(expr, copies) for expr in update.expressions)
    return update.rank is None and all(access not in walk.subexpressions(expr) for expr in rest)


def _is_within_contest(tiling: Tiling, update: Hoisted, dependence: Dependence) -> bool:
    """Whether it joins two updates of one accumulator, by what they write or by the best so far."""
    statement = dependence.sink
    if not all(s is statement and r in statement.contested for s, r in dependence.ends):
        return False
    names = (each.loop.variable for each in update.inner)
    is_alike = dependence.pairs <= all_of(*(equal(name, prime(name)) for name in names))
    return is_alike and _is_within_point(tiling, dependence)


def _is_within_point(tiling: Tiling, dependence: Dependence) -> bool:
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
    phases = update.phases
    for phase, finished in (
        (phases.tile, by_tile),
        (phases.strip, by_strip),
        (phases.row, by_row),
        (phases.run, by_run),
        (phases.point, by_point),
    ):
        if updates & phase & ~finished:
            raise Violation("an update runs before what it reads is finished")
