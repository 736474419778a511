"""The plans of the loops that the outer plan takes for one statement."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polyopt.nest import walk
from polyopt.nest.analysis.statements import Statement
from polyopt.partitions.cost.model import Model
from polyopt.partitions.plan.plans import Plan
from polyopt.report import model
from polyopt.report.hierarchy import describe_levels
from polyopt.report.statements import line_range


def describe_inner_plans(plans: Sequence[Plan]) -> Iterator[model.InnerPlan]:
    for region in (each for plan in plans for each in plan.regions):
        statements = region.step.statements
        if levels := describe_levels(region.step, 0, on_gpu=False):
            names = tuple(each.name for each in statements)
            yield model.InnerPlan(line_range(statements), region.layout, names, levels)


def busiest_inside(statement: Statement, plans: Sequence[Plan], costs: Model) -> Plan | None:
    spans = {getattr(node, "span", None) for node in walk.nodes((statement.node,))} - {None}
    inside = (p for p in plans if any(each.span in spans for each in p.computation.statements))
    return max(inside, key=lambda plan: sum(map(costs.region_cycles, plan.regions)), default=None)
