"""The cost model's cycles, shared out among the statements and scaled to the sizes of the call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from polyopt.nest.analysis.statements import Statement
from polyopt.partitions.cost.model import Model
from polyopt.partitions.plan.geometry import operations
from polyopt.partitions.plan.plans import Leaf, Level, Plan, Region, descend
from polyopt.partitions.plan.tiling import Tiling
from polyopt.report.amounts import Counter
from polyopt.report.footprints import inner_trips
from polyopt.report.traffic import array_traffic


class Cost(NamedTuple):
    computing: float
    waiting: float  # for memory

    @property
    def cycles(self) -> float:
        return self.computing + self.waiting


def statement_costs(plan: Plan, model: Model, counter: Counter) -> dict[Statement, Cost]:
    return {s: cost for each in plan.regions for s, cost in _costs(each, model, counter).items()}


def growth(statement: Statement, counter: Counter) -> float:
    """The statement's work in this call, over what the model takes it to be."""
    count = counter.points(statement.domain, statement.variables).value
    ratio = 1 if count is None else count / operations(statement)
    return ratio * inner_trips(statement, counter.sizes)


def _costs(region: Region, model: Model, counter: Counter) -> dict[Statement, Cost]:
    """A statement waits in proportion to its traffic. Copying channels counts as waiting."""
    own: dict[Statement, float] = {}
    for step, levels in descend(region.step):
        if isinstance(step, Leaf | Tiling):
            own |= _computing(step, levels, model.within(region))
    waiting = max(model.region_cycles(region) - sum(own.values()), 0)
    grown = {each: growth(each, counter) for each in own}
    moved = {each: _bytes(region, each, counter) or operations(each) * grown[each] for each in own}
    nominal = sum(moved[each] / grown[each] for each in own if grown[each]) or 1
    return {each: Cost(own[each] * grown[each], waiting * moved[each] / nominal) for each in own}


def _bytes(region: Region, statement: Statement, counter: Counter) -> int | None:
    values = [each.value for each in array_traffic(region, [statement], counter).values()]
    return None if None in values else 1 + sum(filter(None, values))


def _computing(
    step: Leaf | Tiling, levels: Sequence[Level], model: Model
) -> dict[Statement, float]:
    """By what each statement adds to those before it, with which it may share values."""
    statements = step.statements
    ends = range(1, len(statements) + 1)
    if isinstance(step, Tiling):
        # The tiles' own overhead goes to the first, which should be what they were made for.
        updates = [each.statement for each in step.hoisted]
        statements = tuple(sorted(statements, key=lambda each: each not in updates))
    sums = [0, *(model.computing(replace(step, statements=statements[:n]), levels) for n in ends)]
    return {each: max(sums[at + 1] - sums[at], 0) for at, each in enumerate(statements)}
