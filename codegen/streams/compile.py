"""Compiles a stream graph to a plan: each kernel by itself, and the driver that joins them."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from dataclasses import replace

from polyopt.base.errors import Fault, InternalError, ScheduleError
from polyopt.base.machine import Machine
from polyopt.codegen.llvm.compile import compile_function, module_text, symbol
from polyopt.codegen.streams import buffers
from polyopt.codegen.streams.kernels import Routine
from polyopt.codegen.streams.lowering import lower
from polyopt.runtime import cache, farm
from polyopt.runtime.identity import identity
from polyopt.runtime.jit import Binary
from polyopt.runtime.pipeline.plan import Plan, Stage
from polyopt.streams.graph import Graph, Kernel

BLOCK_WIDTHS = (64, 128, 256, 512, 1024)


def compile_graph(
    graph: Graph,
    machine: Machine,
    block_bits: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Plan:
    """`progress` is told how many kernels are compiled, and how many there are."""
    block_bits = block_bits or 8 * machine.vector_bytes
    if block_bits not in BLOCK_WIDTHS:
        widths = ", ".join(map(str, BLOCK_WIDTHS))
        raise ScheduleError(f"a block must have one of {widths} bits, not {block_bits}")
    routines: list[Routine] = []
    faults: list[Fault] = []  # numbered over the whole graph, as the driver's call reports them

    def texts() -> Iterator[str]:
        for kernel in graph.kernels:
            routines.append(_routine(kernel, machine, block_bits))
            yield module_text(routines[-1].function, machine, faults)

    total = len(graph.kernels)
    codes = farm.object_codes(texts(), machine.triple, lambda n: progress and progress(n, total))
    channels = buffers.channels(graph, [routine.contract for routine in routines], block_bits)
    number = {stream: at for at, stream in enumerate(channels)}.__getitem__
    stages = tuple(
        Stage(
            kernel.name,
            Binary(code, symbol(routine.function), (), 8 * len(routine.function.parameters)),
            routine.contract,
            tuple(map(number, kernel.inputs)),
            tuple(map(number, kernel.outputs)),
        )
        for kernel, routine, code in zip(graph.kernels, routines, codes, strict=True)
    )
    sources, sinks = tuple(map(number, graph.sources)), tuple(map(number, graph.sinks))
    driver = replace(_driver(machine), faults=tuple(faults))
    return Plan(tuple(channels.values()), stages, sources, sinks, block_bits, driver)


def _routine(kernel: Kernel, machine: Machine, block_bits: int) -> Routine:
    routine = lower(kernel, machine, block_bits)
    contract = routine.contract
    if any(r.exact for r in contract.outputs) and not any(r.exact for r in contract.inputs):
        raise InternalError(f"{kernel.name} gives at an exact rate, but takes at none")
    return routine


def _driver(machine: Machine) -> Binary:
    key = repr(("pipeline driver", identity(), machine))
    if (stored := cache.load(key)) is not None:
        found: Binary = pickle.loads(stored)
        return found
    from polyopt.codegen.streams.driver import driver_function  # seldom needed

    binary = compile_function(driver_function(), machine)
    cache.store(key, pickle.dumps(binary))
    return binary
