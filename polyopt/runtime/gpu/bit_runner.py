"""Runs a stream graph on a GPU, a chunk of the text at a time."""

from __future__ import annotations

import bisect
import itertools
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from polyopt.runtime import memory
from polyopt.runtime.gpu import bit_kernels
from polyopt.runtime.gpu.bit_kernels import BLOCK_BITS, BLOCK_BYTES, THREADS, WARPS, BitGraph
from polyopt.runtime.gpu.device import Device
from polyopt.runtime.gpu.job import Job, job_on
from polyopt.runtime.pipeline.compiled import Stage

WARPS_A_MULTIPROCESSOR = 32
_MOST_BYTES = 1 << 30  # of the device's memory, for the streams of a chunk
_LEAD_INS_A_STRETCH = 4  # at least, so that guessing is a small part of the work
_BRANCHING = 8  # of the tree in which stretches are joined
_WORDS_A_THREAD = 16  # that it counts
_WORTH_A_COPY = 64 << 10  # shorter parts of a text are joined on the host

Range = tuple[int, int]


class Chunk(NamedTuple):
    """In positions. The device has `length` of them, and the next chunk starts after `own`."""

    start: int
    own: int
    length: int


def run_on_device(
    graph: BitGraph, device: Device, parts: Sequence[memoryview], ranges: Sequence[Range]
) -> list[memoryview]:
    """The sinks for the text that the parts make up: bytes, single bitmaps, or int64 counts.

    Each range, whose start is a multiple of 64, has its own counts. The rest are whole blocks.
    """
    with job_on(device) as job:
        run = Run(job, graph, parts, ranges)
        whole, buffers = _groups(run.size, BLOCK_BITS) * BLOCK_BITS, graph.buffers
        streams = {
            x: memory.zeros(buffers[x].size(whole)) for x in graph.sinks if x not in run.totals
        }
        for start, own, _ in run.chunks():
            for sink, results in streams.items():
                width = buffers[sink].item_bits
                first, size = start // 8 * width, _groups(own, BLOCK_BITS) * BLOCK_BYTES * width
                job.download(results[first : first + size], run.addresses[sink])
        for sink, size in run.totals.items():
            streams[sink] = memoryview(job.read(run.addresses[sink], size))
        return [streams[sink] for sink in graph.sinks]


