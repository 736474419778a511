"""Runs a transcoder's pipeline over an input of any length, a batch at a time.

On several threads a batch is cut into chunks, on the guess that each starts in the same state as
the first. The guess is checked, and after a wrong one the input is no longer cut.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from polyopt.apps.batch.schedule import Schedule
from polyopt.apps.io.packing import packing
from polyopt.apps.io.windows import Rules, Window, Windows
from polyopt.apps.transcode.codecs import Codec
from polyopt.base.errors import TranscodingError
from polyopt.base.machine import Machine
from polyopt.runtime import host, memory
from polyopt.runtime.pipeline.compiled import CompiledGraph
from polyopt.runtime.pipeline.runner import Job, Pipeline
from polyopt.runtime.products import remembered

if TYPE_CHECKING:
    from polyopt.runtime.pipeline.profile import Profile

_LINE = 64
_CHUNKS_PER_THREAD = 4
_SEGMENT = 64 << 10


class Sizes(NamedTuple):
    """In bytes of input, and at least 4."""

    batch: int = 4 << 20
    chunk: int = 64 << 10  # the least that is worth a job of its own


class _Result(NamedTuple):
    piece: memoryview
    output: memoryview
    verdict: int


class Transcoder:
    """For one input at a time, as it owns the memory that the pipeline writes."""

    def __init__(
        self,
        codec: Codec,
        schedule: Schedule,
        sizes: Sizes | None = None,
        machine: Machine | None = None,
        block_bits: int | None = None,
    ) -> None:
        self._codec, self._schedule, self._sizes = codec, schedule.checked(), sizes or Sizes()
        self._threads = schedule.threads or host.default_threads()
        machine = machine or host.machine(None)
        host.require_runnable(machine)
        self._pipeline = _pipeline(codec, machine, block_bits or 8 * machine.vector_bytes)
        self.graph = self._pipeline.graph
        self._sinks = memory.zeros(0)
        rules = Rules(lambda text, start, _, high: start + codec.cut(text[start:high]))
        self.windows = Windows(rules, self._sizes.batch, self._threads)

    def run(
        self, windows: Iterable[Window], profile: Profile | None = None
    ) -> Iterator[memoryview]:
        """The output, in parts that are each good until the next is asked for.

        Invalid input raises `TranscodingError` once all that comes before it has been given.
        """
        codec, state, offset = self._codec, 0, 0
        chunked = self._schedule.mode in ("auto", "chunks") and self._threads > 1
        for text, start, stop, _ in windows:
            batch = text[start:stop]
            while batch:
                pieces, guess = self._chunks(batch) if chunked else [batch], state
                for piece, output, verdict in self._transcode(pieces, guess, profile):
                    if state != guess:
                        chunked = False
                        break
                    yield output
                    state, error = codec.ending(piece, state, verdict)
                    if error is not None:
                        at, byte = offset + error, piece[error]
                        message = f"invalid {codec.input_name} at offset {at} (byte {byte:#04x})"
                        if kind := packing(self.windows.head):
                            message += f": this is {kind}"
                        raise TranscodingError(message, at)
                    batch, offset = batch[len(piece) :], offset + len(piece)
        if (trailer := codec.trailer(state, offset)) is None:
            raise TranscodingError(f"truncated {codec.input_name} at offset {offset}", offset)
        yield memoryview(trailer)

    def _chunks(self, batch: memoryview) -> list[memoryview]:
        size = max(self._sizes.chunk, len(batch) // (_CHUNKS_PER_THREAD * self._threads))
        chunks = []
        while len(batch) > size + size // 2:
            end = self._codec.cut(batch[:size])
            chunks.append(batch[:end])
            batch = batch[end:]
        return [*chunks, batch]

    def _transcode(
        self, pieces: list[memoryview], state: int, profile: Profile | None
    ) -> Iterator[_Result]:
        """Each piece has a cache line for its verdict, and then room for its output."""
        compiled, sink = self.graph, self.graph.buffers[self.graph.sinks[0]]
        rooms = [self._codec.room(len(each)) + 2 * compiled.block_bits for each in pieces]
        starts = [0]
        for room in rooms:
            starts.append(starts[-1] + (sink.size(room) // _LINE + 2) * _LINE)
        if (needed := starts.pop()) > len(self._sinks):
            self._sinks = memory.zeros(2 * needed)
        base, jobs = memory.address(self._sinks), []
        for piece, start, room in zip(pieces, starts, rooms, strict=True):
            sinks = [(base + start + _LINE, room), (base + start, 1)]
            jobs.append(Job([(memory.address(piece), len(piece))], sinks[: len(compiled.sinks)]))
        segment, arguments = self._schedule.segment or _SEGMENT, self._codec.arguments(state)
        mode = self._mode(pieces)
        counts = self._pipeline.run(jobs, mode, self._threads, segment, arguments, profile)
        for piece, start, (given, *_) in zip(pieces, starts, counts, strict=True):
            area = self._sinks[start:]
            yield _Result(piece, area[_LINE : _LINE + sink.size(given)], area[:8].cast("q")[0])

    def _mode(self, pieces: list[memoryview]) -> str:
        if self._schedule.mode not in ("auto", "chunks"):
            return self._schedule.mode
        if len(pieces) > 1:
            return "tasks"
        return "data-pipeline" if len(pieces[0]) > 2 * self._sizes.chunk else "sequential"


@functools.lru_cache(16)
def _pipeline(codec: Codec, machine: Machine, block_bits: int) -> Pipeline:
    """The compiler is imported only if the code is not in the cache."""

    def build() -> CompiledGraph:
        from polyopt.passes.graphs import compile_graph

        return compile_graph(codec.graph(machine, block_bits), machine, block_bits)

    return Pipeline(remembered(("transcoding", machine, block_bits, codec.variant), build))
