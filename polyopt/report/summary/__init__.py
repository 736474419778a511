"""The opening of a report: where the time goes, what holds that place back, and what would help."""

from __future__ import annotations

from polyopt.nest import points
from polyopt.nest.ir import Nest
from polyopt.partitions.plan.plans import Plan
from polyopt.report import model
from polyopt.report.amounts import Counter
from polyopt.report.summary import rewrites
from polyopt.report.summary.obstacles import main_obstacle
from polyopt.report.summary.running import how_it_runs
from polyopt.report.summary.spots import hot_spots

_MOST_SPOTS, _LEAST_SHARE = 3, 0.05
_OVERLAP = model.Obstacle("overlap", None, "an array that it writes overlaps another argument")


def summarise(
    plan: Plan, realised: Nest, planner: rewrites.Planner, counter: Counter
) -> model.Summary:
    with points.budget():
        spots = hot_spots(plan, realised, planner.model, counter)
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
