"""Whether a hot spot gets threads and lanes, and if not, why."""

from __future__ import annotations

import math

from polyopt.base.machine import THREAD_CYCLES
from polyopt.nest.analysis.dependences import Dependence, Kind
from polyopt.nest.ir import Mode
from polyopt.partitions.plan.plans import Level
from polyopt.partitions.plan.registers import RegisterTile
from polyopt.partitions.plan.tiling import Tiling
from polyopt.profiling.outline import spelling
from polyopt.report import naming
from polyopt.report.footprints import loops_at
from polyopt.report.summary.spots import HotSpot
from polyopt.report.traffic import hoisted


def how_it_runs(spot: HotSpot) -> str:
    if isinstance(spot.step, Tiling):
        how = "one element at a time" + f", each in {spot.lanes} lanes" * (spot.lanes > 1)
        how = "as a product in vector registers" if is_product(spot) else how
        if any(each.threads for each in spot.levels):
            return f"{_threads(spot)}; in tiles, {how}"
        return f"in tiles on threads, {how}"
    return f"{_threads(spot)}; {_lanes(spot)}"


def is_product(spot: HotSpot) -> bool:
    return isinstance(spot.step, RegisterTile) or hoisted(spot.step, spot.leader) is not None


def over(spot: HotSpot, level: Level) -> str:
    """In terms of the source's loops. After a skew, the level is none of them."""
    functions = [each.functions[spot.leader] for each in spot.levels]
    at = next(at for at, each in enumerate(spot.levels) if each is level)
    if not functions[at].is_linear:
        return "over tiles"
    if level.kind == "space" and any(f.is_linear and len(f.terms) > 1 for f in functions[:at]):
        return "along diagonals"
    if name := functions[at].name or (-functions[at]).name:
        span = next((each.span for each in spot.leader.loops if each.variable == name), None)
        if span and sum(each.span == span for each in spot.leader.loops) > 1 and level.threads:
            return f"over blocks of the loop at line {span.line}"
        is_named = name.isidentifier() and name != "_"
        return f"over `{name}`" if is_named or not span else f"at line {span.line}"
    return f"over `{naming.affine_text(functions[at], spot.leader.variables)}`"


def carried(spot: HotSpot, level: Level) -> Dependence | None:
    """The one that matters most: a value that is passed on, and to the spot if any is."""
    left = [each for each in level.carried if not each.ends <= level.accumulated]
    kinds = [Kind.FLOW, Kind.OUTPUT, Kind.ANTI, Kind.REDUCTION]
    return min(
        left or level.carried,
        key=lambda each: (kinds.index(each.kind), each.sink not in spot.costs),
        default=None,
    )


def remark(level: Level, how: str) -> str | None:
    """The planner's reason for leaving the level "serial" or "scalar"."""
    pairs = (each.partition(": ") for each in level.remarks)
    return next((why for kind, _, why in pairs if kind == how), None)


def starved(spot: HotSpot) -> Level | None:
    """The level with the threads, if one run of it is too short for the runtime to use them."""
    loops = loops_at(spot.leader, spot.levels, spot.counter.sizes)
    for at, level in enumerate(spot.levels):
        if level.threads:
            runs = math.prod(loop.trips for loop in loops[:at])
            cycles = spot.alone() * spot.operations / runs
            is_one_part = loops[at].trips <= (spot.lanes if level.vector else 1)
            return level if is_one_part or cycles < 2 * THREAD_CYCLES else None
    return None


def serial_cause(spot: HotSpot) -> tuple[Level, Dependence] | None:
    """If no level has threads, the outermost loop with the dependence that it carries."""
    is_threaded = Mode.THREADS in spot.late_modes or any(level.threads for level in spot.levels)
    if is_threaded or isinstance(spot.step, Tiling):
        return None
    return next(((level, d) for level, _ in spot.loops[:1] if (d := carried(spot, level))), None)


def _lanes(spot: HotSpot) -> str:
    if isinstance(spot.step, RegisterTile):
        return "as a product in vector registers"
    if level := next((each for each in spot.levels if each.vector), None):
        return f"in lanes {over(spot, level)}"
    if Mode.VECTOR in spot.late_modes:
        return f"in lanes over `{spot.inner_counter}`, where its bounds and offsets allow"
    return "without lanes"


def _threads(spot: HotSpot) -> str:
    if Mode.THREADS in spot.late_modes:
        return f"on threads over `{spot.inner_counter}`, where that loop is long"
    if level := starved(spot):
        return f"on one thread, as the loop {over(spot, level)} is too short for more"
    if level := next((each for each in spot.levels if each.threads), None):
        return f"on threads {over(spot, level)}"
    if cause := serial_cause(spot):
        variable = spelling(cause[1].variable.name)
        return f"on one thread, as the loop {over(spot, cause[0])} carries `{variable}`"
    why = remark(spot.loops[0][0], "serial") if spot.loops else None
    return f"on one thread, as {why}" if why else "on one thread"
