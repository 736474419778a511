"""The passes that turn a nest into a faster one, in order, and what runs when one takes too long.

The file of each target takes it from there.
"""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from polyopt.base.errors import InternalError, ScheduleError
from polyopt.base.options import LAYOUTS, Options
from polyopt.codegen.realise.regions import TilingWriter, realise
from polyopt.nest import walk
from polyopt.nest.analysis import bounds
from polyopt.nest.analysis.dependences import Computation, analyse
from polyopt.nest.analysis.origins import with_origins
from polyopt.nest.analysis.verifier import verify
from polyopt.nest.interrupts import interruptible
from polyopt.nest.ir import Nest, Role
from polyopt.nest.points import BudgetError, budget
from polyopt.nest.rewrites.borders import with_borders
from polyopt.nest.rewrites.constants import with_constants, without_lone_turns
from polyopt.nest.rewrites.dead_stores import without_dead_fills
from polyopt.nest.rewrites.expectations import for_variant, has_expectations, with_expectations
from polyopt.nest.rewrites.partial_results import with_partial_results
from polyopt.nest.rewrites.temporaries import substitute_temporaries
from polyopt.nest.storage import Storage
from polyopt.partitions.cost.model import Model
from polyopt.partitions.factoring.rewrite import with_factored_sums
from polyopt.partitions.plan.checker import check
from polyopt.partitions.plan.plans import Plan, Snapshot
from polyopt.partitions.plan.tile_sizes import tile_sizes
from polyopt.partitions.planner import make_plan
from polyopt.passes.compiled import Code, Compiled
from polyopt.passes.narrow_tables import with_narrow_tables
from polyopt.passes.regions import with_regions, with_regions_apart


class Backend(NamedTuple):
    """All that these passes need of a target."""

    model: Model
    write_tiling: TilingWriter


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
    regions: tuple[Plan, ...] = ()  # those of the loops that `plan` takes for one statement

    @property
    def main_plan(self) -> Plan | None:
        """The one with the most elaborate layout."""
        plans = filter(None, (self.plan, *self.regions))
        return max(plans, key=lambda each: LAYOUTS.index(each.layout), default=None)

    def compiled(self, source: Nest, code: Code) -> Compiled[Code]:
        local_arrays = (v for v in self.nest.variables if v.role is Role.LOCAL and v.shape)
        local_arrays = (v for v in local_arrays if not v.resized)
        plan = self.main_plan
        return Compiled(
            nest=replace(source, body=()),
            code=code,
            written=walk.written_arguments(source),
            layout=plan.layout if plan else "source",
            notices=self.notices,
            storage=(*map(Storage.of, local_arrays), *self.channels),
            tile=tile_sizes(plan) if plan else None,
        )


@dataclass
class _Work:
    """What the passes hand on. `ready` is the best nest so far that is right to run."""

    options: Options
    backend: Backend
    ready: Scheduled
    nest: Nest
    stages: tuple[Snapshot, ...] = ()
    is_region: bool = False
    computation: Computation = field(init=False)
    plan: Plan = field(init=False)
    channels: tuple[Storage, ...] = field(init=False)


# Gives the next nest, if it makes one.
_Pass = Callable[[_Work], Nest | None]
_Passes = Sequence[tuple[str, _Pass]]


def _expectations(work: _Work) -> Nest:
    nest, tests = with_expectations(work.nest)
    work.ready = Scheduled(nest, tests, checked=True)
    return nest


def _borders(work: _Work) -> Nest:
    nest, tests = with_borders(work.nest)
    work.ready = replace(work.ready, preconditions=work.ready.preconditions + tests)
    return nest


def _find_faults(work: _Work) -> None:
    preconditions = (*work.ready.preconditions, *bounds.certain_faults(work.nest))
    work.ready = replace(work.ready, preconditions=preconditions)


def _narrow_tables(work: _Work) -> Nest:
    nest, tests = with_narrow_tables(work.nest)
    work.ready = replace(work.ready, preconditions=work.ready.preconditions + tests)
    return nest


