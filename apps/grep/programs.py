"""The compiled parts of a search. The compiler is imported only if one is not in the cache."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from polyopt.frontend.regex.query import Query
from polyopt.runtime import host
from polyopt.runtime.products import remembered

if TYPE_CHECKING:
    from polyopt.apps.grep.extents import Extents
    from polyopt.apps.native.routines import Code
    from polyopt.dataflow.graph import Graph
    from polyopt.runtime.gpu.bit_kernels import BitGraph
    from polyopt.runtime.pipeline.compiled import CompiledGraph

T = TypeVar("T")


class Search(NamedTuple):
    """All that decides the code of a pipeline."""

    query: Query
    invert: bool = False
    locate: bool = False  # find where the selected lines are, and not only how many
    block_bits: int | None = None
    target: str = "cpu"

    def graph(self) -> Graph:
        from polyopt.apps.grep.graph import search_graph

        return search_graph(self.query, self.invert, self.locate)

    def explain(self) -> str:
        from polyopt.dataflow.bits.printer import graph_text

        return graph_text(self.graph())


def compiled_graph(
    search: Search, progress: Callable[[int, int], None] | None = None
) -> CompiledGraph:
    def build() -> CompiledGraph:
        from polyopt.passes.graphs import compile_graph

        return compile_graph(search.graph(), host.machine(None), search.block_bits, progress)

    return _cached(_key(search), build)


def gpu_plan(search: Search, progress: Callable[[int, int], None] | None = None) -> BitGraph:
    def build() -> BitGraph:
        from polyopt.codegen.gpu.bits.compile import compile_for_gpu

        return compile_for_gpu(search.graph(), search.target, progress)

    return _cached(_key(search), build)


def extents(query: Query) -> Extents:
    def build() -> Extents:
        from polyopt.apps.grep.extents_compiler import compile_extents

        return compile_extents(query)

    return _cached(("extents", query._replace(origins=())), build)


def list_lines() -> Code:
    from polyopt.apps.grep import listing_code

    return listing_code.list_lines


def print_lines() -> Code:
    from polyopt.apps.grep import printing_code

    return printing_code.print_lines


def _key(search: Search) -> Search:
    return search._replace(query=search.query._replace(origins=()))


def _cached(what: object, build: Callable[[], T]) -> T:
    return remembered(("grep", host.machine(None), what), build)
