"""A plan's tree of steps as a list of levels, each with what it runs on and why."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from polyopt.nest.affine import Affine, affine, total
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.points import Points, union
from polyopt.partitions.cost.model import Model
from polyopt.partitions.lattice.communication import Extension
from polyopt.partitions.lattice.operations import determines
from polyopt.partitions.layouts.channels import choose_channels
from polyopt.partitions.layouts.hierarchy import alternating
from polyopt.partitions.layouts.mapping import map_to_machine
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.plans import Leaf, Level, Plan, Step, descend
from polyopt.partitions.plan.registers import RegisterTile
from polyopt.partitions.plan.tiling import Phases, Tiling
from polyopt.report import model, naming

# Independent cells are not called serial, even where they get neither threads nor lanes.
_IN_TURN = {"time": "a serial loop", "space": "one at a time"}
_IN_REGISTERS = "that are free for the tile run first, in vector registers"
_IN_BLOCKS = "that are free for the tile run first, in register tiles, on one or more blocks"
_IN_GROUPS = "that remain are shared out along z, just before their point"
_FREE = "that are free for the {} run before it, in vector lanes"
_AFTER_RUN = "that waited for this run follow it, in vector lanes"
_AT_POINT = "that wait for their own run come just before their point"


@dataclass(frozen=True)
class Division:
    """A level, however the plan came by it. In time, its functions grow as the run goes on."""

    kind: model.Kind
    functions: Mapping[Statement, tuple[Affine, ...]]
    depth: int
    runs_on: str
    name: str | None = None
    carries: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    alternatives: tuple[Extension, ...] = ()


def divisions(root: Step, on_gpu: bool = False) -> Iterator[Division]:
    for step, outer in descend(root):
        match step:
            case Level():
                yield _level(step, len(outer), _on_gpu(step, outer) if on_gpu else _on_cpu(step))
            case Tiling():
                has_threads = not any(each.threads for each in outer)
                for each in _tiling(step, len(outer)):
                    is_taken = not has_threads and each.runs_on in ("threads", "a wavefront")
                    yield replace(each, runs_on=_IN_TURN[each.kind]) if is_taken else each
            case RegisterTile():
                yield from _register_tile(step, len(outer))
            case Leaf():
                yield from _leftover(step, outer)


def describe_levels(step: Step, region: int, on_gpu: bool) -> tuple[model.Level, ...]:
    return tuple(
        model.Level(
            each.kind,
            {s.name: naming.functions_text(values, s) for s, values in each.functions.items()},
            each.name,
            region,
            each.depth,
            each.runs_on,
            each.carries,
            each.remarks,
            tuple(map(_extension, each.alternatives)),
        )
        for each in divisions(step, on_gpu)
    )


def is_tiled(step: Step) -> bool:
    functions = (f for each in divisions(step) for own in each.functions.values() for f in own)
    return not all(function.is_linear for function in functions)


def affine_hierarchy(plan: Plan, index: int, costs: Model) -> Step:
    """The region's own hierarchy, or De Smet's if it has tiles, which lie outside the lattice."""
    step = plan.regions[index].step
    if not is_tiled(step):
        return step
    for candidate in plan.candidates.get(index, ()):
        if candidate.layout == "channels" and candidate.region:
            if not is_tiled(candidate.region.step):
                return candidate.region.step
            break
    cell = Cell.whole(plan.computation).only(step.statements)
    step = alternating(cell)
    packed = {reference for channel in choose_channels(step) for _, reference in channel.reads}
    return map_to_machine(step, cell, replace(costs, adjacent=packed))


def upright(axis: Affine) -> Affine:
    """A tile axis without its mirroring, which changes the order of the cells but not the cells."""
    return -axis - 1 if axis.terms and all(c < 0 for _, c in axis.terms) else axis


def _extension(extension: Extension) -> model.Extension:
    reads = (naming.reference_text(*each.consumer) for each in extension.regular)
    return model.Extension(naming.cells(extension.partition), tuple(dict.fromkeys(reads)))


def _on_cpu(level: Level) -> str:
    means = {"threads": level.threads, "vector lanes": level.vector}
    return " and ".join(name for name, used in means.items() if used) or _IN_TURN[level.kind]


def _on_gpu(level: Level, outer: tuple[Level, ...]) -> str:
    inner = [
        (each, path) for each, path in descend(level.inner) if isinstance(each, Level | Tiling)
    ]
    threaded = [path for each, path in inner if isinstance(each, Tiling) or each.threads]
    if level.vector:
        return "the lanes of a warp"
    if not level.threads:
        if not threaded:
            return _IN_TURN[level.kind]
        return "barriers" if any(each.threads for each in outer) else "launches"
    if any(not each.threads for path in threaded for each in path):
        in_grid = all(each.threads for each in itertools.dropwhile(lambda e: not e.threads, outer))
        return "blocks" if in_grid else "warps"
    return "warps" if any(isinstance(e, Level) and e.vector for e, _ in inner) else "threads"


def _level(level: Level, depth: int, runs_on: str) -> Division:
    kinds: dict[str, set[str]] = defaultdict(set)
    for dependence in level.carried:
        kinds[dependence.variable.name].add(dependence.kind.value)
    targets = sorted({naming.reference_text(*each) for each in level.accumulated})
    return Division(
        level.kind,
        {statement: (value,) for statement, value in level.functions.items()},
        depth,
        runs_on,
        None if all(value.is_linear for value in level.functions.values()) else "tile",
        carries=tuple(f"{', '.join(sorted(own))} on `{name}`" for name, own in kinds.items()),
        remarks=(*level.remarks, *(f"`{each}` accumulates in registers" for each in targets)),
        alternatives=level.alternatives,
    )


def _leftover(leaf: Leaf, outer: tuple[Level, ...]) -> Iterator[Division]:
    fixed = [level.functions for level in outer]
    loops = {
        each: tuple(
            each.progress(depth)
            for depth, name in enumerate(each.variables)
            if not determines(each, fixed, [name])
        )
        for each in leaf.statements
    }
    if functions := {statement: own for statement, own in loops.items() if own}:
        why = "serial: no legal partition of these loops was found, so they run as written"
        yield Division("time", functions, len(outer), "serial loops", remarks=(why,))


def _register_tile(tile: RegisterTile, depth: int) -> Iterator[Division]:
    statement = tile.statement
    target = naming.reference_text(statement, next(e for e in statement.references if e.writes))
    held = f"{tile.rows.size} x {tile.columns.size} of `{target}` accumulate in registers"
    along = {statement: tuple(map(affine, tile.depth))}
    yield Division("time", along, depth, _IN_TURN["time"], "depth step", remarks=(held,))
    rows, columns = ({statement: (affine(each.variable),)} for each in (tile.rows, tile.columns))
    yield Division("space", rows, depth + 1, "unrolled", "row")
    yield Division("space", columns, depth + 2, "vector lanes", "column")


def _tiling(tiling: Tiling, depth: int) -> Iterator[Division]:
    shape, statements = tiling.shape, tiling.statements
    extents = shape.rows, shape.columns

    def progress(statement: Statement, axis: int, size: int) -> Affine:
        value = tiling.points[statement][axis]
        if size == 1:
            return value - tiling.points[statements[0]][axis].constant
        return upright(value) // size * (1 if upright(value) == value else -1)

    def free(updates: Callable[[Phases], Points], how: str) -> tuple[str, ...]:
        names = ", ".join(each.statement.name for each in tiling.hoisted if updates(each.phases))
        return (f"updates of {names} {how}",) if names else ()

    if ordered := [axis for axis in (0, 1) if tiling.ordered[axis]]:
        fronts = {s: (total(progress(s, a, extents[a]) for a in ordered),) for s in statements}
        how = "there is no barrier: a tile starts as soon as the neighbours it waits for are done"
        runs_on, said = ("launches", ()) if tiling.on_gpu else ("a wavefront", (how,))
        yield Division("time", fronts, depth, runs_on, "front", remarks=said)
        depth += 1

    tiles = {
        each: tuple(upright(value) // size for value, size in zip(point, extents, strict=True))
        for each, point in tiling.points.items()
    }
    remarks = free(lambda p: p.tile, _IN_BLOCKS if tiling.on_gpu else _IN_REGISTERS)
    yield Division(
        "space", tiles, depth, "blocks" if tiling.on_gpu else "threads", "tile", remarks=remarks
    )

    deep = [*tiling.stragglers, *(update.statement for update in tiling.hoisted)]
    scalar = tuple(
        f"{each.name} has no free updates, so it runs point by point, in loops of its own"
        for each in tiling.stragglers
    )
    if others := ", ".join(each.name for each in statements if each not in deep):
        scalar += (f"each point runs its operations of {others} in source order",)
    if tiling.on_gpu:
        if ordered:
            steps = {s: (total(progress(s, a, 1) for a in ordered),) for s in statements}
            remarks = free(lambda p: union(p.coarsest_first[1:]), _IN_GROUPS)
            yield Division("time", steps, depth := depth + 1, "barriers", "step", remarks=remarks)
        axes = [axis for axis in (0, 1) if axis not in ordered[:1]]
        points = {s: tuple(progress(s, axis, 1) for axis in axes) for s in statements}
        yield Division("space", points, depth + 1, "threads", "point", remarks=scalar)
        return
    inner = (
        ("strip", 0, shape.strip, free(lambda p: p.strip, _FREE.format("strip"))),
        ("row", 0, 1, free(lambda p: p.row, _FREE.format("row"))),
        ("run", 1, shape.run, free(lambda p: p.run, _AFTER_RUN)),
        ("point", 1, 1, free(lambda p: p.point, _AT_POINT) + scalar),
    )
    for at, (name, axis, size, remarks) in enumerate(inner, depth + 1):
        functions = {each: (progress(each, axis, size),) for each in statements}
        kind: model.Kind = "time" if tiling.ordered[axis] else "space"
        yield Division(kind, functions, at, _IN_TURN[kind], name, remarks=remarks)
