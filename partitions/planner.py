"""Choosing a plan: each outermost loop in the layout asked for, or in the cheapest."""

from __future__ import annotations

from polyopt.base.machine import Machine
from polyopt.base.options import LAYOUTS, Options
from polyopt.nest.dependences import Computation
from polyopt.nest.expansion import expand
from polyopt.nest.ir import Variable
from polyopt.nest.statements import Use
from polyopt.partitions import cost
from polyopt.partitions.blocked.search import blocked
from polyopt.partitions.blocked.tiling import NotBlockable, Tiling
from polyopt.partitions.cells import Cell
from polyopt.partitions.channels import choose_channels
from polyopt.partitions.hierarchy import alternating, as_written
from polyopt.partitions.imposed import impose
from polyopt.partitions.mapping import map_to_machine
from polyopt.partitions.plan import Candidate, Plan, Region, Step, descend

# Expanding scalars costs memory, so it must save at least this share of the time.
_EXPANSION_GAIN = 0.5


def make_plan(computation: Computation, options: Options, machine: Machine) -> Plan:
    if options.time is not None or options.space is not None:
        return _imposed_plan(computation, options, machine)
    plan = _plan(computation, options, machine)
    if options.layout in ("auto", "blocked") and (scalars := _scalars_in_the_way(plan)):
        expanded = _plan(expand(computation, scalars), options, machine)
        if _cycles(expanded, machine) < _cycles(plan, machine) * (1 - _EXPANSION_GAIN):
            return expanded
    return plan


def _plan(computation: Computation, options: Options, machine: Machine) -> Plan:
    regions, considered = [], {}
    for at, cell in enumerate(Cell.whole(computation).by_position(0)):
        candidates = []
        for layout in _layouts_to_try(options, cell):
            candidates.append(_candidate(layout, cell, options, machine))
            if options.layout != "auto" and candidates[-1].region:
                break
        built = [(each.cycles, each.region) for each in reversed(candidates) if each.region]
        regions.append(min(built, key=lambda pair: pair[0] or 0)[1])
        considered[at] = tuple(candidates)
    return Plan(computation, tuple(regions), considered)


def _layouts_to_try(options: Options, cell: Cell) -> tuple[str, ...]:
    """A layout that does not apply gives way to the next simpler one."""
    if not cell.statements[0].loops:
        return ("source",)
    return (
        LAYOUTS[::-1] if options.layout == "auto" else LAYOUTS[LAYOUTS.index(options.layout) :: -1]
    )


def _candidate(layout: str, cell: Cell, options: Options, machine: Machine) -> Candidate:
    try:
        if layout == "blocked":
            step = blocked(cell, machine, options.tile)
        else:
            step = alternating(cell) if layout == "channels" else as_written(cell)
    except NotBlockable as obstacle:
        return Candidate(layout, None, obstacle=str(obstacle))
    region = _region(layout, step, cell, machine)
    return Candidate(layout, region, cost.region_cycles(region, machine))


def _region(layout: str, step: Step, cell: Cell, machine: Machine) -> Region:
    channels = choose_channels(step) if layout == "channels" else ()
    packed = {reference for channel in channels for _, reference in channel.reads}
    return Region(layout, map_to_machine(step, cell, machine, packed), channels)


def _imposed_plan(computation: Computation, options: Options, machine: Machine) -> Plan:
    computation, steps = impose(computation, options)
    regions = []
    for at, cell in enumerate(Cell.whole(computation).by_position(0)):
        layout = "source" if options.layout == "source" or at not in steps else "channels"
        regions.append(_region(layout, steps.get(at) or as_written(cell), cell, machine))
    return Plan(computation, tuple(regions), {})


def _cycles(plan: Plan, machine: Machine) -> float:
    return sum(cost.region_cycles(region, machine) for region in plan.regions)


def _scalars_in_the_way(plan: Plan) -> list[Variable]:
    """Private scalars that tie a deep reduction to statements that could run apart from it."""
    private = plan.computation.private
    found = []
    for region in plan.regions:
        statements = region.step.statements
        deep = [each for each in statements if each.reduction and len(each.loops) >= 3]
        tilings = [step for step, _ in descend(region.step) if isinstance(step, Tiling)]
        if not deep or (tilings and not any(each.stragglers for each in tilings)):
            continue
        depth = len(deep[0].loops)
        operands = {r.variable for each in deep for r in each.references if r.use is Use.READ}
        for variable in dict.fromkeys(r.variable for each in statements for r in each.references):
            home = len(private.get(variable, ()))
            if 0 < home < depth - 1 or (home == depth - 1 and variable in operands):
                found.append(variable)
    return found
