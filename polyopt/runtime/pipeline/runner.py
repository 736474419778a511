"""Loads a compiled stream graph and runs it on memory that the caller provides."""

from __future__ import annotations

import itertools
import struct
import time
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from polyopt.base.errors import InputError, InternalError, ScheduleError
from polyopt.runtime import memory
from polyopt.runtime.jit import loading
from polyopt.runtime.native import support
from polyopt.runtime.pipeline import tables
from polyopt.runtime.pipeline.arena import Arena, Setting
from polyopt.runtime.pipeline.compiled import CompiledGraph

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from polyopt.runtime.pipeline.profile import Profile

_SHARING = {
    "sequential": tables.TASKS,
    "pipeline": tables.PIPELINE,
    "data-pipeline": tables.DATA_PIPELINE,
    "tasks": tables.TASKS,
}
MODES = tuple(_SHARING)

# A segment is the largest of these whose streams together stay in the second-level cache.
_SEGMENTS = (128 << 10, 64 << 10, 32 << 10, 16 << 10, 8 << 10)
_CACHED_BYTES = 256 << 10
_KEPT_ARENAS = 4
_SINK_BYTES = 1 << 20
_MOST_LEFT_OVER = 1 << 28  # bytes of a source that no kernel takes

_FRAME = struct.Struct("<9q")


class Job(NamedTuple):
    """Whole streams: an address and a number of items for each source, and room for each sink."""

    sources: Sequence[tuple[int, int]]
    sinks: Sequence[tuple[int, int]]


def job_table(jobs: Sequence[Job]) -> memoryview:
    flatten = itertools.chain.from_iterable
    return memoryview(array("q", flatten(flatten(flatten(jobs)))))


class Piece(NamedTuple):
    data: memoryview
    items: int


class Options(NamedTuple):
    mode: str
    sharing: int
    setting: Setting
    arguments: Mapping[str, int]
    profile: Profile | None


