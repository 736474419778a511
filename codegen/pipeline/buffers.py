"""Sizes the ring buffers of a stream graph, so that kernels with exact rates never deadlock."""

from __future__ import annotations

import math
from collections.abc import Sequence

from polyopt.base.scalars import Scalar
from polyopt.dataflow.graph import Graph, Stream
from polyopt.runtime.pipeline.compiled import Contract, StreamBuffer


def channels(
    graph: Graph, contracts: Sequence[Contract], block_bits: int
) -> dict[Stream, StreamBuffer]:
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

    def channel(stream: Stream) -> StreamBuffer:
        granule = block_bits if stream.scalar is Scalar.BOOL else 1
        reach = math.ceil(margin.get(stream, 0) / granule) * granule
        extra = math.ceil(slack.get(stream, 0) / granule) * granule + 2 * reach
        return StreamBuffer(stream.name, stream.item_bits, granule, scale[stream], extra, reach)

    return {stream: channel(stream) for stream in scale}
