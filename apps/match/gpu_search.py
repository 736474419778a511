"""Searches on a GPU. Windows take turns on several streams, so that copies overlap kernels."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from polyopt.apps.io.windows import Window
from polyopt.apps.match.gpu_layout import PIECE
from polyopt.apps.match.gpu_stream import BUFFERS, SPARE, Resident, Stream
from polyopt.apps.match.gpu_tables import LastingJob, Tables
from polyopt.apps.match.search import Searcher, Sizes, margins
from polyopt.base.errors import InputError
from polyopt.runtime.gpu.foreign import DeviceArray

_SMALLEST_WINDOW = 1 << 10
_NOT_BYTES = ("O", "U")  # NumPy's kinds for objects and for UTF-32


class GpuSearch(Searcher[Window | Resident]):
    """Its windows are so small that all streams together need at most half the free memory."""

    def __init__(self, tables: Tables, threads: int, streams: int, sizes: Sizes) -> None:
        with tables.device.current():
            share = tables.device.free_memory() // (2 * streams)
        fitting = share // sum(BUFFERS.values()) * PIECE - SPARE - sum(margins(tables.automaton))
        window = min(sizes.window, max(fitting, _SMALLEST_WINDOW))
        super().__init__(tables.automaton, threads, sizes._replace(window=window))
        self._device, job = tables.device, LastingJob(tables.device, self)
        self._streams = [
            Stream(tables, job, self._widest, threads, sizes.fetched) for _ in range(streams)
        ]

    def cut(self, source: Any) -> Iterator[Window | Resident]:
        """A text on the device is one window, until it is known what will be done with it."""
        if (array := DeviceArray.of(source)) is None:
            yield from self.windows.of(source)
            return
        if array.typestr[1] in _NOT_BYTES:
            raise InputError("a text must be bytes, not an array of strings or objects")
        if not _contiguous(array):
            raise InputError("a text on the GPU must be contiguous", hint="Pass a copy of it.")
        address, size = array.extent
        if size:
            with self._device.current():
                self._device.adopt(address, size, array.stream)
            yield Resident(address, size, 0, size, 0)

    def _count_all(self, windows: Iterable[Window | Resident]) -> int:
        return sum(each.summary().found for each in self._begun(windows, kept=False))

    def _find(self, windows: Iterable[Window | Resident]) -> Iterator[dict[str, int]]:
        for stream in self._begun(windows, kept=True):
            yield from stream.hits()

    def _begun(self, windows: Iterable[Window | Resident], kept: bool) -> Iterator[Stream]:
        """The stream of each window in order, once the others have been given the next ones."""
        stores = kept or self._automaton.shape.folded
        parts = self._parts(windows, self._sizes.window if stores else self._sizes.in_place)
        idle, busy = self._streams[::-1], deque[Stream]()
        while True:
            try:
                window = next(parts, None)
            except (InputError, OSError):
                yield from busy  # as on the CPU, what was read before the failure is reported
                raise
            if window is None:
                yield from busy
                return
            busy.append(idle.pop())
            busy[-1].begin(window, kept)
            # After a short window a pipe may stay silent, and its matches should not wait for that.
            paused = window.stop - window.start < self._sizes.window and isinstance(window, Window)
            while busy and (paused or not idle):
                yield busy[0]
                idle.append(busy.popleft())

    def _parts(
        self, windows: Iterable[Window | Resident], size: int
    ) -> Iterator[Window | Resident]:
        for each in windows:
            if isinstance(each, Window):
                yield each
                continue
            for at, start, stop, end in self.windows.cuts(each.size, size):
                yield Resident(each.address + at, end - at, start - at, stop - at, at)


def _contiguous(array: DeviceArray) -> bool:
    return 0 in array.shape or all(
        length == 1 or stride == array.itemsize * math.prod(array.shape[axis + 1 :])
        for axis, (length, stride) in enumerate(zip(array.shape, array.strides, strict=True))
    )
