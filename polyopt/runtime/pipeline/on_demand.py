"""Runs a compiled graph on demand: it reads a source only when no kernel can move without it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from polyopt.api.arguments import Array
from polyopt.base.errors import ScheduleError
from polyopt.frontend.python.ports import GivenArray
from polyopt.runtime.pipeline.compiled import CompiledGraph
from polyopt.runtime.pipeline.flow import Flow
from polyopt.runtime.pipeline.runner import Pipeline
from polyopt.stream.built import Built, Running, Section
from polyopt.stream.ends import Feed
from polyopt.stream.values import Given

Chunks = Iterator[tuple[Array, ...]]

_CACHED_BYTES = 256 << 10  # in one segment, of the streams between kernels
_SHORTEST_SEGMENT, _LONGEST_SEGMENT = 64, 1 << 19
_SEGMENTS_PER_THREAD = 8
_CHUNK_ITEMS = 1 << 20


def run_built(
    built: Built, given: Mapping[int, Given], feeds: Sequence[Feed], how: Running
) -> Chunks:
    """A chunk for each output at a time, of which some may be empty."""
    arrays = {
        f"{at} {name}": np.array(value.items if isinstance(value, GivenArray) else [value])
        for at, own in given.items()
        for name, value in own.values.items()
        if isinstance(value, GivenArray | float | np.floating)
    }
    chunks: Chunks = iter(())
    for section in built.sections:
        if section is not built.sections[0]:
            feeds = [Feed((only for (only,) in chunks), built.types[section.sources[0]])]
        types = [built.types[each].value for each in section.sinks]
        if section.on_gpu:
            from polyopt.runtime.gpu.firing_runner import offloaded

            chunks = offloaded(section, built.types, arrays, feeds, how)
        else:
            chunks = _driven(section, types, arrays, feeds, how)
    return chunks


_loaded: Callable[..., Pipeline] = functools.lru_cache(64)(Pipeline)


def _driven(
    section: Section,
    types: Sequence[str],
    arrays: Mapping[str, Array],
    feeds: Sequence[Feed],
    how: Running,
) -> Chunks:
    plan = section.plan
    assert plan
    tables = dict(arrays)
    for key in (key for step in section.steps if step.pops is None for key in step.state):
        tables[f"{key} journal"] = np.zeros(2 * arrays[key].size, np.int64)
        tables[f"{key} values"] = np.empty_like(arrays[key])
    addresses = {key: each.ctypes.data for key, each in tables.items()}
    items = max(len(each.pending) if each.has_ended else _CHUNK_ITEMS for each in feeds)
    segment = how.buffer or _segment(plan, items // (_SEGMENTS_PER_THREAD * how.threads))
    flow = Flow(_loaded(plan), how.threads, segment, addresses, how.memory)

    is_known = how.at_once and all(each.has_ended for each in feeds)
    lengths = section.lengths([len(each.pending) for each in feeds]) if is_known else None
    rooms = [lengths[each] if lengths else 0 for each in section.sinks]
    sinks = [np.empty(room, kind) for room, kind in zip(rooms, types, strict=True)]
    turns = dict(zip(plan.sources, feeds, strict=True))  # the one read longest ago is first
    while True:
        for at, channel in enumerate(plan.sinks):
            if not lengths and len(sinks[at]) < (needed := flow.needs(channel)):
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
        is_full = any(len(s) < flow.needs(c) for s, c in zip(sinks, plan.sinks, strict=True))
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


def _segment(plan: CompiledGraph, most: int) -> int:
    """The items of a source that go through the graph at a time, within the second-level cache.

    With no buffers to keep there it is long, so that threads seldom wait for the same new page.
    """
    rings = (each for at, each in enumerate(plan.channels) if at not in plan.sources + plan.sinks)
    if weight := sum(each.item_bits * each.scale for each in rings) / 8:
        most = min(most, int(_CACHED_BYTES / weight))
    fitting = min(max(most, _SHORTEST_SEGMENT), _LONGEST_SEGMENT)
    return 1 << fitting.bit_length() - 1
