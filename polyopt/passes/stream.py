"""The compiler for stream programs, whose graphs have firings and bit programs as kernels."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from polyopt.base.machine import Machine
from polyopt.codegen.parabix.lowering import lower
from polyopt.codegen.pipeline.firings.batches import batch_routine, lanes_for
from polyopt.codegen.pipeline.firings.suspending import suspending_routine
from polyopt.dataflow.firings.balance import is_stateless, repetitions
from polyopt.dataflow.firings.firing import Firing
from polyopt.dataflow.firings.fusion import fused
from polyopt.dataflow.firings.placement import placed
from polyopt.dataflow.firings.rates import with_rates
from polyopt.dataflow.firings.tidying import guarded, tidied
from polyopt.dataflow.graph import Graph, Kernel
from polyopt.nest.points import budget
from polyopt.passes.graphs import compile_graph
from polyopt.runtime.pipeline.compiled import CompiledGraph


class Settings(NamedTuple):
    target: str
    optimisations: Collection[str]
    machine: Machine

    def lanes(self, kernel: Kernel) -> int:
        """How many of its firings a CPU runs at once."""
        if isinstance(kernel.body, Firing) and is_stateless(kernel):
            return lanes_for(kernel.body, self.machine) if "batching" in self.optimisations else 1
        return 1

    def splits(self, kernel: Kernel) -> bool:
        """Whether several threads of a CPU may run it at once."""
        return is_stateless(kernel) and "fission" in self.optimisations


def compile_stream(graph: Graph, settings: Settings) -> list[CompiledGraph[Any]]:
    """Each section feeds the next."""
    return [
        _for_gpu(each, settings) if on_gpu else _for_cpu(each, settings)
        for each, on_gpu in sections(analysed(graph), settings)
    ]


def analysed(graph: Graph) -> Graph:
    """Its firings are tidied, and have rates if these are fixed."""

    def own(kernel: Kernel) -> Kernel:
        if not isinstance(body := kernel.body, Firing):
            return kernel
        body = tidied(body) if body.rates else with_rates(tidied(guarded(body)))
        return replace(kernel, body=body)

    with budget():
        return replace(graph, kernels=tuple(map(own, graph.kernels)))


def sections(graph: Graph, settings: Settings) -> list[tuple[Graph, bool]]:
    """The graphs that run, and whether each is for the GPU."""
    repetitions(graph.kernels)  # so that an imbalance is told by the names that the user gave
    found = [(graph, False)] if settings.target == "cpu" else placed(graph)
    fuses = "fusion" in settings.optimisations
    return [(fused(each) if fuses else each, on_gpu) for each, on_gpu in found]


def _for_gpu(graph: Graph, settings: Settings) -> CompiledGraph[Any]:
    from polyopt.codegen.gpu.firings import compile_firings  # a CPU compile imports no other target

    return compile_firings(graph, settings.target)


def _for_cpu(graph: Graph, settings: Settings) -> CompiledGraph:
    kernels = tuple(each for kernel in graph.kernels for each in _lowered(kernel, settings))
    return compile_graph(replace(graph, kernels=kernels), settings.machine, quick=False)


def _lowered(kernel: Kernel, settings: Settings) -> Iterator[Kernel]:
    machine = settings.machine
    match kernel.body:
        case Firing(rates=None) as firing:
            yield replace(kernel, body=suspending_routine(firing, kernel.name, machine))
        case Firing() as firing:
            lanes, splits = settings.lanes(kernel), settings.splits(kernel)
            yield replace(kernel, body=batch_routine(firing, machine, lanes, splits))
        case Graph() as program:
            # It gets streams of its own, as it may stand in several places.
            own = {stream: replace(stream) for stream in program.numbers()}
            ends = kernel.inputs + kernel.outputs
            own |= dict(zip(program.sources + program.sinks, ends, strict=True))
            for each in program.kernels:
                inputs, outputs = (tuple(own[s] for s in x) for x in (each.inputs, each.outputs))
                routine = lower(each, machine, 8 * machine.vector_bytes)
                yield Kernel(kernel.name, routine, inputs, outputs)
