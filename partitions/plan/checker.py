"""Verifying a plan against the dependences, with no regard to how the plan was found.

Some searches also use it as their test of legality. It takes the computation as given.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping

from polyopt.base.errors import InternalError
from polyopt.nest import walk
from polyopt.nest.affine import FALSE, Affine, Condition, affine, all_of, any_of, at_most, equal
from polyopt.nest.analysis.dependences import Computation, Dependence, Kind, precedes, prime, primes
from polyopt.nest.analysis.statements import Reference, Statement, Use
from polyopt.nest.ir import Assign, Const, Expr, Variable, type_of
from polyopt.nest.points import Points, remembered, union
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.lives import homes, uses_of
from polyopt.partitions.plan.plans import Contraction, Leaf, Level, Plan, Series, Step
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


class Violation(Exception):
    """A plan would change the result. The dependence holds just the pairs that it breaks."""

    def __init__(self, what: str, dependence: Dependence | None = None) -> None:
        super().__init__(what)
        self.dependence = dependence


def check(plan: Plan) -> None:
    step = Series(tuple(region.step for region in plan.regions))
    try:
        check_step(step, Cell.whole(plan.computation))
        for contraction in (each for region in plan.regions for each in region.contractions):
            check_contraction(contraction, step, plan.computation)
        for region in plan.regions:
            for array in region.folded:
                _check_folded(array, region.step)
    except Violation as violation:
        raise InternalError(f"the plan is illegal: {violation}") from violation


def check_step(step: Step, cell: Cell) -> None:
    if sorted(map(id, step.statements)) != sorted(map(id, cell.statements)):
        raise Violation("a statement is lost or repeated")
    match step:
        case Leaf():
            if step.has_lanes and any(each.kind is not Kind.REDUCTION for each in cell.dependences):
                raise Violation("a register tile has updates that must keep their order")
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


def _check_folded(array: Variable, step: Step) -> None:
    """Two operations must share a cell of its home just if they use the same copy."""
    what = f"two copies of `{array.name}` are needed at once"
    if (levels := homes(array, step)) is None or any(each.in_step for each in levels):
        raise Violation(what)
    copies = {s: each.element[: array.copies] for s, each in uses_of(array, step)}
    first = next(iter(copies))
    for other, copy in copies.items():
        cells = ((each.functions[first], each.functions[other]) for each in levels)
        in_cell, in_copy = (
            all_of(*(equal(a, b.substitute(primes(other))) for a, b in values if a and b))
            for values in (cells, zip(copies[first], copy, strict=True))
        )
        pairs = first.domain & other.domain.renamed(primes(other))
        if not pairs & in_cell <= pairs & in_copy <= pairs & in_cell:
            raise Violation(what)


def check_contraction(
    contraction: Contraction,
    step: Step,
    computation: Computation,
    unplanned: Collection[Statement] = (),
) -> None:
    """All uses of an element must come before any write of a later one that takes its place.

    The `unplanned` statements of an outermost loop may yet run in any order.
    """
    uses = [
        (statement, each)
        for statement in reversed(computation.statements)
        for each in statement.references
        if each.variable == contraction.array
    ]
    for (source, use), (sink, write) in itertools.product(uses, repeat=2):
        if write.writes and (pairs := _displacing(contraction, use, sink, write)):
            if source in unplanned and source.position[0] == sink.position[0]:
                raise Violation("a place is reused in a loop whose order is not known")
            _check_reuse(Dependence(Kind.ANTI, source, use, sink, write, pairs), step)


@remembered
def _displacing(
    contraction: Contraction, use: Reference, sink: Statement, write: Reference
) -> Points:
    """The pairs in which the write is of a later element that has the place of the one used."""
    rounds = affine("rounds later")
    apart = [rounds * contraction.period, *[affine(0)] * (len(contraction.axes) - 2)]
    apart.append(rounds * contraction.shift)
    old, new = (contraction.coordinates(each.subscripts or ()) for each in (use, write))
    later = (value.substitute(primes(sink)) for value in new)
    same = all_of(*(equal(b - a, d) for a, b, d in zip(old, later, apart, strict=True)))
    exists = all_of(*(at_most(0, each) for each in use.subscripts or ()))
    pairs = use.points & write.points.renamed(primes(sink)) & same & exists & at_most(1, rounds)
    return pairs.without(rounds.names())


def _check_reuse(reuse: Dependence, step: Step) -> None:
    """Follows the pairs down the plan until it orders them. Unlike the others, they may be new."""
    what = "a place is reused while it is still needed"
    if isinstance(step, Series):
        first, second = (
            next(at for at, each in enumerate(step.steps) if statement in each.statements)
            for statement in (reuse.source, reuse.sink)
        )
        if first > second:
            raise Violation(what, reuse)
        if first == second:
            _check_reuse(reuse, step.steps[first])
    elif isinstance(step, Level):
        if reuse.source in step.contests:
            raise Violation(what, reuse)
        advance = reuse.step(step.functions)
        at_once = step.threads or step.vector or step.accumulated
        _forbid(reuse, ~equal(advance, 0) if at_once else at_most(advance, -1), what)
        if rest := reuse.where(equal(advance, 0)):
            _check_reuse(rest, step.inner)
    elif isinstance(step, Leaf) and not step.has_lanes:
        allowed = precedes(reuse.source, reuse.sink)
        if reuse.source is reuse.sink and isinstance(reuse.source.node, Assign):
            allowed = any_of(
                allowed, all_of(*(equal(*pair) for pair in primes(reuse.sink).items()))
            )
        _forbid(reuse, ~allowed, what)
    else:
        raise Violation(what, reuse)


def _forbid(dependence: Dependence, pairs: Condition | Points, what: str) -> None:
    if broken := dependence.where(pairs):
        raise Violation(f"{what}, for `{dependence.variable.name}`", broken)


def _check_order(cell: Cell, time: Mapping[Statement, Affine]) -> None:
    for each in cell.dependences:
        if each.kind is not Kind.REDUCTION:
            _forbid(
                each, at_most(each.step(time), -1), "an operation runs before one that it needs"
            )
        if each.variable in cell.computation.private and (
            parted := each.where(~equal(each.step(time), 0))
        ):
            _forbid(parted, _beside_another_life(parted, cell), "the lives of a scalar overlap")


def _beside_another_life(dependence: Dependence, cell: Cell) -> Points:
    """The pairs whose cell also uses their scalar in another iteration of its home loop."""
    scalar, source = dependence.variable, dependence.source
    found = []
    for rival in cell.statements:
        if any(each.variable == scalar for each in rival.references):
            other = {name: f"rival {name}" for name in rival.variables}
            in_cell = (equal(f[source], f[rival].substitute(other)) for f in cell.outer)
            in_life = (equal(name, other[name]) for name in cell.computation.private[scalar])
            pairs = dependence.pairs & rival.domain.renamed(other) & all_of(*in_cell)
            found.append((pairs & ~all_of(*in_life)).without(other.values()))
    return union(found)


def _check_level(level: Level, cell: Cell) -> None:
    for each in cell.dependences:
        ends = each.ends
        gathered = each.kind is Kind.REDUCTION and ends <= level.accumulated
        if ends & level.accumulated and not gathered:
            raise Violation("an accumulator hides updates from another operation", each)
        if ends & level.gathered and not ends <= level.gathered:
            raise Violation("a contest hides its notes from another operation", each)
        if each.source in level.contests and each.sink is not each.source:
            raise Violation("an entry changes before its contest is decided", each)
        advance = each.step(level.functions)
        at_once = ~equal(advance, 0)
        if level.in_step and each.variable.shape and cell.divided(level.functions).is_one_body:
            is_near = FALSE if each.runs_down else at_most(advance, level.in_step - 1)
            at_once = all_of(at_once, is_near, level.apart)
        if level.kind == "space" or level.threads or (level.vector and not ends <= level.gathered):
            _forbid(each, at_once, "dependent operations run at once")
    _check_order(cell, level.functions)
    if level.threads or level.vector:
        _check_registers(cell, () if level.threads else level.gathered)


def _check_registers(cell: Cell, exempt: Iterable[tuple[Statement, Reference]]) -> None:
    """A scalar that threads or lanes set must be of no use outside them."""
    inside = {(s, each) for s in cell.statements for each in s.references} - set(exempt)
    scalars = {each.variable for _, each in inside if each.writes and not each.variable.shape}
    if not scalars:
        return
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
                _forbid(each, hoisted, "an operand is overwritten after an update has read it")
        if each.sink is not statement or each.kind is Kind.REDUCTION:
            continue
        sinks = each.pairs & hoisted.renamed(primes(statement))
        if not moved(each.sink_reference):
            if update.rank is not None and _is_within_contest(tiling, update, each):
                continue  # of one point's updates, only the winner runs
            # What comes before any hoisted update must come before the first, which stands for all.
            first = each.pairs & update.joins.substitute(coordinates).renamed(primes(statement))
            late = sinks.without(summed) - first.without(summed)
            _forbid(each, sinks & late, "something else uses a target between two of its updates")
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
