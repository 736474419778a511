"""Compiles a stream graph to a plan: each kernel by itself, and the driver that joins them."""

from __future__ import annotations

from collections.abc import Callable

from polyopt.base.errors import Fault, InternalError
from polyopt.base.machine import Machine
from polyopt.codegen.llvm.compile import compile_function
from polyopt.codegen.parabix.lowering import require_block_width
from polyopt.codegen.parabix.objects import compile_kernels
from polyopt.codegen.pipeline import buffers
from polyopt.dataflow.graph import Graph
from polyopt.runtime.jit.loading import Binary
from polyopt.runtime.pipeline.plan import Plan, Stage
from polyopt.runtime.products import remembered


def compile_graph(
    graph: Graph,
    machine: Machine,
    block_bits: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    quick: bool = True,
) -> Plan:
    """`progress` is told how many kernels are compiled, and how many there are.

    `quick` leaves out the passes that gain straight bit logic nothing.
    """
    block_bits = block_bits or 8 * machine.vector_bytes
    require_block_width(block_bits)
    faults: dict[Fault, int] = {}  # numbered over the whole graph, as the driver reports them
    total = len(graph.kernels)
    compiled = compile_kernels(
        graph.kernels, machine, block_bits, faults, lambda n: progress and progress(n, total), quick
    )
    for kernel, (_, contract) in zip(graph.kernels, compiled, strict=True):
        if any(r.exact for r in contract.outputs) and not any(r.exact for r in contract.inputs):
            raise InternalError(f"{kernel.name} gives at an exact rate, but takes at none")
    channels = buffers.channels(graph, [each.contract for each in compiled], block_bits)
    number = {stream: at for at, stream in enumerate(channels)}.__getitem__
    stages = tuple(
        Stage(k.name, *each, tuple(map(number, k.inputs)), tuple(map(number, k.outputs)))
        for k, each in zip(graph.kernels, compiled, strict=True)
    )
    sources, sinks = tuple(map(number, graph.sources)), tuple(map(number, graph.sinks))
    driver = _driver(machine)._replace(faults=tuple(faults))
    return Plan(tuple(channels.values()), stages, sources, sinks, block_bits, driver)


def _driver(machine: Machine) -> Binary:
    def build() -> Binary:
        from polyopt.codegen.pipeline.driver import driver_function  # seldom needed

        return compile_function(driver_function(), machine)

    return remembered(("pipeline driver", machine), build)
