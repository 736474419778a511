"""Compiles a stream graph for a GPU, each kernel by itself."""

from __future__ import annotations

from collections.abc import Callable

from polyopt.base.errors import DeviceError
from polyopt.codegen import low
from polyopt.codegen.gpu.bits import counting, transposition
from polyopt.codegen.gpu.bits.carries import LONGEST_CHAIN
from polyopt.codegen.gpu.bits.stretches import program_kernel
from polyopt.codegen.gpu.compile import compile_kernels, ptx_text
from polyopt.codegen.pipeline.buffers import joined
from polyopt.dataflow.bits import ir
from polyopt.dataflow.digest import description
from polyopt.dataflow.graph import Count, Graph, Kernel, Transpose, Untranspose
from polyopt.runtime import host
from polyopt.runtime.gpu.bit_kernels import BLOCK_BITS, BitGraph, BitKernel
from polyopt.runtime.pipeline.compiled import Contract, Rate
from polyopt.runtime.products import remembered

_PLACE_SPACING = 4  # a guess at the most positions from one place of an index to the next


def compile_for_gpu(
    graph: Graph, target: str, progress: Callable[[int, int], None] | None = None
) -> BitGraph:
    """Its one source is a text. `progress` is told how many kernels are compiled, and of what."""
    compiled = []
    for done, kernel in enumerate(graph.kernels):
        if progress:
            progress(done, len(graph.kernels))
        compiled.append(_compiled(kernel, target))
    return joined(graph, compiled, BLOCK_BITS)


def graph_ptx(graph: Graph) -> str:
    """One module with all the graph's kernels."""
    return ptx_text([_lower(each)[0] for each in graph.kernels])


def _compiled(kernel: Kernel, target: str) -> tuple[BitKernel, Contract]:
    def build() -> tuple[BitKernel, Contract]:
        lowered, words = _lower(kernel)
        code = BitKernel("transposition", compile_kernels([lowered], target))
        given = Rate(BLOCK_BITS)
        if isinstance(kernel.body, ir.Program):
            code = BitKernel("program", code.image, _lead_in(kernel.body))
        elif isinstance(kernel.body, Count):
            code, given = BitKernel("count", code.image), Rate(1, exact=False)
        taken = Rate(BLOCK_BITS, BLOCK_BITS * _blocks_ahead(kernel))
        return code, Contract((taken,) * len(kernel.inputs), (given,) * len(kernel.outputs), words)

    return remembered(("stream kernel", target, host.machine(None), description(kernel)), build)


def _lower(kernel: Kernel) -> tuple[low.Kernel, int]:
    match kernel.body:
        case ir.Program():
            return program_kernel(kernel)
        case Transpose():
            return transposition.transpose(), 0
        case Untranspose():
            return transposition.untranspose(kernel.inputs[0].count), 0
        case Count():
            return counting.count(kernel.inputs[0].count), 0
    raise DeviceError(f"the stream kernel `{kernel.name}` cannot run on a GPU")


def _blocks_ahead(kernel: Kernel) -> int:
    steps = kernel.body.expressions() if isinstance(kernel.body, ir.Program) else []
    furthest = max((s.node.ahead for s in steps if isinstance(s.node, ir.Read)), default=0)
    return -(-furthest // BLOCK_BITS)


def _lead_in(program: ir.Program) -> int:
    """Enough blocks for the longest path of advances, and most of one more for runs and loops."""
    behind: dict[ir.Bits, int] = {}
    for each in program.expressions():
        behind[each] = max((behind[x] for x in ir.operands(each.node)), default=0)
        match each.node:
            case ir.Advance(_, distance):
                behind[each] += distance
            case ir.IndexedAdvance(_, _, distance):
                behind[each] += distance * _PLACE_SPACING
    return min((max(behind.values()) + BLOCK_BITS // 2) // BLOCK_BITS, LONGEST_CHAIN) + 1
