"""Compiles a stream graph for a CPU: each kernel by itself, and the driver that joins them.

Lowering a large bit program takes as long as LLVM does, so the cache knows bit programs by their
structure. A new pattern then pays nothing for the kernels that it shares with an earlier one.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from polyopt.base.errors import Fault, InternalError
from polyopt.base.machine import Machine
from polyopt.codegen.llvm.compile import compile_function, module_text, symbol
from polyopt.codegen.parabix.lowering import lower, require_block_width
from polyopt.codegen.pipeline.buffers import joined
from polyopt.dataflow.digest import description
from polyopt.dataflow.graph import Graph, Kernel
from polyopt.runtime import cache
from polyopt.runtime.identity import identity
from polyopt.runtime.jit import backend, farm
from polyopt.runtime.jit.loading import Binary
from polyopt.runtime.pipeline.compiled import CompiledGraph, Contract
from polyopt.runtime.products import remembered


class Compiled(NamedTuple):
    binary: Binary
    contract: Contract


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
    total = len(graph.kernels)
    compiled = _compile_kernels(
        graph.kernels, machine, block_bits, faults, lambda n: progress and progress(n, total), quick
    )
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
    tell: Callable[[int], object],
    quick: bool = True,
) -> list[Compiled]:
    """The kernels' faults join those given. `tell` hears how many kernels are finished."""
    keys = [_key(kernel, machine, block_bits) for kernel in kernels]
    stored = {at: cache.load(key) for at, key in enumerate(keys) if key}
    done: dict[int, Compiled] = {at: pickle.loads(each) for at, each in stored.items() if each}
    missing = [at for at in range(len(kernels)) if at not in done]
    lowered: list[tuple[str, int, Contract]] = []

    def texts() -> Iterator[str]:
        for at in missing:
            routine = lower(kernels[at], machine, block_bits)
            function = routine.function
            lowered.append((symbol(function), 8 * len(function.parameters), routine.contract))
            yield module_text(function, machine, faults)

    codes = farm.object_codes(texts(), machine.triple, lambda count: tell(len(done) + count), quick)
    for at, code, (name, frame_size, contract) in zip(missing, codes, lowered, strict=True):
        done[at] = Compiled(Binary(code, name, (), frame_size), contract)
        if key := keys[at]:
            cache.store(key, pickle.dumps(done[at]))
    return [done[at] for at in range(len(kernels))]


def _key(kernel: Kernel, machine: Machine, block_bits: int) -> str | None:
    found = description(kernel)
    return found and repr(("stream kernel", identity(), machine, block_bits, found))


def _driver(machine: Machine) -> Binary:
    def build() -> Binary:
        from polyopt.codegen.pipeline.driver import driver_function  # seldom needed

        return compile_function(driver_function(), machine)

    return remembered(("pipeline driver", machine), build)
