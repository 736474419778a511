"""Finding the loops whose iterations are whole problems, and giving each problem its own data."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from polyopt.nest import walk
from polyopt.nest.analysis.dependences import (
    Box,
    Computation,
    Dependence,
    Kind,
    dissect,
    touched_box,
)
from polyopt.nest.analysis.outlines import is_tiny, typical
from polyopt.nest.analysis.scalars import mentions, private_scalars
from polyopt.nest.analysis.statements import Reference, Statement, Use, rewrite_placed
from polyopt.nest.ir import Block, DataLoop, If, Loop, Node, Variable, While
from polyopt.nest.rewrites.hoisting import with_outer_batches
from polyopt.nest.rewrites.privatisation import Copies, with_private_arrays
from polyopt.nest.rewrites.profiles import with_profiles
from polyopt.nest.rewrites.staging import Slice, is_repeated, slices, staged
from polyopt.nest.rewrites.tails import with_tails_apart
from polyopt.nest.scanning import fresh_name
from polyopt.partitions.cost.batches import runs_of, scalar_cycles
from polyopt.partitions.layouts.mapping import shared_scalar
from polyopt.partitions.plan.batches import Path, folds, likely_lengths, recurs
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.geometry import operations, span, trip_counts
from polyopt.partitions.plan.plans import (
    Level,
    Series,
    Snapshot,
)

Position = tuple[int, ...]  # of a loop

_FEWEST_PROBLEMS, _ENOUGH_PROBLEMS = 4, 32
_HEAVY = 0.1  # of the busiest statement's work
_LARGEST_SLICE = 256 << 10  # bytes
_LONG_STATEMENT = 20  # cycles
_PASSING = 0.2  # the share of tests on the data that let a use happen
_REUSE = 4  # uses of an element that repay a copy which saves no gather
_LONGEST_PROFILE = 0.5  # of the loop that reads it


class Problems(NamedTuple):
    """A nest that is ready for these `loops` to have the lanes, and how it came about."""

    computation: Computation
    loops: list[Position]
    rewrites: tuple[Snapshot, ...]


def problems_of(computation: Computation) -> Problems | None:
    rewrites: list[Snapshot] = []

    def rewritten(name: str, old: Computation, new: Computation) -> Computation:
        rewrites.extend([(name, new.nest)] * (new is not old))
        return new

    if not any(map(_has_recurrence, computation.nest.body)):
        return None
    apart = with_tails_apart(computation, lambda loop: any(map(_has_recurrence, loop.body)))
    own = rewritten("tails", computation, apart)
    own = rewritten("privatisation", own, with_private_arrays(own))
    loops = _batch_loops(own)
    recurring = {each.source.position[0] for each in own.dependences if _recurs(each)}
    left = {each.position[0] for each in _heavy(own)} & recurring - {each[0] for each in loops}
    if (moved := with_outer_batches(own, sorted(left))) is not own:
        own, loops = rewritten("hoisting", own, moved), _batch_loops(moved)
    if not loops:
        return None
    return Problems(rewritten("staging", own, _with_stages(own, loops)), loops, tuple(rewrites))


def _has_recurrence(node: Node) -> bool:
    return any(isinstance(each, Loop | DataLoop) and recurs(each) for each in walk.nodes((node,)))


def _heavy(computation: Computation) -> list[Statement]:
    works = {each: scalar_cycles(each) for each in computation.statements}
    least = _HEAVY * max(works.values(), default=0)
    return sorted((each for each in works if works[each] >= least), key=lambda each: -works[each])


def _batch_loops(computation: Computation) -> list[Position]:
    """For each heavy statement, the innermost long loop round it whose iterations are problems."""
    found: list[Position] = []
    for statement in _heavy(computation):
        trips = trip_counts(statement)
        depths = [
            d for d in _problem_depths(statement, computation) if trips[d] >= _FEWEST_PROBLEMS
        ]
        if depths:
            depth = max(depths, key=lambda d: (min(trips[d], _ENOUGH_PROBLEMS), d))
            own = statement.position[: depth + 1]
            inside = (s for s in computation.statements if s.position[: len(own)] == own)
            if any(each.variable.resized for s in inside for each in s.references):
                continue  # its slices have no size to be staged by
            if not any(own[: len(each)] == each[: len(own)] for each in found):
                found.append(own)
    return found


def _problem_depths(statement: Statement, computation: Computation) -> Iterator[int]:
    cell, parallel = Cell.whole(computation), list[int]()
    for depth in range(len(statement.loops)):
        cell = next(each for each in cell.by_position(depth) if statement in each.statements)
        level = cell.level(cell.loop(depth), lambda _: Series(()))
        cell = cell.divided(level.functions)
        if any(map(_recurs, level.carried)) and not is_tiny(statement.loops[depth]):
            yield from parallel
            parallel = []
        elif not (level.carried or shared_scalar(cell, frozenset()) or _has_while(level)):
            parallel.append(depth)
    if any(isinstance(each, DataLoop) and recurs(each) for each in walk.nodes((statement.node,))):
        yield from parallel


def _has_while(level: Level) -> bool:
    nodes = walk.nodes(tuple(each.node for each in level.statements))
    return any(isinstance(each, While) for each in nodes)


def _recurs(dependence: Dependence) -> bool:
    is_own = dependence.source_reference.access == dependence.sink_reference.access
    return dependence.kind is Kind.FLOW and not (is_own and folds(dependence.sink.node))


def _with_stages(computation: Computation, loops: Sequence[Position]) -> Computation:
    """The nest in which these loops' problems read nothing often that is not their own."""
    nest = computation.nest
    taken = {each.variable.name for each in walk.block_accesses(nest.body)}
    taken |= {each.name for each in (*nest.arguments, *nest.variables)}
    taken |= {each.variable for each in walk.nodes(nest.body) if isinstance(each, Loop)}

    def fresh(wanted: str) -> str:
        taken.add(name := fresh_name(wanted, taken.__contains__))
        return name

    def change(position: Position, node: Node) -> Block:
        if position not in loops or not isinstance(node, Loop):
            return (node,)
        inside = [s for s in computation.statements if s.position[: len(position)] == position]
        depth = len(position) - 1

        def pays(array: Variable, axis: int, path: Path) -> bool:
            trips = likely_lengths((*inside[0].loops[: depth + 1], *path), nest.sizes)[-1]
            return typical(array.shape[axis], nest.sizes) <= trips * _LONGEST_PROFILE

        def make(array: Variable, box: Box) -> Copies:
            return Copies.of(array, fresh(f"{array.name}.profile"), inside, depth + 1, box)

        chosen = [each for each in slices(inside, depth) if _is_worth_staging(each, depth)]
        loop = replace(node, body=staged(node.body, chosen, depth, computation, fresh))
        return (replace(loop, body=with_profiles(loop, pays, make, fresh)),)

    body = rewrite_placed(nest.body, change)
    if body == nest.body:
        return computation
    # A stretch is copied under its loop's counter, whose home so moves outwards.
    counters = {each.variable for each in walk.nodes(body) if isinstance(each, DataLoop)}
    moved = {each for each in counters if mentions(body)[each] != mentions(nest.body)[each]}
    private = {each: home for each, home in computation.private.items() if each not in moved}
    private |= {each: home for each, home in private_scalars(body).items() if each in moved}
    return dissect(replace(nest, body=body), private, computation.reassociate)


