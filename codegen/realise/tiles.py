"""The code of the `blocked` layout: a wavefront of tiles, and the nested cells of each."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from polyopt.codegen.realise.panels import Panels
from polyopt.codegen.realise.private import PrivateArrays
from polyopt.codegen.realise.runs import point_sets, run_code
from polyopt.codegen.realise.scratch import Scratch
from polyopt.codegen.realise.sweeps import sweep
from polyopt.codegen.realise.updates import UpdateCode
from polyopt.nest import walk
from polyopt.nest.affine import affine
from polyopt.nest.ir import Axis, Block, Scope, Wavefront
from polyopt.nest.points import Points, union
from polyopt.nest.scanning import scan_set
from polyopt.partitions.plan.plans import Region
from polyopt.partitions.plan.tiling import RUN, STRIP, TILE_X, TILE_Y, Tiling, X, Y


def realise_tiling(tiling: Tiling, given: Points, scratch: Scratch) -> Block:
    shape = tiling.shape
    outer = tiling.statements[0].variables[: tiling.depth]
    panels = [Panels.allocate(each, shape.columns, outer, scratch) for each in tiling.channels]
    updates = [UpdateCode(update, shape, panels, scratch) for update in tiling.hoisted]

    points = union(point_sets(tiling))
    runs = points.without([X, Y])
    inside = given & runs
    occupied = (points & shape.has(X, Y)).without([X, Y])
    code = _tile(tiling, points, updates, panels, (inside & occupied).convex_cover())
    private = PrivateArrays(Region("blocked", tiling, folded=tiling.folded), scratch)
    code = private.around(private.redirect(code))
    buffers = tuple(variable for each in updates for variable in each.variables)

    rows, columns = (
        Axis(name, points.least(a, [X, Y]) // size, points.greatest(a, [X, Y]) // size + 1, ordered)
        for name, a, size, ordered in zip(
            (TILE_X, TILE_Y), (X, Y), (shape.rows, shape.columns), tiling.ordered, strict=True
        )
    )
    cell = walk.when(occupied.condition(inside), (Scope(buffers, code),))
    body: Block = (Wavefront(rows, columns, cell),)
    for each in reversed(panels):
        body = each.around(body, inside)
    checks = tuple(node for each in updates for node in each.check_lookups(inside))
    return walk.when(runs.condition(given), checks + body)


def _tile(
    tiling: Tiling,
    points: Points,
    updates: Sequence[UpdateCode],
    panels: Sequence[Panels],
    given: Points,
) -> Block:
    """Each cell runs the updates that are free for it, and then its own cells in order."""
    shape = tiling.shape
    cells = points & shape.has(X, Y) & shape.has_in_strip(X) & shape.has_in_run(Y)

    def each_cell(
        name: str, finer: list[str], known: Points, code: Callable[[Points], Block]
    ) -> Block:
        own = cells.without(finer).convex_cover()
        return scan_set([name], own, known, code(known & own))

    def row(known: Points) -> Block:
        free = (sweep(u, u.update.phases.row, affine(X), 1, known) for u in updates)
        return sum(free, ()) + each_cell(
            RUN, [Y], known, lambda k: run_code(tiling, updates, panels, k)
        )

    def strip(known: Points) -> Block:
        top = affine(STRIP) * shape.strip
        free = (sweep(u, u.update.phases.strip, top, shape.strip, known) for u in updates)
        return sum(free, ()) + each_cell(X, [Y, RUN], known, row)

    start = (each.prepare(given) for each in updates)
    free = (sweep(u, u.update.phases.tile, shape.corner[0], shape.rows, given) for u in updates)
    return sum((*start, *free), ()) + each_cell(STRIP, [X, Y, RUN], given, strip)
