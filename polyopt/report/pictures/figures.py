"""Choosing what to draw: the busiest statement, at each level of its hierarchy."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from polyopt.nest.affine import Affine, Quotient, affine, total
from polyopt.nest.analysis.statements import Statement
from polyopt.partitions.hardware.splitting import SplitArchitecture
from polyopt.partitions.lattice import Partition, topology
from polyopt.partitions.lattice.communication import ProducerConsumerSet, producer_consumer_sets
from polyopt.partitions.lattice.operations import Functions
from polyopt.partitions.plan import geometry
from polyopt.partitions.plan.plans import Plan, Region, Step
from polyopt.partitions.plan.spacetime import runs, spacetime
from polyopt.partitions.plan.tiling import RUN, STRIP, TILE_X, TILE_Y, Hoisted, Tiling, X, Y, Z
from polyopt.report import naming, wording
from polyopt.report.hierarchy import divisions, is_tiled, upright
from polyopt.report.pictures.hasse import Node, hasse_diagram
from polyopt.report.pictures.iterations import Solid, apart, in_order
from polyopt.report.pictures.processors import processor_picture
from polyopt.report.pictures.sample import Sample, sample
from polyopt.report.pictures.svg import DISTINCT, Key, Picture, code
from polyopt.report.traffic import hoisted, home
from polyopt.report.untiled import untiled

SMALL_TILE = 4
# The sizes at which the operations, and the processors, are drawn.
_EXTENT, _TILED_EXTENT = 11, 5 * SMALL_TILE - 1
_LINE_EXTENT, _ARRAY_EXTENT = 10, 7
_MOST_PANELS = 9
_MOST_READS = 6
_PHASES = (
    ("free for the tile", DISTINCT[2]),
    ("free for the strip", DISTINCT[5]),
    ("free for the row", DISTINCT[1]),
    ("after a run", DISTINCT[3]),
    ("before its point", DISTINCT[4]),
    ("not hoisted", (154, 163, 178)),
)


@dataclass(frozen=True)
class Figures:
    setting: str
    levels: tuple[Picture, ...]
    lattice: Picture
    processors: Picture | None
    split: Picture | None


def wants_small_tiles(plan: Plan) -> bool:
    """Whether the pictures need another plan: which updates are free depends on the tiles' size."""
    focus = _busiest(plan)
    return focus is not None and isinstance(home(plan.regions[focus[0]], focus[1])[0], Tiling)


def draw(
    plan: Plan,
    small: Plan | None,
    architectures: Sequence[SplitArchitecture],
    sizes: Mapping[str, int],
) -> Figures | None:
    """`small` is the plan with small tiles. The caller must hold isl."""
    replanned = small is not None and wants_small_tiles(small)
    plan = small if small and replanned else plan
    if (focus := _busiest(plan)) is None:
        return None
    index, statement = focus
    region = plan.regions[index]
    tiled = is_tiled(region.step)
    drawn = sample(statement, _TILED_EXTENT if tiled else _EXTENT, sizes)
    if drawn is None:
        return None
    setting = f"{drawn.setting}, one {'cube' if len(drawn.loops) == 3 else 'square'} per operation"
    if replanned:
        setting += f", planned again with `tile={SMALL_TILE}` so that the tiles can be seen"
    elif tiled:
        setting += f", with tiles cut down to {SMALL_TILE} wide so that they can be seen"
    step, _ = home(region, statement)
    update = hoisted(step, statement)
    tiling = (step, update) if isinstance(step, Tiling) and update and replanned else None
    every = producer_consumer_sets(region.step.statements)
    sets = [each for each in every if each.consumer[0] is statement][:_MOST_READS]
    hierarchy = untiled(region.step)
    return Figures(
        f"{setting}.",
        tuple(itertools.islice(_levels(region, drawn, tiling), _MOST_PANELS)),
        _lattice(statement, sets, hierarchy, _axes(*tiling) if tiling else ()),
        _processors(region, hierarchy, statement, sets, sizes),
        _split(architectures[-1], sizes) if architectures else None,
    )


def _busiest(plan: Plan) -> tuple[int, Statement] | None:
    found = [(at, s) for at, each in enumerate(plan.regions) for s in each.step.statements]
    return max(
        (pair for pair in found if pair[1].loops),
        key=lambda pair: geometry.operations(pair[1]) * len(pair[1].references),
        default=None,
    )


def _axes(tiling: Tiling, update: Hoisted) -> tuple[Affine, ...]:
    return (*map(upright, tiling.points[update.statement]), update.z)


def _shrunk(function: Affine) -> Affine:
    """The same function of small tiles. Planning again might choose another hierarchy."""
    terms = (
        atom.dividend // min(atom.divisor, SMALL_TILE) * c
        if isinstance(atom, Quotient)
        else Affine(((atom, c),))
        for atom, c in function.terms
    )
    return total(terms) + function.constant


def _named(functions: Sequence[Affine], statement: Statement) -> str:
    return wording.partition({statement.name: naming.functions_text(functions, statement)})


