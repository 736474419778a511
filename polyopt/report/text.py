"""A report as plain text for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from polyopt.report import model, wording
from polyopt.report.hardware import phrases
from polyopt.report.hardware.sketch import sketch
from polyopt.report.model.hardware import Hardware
from polyopt.report.tables import LONGEST_LIST, WIDTH, sectioned, table, wrapped

_SUMMARY_LINES = 10


def to_text(report: model.Explanation) -> str:
    sections: list[tuple[str, Iterable[str]]] = [
        ("Source", _source(report)),
        ("Factored", (report.factored or "").splitlines()),
        ("Statements", _statements(report)),
        ("Dependences", _dependences(report)),
        (
            "Loops as written",
            [*table(wording.loops(report)), *[wording.PROVISO] * bool(report.loops)],
        ),
    ]
    regions = wording.planned_regions(report)
    for region in regions:
        of = f" for {wording.region(region)}" if len(regions) > 1 else ""
        levels = [each for each in report.hierarchy if each.region == region.index]
        sections.append((f"Hierarchy{of}: {region.layout}", _levels(levels)))
        if wording.is_minor(region) and region is not regions[0]:
            continue
        alternating = _levels(region.alternating)
        sections += [
            (f"Channels{of}", _channels(report, region)),
            (f"Interconnect{of}", _elements(report.interconnect, region)),
            (f"Memory{of}", _elements(report.memory, region)),
            (f"Layouts considered{of}", _candidates(region)),
            (f"De Smet's alternating hierarchy{of}, which the tiles replace", alternating),
        ]
    sections += (
        (f"Planned by itself{wording.at_lines(each.lines)}: {each.layout}", _levels(each.hierarchy))
        for each in report.inner_plans
    )
    scratch = [(each.name, each.dtype, wording.size(each.bytes)) for each in report.scratch]
    sections += [
        ("Scratch arrays", table(scratch)),
        ("Alternative architectures", _architectures(report)),
        ("Hardware", _hardware(report.hardware) if report.hardware else ()),
        ("The nest that runs", report.python.splitlines()),
    ]
    return sectioned("\n".join([*_summary(report), "", *_heading(report)]), sections)


def _summary(report: model.Explanation) -> list[str]:
    """A row is cut short if it would leave a later one no line."""
    lines, rows = [f"Summary of {report.name}"], wording.summary(report)
    for at, (label, text) in enumerate(rows, 1):
        room = _SUMMARY_LINES - len(lines) - (len(rows) - at)
        wrapper = textwrap.TextWrapper(WIDTH, f"  {label:7}", " " * 9, max_lines=room)
        lines += wrapper.wrap(text)
    return lines


def _heading(report: model.Explanation) -> Iterator[str]:
    yield from wrapped("", report.signature, "    ")
    rows = [("layout", f"{report.layout}, for {report.cpu} ({wording.width(report)})")]
    if report.sizes:
        rows.append(("sizes", wording.sizes(report)))
    if report.operations and report.traffic:
        rows.append(("operations", wording.count(report.operations)))
        rows.append(("traffic", wording.size(report.traffic)))
    rows += (("note", notice) for notice in report.notices)
    yield from (f"  {line}" for line in table(rows))


def _source(report: model.Explanation) -> Iterator[str]:
    def names(line: int) -> str:
        return " ".join(each.name for each in report.statements if each.line == line)

    labels = [names(line.number) for line in report.source]
    width, digits = max(map(len, labels)), len(str(report.source[-1].number))
    for label, line in zip(labels, report.source, strict=True):
        yield f"{label:{width}} {line.number:{digits}}  {line.text}".rstrip()


def _statements(report: model.Explanation) -> Iterator[str]:
    rows = []
    for each in report.statements:
        loops = f"({', '.join(each.loops)})"
        rows.append((each.name, loops, f"operations: {wording.count(each.operations)}"))
        if each.reduction:
            rows.append(("", "", wording.reduction(each.reduction)))
    return table(rows)


def _dependences(report: model.Explanation) -> Iterator[str]:
    def named(use: model.Use) -> str:
        return f"{use.statement} {use.text}" if len(report.statements) > 1 else use.text

    rows, previous = [], None
    for each in report.dependences[:LONGEST_LIST]:
        group = (each.kind, named(each.source))
        start = ("", "") if group == previous else group
        rows.append((*start, f"-> {named(each.sink)}", wording.distance(each)))
        previous = group
    yield from table(rows)
    yield from _more(report.dependences)
    if report.statements and not rows:
        yield "none"


def _levels(levels: Sequence[model.Level]) -> Iterator[str]:
    everyone = {statement for level in levels for statement in level.partition}
    for level in levels:
        margin = "  " * level.depth
        name = f"{level.name}s, " if level.name else ""
        among = "" if level.partition.keys() == everyone else f" of {' '.join(level.partition)}"
        cells = wording.partition(level.partition)
        yield f"{margin}{level.kind} {cells}{among}: {name}{level.runs_on}"
        for note in wording.level_notes(level):
            yield from wrapped(f"{margin}  | ", note, f"{margin}  |   ")


def _channels(report: model.Explanation, region: model.Region) -> Iterator[str]:
    channels = [each for each in report.channels if each.region == region.index]
    if channels and region.alternating:
        yield "In these partitions and the topologies, a whole tile counts as one point."
    for each in channels[:LONGEST_LIST]:
        writes = ", ".join(dict.fromkeys(write.text for write in each.writes))
        source = f"written as {writes}" if writes else "only read"
        yield f"{each.read} in {each.statement}, {source}"
        rows = [("data access", wording.partition(each.data_access_partition))]
        for kind in dict.fromkeys(found.kind for found in each.communication):
            regular = (
                f"({found.level[0]}, {found.level[1]}) {wording.partition(found.partition)}"
                for found in each.communication
                if found.kind == kind and found.regular
            )
            rows.append((f"regular in {kind}", "; ".join(regular) or "nowhere"))
        rows.append(("layout", f"{each.storage}: {each.layout}" if each.storage else each.layout))
        if each.bytes:
            rows.append(("size", wording.size(each.bytes)))
        rows.append(("traffic", wording.size(each.traffic)))
        yield from (f"  {line}" for line in table(rows))
    yield from _more(channels)


def _elements(elements: Sequence[model.Element], region: model.Region) -> Iterator[str]:
    def reads(element: model.Element) -> str:
        statement = f"{element.statement} " if len(region.statements) > 1 else ""
        return statement + ", ".join(element.reads)

    own = [each for each in elements if each.region == region.index]
    yield from table([(reads(each), each.meaning) for each in own[:LONGEST_LIST]])
    yield from _more(own)


def _candidates(region: model.Region) -> Iterator[str]:
    rows = []
    for each in region.candidates:
        rows.append((each.layout, each.verdict))
        if each.cycles is not None and each.traffic:
            cycles = f"{wording.number(each.cycles)} cycles"
            rows.append(("", f"{cycles}; moves {wording.size(each.traffic)}"))
    return table(rows)


def _architectures(report: model.Explanation) -> Iterator[str]:
    for each in report.architectures:
        yield from wrapped("", wording.architecture(each), "  ")
        rows = [
            ("time", f"J({', '.join(each.time)})"),
            ("space", f"J({', '.join(each.space)})"),
            ("steps", wording.count(each.steps)),
            ("processors", wording.count(each.processors)),
            *((link.read, wording.link(link)) for link in each.links),
        ]
        yield from (f"  {line}" for line in table(rows))


def _hardware(hardware: Hardware) -> Iterator[str]:
    if hardware.refusal:
        yield from wrapped("none: ", hardware.refusal, "  ")
        return
    rows: list[tuple[str, ...]] = [("", "time", "space", *phrases.FIGURES)]
    for each in hardware.candidates:
        name = f"{'*' if each.default else ' '} {each.origin}"
        rows.append((name, *map(phrases.functions, (each.time, each.space)), *phrases.costs(each)))
    if sum(max(map(len, column)) + 2 for column in zip(*rows, strict=True)) > WIDTH:
        rows = list(zip(*rows, strict=True))  # then a column for each candidate is narrower
    yield from table(rows)
    for each in hardware.candidates:
        if each.obstacle:
            which = f"{each.origin} at time {phrases.functions(each.time)}"
            yield from wrapped("", f"{which} cannot be built: {each.obstacle}", "  ")
    sequel = " Its operands:" if hardware.operands else ""
    yield f"* is the default, which `emit --to verilog` builds.{sequel}"
    rows = [
        ("" if at else phrases.operand(each, hardware), phrases.supply(supply))
        for each in hardware.operands[:LONGEST_LIST]
        for at, supply in enumerate(each.supplies)
    ]
    yield from (f"  {line}" for line in table(rows))
    yield from _more(hardware.operands)
    if drawing := sketch(hardware):
        yield from ("", *drawing, "")
        yield from table([(f"[{name}]", meaning) for name, meaning in phrases.kinds(hardware)])


def _more(items: Sequence[object]) -> Iterator[str]:
    if len(items) > LONGEST_LIST:
        yield f"... and {len(items) - LONGEST_LIST} more, which the JSON and the HTML list"
