"""The places where a plan spends its time: the bodies of the source's innermost loops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from polyopt.base.errors import Span
from polyopt.base.locks import cached_property
from polyopt.nest import walk
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.analysis.work import lane_bytes
from polyopt.nest.ir import DataLoop, Loop, Mode, Nest
from polyopt.partitions.cost.model import Model
from polyopt.partitions.plan.geometry import NominalLoop, operations
from polyopt.partitions.plan.plans import Leaf, Level, Plan, Region, Step
from polyopt.partitions.plan.registers import RegisterTile
from polyopt.partitions.plan.tiling import Tiling
from polyopt.profiling.outline import spelling
from polyopt.report.amounts import Counter
from polyopt.report.footprints import loops_at
from polyopt.report.model import Spot
from polyopt.report.shares import Cost, growth, statement_costs
from polyopt.report.traffic import home


@dataclass(frozen=True)
class HotSpot:
    """Statements of one loop, the costliest first. That one's place in the plan stands for all."""

    costs: Mapping[Statement, Cost]
    share: float
    region: Region
    model: Model
    counter: Counter
    realised: Nest

    @property
    def leader(self) -> Statement:
        return next(iter(self.costs))

    @property
    def step(self) -> Step:
        return home(self.region, self.leader)[0]

    @property
    def levels(self) -> tuple[Level, ...]:
        return home(self.region, self.leader)[1]

    @property
    def together(self) -> tuple[Statement, ...]:
        """Those that the plan has left in one loop with the leader."""
        return tuple(each for each in self.step.statements if each in self.costs)

    @property
    def references(self) -> list[tuple[Statement, Reference]]:
        return [(s, each) for s in self.together for each in s.references if each.variable.shape]

    @cached_property
    def loops(self) -> list[tuple[Level, NominalLoop]]:
        """The levels that are loops for the leader, other than those over tiles."""
        loops = loops_at(self.leader, self.levels, self.counter.sizes)
        return [pair for pair in zip(self.levels, loops, strict=False) if pair[1].direction]

    @property
    def has_data_loop(self) -> bool:
        return len(_loops(self.leader)) > len(self.leader.loops)

    @property
    def is_left_early(self) -> bool:
        return bool(walk.exits(_innermost(self.leader).body))

    @property
    def inner_counter(self) -> str:
        variable = _innermost(self.leader).variable
        return spelling(variable if isinstance(variable, str) else variable.name)

    @cached_property
    def late_modes(self) -> set[Mode]:
        """What a data loop or a point's own loop runs on. Only the code shows that."""
        own = {self.leader.span, *(each.access.span for each in self.leader.references)} - {None}
        is_late = self.has_data_loop or (
            isinstance(self.step, Tiling) and self.leader in self.step.stragglers
        )
        return {
            loop.mode
            for loop in walk.nodes(self.realised.body if is_late else ())
            if isinstance(loop, Loop)
            and spelling(loop.variable) == self.inner_counter
            and not own.isdisjoint(_places(loop))
        }

    @property
    def lanes(self) -> int:
        if not any(level.vector for level in self.levels) and Mode.VECTOR not in self.late_modes:
            return 1
        return self.model.machine.vector_bytes // lane_bytes(tuple(s.node for s in self.together))

    @property
    def operations(self) -> float:
        """In this call."""
        return operations(self.leader) * growth(self.leader, self.counter)

    def alone(self, levels: Sequence[Level] = (), model: Model | None = None) -> float:
        """The cycles of an iteration on one thread, perhaps with other levels or another model."""
        serial = [replace(each, threads=False) for each in levels or self.levels]
        leaf = self.step if isinstance(self.step, RegisterTile) else Leaf(self.together)
        cycles = (model or self.model).computing(leaf, serial)
        return cycles / operations(self.leader)

    def describe(self) -> Spot:
        spans = sorted(span for each in self.costs for span in _spans(each))
        first, last = spans[0].line, spans[-1].line
        quoted = spans[0] if first == last else _innermost(self.leader).span or spans[0]
        return Spot((first, last), self.share, quoted.line, quoted.line_text.strip())


def hot_spots(plan: Plan, realised: Nest, costs: Model, counter: Counter) -> list[HotSpot]:
    """The costliest first."""
    own = statement_costs(plan, costs, counter)
    whole, spots = sum(cost.cycles for cost in own.values()), []
    for region in plan.regions:
        bodies: dict[object, dict[Statement, Cost]] = defaultdict(dict)
        for each in sorted(region.step.statements, key=lambda each: -own[each].cycles):
            if _loops(each) and own[each].cycles and _spans(each):
                bodies[_innermost(each).span or each.position[:-1]][each] = own[each]
        for body in bodies.values():
            share = sum(cost.cycles for cost in body.values()) / whole
            spots.append(HotSpot(body, share, region, costs.within(region), counter, realised))
    return sorted(spots, key=lambda each: -each.share)


def _places(loop: Loop) -> set[Span | None]:
    nodes = {getattr(node, "span", None) for node in walk.nodes(loop.body)}
    return nodes | {each.span for each in walk.block_accesses(loop.body)}


def _loops(statement: Statement) -> list[Loop | DataLoop]:
    inner = (each for node in walk.nodes((statement.node,)) for each in walk.as_counted(node))
    is_left = walk.has_jumps((statement.node,))
    return [*statement.loops, *(each for each in inner if is_left or isinstance(each, DataLoop))]


def _innermost(statement: Statement) -> Loop | DataLoop:
    return _loops(statement)[-1]


def _spans(statement: Statement) -> list[Span]:
    """Those within its innermost loop, so without the tests that were moved into it."""
    loop = _innermost(statement).span
    nodes = (getattr(node, "span", None) for node in walk.nodes((statement.node,)))
    spans = (*nodes, *(each.access.span for each in statement.references))
    own = [s for s in spans if s and (not loop or (s.file == loop.file and s.line > loop.line))]
    return own or ([loop] if loop else [])