def _assume_bounds(work: _Work) -> Nest:
    preconditions = (*work.ready.preconditions, *bounds.assumptions(work.nest))
    nest = bounds.without_assumed_checks(work.nest)
    nest, tests = with_constants(
        nest if work.options.imposes_partition else without_lone_turns(nest)
    )
    nest = with_regions_apart(nest) if _has_regions(work) else nest
    nest, preconditions = with_origins(nest), preconditions + tests
    work.ready = Scheduled(nest, preconditions, checked=False, stages=(("bounds", nest),))
    return nest


def _dry_run(work: _Work) -> None:
    work.ready = replace(work.ready, nest=bounds.with_dry_run(work.nest))


def _temporaries(work: _Work) -> Nest:
    return substitute_temporaries(work.nest)


def _dependences(work: _Work) -> Nest:
    work.computation = analyse(work.nest, work.options.reassociate)
    return work.computation.nest


def _dead_fills(work: _Work) -> Nest:
    if work.options.layout != "source":
        work.computation = without_dead_fills(work.computation)
    return work.computation.nest


def _factoring(work: _Work) -> Nest:
    is_free = work.options.layout != "source" and not work.options.imposes_partition
    if is_free and not work.backend.model.machine.is_gpu:
        work.computation = with_factored_sums(work.computation)
    return work.computation.nest


def _partial_results(work: _Work) -> Nest:
    if work.options.layout == "auto" and not work.options.imposes_partition:
        work.computation = with_partial_results(work.computation, lone=True)
    return work.computation.nest


def _source_layout(work: _Work) -> None:
    work.options = replace(work.options, layout="source", tile=None)


def _plan(work: _Work) -> None:
    work.plan = make_plan(work.computation, work.options, work.backend.model, not work.is_region)
    work.stages += work.plan.rewrites


def _check(work: _Work) -> None:
    check(work.plan)


def _realise(work: _Work) -> Nest:
    model, write_tiling = work.backend
    nest, work.channels = realise(work.plan, model.machine, write_tiling)
    return nest


def _verify(work: _Work) -> None:
    before, notices = work.ready, _unmet(work.plan, work.options)
    verify(before.nest, work.plan.computation.nest, work.nest)
    work.ready = Scheduled(
        work.nest, before.preconditions, False, work.plan, work.channels, notices, work.stages
    )


def _has_regions(work: _Work) -> bool:
    is_gpu = work.backend.model.machine.is_gpu
    return not (is_gpu or work.nest.sizes.small or work.options.imposes_partition)


def _regions(work: _Work) -> None:
    if not _has_regions(work):
        return
    late: list[str] = []

    def plainly(nest: Nest) -> Nest:
        own = _region(work, nest, Options(layout="source", reassociate=work.options.reassociate))
        _apply([*PASSES["dependences"], *PASSES["planning"]], own)
        return own.ready.nest

    def freely(nest: Nest) -> tuple[Nest, Plan] | None:
        phases = {name: PASSES[name] for name in ("dependences", "planning")}
        done, notices = _through(phases, _region(work, nest, work.options))
        late.extend(notices)
        return (done.nest, done.plan) if done.plan else None

    nest, plans = with_regions(work.nest, work.plan, plainly, freely)
    if nest is not work.nest:
        stages = (*work.stages, ("regions", nest))
        ready = replace(work.ready, nest=nest, stages=stages, regions=plans)
        notices = late[:1] or _unmet(ready.main_plan or work.plan, work.options)
        work.ready = replace(ready, notices=tuple(notices))


def _region(outer: _Work, nest: Nest, options: Options) -> _Work:
    nest = with_origins(nest)
    return _Work(options, outer.backend, Scheduled(nest, (), checked=False), nest, is_region=True)


# In order, by phase. The passes of a phase share its budget.
PASSES: dict[str, _Passes] = {
    "expectations": [("expectations", _expectations)],
    "bounds": [
        ("borders", _borders),
        ("certain faults", _find_faults),
        ("narrow tables", _narrow_tables),
        ("bounds", _assume_bounds),
    ],
    "dependences": [
        ("temporaries", _temporaries),
        ("dependences", _dependences),
        ("dead fills", _dead_fills),
        ("partial results", _partial_results),
    ],
    "planning": [
        ("factoring", _factoring),
        ("planning", _plan),
        ("checking", _check),
        ("realisation", _realise),
        ("verification", _verify),
    ],
    "regions": [("regions", _regions)],
}

