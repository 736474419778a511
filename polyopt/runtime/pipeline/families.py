"""Families: kernels that a stage picks from a table as it runs, and calls on its own inputs.

They serve where a stage for each call would be too many, or would not be known until the graph
runs. A member is a kernel from single bit streams to others, which reads nothing ahead.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from polyopt.base.errors import InternalError
from polyopt.runtime.jit import loading
from polyopt.runtime.pipeline.compiled import CompiledGraph, Rate
from polyopt.runtime.pipeline.tables import frame_words
from polyopt.runtime.records import Record


class Call(Record):
    """In a stage's table. For each input there follows the number of one of the stage's own."""

    kernel: int
    state_words: int
    inputs: int
    outputs: int


class Member(NamedTuple):
    entry: loading.Entry  # which must be kept for as long as a table has its call
    call: tuple[int, ...]
    sources: tuple[int, ...]  # those of its graph that are its inputs


def member(graph: CompiledGraph) -> Member:
    """Loads a graph of one kernel."""
    ((name, code, contract, inputs, outputs),) = graph.stages
    is_single = all(each.item_bits == 1 for each in graph.buffers)
    is_even = {*contract.inputs, *contract.outputs} == {Rate(graph.block_bits)}
    if contract.arguments or not (is_single and is_even):
        raise InternalError(f"{name} cannot be a member of a family")
    entry = loading.load(code)
    call = Call(entry.address, contract.state_words, len(inputs), len(outputs))
    return Member(entry, tuple(call), inputs)


def arguments(members: Collection[Member]) -> dict[str, int]:
    """What the graph must be given, if a stage calls these."""
    most = Call(*map(max, zip(*(each.call for each in members), strict=True)))
    ports = most.inputs + most.outputs
    sizes = {"ports": ports, "frame": frame_words(ports), "state": most.state_words}
    return {f"family {key}": size for key, size in sizes.items()} | {"family outputs": most.outputs}
