"""One job that is run a step at a time, and whose buffers grow if its kernels block each other.

Kernels that wait only for input always give the same output, however large the buffers are (Kahn).
So a graph starts with small ones, and they are enlarged whenever nothing can move (Parks).
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

from polyopt.base.errors import ScheduleError
from polyopt.runtime.pipeline.arena import Arena, instance_bytes
from polyopt.runtime.pipeline.compiled import CompiledGraph, Stage, StreamBuffer
from polyopt.runtime.pipeline.runner import Job, Pipeline, job_table

_FIRST_REACH, _GROWTH = 256, 4

Ends = Sequence[tuple[int, int]]  # an address and a count of items for each


class Flow:
    """`reach` is how many adjacent items a kernel with no fixed rate is sure to be shown."""

    def __init__(
        self,
        pipeline: Pipeline,
        threads: int,
        segment: int,
        arguments: Mapping[str, int],
        most: int,
    ) -> None:
        """The buffers take `most` bytes at most, for which the segment may have to be shorter."""
        self._pipeline, self._graph, self._most = pipeline, pipeline.graph, most
        self._resuming = False
        while True:
            self._options = pipeline.options("data-pipeline", threads, 1, segment, arguments, None)
            self.reach = min(_FIRST_REACH, segment)
            if (size := self._bytes(self.reach)) <= most:
                break
            if not (segment := segment // 2):
                raise self._too_large(size)
        self._arena = self._new_arena()

    @property
    def blocked(self) -> list[str]:
        """After a step, the kernels that have not ended."""
        return [each.name for each in itertools.compress(self._graph.stages, self._arena.blocked)]

    def awaits(self, source: int) -> bool:
        """Whether a kernel that reads it has not ended."""
        blocked = itertools.compress(self._graph.stages, self._arena.blocked)
        return any(source in each.inputs for each in blocked)

    def needs(self, buffer: int) -> int:
        """The most items of a source or a sink that a kernel may be waiting for."""
        own = self._graph.buffers[buffer]
        return own.margin + own.slack + self.reach

    def step(
        self, sources: Ends, ended: Sequence[bool], sinks: Ends
    ) -> tuple[list[int], list[int]]:
        """Runs until nothing can move. Gives what it took of each source, and gave to each sink."""
        final = sum(each << at for at, each in enumerate(ended))
        job = job_table([Job(sources, sinks)])
        counts = self._pipeline.drive(self._arena, self._options, job, self._resuming, final)
        self._resuming = True
        return list(counts[: len(sources)]), list(counts[len(sources) :])

    def grow(self, open_sources: Sequence[int]) -> bool:
        """False if the buffers would take too much, with the caller's for the sinks and these."""
        reach, ends = self.reach * _GROWTH, (*open_sources, *self._graph.sinks)
        if self._bytes(reach) + sum(self._graph.buffers[n].size(reach) for n in ends) > self._most:
            return False
        self.reach, old = reach, self._arena
        self._arena = self._new_arena()
        self._arena.carry_on(old)
        return True

    def _too_large(self, size: int) -> ScheduleError:
        def window(stage: Stage) -> int:
            return max(r.items + r.ahead for r in stage.contract.inputs + stage.contract.outputs)

        widest = max(self._graph.stages, key=window)
        return ScheduleError(
            f"the graph needs {size:,} bytes of buffers, which is more than memory={self._most:,}",
            hint=f"The firings of `{widest.name}` span the most items.",
        )

    def _bytes(self, reach: int) -> int:
        return instance_bytes(self._widened(reach), self._options.setting)

    def _new_arena(self) -> Arena:
        arena = Arena(self._widened(self.reach), self._pipeline.addresses, self._options.setting)
        arena.give(self._options.arguments)
        return arena

    def _widened(self, reach: int) -> CompiledGraph:
        graph, varying = self._graph, set[int]()
        for stage in (each for each in graph.stages if not each.contract.exact):
            varying.update(stage.inputs + stage.outputs)

        def widened(number: int, buffer: StreamBuffer) -> StreamBuffer:
            more = -(-reach // buffer.granule) * buffer.granule
            margin = buffer.margin + more * (number in varying)
            return buffer._replace(margin=margin, slack=buffer.slack + 2 * more)

        return graph._replace(buffers=tuple(itertools.starmap(widened, enumerate(graph.buffers))))
