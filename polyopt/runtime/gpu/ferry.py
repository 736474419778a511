"""Long copies of ordinary host memory, on several threads, through page-locked buffers.

A driver does the same on one thread, which is several times slower than the link to the GPU.
"""

from __future__ import annotations

import collections
import contextlib
import ctypes
from collections.abc import Callable, Iterator
from concurrent import futures

from polyopt.runtime import host
from polyopt.runtime.gpu.device import Device, Stream
from polyopt.runtime.memory import address as address_of

LOAD = 4 << 20  # the bytes of one trip
_FEWEST_TRIPS, _MOST_BOATS = 3, 8


class Ferry:
    """A copy is complete when its method returns, and in no order with any stream."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._boats = min(max(host.default_threads(), 2), _MOST_BOATS)
        self._crew = futures.ThreadPoolExecutor(self._boats - 1, "polyopt-ferry")

    @staticmethod
    def suits(memory: memoryview) -> bool:
        return len(memory) >= _FEWEST_TRIPS * LOAD

    def upload(self, address: int, source: memoryview) -> None:
        def trip(at: int, buffer: memoryview, stream: Stream) -> None:
            ctypes.memmove(address_of(buffer), address_of(source) + at, len(buffer))
            self._device.upload(address + at, buffer, stream)
            self._device.wait(stream)

        self._carry(len(source), trip)

    def download(self, target: memoryview, address: int) -> None:
        def trip(at: int, buffer: memoryview, stream: Stream) -> None:
            self._device.download(buffer, address + at, stream)
            self._device.wait(stream)
            ctypes.memmove(address_of(target) + at, address_of(buffer), len(buffer))

        self._carry(len(target), trip)

    def _carry(self, size: int, trip: Callable[[int, memoryview, Stream], None]) -> None:
        starts = iter(range(0, size, LOAD))

        def shuttle() -> None:
            with self._boat() as (buffer, stream):
                for at in starts:
                    trip(at, buffer[: size - at], stream)

        boats = []
        try:
            with contextlib.suppress(RuntimeError):  # there is no crew once the main thread ends
                for _ in range(min(self._boats, size // LOAD) - 1):
                    boats.append(self._crew.submit(shuttle))
            shuttle()
        finally:  # even after Ctrl-C, the caller must not free what a boat is using
            collections.deque(starts, maxlen=0)
            futures.wait(boats)
        for each in boats:
            each.result()

    @contextlib.contextmanager
    def _boat(self) -> Iterator[tuple[memoryview, Stream]]:
        device = self._device
        with device.current(), contextlib.ExitStack() as stack:
            stack.callback(device.unpin, buffer := device.pin(LOAD))
            stack.callback(device.close_stream, stream := device.open_stream())
            yield buffer, stream
