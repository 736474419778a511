"""Runs the native code on one text: finds the anchors, keeps those to report, and aligns them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polyopt.apps.editd import programs
from polyopt.apps.editd.lanes import Lanes
from polyopt.apps.editd.letters import BASE_MASKS, TEXT_MASKS
from polyopt.apps.editd.pieces import Numbers
from polyopt.apps.editd.tables import ANCHOR_BITS, BETWEEN_RECORDS, LEAD_IN, NO_BASE
from polyopt.apps.io.alphabets import SEPARATOR
from polyopt.apps.native.routines import addresses
from polyopt.runtime import memory

_CHUNK = 32 << 10  # positions: their classes and marks stay in the first-level cache
_FIRST_ROOM = 1 << 20  # for anchors. If there are more, the search runs again with enough
_SPARE = 8  # hits are seldom spread evenly, and a part that is crowded too is searched in vain
_LONGEST_CHUNK = 256 << 10
_TASK = 512 << 10  # positions times lanes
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
    chunk = min(max(_CHUNK, _whole(4 * lanes.longest, LEAD_IN)), _LONGEST_CHUNK, scanned)
    lanes_per_task = min(lanes.count, _LANES_PER_TASK)
    chunks_per_task = max(1, _TASK // (chunk * lanes_per_task))
    tasks = -(-scanned // (chunk * chunks_per_task)) * -(-lanes.count // lanes_per_task)
    workers = min(threads, tasks)
    places, desk_words = _desk(lanes, chunk)
    transposer, classifier = programs.classes(lanes.classes, lanes.cpu)
    desks = memory.zeros(8 * desk_words * workers)
    counters = np.zeros((3, 8), np.int64)

    def search(keys: Numbers, costs: Numbers) -> int:
        counters[:] = 0
        programs.routine("find", lanes.cpu)(
            places | verifying(lanes, text, keys, costs),
            workers,
            text_address=text,
            scanned=scanned,
            chunk=chunk,
            scans=lanes.scans,
            lane_count=lanes.count,
            lanes_per_task=lanes_per_task,
            chunks_per_task=chunks_per_task,
            transposer=transposer.entry.address,
            classifier=classifier.entry.address,
            class_count=len(lanes.classes),
            workers=workers,
            desks=desks,
            desks_address=desks,
            desk_words=desk_words,
            counters=counters,
        )
        return int(counters[1, 0])

    anchors = Anchors.of(*reported(search, scanned * lanes.count, limit))
    return anchors, int(counters[2, 0]) - (scanned - len(text))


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
    programs.routine("align", lanes.cpu)(
        threads=threads,
        count=len(costs),
        parts=min(len(costs), 8 * threads),
        highest=int(costs.max()),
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


def _desk(lanes: Lanes, chunk: int) -> tuple[dict[str, int], int]:
    """Where each part of a thread's memory starts, and its whole size, in words."""
    stream, anchors = (chunk + LEAD_IN) // 64, (chunk + lanes.longest + 2 * LEAD_IN) // 64
    inputs = max((len(kernel.inputs) for kernel in lanes.kernels), default=0)
    ports = max(inputs + lanes.most_outputs, len(lanes.classes) + 2)
    sizes = {
        "frame": 3 + 2 * ports,
        "report": 1 + ports,
        "state": max((kernel.state_words for kernel in lanes.kernels), default=0),
        "classes": (len(lanes.classes) + 1) * stream,
        "marks": lanes.most_outputs * stream,
        "basis": 8 * stream,
        "copy": 8 * stream,
        "anchors": anchors,
        "stretches": 2 * anchors,
    }
    *starts, total = itertools.accumulate((_whole(size, 8) for size in sizes.values()), initial=0)
    return dict(zip(sizes, starts, strict=True)), total


def _whole(number: int, unit: int) -> int:
    return -(-number // unit) * unit