class Run:
    """The memory for one text. It takes at most about half of what the device has free.

    Chunks overlap by what the graph looks ahead and `overlap` more blocks. Each kernel hands its
    state from the end of one chunk's own positions to the start of the next.
    """

    def __init__(
        self,
        job: Job,
        graph: BitGraph,
        parts: Sequence[memoryview],
        ranges: Sequence[Range],
        overlap: int = 0,
    ) -> None:
        self._job, self._graph, self._parts, self._ranges = job, graph, parts, ranges
        self._starts = list(itertools.accumulate(map(len, parts), initial=0))
        self.size = self._starts[-1]
        counts = (stage.outputs[0] for stage in graph.stages if stage.code.kind == "count")
        self.totals = {x: graph.buffers[x].size(len(ranges)) for x in counts}  # their bytes
        self._bounds = job.copy_of(array("q", itertools.chain.from_iterable(ranges)))
        sizes = [each.contract.state_words * BLOCK_BYTES for each in graph.stages]
        self._carried = [[job.zeros(size), job.zeros(size)] if size else [0, 0] for size in sizes]

        state, overlap = max(sizes), overlap + _blocks_ahead(graph)
        free = job.device.free_memory() - 4 * state  # two stretches at least, with two states each
        widths = [each.item_bits for each in graph.buffers]
        width = sum(each for at, each in enumerate(widths) if at not in self.totals)
        room = min(free * 3 // 8, _MOST_BYTES) // (width * BLOCK_BYTES)
        own = max(min(room - overlap, _groups(self.size, BLOCK_BITS)), 1)
        warps = min(
            job.device.multiprocessors * WARPS_A_MULTIPROCESSOR,
            max(min(free // 8, _MOST_BYTES) // (2 * state or 1) - 1, 1),
        )
        lead_in = max(each.code.lead_in for each in graph.stages)
        self._stretch = min(max(_groups(own, warps), _LEAD_INS_A_STRETCH * lead_in), own)
        self._stretches = own // self._stretch + 1
        self._room = (own + overlap) * BLOCK_BITS
        self._states = job.allocate(2 * state * self._stretches)
        self.stride = self._room // 64
        self.addresses = [
            job.zeros(self.totals[at])
            if at in self.totals
            else job.allocate(self._room // 8 * each)
            for at, each in enumerate(widths)
        ]

    def chunks(self) -> Iterator[Chunk]:
        """Queues the work on each. What the caller queues then is done before the next starts."""
        start, own = 0, (self._stretches - 1) * self._stretch * BLOCK_BITS
        while start < self.size:
            left = self.size - start
            chunk = Chunk(start, own, self._room) if left > self._room else Chunk(start, left, left)
            copies = list(self._slices(start, start + chunk.length))
            places = itertools.accumulate(map(len, copies), initial=self.addresses[0])
            for copy, place in zip(copies, places, strict=False):
                self._job.upload(place, copy)
            for stage, carried in zip(self._graph.stages, self._carried, strict=True):
                self._launch(stage, chunk, carried)
                carried.reverse()
            yield chunk
            self._job.wait()
            start += chunk.own

    def _slices(self, start: int, stop: int) -> Iterator[bytes | memoryview]:
        starts = self._starts
        numbers = range(bisect.bisect(starts, start) - 1, bisect.bisect_left(starts, stop))
        cuts = (self._parts[n][max(start - starts[n], 0) : stop - starts[n]] for n in numbers)
        for is_long, alike in itertools.groupby(cuts, lambda each: len(each) >= _WORTH_A_COPY):
            parts = list(alike)
            yield from parts if is_long else [b"".join(parts)]

    def _launch(
        self, stage: Stage[bit_kernels.BitKernel], chunk: Chunk, carried: list[int]
    ) -> None:
        job, blocks = self._job, _groups(chunk.length, BLOCK_BITS)
        (kernel,) = job.load(stage.code.image).values()
        streams = enumerate(stage.inputs + stage.outputs)
        given = {f"stream{at}": self.addresses[each] for at, each in streams}
        given |= {"length": chunk.length, "stride": self.stride}
        if stage.code.kind == "transposition":
            job.launch(kernel, blocks * BLOCK_BITS // (THREADS * bit_kernels.BYTES_A_THREAD), given)
        elif stage.code.kind == "count":
            longest = min(max((stop - start for start, stop in self._ranges), default=0), chunk.own)
            sharers = _groups(longest, 64 * _WORDS_A_THREAD * THREADS)
            given |= {"length": chunk.own, "origin": chunk.start, "ranges": self._bounds}
            job.launch(kernel, sharers * len(self._ranges), given | {"sharers": sharers})
        else:
            stretches = min(blocks // self._stretch + 1, self._stretches)
            given |= {
                "stretches": stretches,
                "stretch": self._stretch,
                "lead_in": stage.code.lead_in if stage.contract.state_words else 0,
                "states": self._states,
                "resumed": carried[0],
                "saved": carried[1],
            }
            joined, span = 0, 1
            while joined < (stretches if stage.contract.state_words else 1):
                grid = _groups(stretches, span * WARPS)
                job.launch(kernel, grid, given | {"joined": joined, "span": span})
                joined, span = span, span * _BRANCHING


def _blocks_ahead(graph: BitGraph) -> int:
    """How much further on the text can matter to a sink."""
    ahead = dict.fromkeys(graph.sources, 0)
    for stage in graph.stages:
        own = max(rate.ahead for rate in stage.contract.inputs) // BLOCK_BITS
        ahead |= dict.fromkeys(stage.outputs, max(ahead[each] for each in stage.inputs) + own)
    return max(ahead.values())


def _groups(number: int, unit: int) -> int:
    """How many units hold the number."""
    return -(-number // unit)
