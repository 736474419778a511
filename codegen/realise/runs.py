"""The finest level of a tile: a run of neighbouring points, each with its own statements."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from polyopt.codegen.realise.panels import Panels
from polyopt.codegen.realise.sweeps import release
from polyopt.codegen.realise.updates import UpdateCode, along
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Affine, Condition, affine, all_of, at_most, equal
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Assign, Block, Holds, If, Mode, Prefetch
from polyopt.nest.points import Points
from polyopt.nest.scanning import Item, Key, key, scan
from polyopt.partitions.lattice import linear
from polyopt.partitions.plan.tiling import (
    RUN,
    TILE_Y,
    P,
    Point,
    Q,
    Tiling,
    X,
    Y,
    Z,
    at_worst,
    names_of,
)

_FETCH, _NEAR, _STATEMENTS, _PUBLISH = range(4)
_ROWS_AHEAD = 3
# A set of points is typical if it has room for a square this large.
_ROOMY = 256
_SMALL_TENSOR = 2


def run_code(
    tiling: Tiling, updates: Sequence[UpdateCode], panels: Sequence[Panels], given: Points
) -> Block:
    """Most runs are far from every edge, and get a copy of the code with no tests in it."""

    def points(known: Points, mode: Mode) -> Block:
        items = [
            replace(item, order=tuple(replace(each, mode=mode) for each in item.order))
            for item in _items(tiling, updates, panels)
        ]
        return scan(items, known, compact=True)

    def version(known: Points, mode: Mode) -> Block:
        releases = tuple(node for each in updates for node in release(each, known))
        return releases if is_large else points(known, mode) + releases

    # The code of points with large tensors is too much to copy and unroll.
    sizes = [each.extent.constant if each.extent.is_constant else math.inf for each in tiling.inner]
    is_large = math.prod(sizes) > _SMALL_TENSOR
    shared, interior = points(given, Mode.SERIAL) if is_large else (), _interior(tiling)
    if not given & interior:
        return shared + version(given, Mode.SERIAL)
    fast = version(given & interior, Mode.UNROLLED)
    test = (given & interior).condition(given)
    if test == TRUE or not fast:
        return shared + (fast if test == TRUE else version(given, Mode.SERIAL))
    return (*shared, If(Holds(test), fast, version(given, Mode.SERIAL)))


def point_sets(tiling: Tiling) -> list[Points]:
    """The points at which a statement runs, a channel is filled, or updates are released."""
    computed = [
        each.domain.image(tiling.coordinates(each), each.variables[tiling.depth :])
        for each in tiling.statements
    ]
    published = [
        channel.filled.image(
            dict(zip((X, Y), channel.producer, strict=True)), [P, Q, *names_of(channel.inner)]
        )
        for channel in tiling.channels
        if channel.producer
    ]
    awaited = [
        update.updates.image({"awaited": update.awaited}, [Y, Z]).renamed({"awaited": Y})
        for update in tiling.hoisted
        if update.awaited
    ]
    return computed + published + awaited


def _interior(tiling: Tiling) -> Condition:
    """The runs that lie wholly within every typical set of points."""
    first = affine(RUN) * tiling.shape.run
    run = {Y: (first, first + tiling.shape.run - 1)}
    square = {axis: (affine(axis), affine(axis) + _ROOMY) for axis in (X, Y)}
    sets = [update.updates.without([Z]) for update in tiling.hoisted] + point_sets(tiling)
    room: Points | None = None
    sides: list[Affine] = []
    for points in sets:
        own = points.inequalities()
        fits = points & all_of(*(at_most(0, at_worst(side, square)) for side in own))
        if narrowed := (fits if room is None else room & fits):
            room, sides = narrowed, sides + own
    for update in tiling.hoisted:
        if update.awaited and (z := linear.solve([update.awaited - Y], [Z])):
            # These bound the z that the run's own points are waited for at.
            bounds = (s for s in update.updates.inequalities() if s.names() & {Y, Z} == {Z})
            sides += [side.substitute(z) for side in bounds]
    return all_of(*(at_most(0, at_worst(side, run)) for side in sides))


def _items(
    tiling: Tiling, updates: Sequence[UpdateCode], panels: Sequence[Panels]
) -> Iterator[Item]:
    """Their own x is the row's, which is known, so none has it among its variables."""

    def here(point: Point) -> Condition:
        return all_of(equal(point[0], X), tiling.shape.has_in_run(point[1]))

    hints = _prefetches(tiling)
    hoisted = {code.update.statement for code in updates}
    for each in tiling.statements:
        if each not in hoisted:
            point, order = tiling.points[each], each.order[2 * tiling.depth + 1 :]
            keys = _keys(point[1], _STATEMENTS, order)
            variables = each.variables[tiling.depth :]
            yield Item(variables, each.domain & here(point), keys, (*hints[each], each.node))
    for at, code in enumerate(updates):
        yield from _reduction_items(tiling, code, affine(at), hints[code.update.statement])
    for at, packed in enumerate(panels):
        if producer := packed.channel.producer:
            copy = packed.copy(affine(TILE_Y) if producer[1] == affine(Q) else None)
            variables = (P, Q, *names_of(packed.channel.inner))
            keys = _keys(producer[1], _PUBLISH, [affine(at), *map(affine, variables)])
            yield Item(variables, packed.channel.filled & here(producer), keys, (copy,))


