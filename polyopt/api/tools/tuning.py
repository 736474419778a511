"""Tunes a kernel's tile sizes on given arguments, and keeps the winner for later calls."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Sequence
from numbers import Real

from tqdm import tqdm

from polyopt.api.arguments import entangled
from polyopt.api.dispatch import Dispatcher
from polyopt.api.tools.cases import Case
from polyopt.api.tools.tile_search import Clock, Search
from polyopt.api.tuned import Tile
from polyopt.api.variants import PolyoptWarning
from polyopt.base.errors import InputError, ScheduleError
from polyopt.report.tuning import Tuning
from polyopt.runtime import cache

_BAR = "{desc}: {percentage:3.0f}%|{bar}| {n:.0f} of {total:g} s"


def tune(
    dispatcher: Dispatcher,
    values: Sequence[object],
    seconds: float,
    clock: Clock = time.perf_counter,
) -> Tuning:
    if isinstance(seconds, bool) or not isinstance(seconds, Real) or not 0 < seconds < math.inf:
        raise InputError(f"tuning needs a positive number of seconds, not {seconds!r}")
    began, budget = clock(), float(seconds)
    model = dispatcher.untuned()
    if model.variant(model.describe(values)).compiled.tile is None:  # larger calls may have tiles
        model = model.updated({"by_size": False}).untuned()
    entrants: dict[Tile | None, Dispatcher] = {None: model}
    with tqdm(total=budget, desc="model", bar_format=_BAR, leave=False, disable=None) as bar:
        start = _model_tile(model, values)
        case = Case(model, tuple(values), clock)
        case.name_among([case])
        # The source layout can be hundreds of times slower, and would eat the budget.
        against = case.take_references(model, "the model's choice")
        case.require("the model's choice", model)

        notices = set(model.variant(case.arguments).compiled.notices)

        def prepare(tile: Tile) -> bool:
            bar.set_description_str(label := f"tile {','.join(map(str, tile))}")
            entrant = entrants[tile] = model.updated({"tile": tile})
            with warnings.catch_warnings(action="ignore", category=PolyoptWarning):
                compiled = entrant.variant(case.arguments).compiled
            # Later calls must not warn about an option that the user never set.
            if compiled.tile is None or set(compiled.notices) - notices:
                return False
            case.require(label, entrant)
            return True

        def measure(tile: Tile | None) -> float:
            taken = case.time(entrants[tile])
            bar.update(min(clock() - began, budget) - bar.n)
            return taken

        longest = max(map(abs, case.sizes.values()), default=0)
        incumbent = dispatcher.options_for(case.arguments).tile
        found = Search(prepare, measure, clock, began + budget).run(start, longest, incumbent)

    winner = None if found.winner is found.model else found.winner.tile
    if not dispatcher.adopt(case.arguments, winner):
        case.notes.append(f"{cache.folder()} cannot be written, so this holds for one process only")
    return Tuning(
        kernel=dispatcher.function.__name__,
        cpu=dispatcher.target.processor,
        case=case.label,
        threads=dispatcher.threads,
        model=found.model,
        others=found.others,
        winner=found.winner,
        converged=found.converged,
        budget=budget,
        elapsed=clock() - began,
        checked_against=against,
        notes=tuple(case.notes),
    )


def _model_tile(model: Dispatcher, values: Sequence[object]) -> Tile:
    name, options = model.function.__name__, model.options
    if options.tile is not None:
        raise ScheduleError(f"`{name}` has its `tile` option set; leave it out in order to tune")
    arguments = model.describe(values)
    variant = model.variant(arguments)
    if entangled(arguments, variant.written):
        raise InputError("these arguments overlap, so the nest runs as written and has no tiles")
    if variant.compiled.tile is None:
        if options.imposes_partition:
            reason = "`time` and `space` impose its partitions"
        elif options.layout in ("source", "channels"):
            reason = f"only the blocked layout has them, and {options.layout} was asked for"
        else:
            reason = f"it runs in the {variant.compiled.layout} layout, and `explain` says why"
        raise ScheduleError(f"`{name}` has no tiles to tune: {reason}")
    return variant.compiled.tile
