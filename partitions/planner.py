"""Choosing a plan: each outermost loop in the layout asked for, or in the cheapest."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace

from polyopt.base.errors import AssumptionError
from polyopt.base.options import LAYOUTS, Options
from polyopt.base.sizes import TINY
from polyopt.nest import walk
from polyopt.nest.analysis.dependences import Computation, Kind, crossing
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Checked
from polyopt.nest.rewrites.expansion import expand
from polyopt.nest.rewrites.partial_results import with_partial_results
from polyopt.nest.rewrites.privatisation import with_private_arrays
from polyopt.nest.rewrites.rolling import with_tables
from polyopt.nest.rewrites.windows.search import with_windows
from polyopt.partitions.cost.model import Model
from polyopt.partitions.cost.overlooked import overlooked_cycles
from polyopt.partitions.cost.scratch import added_bytes, allowance, region_bytes
from polyopt.partitions.layouts.batches import abreast
from polyopt.partitions.layouts.channels import choose_channels
from polyopt.partitions.layouts.folding import fold, proposals
from polyopt.partitions.layouts.hierarchy import alternating, as_written
from polyopt.partitions.layouts.imposed import impose
from polyopt.partitions.layouts.mapping import map_to_machine
from polyopt.partitions.layouts.pivots import split_at_pivots
from polyopt.partitions.layouts.problems import problems_of
from polyopt.partitions.layouts.products.search import blocked
from polyopt.partitions.layouts.tensors import is_contraction
from polyopt.partitions.layouts.tiled import BandTiler
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.geometry import operations, trip_counts
from polyopt.partitions.plan.lives import homes, private_arrays
from polyopt.partitions.plan.plans import Candidate, Leaf, Level, Plan, Region, Step, descend
from polyopt.partitions.plan.registers import register_tiles
from polyopt.partitions.plan.tiling import NotBlockable, Tiling

# Rewriting the nest costs memory or code, so it must bring the time down to this share.
_REWRITING_MARGIN = _BATCH_MARGIN = 0.7
# Within the model's error, the order as written is the safer.
_MARGINS = {"source": 0.9}
_SLIGHT = 1 / 500  # of the busiest region's operations: too few to search a plan for
_BUSY = 0.6  # of its time: a plan that computes for so much of it needs no better use of the caches
_LONG_FORK = 50_000  # cycles, beside which starting threads costs nothing
_TOO_MUCH = "its copies would take far more memory than the data do"


def make_plan(
    computation: Computation, options: Options, model: Model, may_decline: bool = True
) -> Plan:
    """A plan that `may_decline` runs first, and so can send the call to the careful variant."""
    if options.imposes_partition:
        return _imposed_plan(computation, options, model)
    room = allowance(computation)
    plan = _plan(computation, options, model, room)
    for name, rewrite, layouts in _REWRITES:
        # A GPU has the threads without it, and the array could be far larger than the arguments.
        if rewrite is _expand_scalars and model.machine.is_gpu and options.layout == "auto":
            continue
        if rewrite is _tabulate_windows and model.machine.is_gpu:  # its lanes go across points
            continue
        if options.layout in layouts and (other := rewrite(plan)) is not plan.computation:
            if not may_decline and _declines(other):
                continue
            rival = _plan(other, options, model, room)
            is_frugal = added_bytes(computation, other, rival.regions) <= room
            if is_frugal and _cycles(rival, model) < _cycles(plan, model) * _margin(name, plan):
                plan = replace(rival, rewrites=(*plan.rewrites, (name, other.nest)))
    return _with_batches(computation, plan, options, model, room) or plan


def _declines(computation: Computation) -> bool:
    exprs = walk.expressions(computation.nest.body)
    parts = (part for expr in exprs for part in walk.subexpressions(expr))
    return any(isinstance(each, Checked) and each.fault.error is AssumptionError for each in parts)


def _margin(rewrite: str, plan: Plan) -> float:
    """The model misses that threads further out keep what products exchange in one core.

    A window's gain grows with the rewrites that follow it.
    """
    if rewrite == "windows":
        return max(_REWRITING_MARGIN, 0.85)
    has_products = any(len(register_tiles(each.step)) > 1 for each in plan.regions)
    return max(_REWRITING_MARGIN, rewrite == "privatisation" and has_products)


def _with_batches(
    computation: Computation, plan: Plan, options: Options, model: Model, room: float
) -> Plan | None:
    """A plan with lanes across problems, if that is clearly faster.

    It needs to know the sizes, as each lane has its own copy of a problem's arrays.
    """
    if model.machine.is_gpu or options.layout not in ("auto", "channels"):
        return None
    if not computation.nest.sizes.typical:
        return None
    if (problems := problems_of(computation)) is None:
        return None
    staged, loops, rewrites = problems
    cells = enumerate(Cell.whole(staged).by_position(0))
    regions = {at: found for at, cell in cells if (found := abreast(cell, loops, model))}
    if not regions:
        return None
    rival = _plan(staged, options, model, room, regions)
    overlooked = sum(overlooked_cycles(each, model.machine) for each in plan.regions)
    to_beat = (_cycles(plan, model) + overlooked) * _BATCH_MARGIN
    if _cycles(rival, model) >= to_beat or added_bytes(computation, staged, rival.regions) > room:
        return None
    return replace(rival, rewrites=rewrites)


def _plan(
    computation: Computation,
    options: Options,
    model: Model,
    room: float,
    given: Mapping[int, Region] = {},
) -> Plan:
    regions, considered = [], {}
    cells = Cell.whole(computation).by_position(0)
    works = [sum(map(operations, each.statements)) for each in cells]
    for at, cell in enumerate(cells):
        is_slight = bool(computation.nest.sizes.typical) and works[at] < _SLIGHT * max(works)
        candidate = functools.partial(
            _candidate, cell=cell, options=options, model=model, room=room
        )
        if at in given:
            candidates = [Candidate(given[at].layout, given[at], model.region_cycles(given[at]))]
        elif not cell.statements[0].loops or (is_slight and options.layout == "auto"):
            candidates = [candidate("source")]
        elif options.layout == "auto":
            source = candidate("source")
            needless = _why_no_tiles(cell, source, model)
            tiled = (
                Candidate("blocked", None, obstacle=needless) if needless else candidate("blocked")
            )
            candidates = [tiled, candidate("channels"), source]
        else:  # a layout that does not apply gives way to the cheaper of the simpler ones
            candidates = [candidate(options.layout)]
            if not candidates[0].region:
                candidates += map(candidate, LAYOUTS[: LAYOUTS.index(options.layout)][::-1])
        built = [(each.cycles or 0, each.region) for each in reversed(candidates) if each.region]
        ranked = ((cycles * _MARGINS.get(region.layout, 1), region) for cycles, region in built)
        regions.append(min(ranked, key=lambda pair: pair[0])[1])
        considered[at] = tuple(candidates)
    return Plan(computation, tuple(regions), considered)


def _candidate(layout: str, cell: Cell, options: Options, model: Model, room: float) -> Candidate:
    is_optional = layout == "blocked" and options.layout == "auto"
    try:
        if layout == "blocked":
            tiler = BandTiler(functools.partial(_step_cycles, model), options.tile, model.machine)
            step = blocked(cell, model.machine, tiler)
        else:
            step = alternating(cell) if layout == "channels" else as_written(cell)
    except NotBlockable as obstacle:
        return Candidate(layout, None, obstacle=str(obstacle))
    if is_optional and (objection := model.objection(step, lambda: as_written(cell))):
        return Candidate(layout, None, obstacle=objection)
    region = _region(layout, step, cell, model)
    if region_bytes(region) > room:
        return Candidate(layout, None, obstacle=_TOO_MUCH)
    return Candidate(layout, region, model.region_cycles(region))


def _long_loops(statement: Statement) -> list[bool]:
    return [each > TINY or not statement.sizes.typical for each in trip_counts(statement)]


def _why_no_tiles(cell: Cell, source: Candidate, model: Model) -> str | None:
    """The search for tiles is slow, so it is skipped where the sizes leave them nothing to gain."""
    busiest = max(cell.statements, key=operations)
    if not busiest.sizes.typical or not (source.region and source.cycles):
        return None
    if is_contraction(busiest, 0) and len(busiest.loops) > 3:
        return None
    if any(each.reduction and _long_loops(each)[-4:] == [True] * 4 for each in cell.statements):
        return None  # a batch of products
    long = _long_loops(busiest)
    flows = (each for each in cell.dependences if each.kind is Kind.FLOW and each.variable.shape)
    if sum(long) < min(len(long), 2) or not (long[-1] or crossing(flows, cell.loop(0))):
        return "at these sizes its loops are too short for tiles"
    step = source.region.step
    levels = next(
        path
        for part, path in descend(step)
        if isinstance(part, Leaf) and busiest in part.statements
    )
    serial = list(itertools.takewhile(lambda level: not level.threads, levels))
    has_threads = (
        len(serial) < len(levels) and source.cycles > operations(busiest, len(serial)) * _LONG_FORK
    )
    is_mapped = has_threads and any(each.vector for each in levels)
    is_product = any(each.reduction and sum(_long_loops(each)) >= 3 for each in cell.statements)
    computing = model.within(source.region).computing(step, ())
    if is_mapped and not is_product and computing > source.cycles * _BUSY:
        return "at these sizes it has threads and lanes without tiles, and seldom waits for memory"
    return None


def _step_cycles(model: Model, step: Step, cell: Cell) -> float:
    outer = [Level("time", functions, step) for functions in cell.outer]
    region = _region("blocked", step, cell, model, contract=not outer)
    return model.within(region).cycles(region.step, outer)


def _region(layout: str, step: Step, cell: Cell, model: Model, contract: bool = True) -> Region:
    """Lays out the arrays and maps the levels, hoping at first that all local tables contract."""
    computation = cell.computation
    can_fold = contract and not model.machine.is_gpu
    private = tuple(each for each in private_arrays(step) if can_fold and homes(each, step))
    hoped = proposals(step, computation) if contract and layout != "source" else []
    hoped = [each for each in hoped if each.array not in private]
    while True:
        tables = [each.array for each in hoped]
        channels = choose_channels(step, [*tables, *private], everywhere=layout == "channels")
        region = Region(layout, step, channels, tuple(hoped), private)
        mapped = map_to_machine(step, cell, model.within(region))
        folded = tuple(filter(None, (fold(each, mapped, computation) for each in hoped)))
        if len(folded) == len(hoped):
            return Region(layout, mapped, channels, folded, private)
        hoped = list(folded)


def _imposed_plan(computation: Computation, options: Options, model: Model) -> Plan:
    computation, steps = impose(computation, options)
    regions = []
    for at, cell in enumerate(Cell.whole(computation).by_position(0)):
        layout = "source" if options.layout == "source" or at not in steps else "channels"
        regions.append(_region(layout, steps.get(at) or as_written(cell), cell, model))
    return Plan(computation, tuple(regions), {}, (("expansion", computation.nest),))


def _cycles(plan: Plan, model: Model) -> float:
    return sum(model.region_cycles(region) for region in plan.regions)


def _tilings(region: Region) -> list[Tiling]:
    return [step for step, _ in descend(region.step) if isinstance(step, Tiling)]


def _expand_scalars(plan: Plan) -> Computation:
    """Expands the private scalars that tie a deep reduction to statements that could run apart."""
    private = plan.computation.private
    found = []
    for region in plan.regions:
        statements, tilings = region.step.statements, _tilings(region)
        deep = (each for each in statements if each.reduction and sum(_long_loops(each)) >= 3)
        depth = max((len(each.loops) for each in deep), default=0)
        if depth and (not tilings or any(each.stragglers for each in tilings)):
            used = dict.fromkeys(r.variable for each in statements for r in each.references)
            found += [each for each in used if 0 < len(private.get(each, ())) < depth]
    return expand(plan.computation, found) if found else plan.computation


def _privatise(plan: Plan) -> Computation:
    """Tiles have the threads already, unless a loop around them could take those."""
    tilings = (each for region in plan.regions for each in _tilings(region))
    is_done = any(each.on_gpu or not each.depth for each in tilings)
    return plan.computation if is_done else with_private_arrays(plan.computation)


def _tabulate_windows(plan: Plan) -> Computation:
    return with_windows(plan.computation)


def _unless_blocked(rewrite: Callable[[Computation], Computation]) -> Callable[[Plan], Computation]:
    return lambda plan: (
        plan.computation if any(map(_tilings, plan.regions)) else rewrite(plan.computation)
    )


# Rewrites that only sometimes pay, in the order they are tried, with the layouts that try them.
_REWRITES = (
    ("windows", _tabulate_windows, ("auto", "blocked")),
    ("privatisation", _privatise, ("auto", "blocked")),
    ("rolling rows", _unless_blocked(with_tables), ("auto", "blocked")),
    ("expansion", _expand_scalars, ("auto", "blocked")),
    ("pivots", _unless_blocked(split_at_pivots), ("auto",)),
    (
        "partial results",
        _unless_blocked(functools.partial(with_partial_results, lone=False)),
        ("auto",),
    ),
)