def _reduction_items(tiling: Tiling, code: UpdateCode, at: Affine, hints: Block) -> Iterator[Item]:
    update, y = code.update, affine(Y)
    statement, values = update.statement, update.loop_values
    here = tiling.shape.has_in_run(Y)

    # One accumulator stays in registers while the point runs, and a tensor in memory.
    load = tuple(map(Assign, code.scalars, code.totals))
    totals, early, late = (code.totals, (), load) if update.kept else (code.scalars, load, ())
    fetch = along(update.kept, walk.substitute(hints, values)) if hints else ()
    if fetch := fetch + early:
        yield Item((Y,), update.updates.without([Z]) & here, _keys(y, _FETCH, [at]), fetch)
    if update.awaited is not None:
        step = code.step(totals, TRUE, code.reads({update.awaited: affine(TILE_Y)}))
        keys = _keys(y, _NEAR, [at, update.awaited])
        yield Item((Y, Z), update.phases.point, keys, along(update.inner, step))

    order = [value.substitute(values) for value in statement.order[2 * tiling.depth + 1 :]]
    keys, variables = _keys(y, _STATEMENTS, order), (Y, Z, *names_of(update.inner))
    yield Item(variables, update.joins & here, keys, late + code.combine())
    bound = statement.domain.substitute(values) - update.updates
    yield Item(variables, bound & here, keys, walk.substitute((statement.node,), values))


def _keys(y: Affine, stage: int, order: Sequence[Affine]) -> tuple[Key, ...]:
    return (Key(y, Y), key(stage), *map(key, order))


def _prefetches(tiling: Tiling) -> dict[Statement, Block]:
    """For each table that the points walk through, one statement asks for a later row's element."""
    hints: dict[Statement, Block] = defaultdict(tuple)
    for statement, reference, values in walked_tables(tiling):
        ahead = {name: affine(name) + v.coefficient(X) * _ROWS_AHEAD for name, v in values.items()}
        hints[statement] += walk.substitute((Prefetch(reference.access),), ahead)
    return hints


def walked_tables(tiling: Tiling) -> Iterator[tuple[Statement, Reference, Mapping[str, Affine]]]:
    """A reference to each table with an element for each point, and its loops from x, y and z."""
    hoisted = {update.statement: update.loop_values for update in tiling.hoisted}
    summed = {update.statement: names_of(update.summed) for update in tiling.hoisted}
    seen = set(tiling.folded)
    for statement in sorted(tiling.statements, key=lambda each: each not in hoisted):
        x, y = tiling.points[statement]
        loops = statement.variables[tiling.depth :]
        if not (values := hoisted.get(statement) or linear.solve([x - X, y - Y], loops)):
            continue
        for each in statement.references:
            axes = walk.names(walk.substitute_expression(each.access, values)) & {
                X,
                Y,
                Z,
                *summed.get(statement, ()),
            }
            if each.subscripts and axes == {X, Y} and each.variable not in seen:
                seen.add(each.variable)
                yield statement, each, values
