"""Runs the native code on one text: finds the anchors, keeps those to report, and aligns them."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from polyopt.apps.editd import programs
from polyopt.apps.editd.lanes import Lanes
from polyopt.apps.editd.letters import BASE_MASKS, SEPARATOR, TEXT_MASKS
from polyopt.apps.editd.pieces import Numbers
from polyopt.apps.editd.tables import ANCHOR_BITS, BETWEEN_RECORDS, LEAD_IN, NO_BASE
from polyopt.runtime import memory

_CHUNK = 32 << 10  # positions: their classes and marks stay in the first-level cache
_FIRST_ROOM = 1 << 20  # for anchors. If there are more, the search runs again with enough
_LONGEST_CHUNK = 256 << 10
_TASK = 512 << 10  # positions times lanes
_LANES_PER_TASK = 64  # enough to hide the transposition that each task repeats

_CODES = bytes(
    BASE_MASKS.index(mask) if mask else BETWEEN_RECORDS if byte in SEPARATOR else NO_BASE
    for byte, mask in enumerate(TEXT_MASKS)
)


class Anchors(NamedTuple):
    """In order of lane, and then of position."""

    lanes: Numbers
    positions: Numbers
    costs: Numbers

    def local_minima(self, strands: int) -> Anchors:
        """Of each run of equal costs with none lower beside it, the last along the strand.

        A position that is not listed is over the limit, and so higher.
        """
        lanes, positions, costs = self
        adjoins = (np.diff(positions) == 1) & (np.diff(lanes) == 0)
        change = np.diff(costs)
        breaks = np.flatnonzero(~adjoins | (change != 0))
        firsts, lasts = np.append(0, breaks + 1), np.append(breaks, len(costs) - 1)
        slope = (adjoins * change)[breaks]
        is_minimum = np.append(True, slope <= 0) & np.append(slope >= 0, True)
        kept = np.where(lanes[firsts] % strands, firsts, lasts)[is_minimum]
        return Anchors(lanes[kept], positions[kept], costs[kept])


def find(lanes: Lanes, text: bytes | bytearray, threads: int) -> tuple[Anchors, int]:
    """Every anchor within its limit, and the number of bytes that are no nucleotide code."""
    # A piece is padded to its program's rows, so its marks may lie past the end of the text.
    scanned = _whole(len(text), LEAD_IN) + LEAD_IN
    chunk = min(max(_CHUNK, _whole(4 * lanes.longest, LEAD_IN)), _LONGEST_CHUNK, scanned)
    lanes_per_task = min(lanes.count, _LANES_PER_TASK)
    chunks_per_task = max(1, _TASK // (chunk * lanes_per_task))
    tasks = -(-scanned // (chunk * chunks_per_task)) * -(-lanes.count // lanes_per_task)
    workers = min(threads, tasks)
    places, desk_words = _desk(lanes, chunk)
    desks = memory.zeros(8 * desk_words * workers)
    room = min(_FIRST_ROOM, scanned * lanes.count)
    while True:
        keys, costs = np.empty((2, room), np.int64)
        counters = np.zeros((3, 8), np.int64)
        programs.routine("find", lanes.cpu)(
            places,
            workers,
            text=text,
            text_address=text,
            size=len(text),
            scanned=scanned,
            chunk=chunk,
            codes=_CODES,
            lanes=lanes.table,
            scans=lanes.scans,
            vectors=lanes.vectors,
            longest=lanes.longest,
            lane_count=lanes.count,
            lanes_per_task=lanes_per_task,
            chunks_per_task=chunks_per_task,
            transposer=lanes.transposer.entry.address,
            classifier=lanes.classifier.entry.address,
            class_count=len(lanes.classes),
            workers=workers,
            desks=desks,
            desks_address=desks,
            desk_words=desk_words,
            counters=counters,
            keys=keys,
            costs=costs,
            room=room,
        )
        _, found, foreign = counters[:, 0].tolist()
        if found <= room:
            break
        room = found
    unique, first = np.unique(keys[:found], return_index=True)
    anchors = Anchors(unique >> ANCHOR_BITS, unique & (1 << ANCHOR_BITS) - 1, costs[first])
    return anchors, foreign - (scanned - len(text))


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
