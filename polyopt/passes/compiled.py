"""A compiled kernel, as the cache keeps it. Loading one needs none of the analysis."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from polyopt.base.errors import Fault
from polyopt.nest.affine import Affine, Condition
from polyopt.nest.ir import Nest
from polyopt.nest.storage import Storage
from polyopt.runtime.jit.loading import Binary

if TYPE_CHECKING:
    from polyopt.partitions.parabix.loops import Specialisation
    from polyopt.partitions.parabix.wiring import Wiring
    from polyopt.runtime.gpu.nests import NestProgram
    from polyopt.runtime.pipeline.compiled import CompiledGraph


@dataclass(frozen=True)
class Streamed:
    """A nest that becomes bit streams once its short sizes and small tables are known."""

    nest: Nest
    preconditions: tuple[tuple[Condition, Fault, tuple[Affine, ...]], ...]


@dataclass(frozen=True)
class CompiledPipeline:
    kind: Specialisation
    wiring: Wiring
    plan: CompiledGraph


@dataclass(frozen=True)
class Compiled:
    nest: Nest  # without its body: the arguments and results that the binary expects
    binary: Binary | Streamed | NestProgram
    written: frozenset[str]  # the argument arrays that may be written
    layout: str
    notices: tuple[str, ...]
    storage: tuple[Storage, ...]
    tile: tuple[int, ...] | None  # the sizes of its main tiles, if it has any

    def scratch_bytes(self, sizes: Mapping[str, int]) -> int:
        return sum(each.size(sizes) for each in self.storage)
