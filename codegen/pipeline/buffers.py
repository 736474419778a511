"""Joins compiled kernels by buffers, of such sizes that exact rates never deadlock."""

from __future__ import annotations

import math
from collections.abc import Sequence

from polyopt.dataflow.graph import Graph, Stream
from polyopt.runtime.pipeline.compiled import Code, CompiledGraph, Contract, Stage, StreamBuffer


def joined(
    graph: Graph, compiled: Sequence[tuple[Code, Contract]], block_bits: int
) -> CompiledGraph[Code]:
    """`compiled` has the code of each kernel, for any target."""
    number = graph.numbers().__getitem__
    stages = tuple(
        Stage(k.name, *each, tuple(map(number, k.inputs)), tuple(map(number, k.outputs)))
        for k, each in zip(graph.kernels, compiled, strict=True)
    )
    buffers = _buffers(graph, [each.contract for each in stages], block_bits)
    sources, sinks = tuple(map(number, graph.sources)), tuple(map(number, graph.sinks))
    return CompiledGraph(buffers, stages, sources, sinks, block_bits)


def _buffers(
    graph: Graph, contracts: Sequence[Contract], block_bits: int
) -> tuple[StreamBuffer, ...]:
    """A kernel lags behind the sources by what it and those before it wait for.

    A ring must span the lag between its writer and its slowest reader. Lags are in source items.
    """
    scale = dict.fromkeys(graph.sources, 1.0)
    lag = dict.fromkeys(graph.sources, 0.0)
    step = dict.fromkeys(graph.sources, 1)  # the writer gives multiples of this
    slack: dict[Stream, float] = {}
    margin: dict[Stream, int] = {}
    for kernel, contract in zip(graph.kernels, contracts, strict=True):
        inputs = list(zip(kernel.inputs, contract.inputs, strict=True))
        outputs = list(zip(kernel.outputs, contract.outputs, strict=True))
        waits = (
            lag[each]
            + (rate.ahead + rate.items * bool(step[each] % (rate.items or 1))) / scale[each]
            for each, rate in inputs
        )
        own_lag = max(waits, default=0.0)
        pace = min((scale[each] / rate.items for each, rate in inputs if rate.exact), default=0.0)
        for each, rate in outputs:
            scale[each] = (
                pace * rate.items
                if rate.exact
                else max(map(scale.__getitem__, kernel.inputs), default=1.0)
            )
            lag[each], step[each] = own_lag, rate.items if rate.exact else 1
        for each, rate in inputs + outputs:
            reach = max(contract.tail if rate.exact else 0, 1) * rate.items + rate.ahead
            margin[each] = max(margin.get(each, 0), reach)
            slack[each] = max(slack.get(each, 0.0), (own_lag - lag[each]) * scale[each])

    def buffer(stream: Stream) -> StreamBuffer:
        granule = block_bits if stream.is_bits else 1
        reach = math.ceil(margin.get(stream, 0) / granule) * granule
        extra = math.ceil(slack.get(stream, 0) / granule) * granule + 2 * reach
        return StreamBuffer(
            stream.scalar.value, stream.item_bits, granule, scale[stream], extra, reach
        )

    return tuple(map(buffer, graph.numbers()))
