"""Compiles a stream graph for a CPU: each kernel by itself, and the driver that joins them.

Lowering a large bit program takes as long as LLVM does, so the cache knows bit programs by their
structure. A new pattern then pays nothing for the kernels that it shares with an earlier one.
It knows the other kernels by their LLVM text.
"""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Sequence

from polyopt.base.errors import Fault, InternalError
from polyopt.base.machine import Machine
from polyopt.codegen.llvm.compile import compile_function, module_text, symbol
from polyopt.codegen.parabix.lowering import lower, require_block_width
from polyopt.codegen.pipeline.buffers import joined
from polyopt.codegen.pipeline.kernels import Routine
from polyopt.dataflow.digest import description
from polyopt.dataflow.graph import Graph, Kernel
from polyopt.runtime.jit import backend, farm
from polyopt.runtime.jit.loading import Binary
from polyopt.runtime.pipeline.compiled import CompiledGraph, Contract
from polyopt.runtime.products import keep, recalled, remembered

_Built = tuple[Binary, Contract]


def compile_graph(
    graph: Graph,
    machine: Machine,
    block_bits: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    quick: bool = True,
) -> CompiledGraph:
    """`progress` is told how many kernels are compiled, and how many there are.

    `quick` leaves out the passes that gain straight bit logic nothing.
    """
    block_bits = block_bits or 8 * machine.vector_bytes
    require_block_width(block_bits)
    faults: dict[Fault, int] = {}  # numbered over the whole graph, as the driver reports them
    compiled = _compile_kernels(graph.kernels, machine, block_bits, faults, progress, quick)
    for kernel, (_, contract) in zip(graph.kernels, compiled, strict=True):
        if any(r.exact for r in contract.outputs) and not any(r.exact for r in contract.inputs):
            raise InternalError(f"{kernel.name} gives at an exact rate, but takes at none")
    driver = _driver(machine)._replace(faults=tuple(faults))
    return joined(graph, compiled, block_bits)._replace(driver=driver)


def kernels_text(graph: Graph, machine: Machine, to: str, block_bits: int | None = None) -> str:
    translate, comment = (backend.assembly, "//") if to == "asm" else (backend.optimised_text, ";")
    parts = []
    for kernel in graph.kernels:
        routine = lower(kernel, machine, block_bits or 8 * machine.vector_bytes)
        code = translate(module_text(routine.function, machine), machine.triple, quick=True)
        parts.append(f"{comment} kernel {kernel.name}\n{code}")
    return "\n".join(parts)


def _compile_kernels(
    kernels: Sequence[Kernel],
    machine: Machine,
    block_bits: int,
    faults: dict[Fault, int],
    progress: Callable[[int, int], None] | None,
    quick: bool,
) -> list[_Built]:
    """The kernels' faults join those given."""
    done: dict[int, _Built] = {}
    waiting: dict[int, tuple[object, Routine]] = {}

    def texts() -> Iterator[tuple[int, str]]:
        for at, kernel in enumerate(kernels):
            routine = text = None
            if (known := description(kernel)) is None:
                routine = lower(kernel, machine, block_bits)
                text = module_text(routine.function, machine, faults)
                known = repr((hashlib.sha256(text.encode()).digest(), routine.contract))
            if found := recalled(key := ("stream kernel", machine, block_bits, quick, known)):
                done[at] = found
                continue
            routine = routine or lower(kernel, machine, block_bits)
            waiting[at] = key, routine
            yield at, text or module_text(routine.function, machine)

    with contextlib.closing(farm.object_codes(texts(), machine.triple, quick)) as codes:
        for at, code in codes:
            key, routine = waiting.pop(at)
            name, frame_size = symbol(routine.function), 8 * len(routine.function.parameters)
            done[at] = Binary(code, name, (), frame_size), routine.contract
            keep(key, done[at])
            if progress:
                progress(len(done), len(kernels))
    return [done[at] for at in range(len(kernels))]


def _driver(machine: Machine) -> Binary:
    def build() -> Binary:
        from polyopt.codegen.pipeline.driver import driver_function  # seldom needed

        return compile_function(driver_function(), machine)

    return remembered(("pipeline driver", machine), build)
