"""Runs a search's bit programs on a GPU. A batch is one text there, however its lines lie."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator

from polyopt.apps.batch.schedule import Schedule
from polyopt.apps.grep import programs
from polyopt.apps.grep.pieces import Cutter, Piece
from polyopt.apps.grep.programs import Search
from polyopt.apps.grep.records import Marks
from polyopt.base.errors import ScheduleError
from polyopt.base.options import require_device_target
from polyopt.runtime import host, memory
from polyopt.runtime.gpu.bit_runner import run_on_device
from polyopt.runtime.gpu.choice import device_for

_WORD = 64
_LARGER_BATCHES = 8  # than on a CPU, so that every warp has a long stretch


class GpuScanner:
    """Stands in for the CPU's `Scanner`. It is for one thread at a time."""

    def __init__(
        self, search: Search, schedule: Schedule, progress: Callable[[int, int], None] | None = None
    ) -> None:
        require_device_target(search.target)
        tuning = {
            "a mode": schedule.mode != "auto",
            "a segment size": schedule.segment,
            "a block width": search.block_bits is not None,
        }
        if refused := next(filter(tuning.__getitem__, tuning), None):
            raise ScheduleError(f"{refused} is only for the target 'cpu', not {search.target!r}")
        self.threads = schedule.threads or host.default_threads()  # which print
        self._sizes = schedule.sizes._replace(batch=schedule.sizes.batch * _LARGER_BATCHES)
        self._terminator, self._locates = search.query.terminators[:1], search.locate
        self._device = device_for(search.target)
        self._compiled = programs.gpu_plan(search, progress)
        self._bitmaps: list[memoryview] = []

    def cutter(self, terminators: bytes, history: int = 0) -> Cutter:
        chunks = 2 * _LARGER_BATCHES * self.threads if self._locates else 1
        sizes = self._sizes._replace(buffer=self._sizes.batch)  # a GPU gains nothing from our cache
        return Cutter(terminators, sizes, self.threads, chunks, history)

    def scan(self, batch: list[Piece]) -> Iterator[tuple[Piece, Marks]]:
        """The bitmaps are good until the next scan."""
        parts: list[memoryview] = []
        ranges, start = [], 0
        for piece in batch:
            if size := piece.stop - piece.start:
                # Empty lines fill the piece's last word, and are left out of its results.
                filling = self._terminator * (-size % _WORD)
                text = (ctypes.c_char * size).from_address(piece.address)
                parts += memoryview(text).cast("B"), memoryview(filling)
                ranges.append((start, start + size))
                start += size + len(filling)
        found = self._marks(parts, ranges)
        for piece in batch:
            yield piece, next(found) if piece.stop > piece.start else Marks()

    def _marks(self, parts: list[memoryview], ranges: list[tuple[int, int]]) -> Iterator[Marks]:
        totals, *bitmaps = run_on_device(self._compiled, self._device, parts, ranges)
        self._bitmaps = [each.cast("Q") for each in bitmaps]
        counts = totals.cast("q").tolist()
        width = self._compiled.buffers[self._compiled.sinks[0]].item_bits // 64
        addresses = list(map(memory.address, bitmaps))
        for at, (start, stop) in enumerate(ranges):
            for words in self._bitmaps if stop % _WORD else ():
                words[stop // _WORD] &= (1 << stop % _WORD) - 1
            yield Marks(*counts[at * width :][:width], *(each + start // 8 for each in addresses))