_CAREFUL: dict[str, _Passes] = {"bounds": [("certain faults", _find_faults)]}


class Fallback(NamedTuple):
    """When a phase runs past its `budget` of isl's steps, `instead` replaces it and all later ones.

    If that fails too, or there is none, the nest runs as the phases before left it ready.
    """

    budget: int
    instead: _Passes = ()
    own_budget: int = 0
    notice: str = "the analysis of `{}` ran past its budget, so it runs in source order"


FALLBACKS = {
    "expectations": Fallback(3_000_000),
    "bounds": Fallback(1_000_000, [("dry run", _dry_run)]),
    "dependences": Fallback(1_500_000),
    "planning": Fallback(
        16_000_000, [("source layout", _source_layout), *PASSES["planning"]], own_budget=1_500_000
    ),
    "regions": Fallback(
        3_000_000, notice="the analysis of `{}` ran past its budget, so some loops lack lanes"
    ),
}
_FAILED = "a bug in polyopt keeps `{}` from being optimised, so it runs as written: {}"


@interruptible
def schedule(nest: Nest, options: Options, backend: Backend, careful: bool = False) -> Scheduled:
    """The careful variant assumes nothing about its arguments, so it has one pass at most."""
    nest = for_variant(nest, apart=not careful)
    if careful and has_expectations(nest):  # their general forms are too much for isl
        return Scheduled(nest, (), checked=True)
    if nest.sizes.small:
        options = replace(options, layout="source")
    work = _Work(options, backend, Scheduled(nest, (), checked=True), nest)
    try:
        done, notices = _through(_CAREFUL if careful else PASSES, work)
    except InternalError as error:
        if work.ready.checked or os.environ.get("POLYOPT_STRICT"):
            raise
        return replace(work.ready, notices=(_FAILED.format(nest.name, error),))
    return replace(done, notices=notices or done.notices)


def _through(phases: Mapping[str, _Passes], work: _Work) -> tuple[Scheduled, tuple[str, ...]]:
    """Gives a notice too if a budget runs out. The work is left as the last whole phase left it."""
    for phase, passes in phases.items():
        fallback = FALLBACKS[phase]
        if (done := _run(passes, work, fallback.budget)) is None:
            _refuse_if_imposed(work.options)
            done = _run(fallback.instead, work, fallback.own_budget) or work
            return done.ready, (fallback.notice.format(work.nest.name),)
        vars(work).update(vars(done))
    return work.ready, ()


def with_checks_at_entry(nest: Nest) -> tuple[Nest, tuple[bounds.Precondition, ...]]:
    """Stage 2, for a target that plans by itself."""
    nest, expected = with_expectations(for_variant(nest, apart=True))
    nest, tests = with_borders(nest)
    return nest, (*expected, *tests, *bounds.certain_faults(nest), *bounds.assumptions(nest))


def _run(passes: _Passes, start: _Work, steps: int) -> _Work | None:
    """None if the steps run out."""
    work = copy.copy(start)
    try:
        with budget(steps):
            _apply(passes, work)
    except BudgetError:
        return None
    return work


def _apply(passes: _Passes, work: _Work) -> None:
    for name, run in passes:
        if (nest := run(work)) is not None and nest is not work.nest:
            work.nest, work.stages = nest, (*work.stages, (name, nest))


def _unmet(plan: Plan, options: Options) -> tuple[str, ...]:
    """Notices of what the options ask for and the plan lacks."""
    name = plan.computation.nest.name
    if options.layout == "blocked" and plan.layout != "blocked":
        return (f"the blocked layout does not apply to `{name}`, which uses `{plan.layout}`",)
    # One `tile` serves all sizes, though only some of them may want tiles.
    is_general = not plan.computation.nest.sizes.typical
    if is_general and options.tile and options.layout == "auto" and plan.layout != "blocked":
        return (f"the plan for `{name}` has no tiles, so `tile` has no effect",)
    return ()


def _refuse_if_imposed(options: Options) -> None:
    if options.imposes_partition:
        raise ScheduleError(
            "the analysis ran past its budget, so `time` and `space` cannot be checked"
        )
