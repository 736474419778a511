"""Verifying a plan against the dependences, with no regard to how the plan was found.

Some searches also use it as their test of legality. It takes the computation as given.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping

from polyopt.base.errors import InternalError
from polyopt.nest.affine import FALSE, Affine, affine, all_of, any_of, at_most, equal
from polyopt.nest.analysis.dependences import Computation, Dependence, Kind, precedes, primes
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Assign, Variable
from polyopt.nest.points import Points, remembered, union
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.lives import homes, uses_of
from polyopt.partitions.plan.plans import Contraction, Leaf, Level, Plan, Series, Step
from polyopt.partitions.plan.tiling import (
    Tiling,
)
from polyopt.partitions.plan.tiling_checker import check_tiling
from polyopt.partitions.plan.violations import Violation, check_registers, forbid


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
        is_deferred = any(each.variable == reuse.variable for _, each in step.accumulated)
        at_once = step.threads or step.vector or is_deferred
        forbid(reuse, ~equal(advance, 0) if at_once else at_most(advance, -1), what)
        if rest := reuse.where(equal(advance, 0)):
            _check_reuse(rest, step.inner)
    elif isinstance(step, Leaf) and not step.has_lanes:
        allowed = precedes(reuse.source, reuse.sink)
        if reuse.source is reuse.sink and isinstance(reuse.source.node, Assign):
            allowed = any_of(
                allowed, all_of(*(equal(*pair) for pair in primes(reuse.sink).items()))
            )
        forbid(reuse, ~allowed, what)
    else:
        raise Violation(what, reuse)


def _check_order(cell: Cell, time: Mapping[Statement, Affine]) -> None:
    for each in cell.dependences:
        if each.kind is not Kind.REDUCTION:
            forbid(each, at_most(each.step(time), -1), "an operation runs before one that it needs")
        if each.variable in cell.computation.private and (
            parted := each.where(~equal(each.step(time), 0))
        ):
            forbid(parted, _beside_another_life(parted, cell), "the lives of a scalar overlap")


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
            forbid(each, at_once, "dependent operations run at once")
    _check_order(cell, level.functions)
    if level.threads or level.vector:
        check_registers(cell, () if level.threads else level.gathered)
