"""A compiled graph, as the cache keeps it. Loading one needs none of the compiler."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from polyopt.base.scalars import Scalar

if TYPE_CHECKING:
    from polyopt.runtime.gpu.device import Image
    from polyopt.runtime.pipeline.compiled import CompiledGraph

OPTIMISATIONS = ("batching", "fusion", "fission")


class Settings(NamedTuple):
    target: str
    optimisations: frozenset[str]


class Running(NamedTuple):
    target: str
    threads: int
    buffer: int | None
    memory: int
    at_once: bool  # whether the whole output is wanted as one array


class Step(NamedTuple):
    """One kernel as it runs, which may stand for several of the graph's, its `members`.

    With fixed rates, `repetitions` is how often it fires while those joined to it fire theirs.
    """

    name: str
    members: tuple[int, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    pops: tuple[int, ...] | None
    peeks: tuple[int, ...]
    pushes: tuple[int, ...]
    repetitions: int
    arguments: tuple[str, ...]
    state: tuple[str, ...]
    is_bit_program: bool = False
    lanes: int = 1
    is_split: bool = False  # whether several threads may run it at once

    def firings(self, lengths: Mapping[int, int]) -> int:
        assert self.pops
        uses = zip(self.inputs, self.pops, self.peeks, strict=True)
        return max(min((lengths[stream] - seen) // taken + 1 for stream, taken, seen in uses), 0)


class Section(NamedTuple):
    """Steps that run together: under the pipeline driver, or on a GPU."""

    steps: tuple[Step, ...]
    sources: tuple[int, ...]
    sinks: tuple[int, ...]
    plan: CompiledGraph | None = None
    image: Image | None = None
    on_gpu: bool = False

    def lengths(self, given: list[int]) -> dict[int, int] | None:
        """Of every stream, from those of the sources, if all rates are fixed."""
        lengths = dict(zip(self.sources, given, strict=True))
        for step in self.steps:
            if step.pops is None:
                return None
            count = step.firings(lengths)
            lengths |= {s: count * n for s, n in zip(step.outputs, step.pushes, strict=True)}
        return lengths


class Built(NamedTuple):
    """`kernels` are the graph's own, before fusion. Each section feeds the next."""

    types: dict[int, Scalar]
    kernels: tuple[Step, ...]
    sections: tuple[Section, ...]
