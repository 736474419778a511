"""Building the model of a report from a plan and the nest that carries it out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from polyopt.base.options import LAYOUTS
from polyopt.nest import walk
from polyopt.nest.ir import DataLoop, Loop, Nest, Role, Variable
from polyopt.nest.printer import to_python
from polyopt.nest.storage import Storage
from polyopt.partitions.cost.model import Model
from polyopt.partitions.hardware.splitting import SplitArchitecture
from polyopt.partitions.plan.plans import Plan, Region
from polyopt.report import model, naming
from polyopt.report.amounts import Counter, total
from polyopt.report.architectures import describe_architectures
from polyopt.report.channels import arrays_of, describe_channels
from polyopt.report.hierarchy import affine_hierarchy, describe_levels
from polyopt.report.inner_plans import describe_inner_plans
from polyopt.report.shares import statement_costs
from polyopt.report.statements import (
    describe_dependences,
    describe_statement,
    line_range,
    source_lines,
)
from polyopt.report.traffic import region_traffic


@dataclass(frozen=True)
class Subject:
    """What the compiler made of a nest. Without a plan, it runs as written."""

    written: Nest
    realised: Nest
    plan: Plan | None
    storage: tuple[Storage, ...]
    architectures: tuple[SplitArchitecture, ...]
    costs: Model
    sizes: Mapping[str, int]
    notices: tuple[str, ...]
    factored: Nest | None = None
    inner_plans: tuple[Plan, ...] = ()

    @property
    def arrays(self) -> tuple[Storage, ...]:
        """All that a call allocates for itself: the channels, and the local arrays."""
        local = (v for v in self.realised.variables if v.role is Role.LOCAL and v.shape)
        return (*self.storage, *(Storage.of(each) for each in local if not each.resized))


def describe(subject: Subject, counter: Counter) -> model.Explanation:
    """The caller must hold isl."""
    nest, plans = subject.written, filter(None, (subject.plan, *subject.inner_plans))
    outline = model.Explanation(
        name=nest.name,
        file=nest.span.file,
        signature=f"{nest.name}({', '.join(map(_parameter, nest.arguments))})",
        layout=max((each.layout for each in plans), key=LAYOUTS.index, default="source"),
        cpu=subject.costs.machine.cpu,
        vector_bytes=subject.costs.machine.vector_bytes,
        sizes=dict(subject.sizes),
        planned_for=_planned_sizes(nest),
        notices=subject.notices,
        source=source_lines(nest),
        python=to_python(subject.realised),
        factored=to_python(subject.factored) if subject.factored else None,
        inner_plans=tuple(describe_inner_plans(subject.inner_plans)),
        scratch=tuple(
            model.Scratch(naming.identifier(s.name), s.type.value, counter.storage(s).amount)
            for s in subject.arrays
        ),
    )
    return _with_plan(outline, subject, subject.plan, counter) if subject.plan else outline


def _planned_sizes(nest: Nest) -> model.PlannedSizes:
    names: set[str] = set()
    for node in walk.nodes(nest.body):
        if isinstance(node, Loop):
            names |= node.start.names() | node.stop.names()
        elif isinstance(node, DataLoop):
            names |= walk.names(node.start) | walk.names(node.stop)
    typical = {name: size for name, size in nest.sizes.typical if name in names}
    return model.PlannedSizes(typical, tuple(sorted(nest.sizes.fixed & names)), nest.sizes.small)


def _parameter(variable: Variable) -> str:
    if variable.shape:
        return f"{variable.name}: {variable.type.value}[{', '.join(':' * len(variable.shape))}]"
    return f"{variable.name}: {'int' if variable.role is Role.SIZE else variable.type.value}"


def _with_plan(
    outline: model.Explanation, subject: Subject, plan: Plan, counter: Counter
) -> model.Explanation:
    statements, on_gpu = plan.computation.statements, subject.costs.machine.is_gpu
    arrays = arrays_of(plan, subject.arrays)
    costs = statement_costs(plan, subject.costs, counter)
    whole = sum(each.cycles for each in costs.values()) or 1
    shares = {statement: cost.cycles / whole for statement, cost in costs.items()}
    regions, data = [], []
    levels: list[model.Level] = []
    for index, region in enumerate(plan.regions):
        hierarchy = affine_hierarchy(plan, index, subject.costs)
        own = [each for each in statements if each in region.step.statements]
        regions.append(
            model.Region(
                index,
                region.layout,
                tuple(each.name for each in own),
                line_range(own),
                sum(shares[each] for each in own),
                tuple(_candidates(plan, index, counter)),
                () if hierarchy is region.step else describe_levels(hierarchy, index, on_gpu),
            )
        )
        levels += describe_levels(region.step, index, on_gpu)
        data.append(describe_channels(region, index, arrays, counter))
    return replace(
        outline,
        operations=total(counter.points(s.domain, s.variables) for s in statements).amount,
        traffic=total(region_traffic(region, counter) for region in plan.regions).estimate,
        statements=tuple(describe_statement(each, counter, shares[each]) for each in statements),
        dependences=describe_dependences(plan.computation.dependences),
        regions=tuple(regions),
        hierarchy=tuple(levels),
        channels=tuple(channel for each in data for channel in each.channels),
        interconnect=tuple(element for each in data for element in each.interconnect),
        memory=tuple(element for each in data for element in each.memory),
        architectures=describe_architectures(subject.architectures, subject.sizes),
    )


def _candidates(plan: Plan, index: int, counter: Counter) -> Iterator[model.Candidate]:
    candidates, chosen = plan.candidates.get(index, ()), plan.regions[index]
    best = next((each.cycles for each in candidates if each.region is chosen), None)

    def verdict(region: Region, cycles: float | None) -> str:
        if region is chosen:
            rivals = sum(each.region is not None for each in candidates) > 1
            return "chosen: the fewest predicted cycles" if rivals else "chosen"
        if not best or not cycles or cycles < 1.05 * best:
            return "predicted to be no faster"
        return f"predicted to take {cycles / best:.1f} times as long"

    for each in candidates:
        if each.region is None:
            yield model.Candidate(
                each.layout, False, f"does not apply: {each.obstacle}", None, None
            )
        else:
            moved = region_traffic(each.region, counter).estimate
            why = verdict(each.region, each.cycles)
            yield model.Candidate(each.layout, each.region is chosen, why, each.cycles, moved)
