"""Plans a call without compiling it, and reports on the plan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from polyopt.api.arguments import Argument, entangled, size_values
from polyopt.api.dispatch import Dispatcher
from polyopt.api.tools import samples, survey
from polyopt.api.tools.explain.hardware import applies, hardware_report
from polyopt.api.tools.explain.parabix import parabix_report
from polyopt.base.errors import InputError, ScheduleError
from polyopt.base.turns import COMPILER
from polyopt.nest import points
from polyopt.nest.ir import SIZE_LIMIT, Nest, Role, extent_name
from polyopt.partitions.hardware.splitting import SplitArchitecture, split_architectures
from polyopt.partitions.plan.plans import Plan
from polyopt.passes import cpu, gpu
from polyopt.passes.nests import FALLBACKS, schedule
from polyopt.report.amounts import Counter
from polyopt.report.describe import Subject, describe
from polyopt.report.loops import with_loops
from polyopt.report.pictures.figures import SMALL_TILE, Figures, draw, wants_small_tiles
from polyopt.report.report import Report
from polyopt.report.summary import summarise, unplanned
from polyopt.report.summary.rewrites import Planner

_OVERLAP = "these arguments overlap in memory, so the nest runs as written, on one thread"
_TUNED = "tuning chose `tile={}` in place of the model's sizes"
_IN_ORDER = "`reassociate=False` keeps float sums and products in source order"
_HARDWARE_ONLY = "`time` and `space` apply only to the hardware, because in software: {}"


def explain(dispatcher: Dispatcher, values: Sequence[object]) -> Report:
    """The report on a call with these arguments."""
    arguments = dispatcher.describe(values)
    nest = dispatcher.nest(arguments)
    names = survey.written_names(nest)
    written = [at for at, each in enumerate(nest.arguments) if each.name in names]
    overlap = bool(entangled(arguments, written))
    if dispatcher.is_parabix():
        return parabix_report(dispatcher, nest, arguments, [_OVERLAP] * overlap)
    return _report(
        dispatcher, arguments, nest, size_values(nest.arguments, arguments), careful=overlap
    )


def explain_types(dispatcher: Dispatcher, given: Mapping[str, object]) -> Report:
    """The report for as much as is given. No array is made, so the sizes may be of any size."""
    if dispatcher.is_parabix():  # but a bit program depends on the values
        return explain(dispatcher, samples.stand_ins(dispatcher, given))
    arguments = dispatcher.describe(samples.stand_ins(dispatcher, given))
    nest = dispatcher.nest(arguments)
    sizes = size_values(nest.arguments, arguments)
    any_extent, mentioned = given.get(samples.ANY_EXTENT), survey.mentioned_names(nest)
    # C's arrays get their axes at the call, so even one that is given has only a stand-in here.
    typed = {name for name, each in dispatcher.program.source.declarations().items() if each.scalar}
    for variable, (own, parameter) in zip(
        nest.arguments, dispatcher.parameters.items(), strict=False
    ):
        value = given.get(own, parameter.default)
        if variable.role is Role.SIZE and not isinstance(value, int | np.integer):
            del sizes[variable.name]
        elif value is parameter.empty or isinstance(value, samples.Random) or own in typed:
            shape = (isinstance(value, samples.Random) and value.shape) or ()
            for axis in range(len(variable.shape)):
                del sizes[name := extent_name(variable.name, axis)]
                otherwise = any_extent if name in mentioned else None
                if isinstance(extent := shape[axis] if axis < len(shape) else otherwise, int):
                    sizes[name] = extent
    return _report(dispatcher, arguments, nest, sizes, careful=False)


def _report(
    dispatcher: Dispatcher,
    arguments: Sequence[Argument],
    nest: Nest,
    known: Mapping[str, int],
    careful: bool,
) -> Report:
    options = dispatcher.options_for(arguments)
    backend = (gpu.backend if dispatcher.on_gpu else cpu.backend)(dispatcher.target.machine)
    mentioned = survey.mentioned_names(nest)
    sizes = {name: size for name, size in known.items() if name in mentioned}
    for name, size in sizes.items():
        if abs(size) >= SIZE_LIMIT:
            raise InputError(f"{name} is too large: sizes must be below {SIZE_LIMIT:,}")
    nest = replace(nest, sizes=dispatcher.sizes(arguments, known))
    has_hardware, objection = applies(nest, known), None
    with COMPILER:
        try:
            scheduled = schedule(nest, options, backend, careful)
        except ScheduleError as error:
            if not has_hardware or not options.imposes_partition:
                raise
            # They may name the loops of a split nest, which only the hardware has.
            objection, options = error, replace(options, time=None, space=None)
            scheduled = schedule(nest, options, backend, careful)
        plan, notices = scheduled.plan, scheduled.notices
        if objection:
            notices += (_HARDWARE_ONLY.format(objection.message),)
        notices += (_OVERLAP,) * careful + (_IN_ORDER,) * (not options.reassociate)
        if options.tile and not dispatcher.options.tile and not careful:
            notices += (_TUNED.format(list(options.tile)),)
        arrays = _architectures(plan) if plan else ()
        subject = Subject(
            nest, scheduled.nest, plan, scheduled.channels, arrays, backend.model, sizes, notices
        )
        subject = replace(
            subject, factored=dict(scheduled.stages).get("factoring"), inner_plans=scheduled.regions
        )
        counter = Counter(known)
        with points.budget():
            explanation = describe(subject, counter)
        if plan and not careful:
            explanation = with_loops(explanation, nest, plan.computation)
        planner = Planner(nest, options, backend.model, lambda n, o: schedule(n, o, backend).plan)
        summary = (
            summarise(plan, scheduled.nest, planner, counter, scheduled.regions)
            if plan
            else unplanned(careful)
        )
        explanation = replace(explanation, summary=summary)
        if has_hardware:
            hardware = hardware_report(dispatcher, nest, known, explanation.operations, careful)
            if objection and hardware.refusal:
                hint = objection.hint
                if hardware.refusal != objection.message:
                    hint = f"{hint or ''}\nNor is there hardware: {hardware.refusal}.".lstrip()
                raise ScheduleError(objection.message, objection.span, hint)
            explanation = replace(explanation, hardware=hardware)

    def figures() -> Figures | None:
        if plan is None:
            return None
        with COMPILER:
            small = None
            if wants_small_tiles(plan):
                steered = replace(options, layout=plan.layout, tile=(SMALL_TILE,))
                small = schedule(nest, steered, backend).plan
            with points.budget():
                return draw(plan, small, arrays, sizes)

    return Report(explanation, figures)


def _architectures(plan: Plan) -> tuple[SplitArchitecture, ...]:
    try:
        with points.budget(FALLBACKS["planning"].budget):
            return split_architectures(plan.computation)
    except points.BudgetError:
        return ()
