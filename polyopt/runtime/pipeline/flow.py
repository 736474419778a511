"""One job that is run a step at a time, and whose buffers grow if its kernels block each other.

Kernels that wait only for input always give the same output, however large the buffers are (Kahn).
So a graph starts with small ones, and they are enlarged whenever nothing can move (Parks).
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

from polyopt.runtime.pipeline.arena import Arena
from polyopt.runtime.pipeline.plan import Channel
from polyopt.runtime.pipeline.runner import Job, Pipeline

_FIRST_REACH, _GROWTH = 256, 4

Ends = Sequence[tuple[int, int]]  # an address and a count of items for each


class Flow:
    """`reach` is how many adjacent items a kernel with no fixed rate is sure to be shown."""

    def __init__(
        self, pipeline: Pipeline, threads: int, segment: int, arguments: Mapping[str, int]
    ) -> None:
        self._pipeline, self._plan = pipeline, pipeline.plan
        self._options = pipeline.options("data-pipeline", threads, 1, segment, arguments, None)
        self._segment, self._resuming = segment, False
        self.reach = min(_FIRST_REACH, segment)
        self._arena = self._new_arena()

    @property
    def blocked(self) -> list[str]:
        """After a step, the kernels that have not ended."""
        return [each.name for each in itertools.compress(self._plan.stages, self._arena.blocked)]

    def needs(self, channel: int) -> int:
        """The most items of a source or a sink that a kernel may be waiting for."""
        own = self._plan.channels[channel]
        return own.margin + own.slack + self.reach

    def step(
        self, sources: Ends, ended: Sequence[bool], sinks: Ends
    ) -> tuple[list[int], list[int]]:
        """Runs until nothing can move. Gives what it took of each source, and gave to each sink."""
        final = sum(each << at for at, each in enumerate(ended))
        job = Job(sources, sinks)
        counts = self._pipeline.drive(self._arena, self._options, [job], self._resuming, final)
        self._resuming = True
        return list(counts[: len(sources)]), list(counts[len(sources) :])

    def grow(self, most_bytes: int) -> bool:
        """False if the buffers would then take more than that."""
        reach = self.reach * _GROWTH
        if sum(each.size(4 * reach) for each in self._plan.channels) > most_bytes:
            return False
        self.reach, old = reach, self._arena
        self._arena = self._new_arena()
        self._arena.carry_on(old)
        return True

    def _new_arena(self) -> Arena:
        plan, varying = self._plan, set[int]()
        for stage in (each for each in plan.stages if not each.contract.exact):
            varying.update(stage.inputs + stage.outputs)

        def widened(number: int, channel: Channel) -> Channel:
            more = -(-self.reach // channel.granule) * channel.granule
            margin = channel.margin + more * (number in varying)
            return channel._replace(margin=margin, slack=channel.slack + 2 * more)

        channels = tuple(itertools.starmap(widened, enumerate(plan.channels)))
        arena = Arena(
            plan._replace(channels=channels), self._pipeline.addresses, self._options.setting
        )
        arena.give(self._options.arguments)
        return arena
