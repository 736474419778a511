"""The compiler, as the ordered list of its passes."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from polyopt.base.errors import AssumptionError, InternalError, ScheduleError
from polyopt.base.machine import Machine
from polyopt.base.options import Options
from polyopt.codegen import low
from polyopt.codegen.c.regions import Excerpt, replaced_text
from polyopt.codegen.c.standalone import standalone_text
from polyopt.codegen.gpu.compile import compile_kernels
from polyopt.codegen.gpu.hosting import host_source, listing
from polyopt.codegen.gpu.launches import Launches, lower_launches
from polyopt.codegen.gpu.shapes import lone_loops
from polyopt.codegen.llvm.compile import assembly_text, compile_function, llvm_text
from polyopt.codegen.lower.function import lower
from polyopt.codegen.parabix.nest import nest_graph
from polyopt.codegen.realise.regions import realise
from polyopt.codegen.verilog.bench import Sample
from polyopt.codegen.verilog.file import verilog_text
from polyopt.dataflow.graph import Graph
from polyopt.nest import walk
from polyopt.nest.affine import TRUE
from polyopt.nest.analysis import bounds
from polyopt.nest.analysis.counting import count
from polyopt.nest.analysis.dependences import Computation, analyse
from polyopt.nest.analysis.origins import with_origins
from polyopt.nest.analysis.statements import extract, sink_conditions
from polyopt.nest.analysis.verifier import verify
from polyopt.nest.interrupts import interruptible
from polyopt.nest.ir import Nest, Role
from polyopt.nest.points import BudgetError, budget
from polyopt.nest.rewrites.dead_stores import without_dead_fills
from polyopt.nest.rewrites.partial_results import with_partial_results
from polyopt.nest.rewrites.temporaries import substitute_temporaries
from polyopt.nest.storage import Storage
from polyopt.partitions.hardware.candidates import Candidate, candidates
from polyopt.partitions.hardware.limits import require_buildable
from polyopt.partitions.parabix.arithmetic import Array
from polyopt.partitions.parabix.lines import Misfit
from polyopt.partitions.parabix.planner import StreamPlan, plan_streams
from polyopt.partitions.parabix.wiring import Wiring
from polyopt.partitions.plan.checker import check
from polyopt.partitions.plan.plans import Plan, Snapshot
from polyopt.partitions.plan.tile_sizes import tile_sizes
from polyopt.partitions.planner import make_plan
from polyopt.passes.compiled import Compiled, CompiledPipeline, Streamed
from polyopt.passes.graphs import compile_graph
from polyopt.runtime.gpu.nests import NestProgram
from polyopt.runtime.jit.loading import Binary

# In steps of isl. Each stage that runs out leaves the nest correct, but less optimised.
BOUNDS_BUDGET = 1_000_000
DEPENDENCE_BUDGET = 1_500_000
PLANNING_BUDGET = 12_000_000

_FAILED = "a bug in polyopt keeps `{}` from being optimised, so it runs as written: {}"
_OVER_BUDGET = "the analysis of `{}` ran past its budget, so it runs in source order"
_ONE_THREAD = "in `{}`, the loop on line {} runs on one thread of the GPU; `explain` says why"
_EMITTERS = {"llvm": llvm_text, "asm": assembly_text}


@dataclass(frozen=True)
class Scheduled:
    """A nest that is ready to lower. If `checked`, it tests each subscript as it goes.

    `stages` are the nests that it came from, each under the name of the pass that made it.
    """

    nest: Nest
    preconditions: tuple[bounds.Precondition, ...]
    checked: bool
    plan: Plan | None = None
    channels: tuple[Storage, ...] = ()
    notices: tuple[str, ...] = ()
    stages: tuple[Snapshot, ...] = ()


@interruptible
def schedule(nest: Nest, options: Options, machine: Machine, careful: bool = False) -> Scheduled:
    """The careful variant assumes nothing about its arguments, and runs as written."""
    over_budget = (_OVER_BUDGET.format(nest.name),)
    try:
        with budget(BOUNDS_BUDGET):
            faults = tuple(bounds.certain_faults(nest))
            if careful:
                return Scheduled(nest, faults, checked=True)
            preconditions = (*faults, *bounds.assumptions(nest))
    except BudgetError:
        _refuse_if_imposed(options)
        return Scheduled(bounds.with_dry_run(nest), (), checked=True, notices=over_budget)

    nest = with_origins(bounds.without_assumed_checks(nest))
    plain = Scheduled(nest, preconditions, checked=False, stages=(("bounds", nest),))
    try:
        with budget(DEPENDENCE_BUDGET):
            computation, stages = _computation(nest, options)
        start = replace(plain, stages=plain.stages + stages)
        try:
            return _planned(start, computation, options, machine, PLANNING_BUDGET)
        except BudgetError:
            _refuse_if_imposed(options)
            as_written = replace(options, layout="source", tile=None)
            scheduled = _planned(start, computation, as_written, machine, DEPENDENCE_BUDGET)
            return replace(scheduled, notices=over_budget)
    except BudgetError:
        _refuse_if_imposed(options)
        return replace(plain, notices=over_budget)
    except InternalError as error:
        if os.environ.get("POLYOPT_STRICT"):
            raise
        return replace(plain, notices=(_FAILED.format(nest.name, error),))


def _computation(nest: Nest, options: Options) -> tuple[Computation, tuple[Snapshot, ...]]:
    """The statements and dependences, after the rewrites that always pay."""
    nest = substitute_temporaries(nest)
    computation = analyse(nest, options.reassociate)
    stages = [("temporaries", nest), ("sinking conditions", computation.nest)]
    if options.layout != "source":
        computation = without_dead_fills(computation)
        stages.append(("dead fills", computation.nest))
    if options.layout == "auto" and options.time is None and options.space is None:
        computation = with_partial_results(computation, lone=True)
        stages.append(("partial results", computation.nest))
    return computation, tuple(stages)


def _planned(
    start: Scheduled, computation: Computation, options: Options, machine: Machine, steps: int
) -> Scheduled:
    with budget(steps):
        plan = make_plan(computation, options, machine)
        check(plan)
        realised, channels = realise(plan, machine)
        verify(start.nest, plan.computation.nest, realised)
    stages = (*start.stages, *plan.rewrites, ("realisation", realised))
    notices = _unmet(plan, options)
    return Scheduled(realised, start.preconditions, False, plan, channels, notices, stages)


def _unmet(plan: Plan, options: Options) -> tuple[str, ...]:
    """Notices of what the options ask for and the plan lacks."""
    name = plan.computation.nest.name
    if options.layout == "blocked" and plan.layout != "blocked":
        return (f"the blocked layout does not apply to `{name}`, which uses `{plan.layout}`",)
    if options.tile and options.layout == "auto" and plan.layout != "blocked":
        return (f"the plan for `{name}` has no tiles, so `tile` has no effect",)
    return ()


def _refuse_if_imposed(options: Options) -> None:
    if options.time is not None or options.space is not None:
        raise ScheduleError(
            "the analysis ran past its budget, so `time` and `space` cannot be checked"
        )


def _lower(scheduled: Scheduled, options: Options, machine: Machine, careful: bool) -> low.Function:
    return lower(
        scheduled.nest,
        scheduled.preconditions,
        machine,
        checked=scheduled.checked,
        disjoint=not careful,
        fuse=options.reassociate,
    )


def _serial_on_gpu(nest: Nest) -> tuple[str, ...]:
    """One thread of a GPU is far slower than a CPU's."""
    lines = [loop.span.line for loop in lone_loops(nest.body) if loop.span][:1]
    return tuple(_ONE_THREAD.format(nest.name, line) for line in lines)