def _levels(
    region: Region, drawn: Sample, tiling: tuple[Tiling, Hoisted] | None
) -> Iterator[Picture]:
    statement = drawn.statement
    axes = _axes(*tiling) if tiling else tuple(map(affine, drawn.loops))
    solid = Solid(drawn.values(axes), naming.functions_text(axes, statement))
    paths: list[tuple[int, ...]] = [()] * len(drawn.operations)
    for level in divisions(region.step):
        functions = [_shrunk(each) for each in level.functions.get(statement, ())]
        cells = drawn.values(functions)
        outer, paths = paths, [path + cell for path, cell in zip(paths, cells, strict=True)]
        if len(set(paths)) > len(set(outer)):
            caption = f"`{_named(functions, statement)}`"
            title = f"{level.name}s" if level.name else level.runs_on
            svg = solid.draw((in_order if level.kind == "time" else apart)(cells), title)
            yield Picture(title, svg, caption, kind=level.kind)
    if tiling and len(set(phases := _phases(drawn, *tiling))) > 1:
        svg = solid.draw([_PHASES[at][1] for at in phases], "When each update runs")
        legend = (Key(code(_PHASES[at][1]), "", _PHASES[at][0]) for at in sorted(set(phases)))
        yield Picture("When each update runs", svg, legend=tuple(legend))


def _phases(drawn: Sample, tiling: Tiling, update: Hoisted) -> list[int]:
    x, y = tiling.points[update.statement]
    shape, phases = tiling.shape, update.phases
    values = {X: x, Y: y, Z: update.z, TILE_X: x // shape.rows, TILE_Y: y // shape.columns}
    members = [
        drawn.among(phase.without([STRIP, RUN]).substitute(values))
        for phase in (phases.tile, phases.strip, phases.row, phases.run, phases.point)
    ]
    return [(*inside, True).index(True) for inside in zip(*members, strict=True)]


def _lattice(
    statement: Statement,
    sets: Sequence[ProducerConsumerSet],
    hierarchy: Step,
    axes: Sequence[Affine],
) -> Picture:
    nodes: dict[Partition, Node] = {}

    def add(functions: Sequence[Affine], role: str, style: str = "") -> None:
        if all(function.is_linear for function in functions):
            partition = Partition.over(statement.variables, functions)
            node = nodes.setdefault(partition, Node(_named(functions, statement)))
            node.roles.append(role)
            node.style = node.style or style

    add([], "one cell")
    add([affine(name) for name in statement.variables], "one operation")
    for run in () if axes else runs(hierarchy, statement):
        add([level.functions[statement] for level in run], run[0].kind, run[0].kind)
    for axis, role in zip(axes, ("tile rows", "tile columns", "reduction axis"), strict=False):
        add([axis], role, "time" if axis is axes[-1] else "space")
    for each in sets:
        text = naming.reference_text(*each.consumer)
        whole = each.data_access_partition(topology.participants(each))
        shared, subscripts = topology.restricted(whole, statement), each.consumer[1].subscripts
        add(list(shared), f"Q {text}", "channel")
        if subscripts and Partition.over(statement.variables, subscripts) != shared:
            add(subscripts, text)
    caption = (
        f"Partitions of {statement.name}, with coarser ones above. A reference marks the cells "
        "that touch one element, and Q the data-access partition of that read with the writes."
    )
    return Picture("The lattice", hasse_diagram(nodes), caption)


def _processors(
    region: Region,
    hierarchy: Step,
    statement: Statement,
    sets: Sequence[ProducerConsumerSet],
    sizes: Mapping[str, int],
) -> Picture | None:
    step, outer = home(region, statement)
    if isinstance(step, Tiling):
        return _tiles(step, [level.functions for level in outer], statement, sets, sizes)
    first = next((run for run in runs(hierarchy, statement) if run[0].kind == "space"), [])
    space = [level.functions[statement] for level in first[:2]]
    drawn = sample(statement, _ARRAY_EXTENT if len(space) > 1 else _LINE_EXTENT, sizes)
    if not space or drawn is None:
        return None
    reads = dict(_links(s, [], spacetime(s, hierarchy)["space"][0][:2]) for s in sets)
    caption = f"The communication partitions of {statement.name}'s channels, over the whole run."
    return processor_picture("Processing elements", caption, drawn, space, reads)


def _tiles(
    tiling: Tiling,
    outer: Sequence[Functions],
    statement: Statement,
    sets: Sequence[ProducerConsumerSet],
    sizes: Mapping[str, int],
) -> Picture | None:
    """Points stand for tiles here, so the writes are left out: an offset would join them all."""
    if (drawn := sample(statement, _ARRAY_EXTENT, sizes)) is None:
        return None
    axes = [upright(axis) for axis in tiling.points[statement]]
    space = [{statement: axis} for axis in axes]
    reads = dict(_links(replace(each, producers=()), outer, space) for each in sets)
    caption = "One box for each tile. A link joins those that read the same elements."
    return processor_picture("Tiles and channels", caption, drawn, axes, reads, "tile")


def _links(
    channel: ProducerConsumerSet, within: Sequence[Functions], space: Sequence[Functions]
) -> tuple[str, Partition]:
    found = topology.communication(channel, "space", (1, 1), within, space)
    reader, _ = channel.consumer
    return naming.reference_text(*channel.consumer), topology.restricted(found.partition, reader)


def _split(architecture: SplitArchitecture, sizes: Mapping[str, int]) -> Picture | None:
    statement = architecture.updates[0]
    if (drawn := sample(statement, _ARRAY_EXTENT, sizes)) is None:
        return None
    reads = {
        naming.access_text(each.set.consumer[1].access, statement.variables): topology.restricted(
            each.partition, statement
        )
        for each in architecture.traffic
        if each.set.consumer[0] is statement
    }
    space = [function[statement] for function in architecture.space]
    caption = "One processor for each point of the table, with the channels of the reversed half."
    return processor_picture("The processor array", caption, drawn, space, reads, "processor")
