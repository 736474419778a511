"""The compiled parts of a search. The compiler is imported only if one is not in the cache."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from polyopt.runtime import host
from polyopt.runtime.pipeline import families
from polyopt.runtime.pipeline.compiled import CompiledGraph
from polyopt.runtime.pipeline.runner import Pipeline
from polyopt.runtime.products import remembered

if TYPE_CHECKING:
    from polyopt.apps.native.routines import Code
    from polyopt.codegen import low
    from polyopt.runtime.gpu.bit_kernels import BitGraph
    from polyopt.runtime.gpu.device import Image


def verify() -> low.Function:
    from polyopt.apps.editd import gpu_code

    return gpu_code.verify()


def align() -> Code:
    from polyopt.apps.editd import aligning_code

    return aligning_code.align


@functools.cache
def search(masks: tuple[int, ...], cpu: str | None) -> Pipeline:
    """It serves all patterns whose letters are among these classes."""

    def build() -> CompiledGraph:
        from polyopt.apps.editd.finding_code import search_graph
        from polyopt.apps.editd.scans import classes_graph
        from polyopt.passes.graphs import compile_graph

        return compile_graph(search_graph(classes_graph(masks)), host.machine(cpu), quick=False)

    return Pipeline(remembered(("editd", host.machine(cpu), "search", masks), build))


@functools.lru_cache(1024)
def scan(pieces: tuple[Sequence[int], ...], edits: int, cpu: str | None) -> families.Member:
    machine = host.machine(cpu)

    def build() -> CompiledGraph:
        from polyopt.apps.editd.scans import scan_graph
        from polyopt.passes.graphs import compile_graph

        # Each row waits for the one above. With few columns, a second vector fills that time.
        bits = 8 * machine.vector_bytes * (2 if edits < 8 and machine.vector_registers >= 32 else 1)
        return compile_graph(scan_graph(pieces, edits), machine, bits)._replace(driver=None)

    return families.member(remembered(("editd", machine, "scan", pieces, edits), build))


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
