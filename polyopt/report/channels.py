"""The part of a report that is about data: the channels, their arrays, and the topologies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from polyopt.nest import walk
from polyopt.nest.analysis.statements import Reference, Statement, Use
from polyopt.nest.storage import Storage
from polyopt.partitions.lattice import topology
from polyopt.partitions.lattice.communication import ProducerConsumerSet, producer_consumer_sets
from polyopt.partitions.plan.plans import CopiedChannel, Plan, Region, descend
from polyopt.partitions.plan.registers import RegisterTile
from polyopt.partitions.plan.spacetime import spacetime
from polyopt.partitions.plan.strides import Stride
from polyopt.partitions.plan.tiling import PackedChannel, Tiling, X, Y, Z
from polyopt.report import model, naming, wording
from polyopt.report.amounts import Counter
from polyopt.report.traffic import hoisted, home, innermost_stride, traffic
from polyopt.report.untiled import untiled

# Regularity takes several isl queries for each set, so only a region's busiest sets get it.
MOST_ANALYSED = 24

_IN_PLACE = {
    Stride.NONE: "in place, fixed in the innermost loop",
    Stride.UNIT: "in place, unit stride",
    Stride.LARGE: "in place, strided",
    Stride.UNKNOWN: "in place, at data-dependent subscripts",
}

Arrays = Mapping[CopiedChannel | PackedChannel | str, Storage]


def arrays_of(plan: Plan, storage: Sequence[Storage]) -> Arrays:
    """The arrays by name, and by channel: those were allocated in the plan's order."""
    copies = (each for each in storage if ".channel" in each.name)
    panels = (each for each in storage if each.panels)
    steps = [step for region in plan.regions for step, _ in descend(region.step)]
    packed = (each for step in steps if isinstance(step, Tiling) for each in step.channels)
    copied = (each for region in plan.regions for each in region.channels)
    named = ((each.name, each) for each in storage)
    return dict([*zip(copied, copies, strict=False), *zip(packed, panels, strict=False), *named])


@dataclass(frozen=True)
class RegionChannels:
    channels: tuple[model.Channel, ...]
    interconnect: tuple[model.Element, ...]
    memory: tuple[model.Element, ...]


def describe_channels(
    region: Region, index: int, arrays: Arrays, counter: Counter
) -> RegionChannels:
    hierarchy = untiled(region.step)
    statements = sorted(region.step.statements, key=lambda statement: statement.position)
    sets = producer_consumer_sets([each for each in statements if each.loops])
    found = {
        each: topology.communications(each, spacetime(each, hierarchy))
        for each in sets[:MOST_ANALYSED]
    }

    def channel(each: ProducerConsumerSet) -> model.Channel:
        statement, reference = each.consumer
        read = naming.use(statement, reference)
        layout, storage = _layout(region, statement, reference, arrays)
        size = counter.storage(storage) if storage else None
        if size is None and reference.subscripts is not None:
            elements = counter.values(reference.subscripts, reference.points, statement.variables)
            size = elements.times(each.array.type.size)
        return model.Channel(
            each.array.name,
            read.text,
            statement.name,
            read.line,
            index,
            tuple(dict.fromkeys(naming.use(*producer) for producer in each.producers)),
            naming.cells(each.data_access_partition(topology.participants(each))),
            tuple(map(_communication, found.get(each, ()))),
            layout,
            naming.identifier(storage.name) if storage else None,
            size.amount if size else None,
            traffic(region, each.consumer, counter).estimate,
        )

    def elements(kind: model.Kind) -> tuple[model.Element, ...]:
        return tuple(_element(each, index) for each in topology.topology(found, kind))

    return RegionChannels(tuple(map(channel, sets)), elements("space"), elements("time"))


def _communication(found: topology.Communication) -> model.Communication:
    within, partition = naming.cells(found.within), naming.cells(found.partition)
    return model.Communication(found.kind, found.level, within, partition, found.regular)


def _element(element: topology.Element, region: int) -> model.Element:
    reader = element.sets[0].consumer[0]
    within = {reader.name: naming.functions_text(element.within, reader)}
    partition = {reader.name: naming.functions_text(element.partition, reader)}
    outer = f"within a cell of `{wording.partition(within)}`, " if element.within.rank else ""
    own = f"`{wording.partition(partition)}`"
    if element.kind == "time":
        meaning = f"{outer}only one cell of {own} is live at a time"
        meaning = meaning if element.level else "one memory, live throughout"
    elif element.private:
        meaning = f"{outer}it stays on one processing element"
    else:
        meaning = f"{outer}one link for each cell of {own}"
        meaning = meaning if element.level else "one link among all processing elements"
    reads = tuple(naming.reference_text(*each.consumer) for each in element.sets)
    return model.Element(region, reader.name, reads, element.level, within, partition, meaning)


def _layout(
    region: Region, statement: Statement, reference: Reference, arrays: Arrays
) -> tuple[str, Storage | None]:
    for channel in region.channels:
        if (statement, reference) in channel.reads and reference.subscripts:
            place = naming.functions_text(channel.place(reference.subscripts), statement)
            return f"a copy indexed `[{', '.join(place)}]`, unit stride", arrays.get(channel)
    for folded in region.contractions:
        if folded.array == reference.variable and reference.subscripts:
            place = naming.functions_text(folded.coordinates(reference.subscripts), statement)
            layout = f"indexed `[{', '.join(place)}]` and contracted to {folded.period} lines"
            return layout, arrays.get(folded.array.name)
    if reference.variable in region.folded:
        return "a copy for each thread or lane", arrays.get(reference.variable.name)
    step, levels = home(region, statement)
    if isinstance(step, Tiling):
        return _tiled_layout(step, statement, reference, arrays)
    if isinstance(step, RegisterTile):
        if reference.writes:
            return f"accumulated in registers, {step.rows.size} x {step.columns.size} at once", None
        return (
            "in place, " + ("as vectors" if reference in step.vectors else "broadcast"),
            None,
        )
    if any((statement, reference) in level.accumulated for level in levels):
        return "accumulated in registers", None
    return _IN_PLACE[innermost_stride(region, statement, reference)], None


def _tiled_layout(
    tiling: Tiling, statement: Statement, reference: Reference, arrays: Arrays
) -> tuple[str, Storage | None]:
    if (update := hoisted(tiling, statement)) is None:
        return "in place, point by point", None
    if reference.use is Use.UPDATE:
        return f"a {tiling.shape.rows} x {tiling.shape.columns} accumulator for each tile", None
    access = walk.substitute_expression(reference.access, update.loop_values)
    for operand in update.operands:
        if access not in walk.subexpressions(operand.value):
            continue
        if operand.channel is None or operand.place is None:
            return "gathered once for each tile", None
        axes = {**tiling.coordinates(statement), Z: update.z}
        place = (value.substitute(axes) for value in operand.place)
        rows, columns = naming.functions_text(place, statement)
        how = "loaded as vectors" if Y in operand.axes else "broadcast"
        how = "staged in shared memory" if tiling.on_gpu else how
        layout = f"packed as `[{rows}, {columns}]` in panels {tiling.shape.columns} wide, {how}"
        return layout, arrays.get(tiling.channels[operand.channel])
    varies = walk.names(access) & {X, Y}
    return "in place" if varies else "in place, broadcast", None
