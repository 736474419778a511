"""The processor arrays that a nest admits once its reductions are split."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from polyopt.nest.analysis.counting import Count
from polyopt.partitions.hardware.splitting import SplitArchitecture
from polyopt.report import model, naming
from polyopt.report.amounts import Quantity

# The counts are formulas for sizes that are not tiny.
_SMALLEST_SIZE = 16


def describe_architectures(
    found: Sequence[SplitArchitecture], sizes: Mapping[str, int]
) -> tuple[model.Architecture, ...]:
    def amount(count: Count) -> model.Amount:
        names = map(str, count.formula.free_symbols)
        known = all(sizes.get(name, 0) >= _SMALLEST_SIZE for name in names)
        return Quantity(count, count.at(sizes) if known else None).amount

    return tuple(
        model.Architecture(
            tuple(crossing.statement.name for crossing in each.crossings),
            naming.condition_text(each.condition, each.crossings[0].statement.variables),
            each.is_systolic,
            naming.functions_text([each.time[each.updates[0]]], each.updates[0]),
            naming.functions_text([f[each.updates[0]] for f in each.space], each.updates[0]),
            amount(each.steps),
            amount(each.processors),
            tuple(dict.fromkeys(_links(each))),
        )
        for each in found
    )


def _links(architecture: SplitArchitecture) -> Iterator[model.Link]:
    for link in architecture.links:
        read = naming.access_text(link.read.access, link.statement.variables)
        yield model.Link(read, link.hop, link.delay)
