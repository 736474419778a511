"""Building the model of the hardware section from the candidates' designs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from polyopt.nest.analysis.statements import Statement
from polyopt.nest.printer import expression_text
from polyopt.partitions.hardware.candidates import Candidate
from polyopt.partitions.hardware.design import Design
from polyopt.partitions.hardware.routing import Formula, Route, Source
from polyopt.partitions.hardware.signals import Signal
from polyopt.partitions.hardware.taps import Keeping, Tap
from polyopt.partitions.hardware.trace import NO_VERSION, Word
from polyopt.report import naming
from polyopt.report.model import hardware

_WAYS: dict[Keeping, hardware.Way] = {
    Keeping.DELAYED: "delay",
    Keeping.HELD: "register",
    Keeping.ROW_END: "row_end",
    Keeping.ROW: "memory",
}


def describe_hardware(candidates: Sequence[Candidate]) -> hardware.Hardware:
    """The first candidate is the default, and has a design."""
    default, design = candidates[0], candidates[0].design
    assert design is not None
    placement = design.placement
    runs: list[tuple[Statement, ...]] = [()] * len(placement.elements)
    for statement, placed in placement.statements.items():
        for element in np.unique(placed.elements).tolist():
            runs[element] += (statement,)
    kinds = list(dict.fromkeys(runs))
    busiest = max(
        placement.statements.items(),
        key=lambda pair: (pair[0] is default.leader, pair[1].instances.count),
    )[1]
    main = placement.elements[busiest.elements[0]].array
    operands = (
        hardware.Operand(operand.statement.name, _text(operand), _supplies(design, route))
        for operand, route in design.routes.items()
    )
    return hardware.Hardware(
        candidates=tuple(_candidate(each, each is default) for each in candidates),
        operands=tuple(each for each in operands if each.supplies),
        kinds=tuple(map(_kind, kinds)),
        elements=tuple(
            hardware.Element(
                0 if array == main else array + (array < main), place, kinds.index(own)
            )
            for (array, place), own in zip(placement.elements, runs, strict=True)
        ),
    )


def _candidate(candidate: Candidate, is_default: bool) -> hardware.Candidate:
    time = naming.functions_text(candidate.time, candidate.leader)
    space = naming.functions_text(candidate.space, candidate.leader)
    outline = hardware.Candidate(candidate.origin, time, space, is_default, candidate.obstacle)
    if (design := candidate.design) is None:
        return outline
    return replace(
        outline,
        elements=len(design.placement.elements),
        links=len(design.links),
        longest_link=design.longest_link,
        memory_bits=design.memory_bits,
        cycles=design.placement.clock.cycles,
        systolic=design.is_systolic,
    )


def _kind(statements: Sequence[Statement]) -> hardware.Kind:
    lines = sorted({each.span.line for each in statements if each.span})
    return hardware.Kind(tuple(each.name for each in statements), tuple(lines))


def _text(signal: Signal) -> str:
    return naming.access_text(signal.access, signal.statement.variables)


def _supplies(design: Design, route: Route) -> tuple[hardware.Supply, ...]:
    versions = design.trace.versions[route.operand]
    elements = design.placement.statements[route.operand.statement].elements
    found: dict[hardware.Supply, list[tuple[int, int]]] = defaultdict(list)
    for number, (_, source) in enumerate(route.rules):
        served = (route.chosen == number) & (versions != NO_VERSION)
        targets = elements[served].tolist()
        origins = _origins(design, route.operand, source, targets, versions[served].tolist())
        for (supply, origin), target in zip(origins, targets, strict=True):
            found[supply].append((origin, target))
    supplies = (
        replace(supply, operations=len(routes), routes=tuple(sorted(set(routes))))
        for supply, routes in found.items()
    )
    return tuple(sorted(supplies, key=lambda each: -each.operations))


def _origins(
    design: Design, operand: Signal, source: Source, targets: list[int], versions: list[int]
) -> Iterator[tuple[hardware.Supply, int]]:
    """For each operation, how its operand arrives and from which element."""
    if isinstance(source, Tap):
        signal, keeping, amount = source.store
        value = f"the result {_text(signal)}" if signal.is_result else _text(signal)
        if signal.statement is not operand.statement:
            value += f" of {signal.statement.name}"
        delay = amount if keeping is Keeping.DELAYED else None
        supply = hardware.Supply(
            _WAYS[keeping], 0, (), None if signal is operand else value, source.hop, delay
        )
        yield from ((supply, at) for at in design.holders.behind(source.hop)[targets].tolist())
    elif isinstance(source, Formula):
        supply = hardware.Supply("formula", 0, (), expression_text(source.value))
        yield from ((supply, at) for at in targets)
    else:
        for target, version in zip(targets, versions, strict=True):
            if maker := design.maker(version):
                yield hardware.Supply("queue", 0, ()), maker[1]
            else:
                is_given = isinstance(design.trace.origin(version), Word)
                yield hardware.Supply("input" if is_given else "constant", 0, ()), target
