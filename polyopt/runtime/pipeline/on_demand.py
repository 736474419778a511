"""Runs a compiled graph on demand: it reads a source only when no kernel can move without it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polyopt.base.errors import ScheduleError
from polyopt.base.scalars import Scalar
from polyopt.runtime.pipeline.compiled import CompiledGraph
from polyopt.runtime.pipeline.flow import Flow
from polyopt.runtime.pipeline.runner import Pipeline

_CACHED_BYTES = 256 << 10  # in one segment, of the streams between kernels
_SHORTEST_SEGMENT, _LONGEST_SEGMENT = 64, 1 << 19
_SEGMENTS_PER_THREAD = 8
_CHUNK_ITEMS = 1 << 20


Array = NDArray[Any]
Chunks = Iterator[tuple[Array, ...]]  # one for each sink at a time, of which some may be empty


class Running(NamedTuple):
    target: str
    threads: int
    buffer: int | None
    memory: int
    at_once: bool  # whether the whole output is wanted as one array


class Feed:
    """`pending` are the items that have been read and not yet taken."""

    def __init__(self, chunks: Iterator[Array], scalar: Scalar, first: Array | None = None) -> None:
        self.scalar, self._chunks = scalar, chunks
        self.pending = np.empty(0, scalar.value) if first is None else first
        self.has_ended = False

    def refill(self, least: int = 0) -> None:
        """Reads a chunk, and then more until so many items are pending."""
        parts, count = [self.pending], len(self.pending)
        while not self.has_ended and (len(parts) == 1 or count < least):
            parts[-1] = parts[-1].copy()  # an iterator may fill its last chunk again
            chunk = next(self._chunks, None)
            self.has_ended = chunk is None
            parts.append(self.pending[:0] if chunk is None else chunk)
            count += len(parts[-1])
        self.pending = parts[-1] if len(parts[-1]) == count else np.concatenate(parts)

    def take(self, count: int) -> None:
        self.pending = self.pending[count:]


_loaded: Callable[..., Pipeline] = functools.lru_cache(64)(Pipeline)


def driven(
    graph: CompiledGraph, arrays: Mapping[str, Array], feeds: Sequence[Feed], how: Running
) -> Chunks:
    """`arrays` are the kernels' arguments. One that may be suspended has a journal of its state."""
    tables, types = dict(arrays), [graph.buffers[each].dtype for each in graph.sinks]
    wanted = {key for stage in graph.stages for key in stage.contract.arguments}
    for key in (key for key in arrays if f"{key} journal" in wanted):
        tables[f"{key} journal"] = np.zeros(2 * arrays[key].size, np.int64)
        tables[f"{key} values"] = np.empty_like(arrays[key])
    addresses = {key: each.ctypes.data for key, each in tables.items()}
    items = max(len(each.pending) if each.has_ended else _CHUNK_ITEMS for each in feeds)
    segment = how.buffer or _segment(graph, items // (_SEGMENTS_PER_THREAD * how.threads))
    flow = Flow(_loaded(graph), how.threads, segment, addresses, how.memory)

    is_known = how.at_once and all(each.has_ended for each in feeds)
    lengths = graph.lengths([len(each.pending) for each in feeds]) if is_known else None
    rooms = [lengths[each] if lengths else 0 for each in graph.sinks]
    sinks = [np.empty(room, kind) for room, kind in zip(rooms, types, strict=True)]
    turns = dict(zip(graph.sources, feeds, strict=True))  # the one read longest ago is first
    while True:
        for at, buffer in enumerate(graph.sinks):
            if not lengths and len(sinks[at]) < (needed := flow.needs(buffer)):
                sinks[at] = np.empty(max(_CHUNK_ITEMS, 2 * needed), types[at])
        pending, ended = [each.pending for each in feeds], [each.has_ended for each in feeds]
        taken, made = flow.step(_places(pending), ended, _places(sinks))
        for feed, count in zip(feeds, taken, strict=True):
            feed.take(count)
        if any(made):
            yield tuple(each[:count] for each, count in zip(sinks, made, strict=True))
            sinks = [each[count:] for each, count in zip(sinks, made, strict=True)]
        if not flow.blocked:
            return
        is_full = any(len(s) < flow.needs(c) for s, c in zip(sinks, graph.sinks, strict=True))
        if is_full and not lengths:
            continue
        live = [c for c, feed in turns.items() if not feed.has_ended and flow.awaits(c)]
        if hungry := [c for c in live if len(turns[c].pending) < flow.needs(c)]:
            feed = turns[hungry[0]] = turns.pop(hungry[0])
            # A suspended firing starts again at each step, so a long one should see few of them.
            feed.refill(min(2 * len(feed.pending), flow.needs(hungry[0])) if how.at_once else 0)
        elif not flow.grow(live):
            names = ", ".join(f"`{each}`" for each in dict.fromkeys(flow.blocked))
            raise ScheduleError(
                f"the graph is deadlocked at {names}",
                hint="Each waits for input, or for room in a full buffer. A stream is read more "
                f"slowly than it is written, or one firing needs more than memory={how.memory:,}.",
            )


def _places(arrays: Sequence[Array]) -> list[tuple[int, int]]:
    return [(each.ctypes.data, len(each)) for each in arrays]


def _segment(graph: CompiledGraph, most: int) -> int:
    """The items of a source that go through the graph at a time, within the second-level cache.

    With no buffers to keep there it is long, so that threads seldom wait for the same new page.
    """
    rings = (each for at, each in enumerate(graph.buffers) if at not in graph.sources + graph.sinks)
    if weight := sum(each.item_bits * each.scale for each in rings) / 8:
        most = min(most, int(_CACHED_BYTES / weight))
    fitting = min(max(most, _SHORTEST_SEGMENT), _LONGEST_SEGMENT)
    return 1 << fitting.bit_length() - 1
