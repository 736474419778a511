"""Loads a compiled stream graph and runs it on memory that the caller provides."""

from __future__ import annotations

import itertools
import struct
import time
from array import array
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from polyopt.base.errors import InputError, ScheduleError
from polyopt.runtime import jit, support
from polyopt.runtime.pipeline import tables
from polyopt.runtime.pipeline.arena import Arena, Setting
from polyopt.runtime.pipeline.plan import Plan

if TYPE_CHECKING:
    from polyopt.runtime.pipeline.profile import Profile

_SHARING = {
    "sequential": tables.TASKS,
    "pipeline": tables.PIPELINE,
    "data-pipeline": tables.DATA_PIPELINE,
    "tasks": tables.TASKS,
}
MODES = tuple(_SHARING)

# A segment's streams should stay in the first-level cache. Threads that share a job take larger
# segments, to meet less often.
_SEGMENT = 16 << 10
_SHARED_SEGMENT = 64 << 10
_KEPT_ARENAS = 4

_FRAME = struct.Struct("<7q")


class Job(NamedTuple):
    """Whole streams: an address and a number of items for each source, and room for each sink."""

    sources: Sequence[tuple[int, int]]
    sinks: Sequence[tuple[int, int]]


class Pipeline:
    """Several threads may run one at the same time."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._driver = jit.load(plan.driver)
        self._kernels = [jit.load(stage.binary) for stage in plan.stages]
        self._idle: dict[Setting, Arena] = {}

    def run(
        self,
        jobs: Sequence[Job],
        mode: str = "tasks",
        threads: int = 1,
        segment: int | None = None,
        arguments: Mapping[str, int] = {},
        profile: Profile | None = None,
    ) -> list[tuple[int, ...]]:
        """The items that each job put in each sink. They do not depend on any of the options.

        In the mode `tasks` the threads take whole jobs. In the others they share each in turn.
        """
        if mode not in _SHARING:
            raise InputError(f"unknown mode {mode!r}", hint=f"The modes are {', '.join(MODES)}.")
        if threads < 1 or (segment is not None and segment < 1):
            raise InputError("the number of threads and the size of a segment must be positive")
        if not jobs:
            return []
        width = {"sequential": 1, "pipeline": len(self._kernels), "tasks": len(jobs)}
        threads = max(1, min(threads, width.get(mode, threads), support.MAX_THREADS))
        sharing = _SHARING[mode] if threads > 1 else tables.TASKS
        shared = sharing != tables.TASKS
        setting = Setting(segment or (_SHARED_SEGMENT if shared else _SEGMENT), threads, shared)
        arena = self._idle.pop(setting, None) or self._arena(setting)
        arena.arguments[:] = array("q", [arguments[name] for name in arena.argument_names])

        flatten = itertools.chain.from_iterable
        words = array("q", flatten(flatten(flatten(jobs))))
        sources, sinks = len(self.plan.sources), len(self.plan.sinks)
        stride = 2 * (sources + sinks)
        if len(words) != stride * len(jobs):
            raise InputError(f"each job needs {sources} sources and {sinks} sinks")
        places = (arena.address, words.buffer_info()[0], arena.address)
        frame = _FRAME.pack(*places, len(jobs), sharing, threads, profile is not None)
        started = time.perf_counter()
        self._driver(frame, threads)
        seconds = time.perf_counter() - started

        self._require_ended(arena)
        if profile is not None:
            *cycles, elapsed = arena.cycles
            profile.add(mode, threads, sum(words[1::stride]), cycles, elapsed, seconds)
        if len(self._idle) >= _KEPT_ARENAS:
            self._idle.clear()
        self._idle[setting] = arena
        ends = range(stride, len(words) + 1, stride)
        return [tuple(words[end - 2 * sinks + 1 : end : 2]) for end in ends]

    def _arena(self, setting: Setting) -> Arena:
        return Arena(self.plan, [kernel.address for kernel in self._kernels], setting)

    def _require_ended(self, arena: Arena) -> None:
        if any(arena.blocked):
            stages = itertools.compress(self.plan.stages, arena.blocked)
            raise ScheduleError(
                f"the pipeline is deadlocked at {', '.join(stage.name for stage in stages)}",
                hint="Each waits for input that cannot come, or for room in a full buffer.",
            )
