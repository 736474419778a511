"""What the planner asks of a cost model, and the part of one that all targets share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from polyopt.base.machine import Machine
from polyopt.base.sizes import USUAL
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Variable
from polyopt.partitions.plan.geometry import NominalLoop
from polyopt.partitions.plan.plans import Leaf, Level, Region, Step, descend
from polyopt.partitions.plan.strides import Stride, stride
from polyopt.partitions.plan.tiling import Tiling


@dataclass(frozen=True)
class Model(ABC):
    """`adjacent` references get unit stride from their layout, and `small` arrays stay in cache."""

    access_cycles: ClassVar[Mapping[Stride, float]]

    machine: Machine
    adjacent: Collection[Reference] = ()
    small: Collection[Variable] = ()

    def computing(self, step: Step, outer: Sequence[Level]) -> float:
        """The cycles that a step takes if it never waits for memory."""
        cycles = 0.0
        for part, levels in descend(step, tuple(outer)):
            if isinstance(part, Tiling):
                cycles += self._tiling(part)
            elif isinstance(part, Leaf):
                cycles += sum(self._statement(each, levels) for each in part.statements)
        return cycles

    def cycles(self, step: Step, outer: Sequence[Level] = ()) -> float:
        return self.computing(step, outer) + self._waiting(step, tuple(outer))

    def objection(self, tiled: Step, as_written: Callable[[], Step]) -> str | None:
        """Why a plan with tiles must not be chosen unasked, whatever its cycles."""
        return None

    def within(self, region: Region) -> Model:
        """The model that knows how the region lays out its arrays."""
        small = {each.array for each in region.contractions}
        adjacent = {reference for channel in region.channels for _, reference in channel.reads}
        adjacent |= {r for s in region.step.statements for r in s.references if r.variable in small}
        return replace(self, adjacent=adjacent, small=small)

    def region_cycles(self, region: Region) -> float:
        copied = sum(USUAL ** len(channel.axes) for channel in region.channels)
        copying = copied * 2 * self.access_cycles[Stride.LARGE]
        return self.within(region).cycles(region.step) + copying

    @abstractmethod
    def _statement(self, statement: Statement, levels: Sequence[Level]) -> float: ...

    @abstractmethod
    def _tiling(self, tiling: Tiling) -> float: ...

    def _waiting(self, step: Step, outer: tuple[Level, ...]) -> float:
        return 0

    def _stride(self, reference: Reference, loop: NominalLoop) -> Stride:
        kind = stride(reference, loop.direction)
        return Stride.UNIT if kind is Stride.LARGE and reference in self.adjacent else kind
