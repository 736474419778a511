"""The opening of a report: where the time goes, what holds that place back, and what would help."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from polyopt.nest import points
from polyopt.nest.ir import Nest
from polyopt.partitions.plan.plans import Plan
from polyopt.report import model
from polyopt.report.amounts import Counter
from polyopt.report.inner_plans import busiest_inside
from polyopt.report.summary import rewrites
from polyopt.report.summary.obstacles import main_obstacle
from polyopt.report.summary.running import how_it_runs
from polyopt.report.summary.spots import hot_spots

_MOST_SPOTS, _LEAST_SHARE = 3, 0.05
_OVERLAP = model.Obstacle("overlap", None, "an array that it writes overlaps another argument")


def summarise(
    plan: Plan,
    realised: Nest,
    planner: rewrites.Planner,
    counter: Counter,
    inner_plans: Sequence[Plan] = (),
) -> model.Summary:
    """If the main statement has plans inside it, the busiest of those stands for the whole."""
    with points.budget():
        spots = hot_spots(plan, realised, planner.model, counter)
        if spots and (inner := busiest_inside(spots[0].leader, inner_plans, planner.model)):
            counter = Counter({**dict(inner.computation.nest.sizes.typical), **counter.sizes})
            own = hot_spots(inner, realised, planner.model, counter)
            spots = [replace(each, share=each.share * spots[0].share) for each in own] + spots[1:]
            planner = replace(planner, plan=lambda *_: None)  # its rivals would be outer plans
        if not spots:
            return model.Summary()
        others = (each for each in spots[1:_MOST_SPOTS] if each.share >= _LEAST_SHARE)
        shown = tuple(each.describe() for each in (spots[0], *others))
        if planner.model.machine.is_gpu:
            return model.Summary(shown)
        runs, obstacle = how_it_runs(spots[0]), main_obstacle(spots[0], planner.nest.sizes.small)
    return model.Summary(shown, runs, obstacle, rewrites.best(plan, spots[0], obstacle, planner))


def unplanned(overlap: bool) -> model.Summary:
    runs = "as written, on one thread and without lanes"
    if not overlap:
        return model.Summary(runs=runs)
    return model.Summary((), runs, _OVERLAP, "pass a copy, unless the overlap is meant")
