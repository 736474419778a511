"""The code of the `blocked` layout: a wavefront of tiles, and the order of the work in each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polyopt.codegen.realise.panels import Panels
from polyopt.codegen.realise.scratch import Scratch
from polyopt.codegen.realise.sweeps import Sweeps
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine
from polyopt.nest.ir import Axis, Block, Scope, Wavefront
from polyopt.nest.points import Points, union
from polyopt.nest.scanning import Item, Key, key, scan
from polyopt.partitions.blocked.tiling import TILE_X, TILE_Y, Hoisted, P, Q, Tiling, X, Y, Z

# The stages of a row, and of a point in it.
_ROW_SWEEPS, _POINTS = range(2)
_STATEMENTS, _PUBLISH, _RELEASE = range(3)


def realise_tiling(tiling: Tiling, given: Points, scratch: Scratch) -> Block:
    shape = tiling.shape
    outer = tiling.statements[0].variables[: tiling.depth]
    panels = [Panels.allocate(each, shape.columns, outer, scratch) for each in tiling.channels]
    sweeps = [Sweeps(update, shape, panels, scratch) for update in tiling.hoisted]

    points = _all_points(tiling)
    occupied = (points & shape.has(X, Y)).without([X, Y])
    runs = points.without([X, Y])
    inside = given & runs
    known = (inside & occupied).convex_cover()
    tile = tuple(node for each in sweeps for node in each.prepare(known))
    tile += tuple(node for each in sweeps for node in each.tile(known))
    tile += scan(list(_items(tiling, sweeps, panels, known)), known, compact=True)
    buffers = tuple(variable for each in sweeps for variable in each.variables)

    rows, columns = (
        Axis(name, points.least(a, [X, Y]) // size, points.greatest(a, [X, Y]) // size + 1, ordered)
        for name, a, size, ordered in zip(
            (TILE_X, TILE_Y), (X, Y), (shape.rows, shape.columns), tiling.ordered, strict=True
        )
    )
    cell = walk.when(occupied.condition(inside), (Scope(buffers, tile),))
    body: Block = (Wavefront(rows, columns, cell),)
    for each in reversed(panels):
        body = each.around(body, inside)
    return walk.when(runs.condition(given), body)


def _all_points(tiling: Tiling) -> Points:
    computed = [
        each.domain.image(tiling.coordinates(each), each.variables[tiling.depth :])
        for each in tiling.statements
    ]
    published = [
        channel.filled.image(dict(zip((X, Y), channel.producer, strict=True)), [P, Q])
        for channel in tiling.channels
        if channel.producer
    ]
    return union(computed + published)


def _at_point(x: Affine, y: Affine, stage: int, order: Sequence[Affine] = ()) -> tuple[Key, ...]:
    return (Key(x, X), key(_POINTS), Key(y, Y), key(stage), *map(key, order))


def _items(
    tiling: Tiling, sweeps: Sequence[Sweeps], panels: Sequence[Panels], given: Points
) -> Iterator[Item]:
    hoisted = {update.statement for update in tiling.hoisted}
    for each in tiling.statements:
        if each not in hoisted:
            point, order = tiling.points[each], each.order[2 * tiling.depth + 1 :]
            points = each.domain & tiling.shape.has(*point)
            keys = _at_point(*point, _STATEMENTS, order)
            yield Item(each.variables[tiling.depth :], points, keys, (each.node,))
    for at, (update, sweep) in enumerate(zip(tiling.hoisted, sweeps, strict=True)):
        yield from _reduction_items(tiling, update, sweep, at, given)
    for at, packed in enumerate(panels):
        if producer := packed.channel.producer:
            points = packed.channel.filled & tiling.shape.has(*producer)
            copy = packed.copy(affine(TILE_Y) if producer[1] == affine(Q) else None)
            yield Item((P, Q), points, _at_point(*producer, _PUBLISH, [affine(at)]), (copy,))


def _reduction_items(
    tiling: Tiling, update: Hoisted, sweep: Sweeps, at: int, given: Points
) -> Iterator[Item]:
    statement, values = update.statement, update.loop_values
    x, y = affine(X), affine(Y)
    order = [value.substitute(values) for value in statement.order[2 * tiling.depth + 1 :]]
    keys = _at_point(x, y, _STATEMENTS, order)
    inside = tiling.shape.has(X, Y)

    yield Item((X, Y, Z), update.first & inside, keys, sweep.combine())
    bound = statement.domain.substitute(values) - update.updates
    yield Item((X, Y, Z), bound & inside, keys, walk.substitute((statement.node,), values))

    rows, code = sweep.row(given)
    yield Item((X,), rows, (Key(x, X), key(_ROW_SWEEPS), key(at)), code)
    if update.awaited is not None:
        pairs, code = sweep.released(given)
        yield Item(
            (X, Z), pairs, _at_point(x, update.awaited, _RELEASE, [affine(at), affine(Z)]), code
        )
