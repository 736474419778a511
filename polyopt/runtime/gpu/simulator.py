"""A GPU simulated on the host, which is stricter than a real one.

Fresh memory holds garbage, an access outside its buffer fails the launch, and work is put off
until it is waited for. With a seed, blocks, warps, threads and streams take turns in a shuffled
order.
"""

from __future__ import annotations

import array
import bisect
import contextlib
import ctypes
import functools
import random
import struct
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from polyopt.base.errors import DeviceError
from polyopt.base.locks import new_lock
from polyopt.runtime import memory
from polyopt.runtime.gpu.device import Device, Entry, Function, Image, Stream
from polyopt.runtime.jit import loading

SCHEDULER = "simulate"
GARBAGE = 0xA5
MEMORY_BYTES = 4 << 30

_FRAME = struct.Struct("10Q")
_RECORDS_BYTES, _SHARED_BYTES = 64 * 1024, 48 << 10
_LONGEST_QUEUE = 256


class Outcome(IntEnum):
    FINE, STRAYED, DIVERGED = range(3)


_CAUSES = {
    Outcome.STRAYED: "accessed memory outside its buffer, or out of alignment",
    Outcome.DIVERGED: "waits at another barrier, shuffle or vote than the others",
}


class _Function(NamedTuple):
    scheduler: loading.Entry
    position: int
    entry: Entry


class Simulator(Device):
    name = "the simulated GPU"
    multiprocessors = 2

    def __init__(self, seed: int = 0, capacity: int = MEMORY_BYTES) -> None:
        self.seed = seed
        self.capacity = capacity
        self._random = random.Random(seed)
        self._lock = new_lock()
        self._memory: dict[int, memoryview] = {}
        self._starts: list[int] = []
        self._queues: dict[Stream, deque[Callable[[], None]]] = {}
        self._failures: dict[Stream, DeviceError] = {}
        self._records, self._shared = memory.zeros(_RECORDS_BYTES), memory.zeros(_SHARED_BYTES)

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        yield

    def load(self, image: Image) -> Sequence[Function]:
        scheduler = loading.load(loading.Binary(image.code, SCHEDULER, (), _FRAME.size))
        return [_Function(scheduler, at, each) for at, each in enumerate(image.entries)]

    def free_memory(self) -> int:
        with self._lock:
            # A finaliser may release memory at any moment, on this very thread.
            return self.capacity - sum(map(len, self._memory.copy().values()))

    def allocate(self, size: int) -> int:
        with self._lock:
            if size > (free := self.free_memory()):
                raise DeviceError(
                    f"{self.name} is out of memory: {size:,} bytes are needed and {free:,} are free"
                )
            block = self.pin(size)
            self._memory[start := memory.address(block)] = block
            bisect.insort(self._starts, start)
            return start

    def release(self, address: int) -> None:
        with self._lock:
            del self._memory[address]
            self._starts.remove(address)

    def pin(self, size: int) -> memoryview:
        block = memory.zeros(size)
        ctypes.memset(memory.address(block), GARBAGE, size)
        return block

    def unpin(self, memory: memoryview) -> None:
        """It is freed with its last view."""

    def open_stream(self) -> Stream:
        with self._lock:
            self._queues[stream := object()] = deque()
            return stream

    def close_stream(self, stream: Stream) -> None:
        with self._lock:
            del self._queues[stream]
            self._failures.pop(stream, None)

    def upload(self, address: int, source: memoryview, stream: Stream) -> None:
        self._enqueue(stream, lambda: _copy(self._stretch(address, len(source)), source))

    def download(self, target: memoryview, address: int, stream: Stream) -> None:
        self._enqueue(stream, lambda: _copy(target, self._stretch(address, len(target))))

    def clear(self, address: int, size: int, stream: Stream) -> None:
        self._enqueue(stream, lambda: _copy(self._stretch(address, size), bytes(size)))

    def launch(
        self, function: Function, blocks: int, threads: int, words: Sequence[int], stream: Stream
    ) -> None:
        assert isinstance(function, _Function)
        self._enqueue(stream, functools.partial(self._run, function, blocks, threads, words))

    def wait(self, stream: Stream) -> None:
        with self._lock:
            while self._queues[stream]:
                busy = [each for each, queue in self._queues.copy().items() if queue]
                self._advance(self._random.choice(busy) if self.seed else stream)
            if failure := self._failures.get(stream):
                raise failure

    def adopt(self, address: int, size: int, producer: int | None) -> None:
        with self._lock:
            start, end = self._ends(address)
        if not start <= address <= end - size:
            hint = 'Pass a NumPy array, or use target="cuda" for an array on a real GPU.'
            raise DeviceError(f"the array is not in the memory of {self.name}", hint=hint)

    def _enqueue(self, stream: Stream, work: Callable[[], None]) -> None:
        with self._lock:
            self._queues[stream].append(work)
            if len(self._queues[stream]) > _LONGEST_QUEUE:
                self.wait(stream)

    def _advance(self, stream: Stream) -> None:
        queue = self._queues[stream]
        try:
            queue.popleft()()
        except BaseException as error:
            queue.clear()
            if not isinstance(error, DeviceError):
                raise
            self._failures[stream] = error

    def _ends(self, address: int) -> tuple[int, int]:
        """Of the allocation that holds the address or ends there. Without one, both are zero."""
        start = self._starts[at - 1] if (at := bisect.bisect(self._starts, address)) else None
        if start is None or address > start + len(self._memory[start]):
            return 0, 0
        return start, start + len(self._memory[start])

    def _stretch(self, address: int, size: int) -> memoryview:
        start, end = self._ends(address)
        if address + size > end:
            raise DeviceError(f"a copy of {size:,} bytes lies outside the memory of {self.name}")
        return self._memory[start][address - start :][:size]

    def _run(self, function: _Function, blocks: int, threads: int, words: Sequence[int]) -> None:
        entry, arguments = function.entry, array.array("Q", [0])
        failed = f"the launch of `{entry.name}` failed on {self.name}"
        for parameter, word in zip(entry.parameters, words, strict=True):
            if parameter.alignment and word % parameter.alignment:
                raise DeviceError(f"{failed}: `{parameter.name}` is misaligned")
            arguments[-1:-1] = array.array("Q", [word, *self._ends(word)])
        outcome = array.array("q", [Outcome.FINE, 0, 0])
        records, shared = memory.address(self._records), memory.address(self._shared)
        seed = self.seed and self._random.getrandbits(62) + 1
        launch = (function.position, memory.address(arguments), blocks, threads, seed)
        frame = _FRAME.pack(*launch, records, records, shared, shared, memory.address(outcome))
        function.scheduler(frame, 1)
        cause, block, thread = outcome
        if cause != Outcome.FINE:
            raise DeviceError(
                f"{failed}: thread {thread} of block {block} {_CAUSES[Outcome(cause)]}"
            )


def _copy(target: memoryview, source: memoryview | bytes) -> None:
    target[:] = source