def _launches(scheduled: Scheduled, options: Options) -> Launches:
    return lower_launches(
        scheduled.nest, scheduled.preconditions, checked=scheduled.checked, fuse=options.reassociate
    )


def compile_nest(nest: Nest, options: Options, machine: Machine, careful: bool) -> Compiled:
    if options.target == "parabix":
        return _streamed(nest, options)
    scheduled = schedule(nest, options, machine, careful)
    binary: Binary | NestProgram
    notices = scheduled.notices
    if machine.is_gpu:
        launches = _launches(scheduled, options)
        notices += () if careful else _serial_on_gpu(scheduled.nest)
        binary = NestProgram(
            compile_kernels(launches.kernels, options.target), *host_source(launches)
        )
    else:
        binary = compile_function(_lower(scheduled, options, machine, careful), machine)
    local_arrays = (v for v in scheduled.nest.variables if v.role is Role.LOCAL and v.shape)
    return Compiled(
        nest=replace(nest, body=()),
        binary=binary,
        written=_written_arguments(nest),
        layout=scheduled.plan.layout if scheduled.plan else "source",
        notices=notices,
        storage=(*map(Storage.of, local_arrays), *scheduled.channels),
        tile=tile_sizes(scheduled.plan) if scheduled.plan else None,
    )


def stream_notices(options: Options) -> tuple[str, ...]:
    if options.time is not None or options.space is not None:
        raise ScheduleError(
            "the parabix target chooses its own axis, and takes no `time` or `space`"
        )
    is_idle = options.layout != "auto" or options.tile
    return ("`layout` and `tile` have no effect on the parabix target",) if is_idle else ()


