"""`explain` and `emit` for a nest that runs as bit streams, which need the arguments' values."""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.api.arguments import Argument
from polyopt.api.calls.outcomes import call_values
from polyopt.base.errors import InputError
from polyopt.base.machine import Machine
from polyopt.dataflow.bits.printer import graph_text
from polyopt.dataflow.graph import Graph
from polyopt.nest.ir import Nest
from polyopt.partitions.parabix.planner import StreamPlan
from polyopt.passes import nests as passes
from polyopt.passes.graphs import kernels_text
from polyopt.report.parabix import StreamReport, describe


def explain(
    nest: Nest, arguments: Sequence[Argument], machine: Machine, notices: Sequence[str]
) -> StreamReport:
    return StreamReport(describe(*_planned(nest, arguments, machine), machine, notices))


def emit(nest: Nest, arguments: Sequence[Argument], machine: Machine, to: str) -> str:
    if to == "c":
        raise InputError("the parabix target has no C form; choose 'pablo', 'llvm' or 'asm'")
    _, graph, _ = _planned(nest, arguments, machine)
    return graph_text(graph) if to == "pablo" else kernels_text(graph, machine, to)


def _planned(
    nest: Nest, arguments: Sequence[Argument], machine: Machine
) -> tuple[StreamPlan, Graph, dict[str, int]]:
    sizes, arrays = call_values(nest, [x.given if x.view is None else x.view for x in arguments])
    plan, graph, _ = passes.stream_graph(nest, sizes, arrays, machine)
    return plan, graph, sizes
