"""A nest as bit streams: its bounds at once, and its graph when the arguments' values are known."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from polyopt.base.errors import ScheduleError
from polyopt.base.machine import Machine
from polyopt.base.options import Options
from polyopt.codegen.parabix.nest import nest_graph
from polyopt.dataflow.bits.printer import graph_text
from polyopt.dataflow.graph import Graph
from polyopt.nest import walk
from polyopt.nest.analysis import bounds
from polyopt.nest.interrupts import interruptible
from polyopt.nest.ir import Nest
from polyopt.nest.points import BudgetError, budget
from polyopt.nest.results import require_whole_results
from polyopt.partitions.parabix.arithmetic import Array
from polyopt.partitions.parabix.lines import Misfit
from polyopt.partitions.parabix.planner import ParabixPlan, plan_parabix
from polyopt.partitions.parabix.wiring import Wiring
from polyopt.passes.compiled import Compiled
from polyopt.passes.compiled_parabix import CompiledPipeline, ParabixNest
from polyopt.passes.graphs import compile_graph, kernels_text
from polyopt.passes.nests import FALLBACKS, with_checks_at_entry


def notices(options: Options) -> tuple[str, ...]:
    if options.imposes_partition:
        raise ScheduleError(
            "the parabix target chooses its own axis, and takes no `time` or `space`"
        )
    is_idle = options.layout != "auto" or options.tile
    return ("`layout` and `tile` have no effect on the parabix target",) if is_idle else ()


@interruptible
def compile_nest(nest: Nest, options: Options) -> Compiled[ParabixNest]:
    """All that can be done before the arguments' values are known."""
    require_whole_results(nest, "the parabix target")
    try:
        with budget(FALLBACKS["bounds"].budget):
            _, checks = with_checks_at_entry(nest)
    except BudgetError:
        message = f"the analysis of the bounds of `{nest.name}` ran past its budget"
        raise ScheduleError(message, nest.span, 'Use target="cpu" for this nest.') from None
    return Compiled(
        nest=replace(nest, body=()),
        code=ParabixNest(nest, tuple((each.violated, each.fault, each.values) for each in checks)),
        written=walk.written_arguments(nest),
        layout="parabix",
        notices=notices(options),
    )


def planned(
    nest: Nest, sizes: Mapping[str, int], values: Mapping[str, Array], machine: Machine
) -> tuple[ParabixPlan, Graph, Wiring]:
    with budget():
        nest, _ = with_checks_at_entry(nest)
    try:
        plan = plan_parabix(bounds.without_assumed_checks(nest), sizes, values)
        return plan, *nest_graph(plan, machine)
    except Misfit as misfit:
        raise ScheduleError(misfit.message, misfit.span, misfit.hint) from None


def compile_pipeline(
    nest: Nest, sizes: Mapping[str, int], values: Mapping[str, Array], machine: Machine
) -> CompiledPipeline:
    plan, graph, wiring = planned(nest, sizes, values, machine)
    return CompiledPipeline(plan.streaming.specialisation, wiring, compile_graph(graph, machine))


def emit(
    nest: Nest, sizes: Mapping[str, int], values: Mapping[str, Array], machine: Machine, to: str
) -> str:
    _, graph, _ = planned(nest, sizes, values, machine)
    return graph_text(graph) if to == "pablo" else kernels_text(graph, machine, to)
