"""Compiles a stream graph for a GPU, each kernel by itself."""

from __future__ import annotations

from collections.abc import Callable

from polyopt.base.errors import DeviceError
from polyopt.codegen import low
from polyopt.codegen.gpu.bits import counting, transposition
from polyopt.codegen.gpu.bits.carries import LONGEST_CHAIN
from polyopt.codegen.gpu.bits.stretches import program_kernel
from polyopt.codegen.gpu.compile import compile_kernels, ptx_text
from polyopt.dataflow.bits import ir
from polyopt.dataflow.digest import description
from polyopt.dataflow.graph import Count, Graph, Kernel, Transpose, Untranspose
from polyopt.runtime import host
from polyopt.runtime.gpu.bit_kernels import BLOCK_BITS, BitPlan, Stage
from polyopt.runtime.gpu.device import Image
from polyopt.runtime.products import remembered

_PLACE_SPACING = 4  # a guess at the most positions from one place of an index to the next


def compile_for_gpu(
    graph: Graph, target: str, progress: Callable[[int, int], None] | None = None
) -> BitPlan:
    """Its one source is a text. `progress` is told how many kernels are compiled, and of what."""
    (text,) = graph.sources
    numbers, widths, ahead, stages = {text: 0}, [text.item_bits], {text: 0}, []
    for done, kernel in enumerate(graph.kernels):
        if progress:
            progress(done, len(graph.kernels))
        reach = max(ahead[each] for each in kernel.inputs) + _blocks_ahead(kernel)
        for each in kernel.outputs:
            numbers[each], ahead[each] = len(numbers), reach
            widths.append(each.count if isinstance(kernel.body, Count) else each.item_bits)
        inputs, outputs = (
            tuple(map(numbers.__getitem__, x)) for x in (kernel.inputs, kernel.outputs)
        )
        image, words = _compiled(kernel, target)
        if isinstance(body := kernel.body, ir.Program):
            stages.append(Stage("program", image, inputs, outputs, words, _lead_in(body)))
        elif isinstance(body, Count):
            stages.append(Stage("count", image, inputs, outputs))
        else:
            stages.append(Stage("transposition", image, inputs, outputs))
    sinks = tuple(numbers[each] for each in graph.sinks)
    return BitPlan(tuple(widths), tuple(stages), sinks, max(ahead.values()))


def graph_ptx(graph: Graph) -> str:
    """One module with all the graph's kernels."""
    return ptx_text([_lower(each)[0] for each in graph.kernels])


def _compiled(kernel: Kernel, target: str) -> tuple[Image, int]:
    def build() -> tuple[Image, int]:
        lowered, words = _lower(kernel)
        return compile_kernels([lowered], target), words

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
