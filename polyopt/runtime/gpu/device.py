"""What the rest of polyopt needs of a GPU, and the compiled code that one is given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from polyopt.base.errors import Fault

MOST_BLOCKS = (1 << 31) - 1

# These stand for a driver's own objects.
Function = object
Stream = Hashable


class Parameter(NamedTuple):
    """Each takes 64 bits. `alignment` is what a buffer's address must have, and 0 for a number."""

    name: str
    alignment: int


class Entry(NamedTuple):
    """One kernel of an image, which always runs in blocks of this many threads."""

    name: str
    symbol: str
    threads: int
    parameters: tuple[Parameter, ...]


class Image(NamedTuple):
    """PTX for a GPU, or object code for the simulator. A kernel's faults are numbered from 1."""

    code: bytes
    entries: tuple[Entry, ...]
    faults: tuple[Fault, ...]


class Device(ABC):
    """Work on one stream happens in order, at some time before the stream's next `wait` returns.

    Until then the host memory of a copy must be left alone. Whatever fails raises `DeviceError`
    with the cause, at once or at a later call. All methods are for use within `current`.
    """

    name: str
    multiprocessors: int

    @abstractmethod
    def current(self) -> AbstractContextManager[None]:
        """Makes this the calling thread's device for a while. It may be nested."""

    @abstractmethod
    def load(self, image: Image) -> Sequence[Function]:
        """One function for each entry. They stay loaded for as long as the process runs."""

    @abstractmethod
    def free_memory(self) -> int:
        """In bytes."""

    @abstractmethod
    def allocate(self, size: int) -> int:
        """The address of at least one byte of undefined memory, at a multiple of 256."""

    @abstractmethod
    def release(self, address: int) -> None:
        """No work that has yet to be waited for may use it."""

    @abstractmethod
    def pin(self, size: int) -> memoryview:
        """At least one byte of page-locked host memory, whose copies overlap other work."""

    @abstractmethod
    def unpin(self, memory: memoryview) -> None:
        """Frees what `pin` gave, which must not be touched again."""

    @abstractmethod
    def open_stream(self) -> Stream: ...

    @abstractmethod
    def close_stream(self, stream: Stream) -> None: ...

    @abstractmethod
    def upload(self, address: int, source: memoryview, stream: Stream) -> None:
        """The source is a contiguous run of at least one byte, and may be read-only."""

    @abstractmethod
    def download(self, target: memoryview, address: int, stream: Stream) -> None: ...

    @abstractmethod
    def clear(self, address: int, size: int, stream: Stream) -> None:
        """Sets at least one byte to zero."""

    @abstractmethod
    def launch(
        self, function: Function, blocks: int, threads: int, words: Sequence[int], stream: Stream
    ) -> None:
        """With 1 to `MOST_BLOCKS` blocks. The words are the parameters, as unsigned integers."""

    @abstractmethod
    def wait(self, stream: Stream) -> None: ...

    @abstractmethod
    def adopt(self, address: int, size: int, producer: int | None) -> None:
        """Makes ready memory that another library owns, or refuses it if it is not this device's.

        `producer` is a stream as `__cuda_array_interface__` names one, whose work is waited for.
        For None that is the legacy stream, on which older versions of the interface rely.
        """
