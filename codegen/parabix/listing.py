"""The kernels of a stream graph as LLVM IR or assembly."""

from __future__ import annotations

from polyopt.base.machine import Machine
from polyopt.codegen.llvm.compile import module_text
from polyopt.codegen.parabix.lowering import lower
from polyopt.dataflow.graph import Graph
from polyopt.runtime.jit import backend


def kernels_text(graph: Graph, machine: Machine, to: str, block_bits: int | None = None) -> str:
    translate, comment = (backend.assembly, "//") if to == "asm" else (backend.optimised_text, ";")
    parts = []
    for kernel in graph.kernels:
        routine = lower(kernel, machine, block_bits or 8 * machine.vector_bytes)
        code = translate(module_text(routine.function, machine), machine.triple, quick=True)
        parts.append(f"{comment} kernel {kernel.name}\n{code}")
    return "\n".join(parts)