@interruptible
def _streamed(nest: Nest, options: Options) -> Compiled:
    """All that can be done before the arguments' values are known."""
    try:
        with budget(BOUNDS_BUDGET):
            checks = (*bounds.certain_faults(nest), *bounds.assumptions(nest))
    except BudgetError:
        message = f"the analysis of the bounds of `{nest.name}` ran past its budget"
        raise ScheduleError(message, nest.span, 'Use target="cpu" for this nest.') from None
    return Compiled(
        nest=replace(nest, body=()),
        binary=Streamed(nest, tuple((each.violated, each.fault, each.values) for each in checks)),
        written=_written_arguments(nest),
        layout="parabix",
        notices=stream_notices(options),
        storage=(),
        tile=None,
    )


def _written_arguments(nest: Nest) -> frozenset[str]:
    return frozenset(v.name for v in walk.written(nest.body) if v.role is Role.ARGUMENT)


def stream_graph(
    nest: Nest, sizes: Mapping[str, int], values: Mapping[str, Array], machine: Machine
) -> tuple[StreamPlan, Graph, Wiring]:
    try:
        plan = plan_streams(bounds.without_assumed_checks(nest), sizes, values)
        return plan, *nest_graph(plan, machine)
    except Misfit as misfit:
        raise ScheduleError(misfit.message, misfit.span, misfit.hint) from None


def compile_pipeline(
    nest: Nest, sizes: Mapping[str, int], values: Mapping[str, Array], machine: Machine
) -> CompiledPipeline:
    plan, graph, wiring = stream_graph(nest, sizes, values, machine)
    return CompiledPipeline(plan.streaming.specialisation, wiring, compile_graph(graph, machine))


def emit(nest: Nest, options: Options, machine: Machine, to: str) -> str:
    if machine.is_gpu:
        return listing(_launches(schedule(nest, options, machine), options), to)
    function = _lower(schedule(nest, options, machine), options, machine, careful=False)
    if to == "c":
        careful = _lower(schedule(nest, options, machine, True), options, machine, careful=True)
        return standalone_text(nest, function, careful, machine)
    return _EMITTERS[to](function, machine)


@interruptible
def hardware(nest: Nest, sizes: Mapping[str, int], options: Options) -> list[Candidate]:
    """The architectures for these sizes, the default first. At least that one can be built."""
    require_buildable(nest)
    try:
        with budget(PLANNING_BUDGET):
            _require_in_bounds(nest, sizes)
            nest = substitute_temporaries(bounds.without_assumed_checks(nest))
            found = candidates(analyse(nest, reassociate=True), sizes, options)
    except BudgetError:
        raise ScheduleError(f"the analysis of `{nest.name}` ran past its budget") from None
    if found[0].obstacle:
        message = f"`{nest.name}` cannot be built at these sizes: {found[0].obstacle}"
        raise ScheduleError(message, hint="Give smaller sizes, or another `time` and `space`.")
    return found


def _require_in_bounds(nest: Nest, sizes: Mapping[str, int]) -> None:
    for each in (*bounds.certain_faults(nest), *bounds.assumptions(nest)):
        if each.violated.substitute(sizes) != TRUE:
            continue
        if each.fault.error is AssumptionError:
            message = "at these sizes only the data keep some subscript or value in range"
            raise ScheduleError(f"{message}, which hardware cannot rely on", nest.span)
        raise each.fault.exception(*(value.evaluate(sizes) for value in each.values))


@interruptible
def emit_verilog(candidate: Candidate, samples: Sequence[Sample]) -> str:
    with budget():
        return verilog_text(candidate, samples)


def emit_in_place(
    excerpts: Sequence[Excerpt], macros: Collection[str], options: Options, machine: Machine
) -> str:
    """The C file that the excerpts are from, with each of them replaced."""
    functions = [
        _lower(schedule(each.nest, options, machine), options, machine, careful=False)
        for each in excerpts
    ]
    with budget():
        return replaced_text(list(zip(excerpts, functions, strict=True)), macros, machine)


def touched_shapes(nest: Nest, sizes: Mapping[str, int]) -> dict[str, tuple[int | None, ...]]:
    with budget():
        return bounds.touched_shapes(nest, sizes)


def count_updates(nest: Nest, sizes: Mapping[str, int]) -> int:
    """How often the busiest statement runs."""
    with budget():
        statements = extract(sink_conditions(nest.body), {}, reassociate=True)
        depth = max((len(each.loops) for each in statements), default=0)
        deepest = (each for each in statements if len(each.loops) == depth)
        return max((count(s.domain, s.variables, sizes).at(sizes) for s in deepest), default=0)
