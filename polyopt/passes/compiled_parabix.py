"""What the cache keeps of a nest that runs as bit streams. Loading it needs no analysis."""

from __future__ import annotations

from dataclasses import dataclass

from polyopt.base.errors import Fault
from polyopt.nest.affine import Affine, Condition
from polyopt.nest.ir import Nest
from polyopt.partitions.parabix.loops import Specialisation
from polyopt.partitions.parabix.wiring import Wiring
from polyopt.runtime.pipeline.compiled import CompiledGraph


@dataclass(frozen=True)
class ParabixNest:
    """A nest that becomes bit streams once its short sizes and small tables are known."""

    nest: Nest
    preconditions: tuple[tuple[Condition, Fault, tuple[Affine, ...]], ...]


@dataclass(frozen=True)
class CompiledPipeline:
    kind: Specialisation
    wiring: Wiring
    graph: CompiledGraph