def _is_worth_staging(part: Slice, depth: int) -> bool:
    """A copy is transposed far sooner than its elements are gathered, and it stays in cache."""
    array, sizes = part.array, part.members[0][0].sizes
    box = touched_box(part.members)[1]
    if not all(each.names() <= dict(sizes.typical).keys() for each in box):
        return False  # it could be of any size
    size = max(_elements(part, depth, *each) for each in part.members)
    uses = sum(
        count
        / operations(statement, depth + 1)
        * (_PASSING if _is_tested(statement, reference) else 1)
        for statement, reference in part.members
        for node, _, count in runs_of(statement)
        if any(reference.access in walk.accesses(each) for each in walk.own_expressions(node))
    )
    if size * array.type.size > _LARGEST_SLICE or uses < max(size / 2, _REUSE):
        return False
    # Beside much arithmetic, a gather waits for memory unnoticed, and a copy does not.
    is_hidden = all(
        scalar_cycles(s) > operations(s) * _LONG_STATEMENT and not isinstance(s.node, DataLoop)
        for s, _ in part.members
    )
    if is_hidden or array.unit_axis is None or part.place[array.unit_axis]:
        return uses >= _REUSE * size
    return any(
        r.use is not Use.WRITE or r.reach.certain or is_repeated(s, r, depth)
        for s, r in part.members
    )


def _is_tested(statement: Statement, reference: Reference) -> bool:
    return isinstance(statement.node, If) and not reference.reach.certain


def _elements(part: Slice, depth: int, statement: Statement, reference: Reference) -> float:
    """How many of the slice's the reference may name."""
    axes = zip(part.place, reference.element, part.array.shape, strict=True)
    return math.prod(
        span(statement, value, depth + 1) if value else max(typical(extent, statement.sizes), 1)
        for fixed, value, extent in axes
        if not fixed
    )
