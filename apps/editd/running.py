"""Runs the native code on one text: finds the anchors, keeps those to report, and aligns them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polyopt.apps.editd import programs
from polyopt.apps.editd.lanes import Lanes
from polyopt.apps.editd.letters import BASE_MASKS, TEXT_MASKS
from polyopt.apps.editd.pieces import Numbers
from polyopt.apps.editd.tables import ANCHOR_BITS, BETWEEN_RECORDS, LEAD_IN, NO_BASE, Task
from polyopt.apps.io.alphabets import SEPARATOR
from polyopt.apps.native.routines import addresses, routine
from polyopt.runtime import memory
from polyopt.runtime.pipeline import families
from polyopt.runtime.records import words

_SHORTEST_CHUNK = 32 << 10  # positions, beside which the lead-in is little
_LONGEST_CHUNK = 256 << 10  # so that its streams stay in the second-level cache
_FIRST_ROOM = 1 << 20  # for anchors. If there are more, the search runs again with enough
_SPARE = 8  # hits are seldom spread evenly, and a part that is crowded too is searched in vain
# In positions times lanes: enough to hide what it costs to begin a job, and to repay a thread.
_TASK, _LEAST_TASK = 4 << 20, 512 << 10
_MOST_JOBS = 1 << 16  # that are listed at a time
_LANES_PER_TASK = 64  # enough to hide the transposition that each task repeats

_CODES = bytes(
    BASE_MASKS.index(mask) if mask else BETWEEN_RECORDS if byte in SEPARATOR else NO_BASE
    for byte, mask in enumerate(TEXT_MASKS)
)


class Crowded(Exception):
    """A text has more hits than may be held. It should be searched in so many parts."""

    def __init__(self, parts: int) -> None:
        super().__init__(parts)
        self.parts = parts


def require_room(count: int, limit: float) -> None:
    if count > limit:
        raise Crowded(math.ceil(_SPARE * count / limit))


class Anchors(NamedTuple):
    """In order of lane, and then of position."""

    lanes: Numbers
    positions: Numbers
    costs: Numbers

    @staticmethod
    def of(keys: Numbers, costs: Numbers) -> Anchors:
        """From those reported, in any order and perhaps more than once."""
        unique, first = np.unique(keys, return_index=True)
        return Anchors(unique >> ANCHOR_BITS, unique & (1 << ANCHOR_BITS) - 1, costs[first])

    def local_minima(self, strands: int) -> tuple[Anchors, Numbers]:
        """Of each run of equal costs with none lower beside it, the last along the strand.

        With it comes the position of the first. One that is not listed is over the limit, and so
        higher.
        """
        lanes, positions, costs = self
        adjoins = (np.diff(positions) == 1) & (np.diff(lanes) == 0)
        change = np.diff(costs)
        breaks = np.flatnonzero(~adjoins | (change != 0))
        firsts, lasts = np.append(0, breaks + 1), np.append(breaks, len(costs) - 1)
        slope = (adjoins * change)[breaks]
        is_minimum = np.append(True, slope <= 0) & np.append(slope >= 0, True)
        kept = np.where(lanes[firsts] % strands, firsts, lasts)[is_minimum]
        onsets = positions[(firsts + lasts)[is_minimum] - kept]
        return Anchors(lanes[kept], positions[kept], costs[kept]), onsets


def find(
    lanes: Lanes, text: bytes | bytearray, threads: int, limit: float = math.inf
) -> tuple[Anchors, int]:
    """Every anchor within its pattern's edits, and the number of bytes that are no nucleotide code.

    It raises `Crowded` rather than hold more anchors than `limit`.
    """
    # A piece is padded to its program's rows, so its marks may lie past the end of the text.
    scanned = _whole(len(text), LEAD_IN) + LEAD_IN
    group = min(lanes.count, _LANES_PER_TASK)
    share = min(_TASK, max(_LEAST_TASK, scanned * lanes.count // (4 * threads))) // group
    chunk = min(_whole(max(_SHORTEST_CHUNK, share, 4 * lanes.longest), LEAD_IN), _LONGEST_CHUNK)
    starts = np.arange(0, scanned, chunk)
    counts = np.minimum(scanned - starts, chunk) + LEAD_IN
    sources = starts + (memory.address(text) - LEAD_IN)
    # The first chunk, and those that reach past the end of the text, are copies filled with zeros.
    copies = {
        at: _padded(text, at * chunk - LEAD_IN, int(counts[at]))
        for at in {0, *range(len(text) // chunk, len(starts))}
    }
    sources[list(copies)] = list(map(memory.address, copies.values()))
    pipeline, counters = programs.search(lanes.classes, lanes.cpu), np.zeros((2, 8), np.int64)
    given = families.arguments(lanes.kernels)
    given |= addresses({"scans": lanes.scans, "hits": counters[0], "foreign": counters[1]})
    groups, segment = -(-lanes.count // group), _LONGEST_CHUNK + LEAD_IN  # a chunk is one segment

    def search(keys: Numbers, costs: Numbers) -> int:
        counters[:] = 0
        arguments = given | verifying(lanes, text, keys, costs)
        for first in range(0, total := len(starts) * groups, _MOST_JOBS):
            at, lane = np.divmod(np.arange(first, min(first + _MOST_JOBS, total)), groups)
            tasks = np.empty((len(at), words(Task)), np.int64)
            tasks[:, Task.start], tasks[:, Task.first_lane] = starts[at], lane * group
            tasks[:, Task.end_lane] = np.minimum((lane + 1) * group, lanes.count)
            jobs = np.ones((len(at), 4), np.int64)  # an address and a count for each source
            jobs[:, 0], jobs[:, 1] = sources[at], counts[at]
            jobs[:, 2] = tasks.ctypes.data + np.arange(0, tasks.nbytes, tasks.strides[0])
            pipeline.run_table(jobs.ravel().data, "tasks", threads, segment, arguments)
        return int(counters[0, 0])

    anchors = Anchors.of(*reported(search, scanned * lanes.count, limit))
    return anchors, int(counters[1, 0]) - (scanned - len(text))


def _padded(text: bytes | bytearray, start: int, count: int) -> bytes:
    within = memoryview(text)[max(start, 0) : start + count]
    return b"".join([bytes(max(-start, 0)), within, bytes(count - len(within) - max(-start, 0))])


def verifying(
    lanes: Lanes, text: bytes | bytearray, keys: Numbers, costs: Numbers
) -> dict[str, int]:
    """The arguments of any routine that verifies anchors and reports them."""
    tables = {"codes": _CODES, "lanes": lanes.table, "vectors": lanes.vectors}
    sizes = {"size": len(text), "longest": lanes.longest, "room": len(keys)}
    return addresses({**tables, **sizes, "text": text, "keys": keys, "costs": costs})


def reported(
    search: Callable[[Numbers, Numbers], int], most: int, limit: float
) -> tuple[Numbers, Numbers]:
    """The keys and costs that a search fills in. It gives their number, whether they fit or not."""
    room = min(_FIRST_ROOM, most)
    while True:
        keys, costs = np.empty((2, room), np.int64)
        require_room(found := search(keys, costs), limit)
        if found <= room:
            return keys[:found], costs[:found]
        room = found


def align(
    lanes: Lanes, text: bytes | bytearray, anchors: Anchors, reaches: Numbers, threads: int
) -> tuple[Numbers, list[str]]:
    """The length of each hit in the text, and its CIGAR. `reaches` is the most that it can be."""
    numbers, positions, costs = anchors
    slot_ends = np.cumsum((2 * costs + 1) * (len(str(lanes.longest)) + 1) + 1)
    cigars, spans = bytearray(int(slot_ends[-1])), np.empty_like(costs)
    highest = int(costs.max())
    routine(programs.align, cpu=lanes.cpu)(
        threads=threads,
        total=len(costs),
        parts=min(len(costs), 8 * threads),
        highest=highest,
        cells=(highest + 1) ** 2,
        cycles=int(20 * (costs @ costs)) + 2 * lanes.longest * len(costs),
        lanes=lanes.table,
        masks=lanes.masks,
        text=text,
        text_masks=TEXT_MASKS,
        numbers=numbers,
        anchors=positions,
        costs=costs,
        reaches=reaches,
        slot_ends=slot_ends,
        spans=spans,
        cigars=cigars,
    )
    return spans, cigars.translate(None, b"\0").decode().split()


def _whole(number: int, unit: int) -> int:
    return -(-number // unit) * unit
