"""Free updates: which of a reduction's updates can run at which level, and what they read.

It assumes that the statement is one update under its guards, and that nothing else uses the target
between a point's hoisted updates. The checker rejects a tiling in which something does.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

from polyopt.nest import walk
from polyopt.nest.affine import Affine, Condition, affine, all_of, at_most, equal
from polyopt.nest.analysis.control import Reach, has_affine_part
from polyopt.nest.analysis.dependences import meetings, precedes, prime, primes
from polyopt.nest.analysis.reductions import Contest
from polyopt.nest.analysis.statements import Statement, Use
from polyopt.nest.ir import Access, Expr, Reduce
from polyopt.nest.points import NOTHING, Points, union
from polyopt.nest.rewrites.accumulation import accumulation
from polyopt.partitions.lattice import linear
from polyopt.partitions.lattice.communication import Member
from polyopt.partitions.layouts.products.axes import reduction_axis
from polyopt.partitions.layouts.products.frames import Frame, target_of
from polyopt.partitions.layouts.products.operands import AXES, Splitter
from polyopt.partitions.plan.encodings import as_bytes, as_scaled
from polyopt.partitions.plan.tiling import (
    RUN,
    STRIP,
    Hoisted,
    NotBlockable,
    Phases,
    Point,
    TileShape,
    X,
    Y,
    Z,
    accumulated_values,
    at_worst,
    box_of,
    names_of,
)

_PRODUCER = ("producer.x", "producer.y")


def hoist(frame: Frame, points: Mapping[Statement, Point], shape: TileShape) -> Hoisted:
    statement = frame.statement
    assert statement.reduction is not None
    may_fault = statement.guards and walk.can_fault(statement.reduction.target)
    if may_fault or not statement.domain <= target_of(statement).points:
        raise NotBlockable("its target may not exist where its condition fails")
    z, values = reduction_axis(frame, points[statement])
    inner = frame.inner_axes(points[statement])
    values |= {each.loop.variable: each.value for each in inner}
    domain = statement.domain.substitute(values).without(names_of(inner))
    reduction = walk.substitute((statement.reduction,), values)[0]
    assert isinstance(reduction, Reduce)
    guards = [walk.substitute_expression(guard, values) for guard in statement.guards]
    point_guards = _point_guards(
        guards, reduction.value, {Z, *names_of(e for e in inner if e.kind == "depth")}
    )
    guards = guards[len(point_guards) :]
    gathered = accumulation(reduction, never_empty=not guards)
    gathered = gathered if isinstance(statement.core, Contest) else as_bytes(gathered)
    scaled = as_scaled(gathered, AXES)

    read = {access for expr in (*guards, gathered.value) for access in walk.accesses(expr)}
    producers = _producers(frame, read, values, points)
    if any(value.names() & {*names_of(inner)} for each in producers.values() for value in each):
        raise NotBlockable("the point that computes an operand changes along an inner axis")

    updates = domain & all_of(*map(_is_finished, producers.values()))
    if not updates:
        raise NotBlockable("every update reads a value of its own point")
    splitter = Splitter(updates & box_of(inner), producers, inner)
    reach = Reach()
    for guard in guards:
        splitter.split(guard, reach)
        reach = reach.given(guard, True)
    for value in accumulated_values(gathered, scaled):
        splitter.split(value, reach)

    if not splitter.evaluated.isdisjoint(splitter.operands):
        raise NotBlockable("it uses one value both under a condition on the data and outside it")

    for each in splitter.operands.values():
        # Such an operand would be copied in before its tile runs, or at no one point.
        if any(value.names() & (AXES - each.axes) for value in each.producer or ()):
            raise NotBlockable("the point that computes an operand does not follow from its place")

    awaited = _awaited(list(producers.values()))
    order = [value.substitute(values) for value in statement.order]
    sign = next(value.coefficient(Z) for value in order if Z in value.names())
    rank = None
    if isinstance(statement.core, Contest):
        if any(each.kind == "depth" for each in inner):
            raise NotBlockable("the winner of a minimum or maximum is sought along several loops")
        _require_one_contest(statement, values, updates)
        rank = affine(Z) * (-sign if statement.core.last_wins_ties else sign)
    return Hoisted(
        statement,
        z,
        values,
        gathered,
        tuple(guards),
        point_guards,
        tuple(splitter.operands.values()),
        tuple(dict.fromkeys(producers.values())),
        splitter.must_mask,
        updates,
        updates.first([affine(Z) * sign]),
        awaited,
        _phases(updates, list(producers.values()), awaited, shape),
        rank,
        scaled,
        inner,
    )


def _require_one_contest(
    statement: Statement, values: Mapping[str, Affine], updates: Points
) -> None:
    if not statement.domain.substitute(values) <= updates:
        raise NotBlockable("the winner of a minimum or maximum may depend on its own point")
    for each in statement.references:
        if each.writes and Z in walk.names(walk.substitute_expression(each.access, values)):
            raise NotBlockable(
                f"each new winner is noted in another element of `{each.variable.name}`"
            )


def _point_guards(guards: Sequence[Expr], value: Expr, depth: set[str]) -> tuple[Expr, ...]:
    """The outer guards that can wait until the point runs, as updates do no harm without them."""

    def can_wait(guard: Expr) -> bool:
        return depth.isdisjoint(walk.names(guard)) and not has_affine_part(guard)

    count = len(list(itertools.takewhile(can_wait, guards)))
    return () if any(map(walk.can_fault, (*guards[count:], value))) else tuple(guards[:count])


def _producers(
    frame: Frame, read: set[Access], values: Mapping[str, Affine], points: Mapping[Statement, Point]
) -> dict[Expr, Point]:
    """For each of the accesses whose set has producers that come before it."""
    statement = frame.statement
    sets = {each.reference.access: each.members for each in frame.reads}
    written = {each.variable for other in points for each in other.references if each.writes}
    found: dict[Expr, Point] = {}
    for reference in statement.references:
        access, name = walk.substitute_expression(reference.access, values), reference.variable.name
        if reference.use is not Use.READ or access not in read or reference.variable not in written:
            continue
        if reference.access not in sets:
            raise NotBlockable(f"all of a point's updates wait for the same value of `{name}`")
        producer = _producer(
            (statement, reference), sets[reference.access].producers, values, points
        )
        if producer and found.setdefault(access, producer) != producer:
            raise NotBlockable(f"the elements of `{name}` have no one order")
    return found


def _producer(
    consumer: Member,
    producers: Sequence[Member],
    values: Mapping[str, Affine],
    points: Mapping[Statement, Point],
) -> Point | None:
    """The point that an element read lies in, or None if none is written before it is read.

    Elements that are read but never written get the point that extends the same function.
    """
    statement, read = consumer
    same_outer = all_of(*(equal(n, prime(n)) for n in statement.variables if n not in values))
    sources = union(
        (meetings(read, writer, write) & same_outer & _reaches(writer, statement)).image(
            {
                n: value.substitute(primes(writer))
                for n, value in zip(_PRODUCER, points[writer], strict=True)
            },
            primes(writer).values(),
        )
        for writer, write in producers
    )
    if not sources:
        return None
    solution = linear.solve(sources.substitute(values).equalities(), _PRODUCER)
    if solution is None:
        raise NotBlockable(
            f"it is not known which point computes what it reads of `{read.variable.name}`"
        )
    x, y = (solution[name] for name in _PRODUCER)
    if Z not in x.names() | y.names():
        raise NotBlockable(
            f"all of a point's updates wait for the same value of `{read.variable.name}`"
        )
    return x, y


def _reaches(writer: Statement, reader: Statement) -> Condition:
    """Where the write comes first, with the writer's names primed and the reader's not."""
    swap = primes(writer) | {primed: name for name, primed in primes(reader).items()}
    return precedes(writer, reader).substitute(swap)


def _in_own_row(producer: Point) -> bool:
    return producer[0] == affine(X)


def _is_finished(producer: Point) -> Condition:
    x, y = producer
    if _in_own_row(producer):
        return at_most(y + 1, Y)
    return all_of(at_most(x + 1, X), at_most(y, Y))


def _awaited(producers: Sequence[Point]) -> Affine | None:
    columns = [y for x, y in producers if _in_own_row((x, y))]
    if not columns:
        return None
    last = max(columns, key=lambda y: y.constant)
    if any(not (y - last).is_constant for y in columns) or last.names() & {X, Y}:
        raise NotBlockable("its operands are computed in different orders along a row")
    return last


def _phases(
    updates: Points, producers: Sequence[Point], awaited: Affine | None, shape: TileShape
) -> Phases:
    left = shape.corner[1]
    inside = updates & shape.has(X, Y)

    def free_for(top: Affine, height: int) -> Condition:
        """Free for a cell means free for all its points alike, so each bound is at its worst."""
        bounds = [side for side in updates.inequalities() if Z in side.names()]
        bounds += [left - 1 - y if Z in y.names() else top - 1 - x for x, y in producers]
        box = {X: (top, top + height - 1), Y: (left, left + shape.columns - 1)}
        return all_of(*(at_most(0, at_worst(bound, box)) for bound in bounds))

    earlier = inside if awaited is None else inside & at_most(awaited + 1, left)
    for_tile = free_for(shape.corner[0], shape.rows)
    for_strip = free_for(affine(STRIP) * shape.strip, shape.strip)
    rest = (earlier - for_tile) & shape.has_in_strip(X)
    waiting = NOTHING
    if awaited is not None:
        waiting = inside & at_most(left, awaited) & shape.has_in_run(awaited)
    near = at_most(Y, (affine(RUN) + 1) * shape.run - 1)
    return Phases(
        earlier & for_tile, rest & for_strip, rest - for_strip, waiting & ~near, waiting & near
    )
