"""The report on a nest that runs as bit streams."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from polyopt.base.machine import Machine
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.printer import graph_text
from polyopt.dataflow.graph import Graph
from polyopt.nest.ir import Role
from polyopt.partitions.parabix.planner import ParabixPlan
from polyopt.partitions.parabix.terms import Kind
from polyopt.report import html
from polyopt.report.plain import to_plain
from polyopt.report.report import Report
from polyopt.report.tables import table

_LISTED_DISTANCES = 4
_SHOWN_LINES = 60


@dataclass(frozen=True)
class Choice:
    partition: str
    source: str
    chosen: bool
    verdict: str


@dataclass(frozen=True)
class Distances:
    """How far back along the stream a read lies, over all its unrolled copies."""

    access: str
    line: int
    distances: tuple[int, ...]


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    becomes: str


@dataclass(frozen=True)
class Streams:
    name: str
    target: str
    axis: str
    cpu: str
    block_bits: int
    sizes: Mapping[str, int]  # those that the program is compiled for
    values: tuple[str, ...]  # likewise
    operations: Mapping[str, int]
    notices: tuple[str, ...]
    candidates: tuple[Choice, ...]
    reads: tuple[Distances, ...]
    tables: tuple[Table, ...]
    pablo: str


def describe(
    plan: ParabixPlan,
    graph: Graph,
    sizes: Mapping[str, int],
    machine: Machine,
    notices: Sequence[str],
) -> Streams:
    fits = "every read is at the same or an earlier position"
    programs = [each.body for each in graph.kernels if isinstance(each.body, ir.Program)]
    nodes = [type(each.node) for program in programs for each in program.expressions()]
    reads: dict[tuple[int, int, str], set[int]] = {}
    for origin, distances in plan.equations.distances.items():
        reads.setdefault((origin.span.line, origin.span.start, origin.text), set()).update(
            distances
        )
    kind = plan.streaming.specialisation
    return Streams(
        name=plan.nest.name,
        target="parabix",
        axis=plan.candidates[0].partition,
        cpu=machine.cpu,
        block_bits=8 * machine.vector_bytes,
        sizes={name: sizes[name] for name in kind.sizes},
        values=kind.values,
        operations={
            "logic": nodes.count(ir.Logic) + nodes.count(ir.Not),
            "Advance": nodes.count(ir.Advance),
            "MatchStar": nodes.count(ir.MatchStar),
            "while": nodes.count(ir.While),
        },
        notices=tuple(notices),
        candidates=tuple(Choice(p, s, why is None, why or fits) for p, s, why in plan.candidates),
        reads=tuple(Distances(k[2], k[0], tuple(sorted(x))) for k, x in sorted(reads.items())),
        tables=_tables(plan),
        pablo=graph_text(graph),
    )


def _tables(plan: ParabixPlan) -> tuple[Table, ...]:
    longest = {line.row: 0 for line in plan.unrolled.lines}
    for line in plan.unrolled.lines:
        for read in (each.data for each in line.leaves() if each.kind is Kind.COMPUTED):
            longest[read.row] = max(longest.get(read.row, 0), plan.axis.distance(line, read))
    tables = []
    for variable in plan.nest.arguments + plan.nest.variables:
        if not (rows := [row for row in longest if row.variable == variable]):
            continue
        if variable.role is not Role.LOCAL and rows[0].direction:
            rows = [row for row in rows if row.writers]
            becomes = "stored, as the caller sees it"
        elif most := max(longest[row] for row in rows):
            becomes = f"contracted to carries of at most {most} bit{'s' * (most > 1)}"
        else:
            becomes = "contracted to registers"
        tables.append(Table(variable.name, len(rows), becomes))
    return tuple(tables)


class StreamReport(Report):
    def __init__(self, streams: Streams) -> None:
        self._streams = streams

    def to_dict(self) -> dict[str, Any]:
        return to_plain(self._streams)

    def to_html(self) -> str:
        return self._html("page.html")

    def _repr_html_(self) -> str:
        return self._html("streams.html")

    def __str__(self) -> str:
        report = self._streams
        program = report.pablo.splitlines()
        if (more := len(program) - _SHOWN_LINES) > 0:
            program[_SHOWN_LINES:] = [f"... {more:,} more lines, which `emit --to pablo` prints"]
        facts = [*self._facts(), *(("note", each) for each in report.notices)]
        sections = [(report.name, table(facts))]
        sections += [(title, table(rows)) for title, rows in self._sections() if rows[1:]]
        sections.append(("The bit program", iter(program)))
        bodies = ((title, textwrap.indent("\n".join(lines), "  ")) for title, lines in sections)
        return "\n\n".join(f"{title}\n{body}" for title, body in bodies)

    __repr__ = __str__

    def __reduce__(self) -> tuple[object, ...]:
        return StreamReport, (self._streams,)

    def _html(self, template: str) -> str:
        page = html.environment().get_template(template)
        parts = {"facts": self._facts(), "sections": self._sections()}
        return page.render(parts, report=self._streams, body="streams.html")

    def _facts(self) -> list[tuple[str, str]]:
        report = self._streams
        sizes = (x for x in report.sizes.items() if x[0].partition(".")[0] not in report.values)
        fixed = [f"{name} = {size}" for name, size in sizes]
        fixed += [f"the values of {', '.join(report.values)}"] * bool(report.values)
        counts = ", ".join(f"{n:,} {name}" for name, n in report.operations.items() if n)
        return [
            ("target", f"parabix, for {report.cpu} ({report.block_bits}-bit blocks)"),
            ("stream axis", report.axis),
            ("compiled for", "; ".join(fixed) or "any arguments of these types"),
            ("operations", counts or "none"),
        ]

    def _sections(self) -> list[tuple[str, list[tuple[str, ...]]]]:
        report = self._streams
        axes = (
            (x.partition, x.source, f"{'chosen' if x.chosen else 'lost'}: {x.verdict}")
            for x in report.candidates
        )
        reads = ((f"`{x.access}`", str(x.line), _listed(x.distances)) for x in report.reads)
        tables = ((f"`{x.name}`", str(x.rows), x.becomes) for x in report.tables)
        return [
            ("Stream axis", [("partition", "from", "verdict"), *axes]),
            ("Reads", [("access", "line", "positions back"), *reads]),
            ("Tables", [("name", "streams", "becomes"), *tables]),
        ]


def _listed(distances: Sequence[int]) -> str:
    if len(distances) > _LISTED_DISTANCES:
        return f"{distances[0]} to {distances[-1]}"
    return ", ".join(map(str, distances))
