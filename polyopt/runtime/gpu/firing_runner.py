"""Runs stateless kernels with fixed rates on a GPU, a window of the input at a time.

Such a graph repeats with the period of its balance equations. Each window therefore starts a whole
number of periods on, and nothing has to stay on the device from one to the next.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.device import Image
from polyopt.runtime.gpu.job import Job, job_on
from polyopt.runtime.gpu.nests import STATUS_BYTES, raise_fault
from polyopt.runtime.pipeline.compiled import CompiledGraph
from polyopt.runtime.pipeline.on_demand import Array, Chunks, Feed, Running

_WINDOW_BYTES = 256 << 20  # of all streams together
_FIRST_PERIODS = 256


class FiringKernel(NamedTuple):
    image: Image  # which all of a graph's kernels share
    name: str
    repetitions: int  # its firings in a period


FiringGraph = CompiledGraph[FiringKernel]


def offloaded(
    graph: FiringGraph, arrays: Mapping[str, Array], feeds: Sequence[Feed], how: Running
) -> Chunks:
    device, stages = device_for(how.target), graph.stages
    period = dict.fromkeys(graph.sources, 1)
    for stage in stages:
        contract = stage.contract
        rates = zip(stage.inputs + stage.outputs, contract.inputs + contract.outputs, strict=True)
        period |= {stream: stage.code.repetitions * rate.items for stream, rate in rates}
    with device.current():
        room = min(_WINDOW_BYTES, device.free_memory() // 2, how.memory)
    most = room // sum(graph.buffers[s].size(n) for s, n in period.items())
    most = max(min(most, (how.buffer or room) // max(period[s] for s in graph.sources)), 1)
    # The window of an iterator starts small and doubles, so that the first output comes soon.
    periods = most if all(each.has_ended for each in feeds) else min(most, _FIRST_PERIODS)
    sent = dict.fromkeys(graph.sinks, 0)  # of the window's output, what is already out
    while True:
        wanted = [periods * period[each] for each in graph.sources]
        for feed, count in zip(feeds, wanted, strict=True):
            if len(feed.pending) < count and not feed.has_ended:
                feed.refill(count)
        windows = [feed.pending[:count] for feed, count in zip(feeds, wanted, strict=True)]
        lengths = graph.lengths([*map(len, windows)])
        assert lengths is not None
        with job_on(device) as job:
            outputs = _launch(job, graph, arrays, windows, lengths)
        yield tuple(each[sent[sink] :] for sink, each in zip(graph.sinks, outputs, strict=True))
        sent = {each: max(lengths[each], sent[each]) for each in graph.sinks}

        is_cut = [
            len(f.pending) > len(w) or not f.has_ended for f, w in zip(feeds, windows, strict=True)
        ]
        endless = graph.lengths(
            [1 << 62 if cut else len(w) for cut, w in zip(is_cut, windows, strict=True)]
        )
        assert endless is not None
        if all(endless[each] <= sent[each] for each in graph.sinks):
            return
        going = (stage for stage in stages if stage.firings(endless) > stage.firings(lengths))
        done = min(stage.firings(lengths) // stage.code.repetitions for stage in going)
        # If most of the window went on lookahead, it must grow.
        periods = 2 * periods if 2 * done < periods else max(periods, min(2 * periods, most))
        for feed, source in zip(feeds, graph.sources, strict=True):
            feed.take(done * period[source])
        sent = {each: max(count - done * period[each], 0) for each, count in sent.items()}


def _launch(
    job: Job,
    graph: FiringGraph,
    arrays: Mapping[str, Array],
    windows: Sequence[Array],
    lengths: Mapping[int, int],
) -> list[Array]:
    places = {s: job.copy_of(each.data) for s, each in zip(graph.sources, windows, strict=True)}
    status, image, buffers = job.zeros(STATUS_BYTES), graph.stages[0].code.image, graph.buffers
    kernels = job.load(image)
    for stage in graph.stages:
        places |= {each: job.allocate(buffers[each].size(lengths[each])) for each in stage.outputs}
        kernel, count = kernels[stage.code.name], stage.firings(lengths)
        tables = (job.copy_of(arrays[key].data) for key in stage.contract.arguments)
        words = (status, count, *(places[each] for each in stage.inputs + stage.outputs), *tables)
        job.launch_in_order(kernel, -(-count // kernel.entry.threads), words)
    outputs = [np.empty(lengths[each], buffers[each].dtype) for each in graph.sinks]
    for sink, each in zip(graph.sinks, outputs, strict=True):
        job.download(each.data, places[sink])
    raise_fault(job, status, image)
    return outputs