class Pipeline:
    """Several threads may run one at the same time."""

    def __init__(self, graph: CompiledGraph) -> None:
        assert graph.driver
        self.graph = graph
        self._driver = loading.load(graph.driver)
        self._kernels = [loading.load(stage.code) for stage in graph.stages]
        self.addresses = [kernel.address for kernel in self._kernels]
        weight = sum(buffer.item_bits * buffer.scale for buffer in graph.buffers) / 8
        self._segment = next((s for s in _SEGMENTS if s * weight <= _CACHED_BYTES), _SEGMENTS[-1])
        self._ends = len(graph.sources + graph.sinks)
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
        counts = self.run_table(job_table(jobs), mode, threads, segment, arguments, profile)
        sources, ends = len(self.graph.sources), self._ends
        return [tuple(counts[at + sources : at + ends]) for at in range(0, len(counts), ends)]

    def run_table(
        self,
        jobs: memoryview,
        mode: str = "tasks",
        threads: int = 1,
        segment: int | None = None,
        arguments: Mapping[str, int] = {},
        profile: Profile | None = None,
    ) -> Sequence[int]:
        """For very many jobs, whose numbers are in one vector of int64, which is overwritten."""
        count = len(jobs) // (2 * self._ends)
        options = self.options(mode, threads, count, segment, arguments, profile)
        if not jobs:
            return []
        with self._arena(options) as arena:
            counts = self.drive(arena, options, jobs)
            if any(arena.blocked):
                raise self._deadlock(arena)
        return counts

    def stream(
        self,
        chunks: Iterable[ReadableBuffer],
        mode: str = "data-pipeline",
        threads: int = 1,
        segment: int | None = None,
        arguments: Mapping[str, int] = {},
        profile: Profile | None = None,
        sink_bytes: int = _SINK_BYTES,
    ) -> Iterator[tuple[Piece, ...]]:
        """Runs one job in bounded memory, on a graph with one source and no reader of a sink.

        It gives a piece of each sink whenever one is full or a chunk is used up. The next step
        reuses the pieces' memory, and no chunk is needed once the next has been asked for.
        """
        graph = self.graph
        if len(graph.sources) > 1 or any(set(s.inputs) & set(graph.sinks) for s in graph.stages):
            raise InternalError("this graph can only be run on whole streams")
        options = self.options(mode, threads, 1, segment, arguments, profile)
        item_bits = graph.buffers[graph.sources[0]].item_bits
        sinks = [graph.buffers[number] for number in graph.sinks]
        rooms = [max(8 * sink_bytes // sink.item_bits, sink.margin) for sink in sinks]
        buffers = [memory.zeros(sink.size(room)) for sink, room in zip(sinks, rooms, strict=True)]
        places = list(zip(map(memory.address, buffers), rooms, strict=True))
        left, resuming = b"", False
        with self._arena(options) as arena:
            for chunk in itertools.chain(chunks, [None]):
                final = chunk is None
                data = memoryview(b"" if chunk is None else chunk)
                data = (memoryview(left + data) if left else data).cast("B")
                while True:
                    job = Job([(memory.address(data), 8 * len(data) // item_bits)], places)
                    taken, *given = self.drive(arena, options, job_table([job]), resuming, -final)
                    data, resuming = data[taken * item_bits // 8 :], True
                    if any(given):
                        rows = zip(buffers, sinks, given, strict=True)
                        yield tuple(Piece(view[: sink.size(n)], n) for view, sink, n in rows)
                    if not any(arena.blocked):
                        return
                    if not any(given):
                        break
                left = bytes(data)
                if final or len(left) > _MOST_LEFT_OVER:
                    raise self._deadlock(arena)

    def options(
        self,
        mode: str,
        threads: int,
        jobs: int,
        segment: int | None,
        arguments: Mapping[str, int],
        profile: Profile | None,
    ) -> Options:
        if mode not in _SHARING:
            raise InputError(f"unknown mode {mode!r}", hint=f"The modes are {', '.join(MODES)}.")
        for name, value in ("threads", threads), ("segment", 1 if segment is None else segment):
            if not hasattr(value, "__index__") or value < 1:
                raise InputError(f"{name} must be a positive integer, not {value!r}")
        width = {"sequential": 1, "pipeline": len(self._kernels), "tasks": jobs}
        threads = max(1, min(threads, width.get(mode, threads), support.MAX_THREADS))
        sharing = _SHARING[mode] if threads > 1 else tables.TASKS
        shared = sharing != tables.TASKS
        setting = Setting(segment or self._segment, threads, shared)
        return Options(mode, sharing, setting, arguments, profile)

    @contextmanager
    def _arena(self, options: Options) -> Iterator[Arena]:
        setting = options.setting
        arena = self._idle.pop(setting, None) or Arena(self.graph, self.addresses, setting)
        arena.give(options.arguments)
        yield arena
        if len(self._idle) >= _KEPT_ARENAS:
            self._idle.clear()
        self._idle[setting] = arena

    def drive(
        self,
        arena: Arena,
        options: Options,
        jobs: memoryview,
        resuming: bool = False,
        final: int = -1,
    ) -> Sequence[int]:
        """For each job in turn, the items taken from each source and given to each sink.

        `final` has a bit set for each source that ends here.
        """
        ends, threads = self._ends, options.setting.threads
        count, rest = divmod(len(jobs), 2 * ends)
        if rest:
            raise InternalError("a job does not match the graph's sources and sinks")
        places = (arena.address, memory.address(jobs), arena.address)
        flags = (options.profile is not None, resuming, final)
        started = time.perf_counter()
        self._driver(_FRAME.pack(*places, count, options.sharing, threads, *flags), threads)
        counts = jobs[1::2]
        if options.profile is not None:
            *cycles, elapsed = arena.cycles
            seconds = time.perf_counter() - started
            options.profile.add(
                options.mode, threads, sum(counts[::ends]), cycles, elapsed, seconds
            )
        return counts

    def _deadlock(self, arena: Arena) -> ScheduleError:
        stages = itertools.compress(self.graph.stages, arena.blocked)
        return ScheduleError(
            f"the pipeline is deadlocked at {', '.join(stage.name for stage in stages)}",
            hint="Each waits for input that cannot come, or for room in a full buffer.",
        )
