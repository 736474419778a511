"""Finds the anchors in one text with a GPU: it scans, and the host verifies around its marks."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from polyopt.apps.editd import programs, running
from polyopt.apps.editd.gpu_lanes import GpuLanes
from polyopt.apps.editd.pieces import Numbers
from polyopt.apps.editd.running import Anchors
from polyopt.apps.editd.tables import ANCHOR_BITS, LEAD_IN, Lane
from polyopt.apps.native.routines import routine
from polyopt.base.locks import new_lock
from polyopt.runtime.gpu.bit_kernels import BLOCK_BITS, WARPS
from polyopt.runtime.gpu.bit_runner import WARPS_A_MULTIPROCESSOR, Chunk, Run
from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.job import Job, job_on

_MOST_ROOM = 1 << 20  # for words with marks
_STRETCHES = range(4, 65)  # in blocks
_MOST_TASKS = 1 << 20  # of one launch, so that it is soon over
_LONGEST_VERIFIED = 1 << 16  # roughly, so that threads can share a long run of marks
_CYCLES_A_LETTER = 15

_turn = new_lock()  # a search fills the device, and sizes its memory by what is free


def find(
    lanes: GpuLanes, text: bytes | bytearray, threads: int, limit: float
) -> tuple[Anchors, int]:
    """As `running.find`. Chunks overlap by a block, which is more than any scan looks back."""
    parts = [memoryview(each) for each in (bytes(BLOCK_BITS), text, bytes(LEAD_IN))]
    keys, costs = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    with _turn, job_on(device_for(lanes.target)) as job:
        scanner = _Scanner(job, lanes)
        run = Run(job, lanes.compiled, parts, [(BLOCK_BITS, BLOCK_BITS + len(text))], overlap=1)
        classes, foreign = (run.addresses[each] for each in lanes.compiled.sinks)
        for chunk in run.chunks():
            for marks in scanner.marks(classes, run.stride, chunk):
                firsts, lasts = _stretches(lanes, marks, chunk.start - BLOCK_BITS, len(text))
                if len(firsts):
                    found = _verified(lanes, text, firsts, lasts, threads, limit)
                    keys.append(found[0])
                    costs.append(found[1])
                    running.require_room(sum(map(len, keys)), limit)
        strays = int.from_bytes(job.read(foreign, 8), "little")
    return Anchors.of(np.concatenate(keys), np.concatenate(costs)), strays


class _Scanner:
    def __init__(self, job: Job, lanes: GpuLanes) -> None:
        self._job = job
        self._kernels = [
            (job.load(image)["scan"], job.copy_of(calls.data), len(calls))
            for image, calls in zip(lanes.images, lanes.calls, strict=True)
        ]
        self._given = {"scans": job.copy_of(lanes.scans.data), "tally": job.allocate(8)}
        per_block = lanes.most_outputs * BLOCK_BITS // 64
        room = max(min(job.device.free_memory() // 64, _MOST_ROOM), per_block)
        self._given |= {"room": room, "found": job.allocate(16 * room)}
        self._longest = min(_STRETCHES[-1], room // per_block)  # so that one task's marks fit

    def marks(self, classes: int, stride: int, chunk: Chunk) -> Iterator[Numbers]:
        """What the scans find. A launch that finds more than there is room for is split."""
        job, blocks = self._job, -(-chunk.length // BLOCK_BITS) - 1
        warps = job.device.multiprocessors * WARPS_A_MULTIPROCESSOR
        given = self._given | {"classes": classes, "stride": stride, "length": chunk.length}
        for kernel, calls, count in self._kernels:
            stretch = min(max(blocks * count // warps, _STRETCHES[0]), self._longest)
            given |= {"calls": calls, "call_count": count, "stretch": stretch}
            first, tasks, step = 0, count * -(-blocks // stretch), _MOST_TASKS
            while step := min(step, tasks - first):
                job.clear(given["tally"], 8)
                job.launch(
                    kernel, -(-step // WARPS), given | {"first": first, "stop": first + step}
                )
                found = int.from_bytes(job.read(given["tally"], 8), "little")
                if found > given["room"]:
                    step = max(step * given["room"] // (2 * found), 1)
                    continue
                first += step
                step *= 2 if 4 * found < given["room"] and step < _MOST_TASKS else 1
                if found:
                    yield np.frombuffer(job.read(given["found"], 16 * found), np.int64)


def _stretches(lanes: GpuLanes, marks: Numbers, origin: int, size: int) -> tuple[Numbers, Numbers]:
    """The keys of the first and last anchors to verify. Near ones share their warm-up."""
    order = np.argsort(marks[::2])
    numbers, positions = np.divmod(marks[::2][order], 1 << ANCHOR_BITS)
    lengths, limits, shifts = (
        lanes.table[numbers, x] for x in (Lane.length, Lane.limit, Lane.shift)
    )
    positions += origin + shifts
    firsts = np.maximum(positions - limits, 0)
    lasts = np.minimum(positions + marks[1::2][order] + limits, size)
    is_kept = firsts <= lasts
    firsts, lasts = ((numbers << ANCHOR_BITS | each)[is_kept] for each in (firsts, lasts))
    lasts = np.maximum.accumulate(lasts)
    is_joint = np.ones(len(firsts) + 1, bool)
    is_joint[1:-1] = firsts[1:] > (lasts + (lengths + limits)[is_kept])[:-1]
    is_joint[1:-1] |= np.diff(firsts // _LONGEST_VERIFIED) != 0
    return firsts[is_joint[:-1]], lasts[is_joint[1:]]


def _verified(
    lanes: GpuLanes,
    text: bytes | bytearray,
    firsts: Numbers,
    lasts: Numbers,
    threads: int,
    limit: float,
) -> tuple[Numbers, Numbers]:
    """The keys and costs of the anchors within their limits."""
    room = int((lasts - firsts).sum()) + len(firsts)
    cycles = _CYCLES_A_LETTER * (room + len(firsts) * lanes.longest)

    def verify(keys: Numbers, costs: Numbers) -> int:
        counter = np.zeros(1, np.int64)
        routine(programs.verify, cpu=lanes.cpu)(
            running.verifying(lanes, text, keys, costs),
            threads,
            count=len(firsts),
            parts=min(len(firsts), 8 * threads),
            cycles=cycles,
            counter=counter,
            firsts=firsts,
            lasts=lasts,
        )
        return int(counter[0])

    return running.reported(verify, room, limit)
