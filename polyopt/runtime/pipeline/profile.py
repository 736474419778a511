"""Where a pipeline's time goes, and what Lin's model of parallel pipelines makes of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from polyopt.runtime.pipeline.compiled import CompiledGraph


class KernelCost(NamedTuple):
    name: str
    cycles_per_byte: float
    share: float
    stateless: bool


class Profile:
    """Adds up runs. Cycles are those of the processor's constant-rate counter."""

    def __init__(self, graph: CompiledGraph) -> None:
        self._stages = graph.stages
        self._cycles = [0] * len(graph.stages)
        self._modes: dict[str, None] = {}
        self.items = 0
        self.threads = 1
        self.seconds = 0.0
        self.sequential_seconds = 0.0
        self.predicted_seconds = 0.0

    def add(
        self,
        mode: str,
        threads: int,
        items: int,
        cycles: Sequence[int],
        elapsed_cycles: int,
        seconds: float,
    ) -> None:
        self._cycles = [a + b for a, b in zip(self._cycles, cycles, strict=True)]
        self._modes[mode] = None
        self.items += items
        self.threads = max(self.threads, threads)
        self.seconds += seconds
        # Equation 4.2, in which only a kernel that threads must take in turns can set the pace.
        pairs = zip(self._stages, cycles, strict=True)
        serial = [
            spent
            for stage, spent in pairs
            if mode == "pipeline" or (mode == "data-pipeline" and not stage.contract.stateless)
        ]
        cycle = seconds / max(elapsed_cycles, 1)
        self.sequential_seconds += cycle * sum(cycles)
        self.predicted_seconds += cycle * max([sum(cycles) / threads, *serial])

    @property
    def kernels(self) -> list[KernelCost]:
        items, total = self.items or 1, sum(self._cycles) or 1
        return [
            KernelCost(stage.name, spent / items, spent / total, stage.contract.stateless)
            for stage, spent in zip(self._stages, self._cycles, strict=True)
        ]

    @property
    def imbalance(self) -> float:
        """Equation 4.1: the costliest kernel's share."""
        return max((kernel.share for kernel in self.kernels), default=0.0)

    def text(self) -> str:
        kernels = self.kernels
        width = max(len(name) for name in ["kernel", *(kernel.name for kernel in kernels)])
        lines = [f"{'kernel':{width}}  cycles/byte   share"]
        for name, cost, share, stateless in kernels:
            lines.append(f"{name:{width}}  {cost:11.3f}  {share:6.1%}" + "  stateless" * stateless)
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return "\n".join(
            [
                *lines,
                f"{'all':{width}}  {sum(kernel.cycles_per_byte for kernel in kernels):11.3f}",
                "",
                f"{self.items:,} bytes on {threads}, as {' and '.join(self._modes) or 'nothing'}",
                f"imbalance factor       {self.imbalance:10.2f}",
                f"time in kernels        {1e3 * self.sequential_seconds:10.2f} ms",
                f"equation 4.2 predicts  {1e3 * self.predicted_seconds:10.2f} ms",
                f"measured               {1e3 * self.seconds:10.2f} ms",
            ]
        )
