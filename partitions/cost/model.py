"""What the planner asks of a cost model, and the part of one that all targets share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from polyopt.base.machine import Machine
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Variable
from polyopt.partitions.cost.registers import register_cycles
from polyopt.partitions.cost.scratch import channel_elements
from polyopt.partitions.plan.geometry import NominalLoop
from polyopt.partitions.plan.lives import homes
from polyopt.partitions.plan.plans import CopiedChannel, Leaf, Level, Region, Step, descend
from polyopt.partitions.plan.registers import RegisterTile
from polyopt.partitions.plan.strides import Stride, drift, element_step, stride, usual_stride
from polyopt.partitions.plan.tiling import Tiling


@dataclass(frozen=True)
class Model(ABC):
    """`adjacent` references get unit stride from their layout, and `small` arrays stay in cache.

    `channelled` reads go to a channel. `folded` has the private arrays of one copy at a time, and
    the levels that a copy lives within.
    """

    access_cycles: ClassVar[Mapping[Stride, float]]

    machine: Machine
    adjacent: Collection[Reference] = ()
    channelled: Mapping[Reference, CopiedChannel] = field(default_factory=dict)
    small: Collection[Variable] = ()
    folded: Mapping[Variable, int] = field(default_factory=dict)

    def computing(self, step: Step, outer: Sequence[Level]) -> float:
        """The cycles that a step takes if it never waits for memory."""
        cycles = 0.0
        for part, levels in descend(step, tuple(outer)):
            if isinstance(part, Tiling):
                cycles += self._tiling(part, levels)
            elif isinstance(part, RegisterTile):
                own_cycles = register_cycles(part, self._stride)
                cycles += self._threaded(own_cycles, part.statement, levels)
            elif isinstance(part, Leaf):
                own = part.statements
                cycles += sum(self._statement(s, levels, own[:at]) for at, s in enumerate(own))
        return cycles

    def cycles(self, step: Step, outer: Sequence[Level] = ()) -> float:
        return self.computing(step, outer) + self._waiting(step, tuple(outer))

    def objection(self, tiled: Step, as_written: Callable[[], Step]) -> str | None:
        """Why a plan with tiles must not be chosen unasked, whatever its cycles."""
        return None

    def within(self, region: Region) -> Model:
        """The model that knows how the region lays out its arrays."""
        small = {each.array for each in region.contractions}
        channelled = {read: channel for channel in region.channels for _, read in channel.reads}
        adjacent = {r for s in region.step.statements for r in s.references if r.variable in small}
        folded = {each: len(homes(each, region.step) or ()) for each in region.folded}
        return replace(
            self,
            adjacent=adjacent,
            channelled=channelled,
            small=small | folded.keys(),
            folded=folded,
        )

    def region_cycles(self, region: Region) -> float:
        copied = sum(map(channel_elements, region.channels))
        copying = copied * 2 * self.access_cycles[Stride.LARGE]
        return self.within(region).cycles(region.step) + copying

    @abstractmethod
    def _statement(
        self, statement: Statement, levels: Sequence[Level], before: tuple[Statement, ...]
    ) -> float:
        """Those `before` it have just run in the same iteration."""

    @abstractmethod
    def _tiling(self, tiling: Tiling, levels: Sequence[Level]) -> float: ...

    def _threaded(
        self, cycles: float, statement: Statement, levels: Sequence[Level], lanes: float = 1
    ) -> float:
        """What is left of a statement's cycles once the levels' threads share them."""
        return cycles

    def _waiting(self, step: Step, outer: tuple[Level, ...]) -> float:
        return 0

    def _stride(self, reference: Reference, loop: NominalLoop) -> Stride:
        kind = stride(reference, loop.direction)
        if kind is Stride.UNKNOWN:
            kind = usual_stride(reference, loop.direction)
        if kind is not Stride.NONE and (channel := self.channelled.get(reference)):
            *across, _ = channel.place(reference.subscripts or ())
            return Stride.LARGE if any(drift(e, loop.direction) for e in across) else Stride.UNIT
        is_adjacent = reference in self.adjacent
        if reference.variable in self.folded:  # where the lane comes last
            moves = element_step(reference, loop.direction) or ()
            is_adjacent = bool(moves) and not any(moves[reference.variable.copies :])
        return Stride.UNIT if kind is Stride.LARGE and is_adjacent else kind
