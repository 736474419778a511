"""One piece of work on a GPU, with the memory and streams that it owns until it ends."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from polyopt.base.errors import DeviceError
from polyopt.runtime.gpu.device import MOST_BLOCKS, Device, Entry, Function, Image, Stream

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

_WORD = (1 << 64) - 1


class Loaded(NamedTuple):
    entry: Entry
    function: Function


_loaded: dict[tuple[Device, bytes, tuple[Entry, ...]], Mapping[str, Loaded]] = {}


class Job:
    """Work goes to the job's first stream unless another is named. Empty work is left out."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._streams: list[Stream] = []
        self._allocated: set[int] = set()
        self._pinned: list[memoryview] = []

    def load(self, image: Image) -> Mapping[str, Loaded]:
        """The kernels by name. An image is loaded once."""
        if (key := (self.device, image.code, image.entries)) not in _loaded:
            pairs = zip(image.entries, self.device.load(image), strict=True)
            _loaded[key] = {entry.name: Loaded(entry, function) for entry, function in pairs}
        return _loaded[key]

    def allocate(self, size: int) -> int:
        if size >= 1 << 60:
            raise DeviceError(f"{self.device.name} is out of memory: {size:,} bytes are needed")
        self._allocated.add(address := self.device.allocate(max(size, 1)))
        return address

    def release(self, address: int) -> None:
        """Waits for all work, as some may still use the memory."""
        for stream in self._streams:
            self.device.wait(stream)
        self._allocated.remove(address)
        self.device.release(address)

    def zeros(self, size: int) -> int:
        self.clear(address := self.allocate(size), size)
        return address

    def copy_of(self, data: ReadableBuffer) -> int:
        """New device memory, which holds the data when this returns."""
        self.upload(address := self.allocate(memoryview(data).nbytes), data)
        self.wait()
        return address

    def pinned(self, size: int) -> memoryview:
        """No view of it may be touched after the job."""
        self._pinned.append(memory := self.device.pin(max(size, 1)))
        return memory[:size]

    def stream(self) -> Stream:
        """A further one, which is in no order with the others."""
        self._streams.append(stream := self.device.open_stream())
        return stream

    def upload(self, address: int, data: ReadableBuffer, stream: Stream | None = None) -> None:
        if (view := memoryview(data)).nbytes:
            self.device.upload(address, view.cast("B"), self._or_first(stream))

    def download(self, into: WriteableBuffer, address: int, stream: Stream | None = None) -> None:
        if (view := memoryview(into)).nbytes:
            self.device.download(view.cast("B"), address, self._or_first(stream))

    def read(self, address: int, size: int, stream: Stream | None = None) -> bytearray:
        """What the memory holds once the stream's work is done."""
        self.download(data := bytearray(size), address, stream)
        self.wait(stream)
        return data

    def clear(self, address: int, size: int, stream: Stream | None = None) -> None:
        if size:
            self.device.clear(address, size, self._or_first(stream))

    def launch(
        self,
        kernel: Loaded,
        blocks: int,
        arguments: Mapping[str, int],
        stream: Stream | None = None,
    ) -> None:
        """Takes the arguments that the kernel has parameters for. A float is given by its bits."""
        if blocks > 0:
            values = [arguments[each.name] for each in kernel.entry.parameters]
            self.launch_in_order(kernel, blocks, values, stream)

    def launch_in_order(
        self, kernel: Loaded, blocks: int, arguments: Iterable[int], stream: Stream | None = None
    ) -> None:
        if blocks > MOST_BLOCKS:
            raise DeviceError(f"a launch needs {blocks:,} blocks, and the limit is {MOST_BLOCKS:,}")
        if blocks > 0:
            words, stream = [each & _WORD for each in arguments], self._or_first(stream)
            self.device.launch(kernel.function, blocks, kernel.entry.threads, words, stream)

    def wait(self, stream: Stream | None = None) -> None:
        self.device.wait(self._or_first(stream))

    def close(self) -> None:
        """Gives everything back, once the work is done."""
        # After a failed launch every call fails, and the first cause is the one to report.
        with contextlib.suppress(DeviceError), self.device.current():
            for ending in self._endings():
                with contextlib.suppress(DeviceError):
                    ending()

    def _or_first(self, stream: Stream | None) -> Stream:
        return self._streams[0] if stream is None else stream

    def _endings(self) -> Iterator[Callable[[], None]]:
        device, later = self.device, functools.partial
        yield from (later(device.wait, each) for each in self._streams)
        yield from (later(device.release, each) for each in self._allocated)
        yield from (later(device.unpin, each) for each in self._pinned)
        yield from (later(device.close_stream, each) for each in self._streams)


@contextlib.contextmanager
def job_on(device: Device) -> Iterator[Job]:
    """Whoever wants to know whether work has failed waits for it within the job."""
    with device.current(), contextlib.closing(Job(device)) as job:
        job.stream()
        yield job
