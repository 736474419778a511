"""Compiles the kernels that stay on the host into a plan for the pipeline driver."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.codegen.parabix.lowering import lower
from polyopt.codegen.pipeline.firings.batches import batch_routine
from polyopt.codegen.pipeline.firings.suspending import suspending_routine
from polyopt.dataflow import graph
from polyopt.dataflow.firings.balance import Actor
from polyopt.dataflow.firings.firing import Firing
from polyopt.passes.graphs import compile_graph
from polyopt.runtime.pipeline.compiled import CompiledGraph
from polyopt.stream.built import Section


def assemble(
    actors: Sequence[Actor], section: Section, types: Mapping[int, Scalar], machine: Machine
) -> CompiledGraph:
    """Truth values take a byte each, as in NumPy."""
    streams = {
        number: graph.Stream(f"stream {number}", Scalar.U8 if kind is Scalar.BOOL else kind)
        for number, kind in types.items()
    }
    kernels: list[graph.Kernel] = []
    for actor, step in zip(actors, section.steps, strict=True):
        inputs, outputs = (
            tuple(streams[n] for n in side) for side in (actor.inputs, actor.outputs)
        )
        if not isinstance(work := actor.work, Firing):
            kernels += _spliced(work, actor.name, inputs + outputs, machine)
        elif work.rates:
            routine = batch_routine(work, machine, step.lanes, step.is_split)
            kernels.append(graph.Kernel(actor.name, routine, inputs, outputs))
        else:
            routine = suspending_routine(work, actor.name, machine)
            kernels.append(graph.Kernel(actor.name, routine, inputs, outputs))
    sources, sinks = (tuple(streams[n] for n in side) for side in (section.sources, section.sinks))
    return compile_graph(graph.Graph(sources, tuple(kernels), sinks), machine, quick=False)


def _spliced(
    program: graph.Graph, name: str, ends: Sequence[graph.Stream], machine: Machine
) -> Iterator[graph.Kernel]:
    """A bit program's own kernels, between these two streams."""
    own = {stream: replace(stream) for each in program.kernels for stream in each.outputs}
    own |= dict(zip(program.sources + program.sinks, ends, strict=True))
    for each in program.kernels:
        inputs, outputs = (tuple(own[s] for s in side) for side in (each.inputs, each.outputs))
        yield graph.Kernel(name, lower(each, machine, 8 * machine.vector_bytes), inputs, outputs)
