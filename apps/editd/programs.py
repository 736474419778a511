"""The compiled parts of a search. The compiler is imported only if one is not in the cache."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from polyopt.apps.native import routines
from polyopt.apps.native.routines import Routine
from polyopt.runtime import host
from polyopt.runtime.jit import loading
from polyopt.runtime.products import remembered

if TYPE_CHECKING:
    from polyopt.codegen import low
    from polyopt.dataflow.graph import Graph
    from polyopt.runtime.gpu.bit_kernels import BitGraph
    from polyopt.runtime.gpu.device import Image


class StreamKernel(NamedTuple):
    entry: loading.Entry
    state_words: int
    inputs: tuple[int, ...]  # positions among its graph's streams, of which the sources are first


def routine(name: Literal["find", "verify", "align"], cpu: str | None) -> Routine:
    """Native code that serves every pattern."""
    return routines.routine(_write, name, cpu=cpu)


def _write(name: str) -> low.Function:
    from polyopt.apps.editd import aligning_code, finding_code, gpu_code

    writers = {"find": finding_code.find, "verify": gpu_code.verify, "align": aligning_code.align}
    return writers[name]()


@functools.cache
def classes(masks: tuple[int, ...], cpu: str | None) -> list[StreamKernel]:
    """The transposition, and the kernel that makes these classes of its result."""

    def graph() -> Graph:
        from polyopt.apps.editd.scans import classes_graph

        return classes_graph(masks)

    return _kernels(("classes", masks), cpu, graph)


@functools.lru_cache(1024)
def scan(pieces: tuple[Sequence[int], ...], edits: int, cpu: str | None) -> StreamKernel:
    def graph() -> Graph:
        from polyopt.apps.editd.scans import scan_graph

        return scan_graph(pieces, edits)

    # Each row waits for the one above. With few columns, a second vector fills that time.
    is_narrow = edits < 8 and host.machine(cpu).vector_registers >= 32
    return _kernels(("scan", pieces, edits), cpu, graph, vectors=1 + is_narrow)[0]


@functools.cache
def gpu_classes(masks: tuple[int, ...], target: str) -> BitGraph:
    def build() -> BitGraph:
        from polyopt.apps.editd.scans import classes_graph
        from polyopt.codegen.gpu.bits.compile import compile_for_gpu

        return compile_for_gpu(classes_graph(masks, as_set=True), target)

    return remembered(("editd", target, host.machine(None), "classes", masks), build)


@functools.lru_cache(1024)
def gpu_scan(
    pieces: tuple[Sequence[int], ...], edits: int, target: str
) -> tuple[Image, tuple[int, ...]]:
    """The same program as `scan`, and the letters that are its inputs."""

    def build() -> tuple[Image, tuple[int, ...]]:
        from polyopt.apps.editd.gpu_code import scan_kernel
        from polyopt.apps.editd.scans import scan_graph
        from polyopt.codegen.gpu.compile import compile_kernels

        graph = scan_graph(pieces, edits)
        (kernel,) = graph.kernels
        inputs = tuple(map(graph.sources.index, kernel.inputs))
        return compile_kernels([scan_kernel(kernel)], target), inputs

    return remembered(("editd", target, host.machine(None), "scan", pieces, edits), build)


def _kernels(
    what: object, cpu: str | None, graph: Callable[[], Graph], vectors: int = 1
) -> list[StreamKernel]:
    def build() -> list[tuple[loading.Binary, int, tuple[int, ...]]]:
        from polyopt.passes.graphs import compile_graph

        machine = host.machine(cpu)
        plan = compile_graph(graph(), machine, 8 * machine.vector_bytes * vectors)
        return [(each.code, each.contract.state_words, each.inputs) for each in plan.stages]

    stages = remembered(("editd", host.machine(cpu), what), build)
    return [StreamKernel(loading.load(binary), words, inputs) for binary, words, inputs in stages]
