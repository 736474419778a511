"""The few calls of CUDA's driver API that polyopt makes, as a driver package offers them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum

NON_BLOCKING = 1  # CU_STREAM_NON_BLOCKING
LEGACY_STREAM = 1  # CU_STREAM_LEGACY
DEVICE_MEMORY = 2  # CU_MEMORYTYPE_DEVICE


class Property(IntEnum):
    """CUdevice_attribute."""

    MULTIPROCESSORS = 16
    MAJOR = 75
    MINOR = 76


class Attribute(IntEnum):
    """CUpointer_attribute."""

    CONTEXT = 1
    MEMORY_TYPE = 2
    DEVICE_POINTER = 3
    IS_MANAGED = 8
    DEVICE_ORDINAL = 9
    RANGE_START = 11
    RANGE_SIZE = 12


class Calls(ABC):
    """All are about device 0. A stream is CUDA's own handle, and so is a context.

    A call that fails raises `failure`, whose text is "cuSomething failed: " and the cause.
    """

    failure: type[Exception]
    out_of_memory: type[Exception]

    @abstractmethod
    def start(self) -> str | None:
        """The device's name, or None if there is no device."""

    @abstractmethod
    def property(self, which: Property) -> int: ...

    @abstractmethod
    def retain(self) -> int:
        """The primary context, which is then kept for as long as the process runs."""

    @abstractmethod
    def push(self) -> None: ...

    @abstractmethod
    def pop(self) -> None:
        """Never fails."""

    @abstractmethod
    def load(self, ptx: bytes, symbols: Sequence[str]) -> list[object]:
        """The text ends with a zero byte. A failure's text ends with the compiler's log."""

    @abstractmethod
    def free_memory(self) -> int: ...

    @abstractmethod
    def allocate(self, size: int) -> int: ...

    @abstractmethod
    def release(self, address: int) -> None: ...

    @abstractmethod
    def pin(self, size: int) -> memoryview: ...

    @abstractmethod
    def unpin(self, address: int) -> None: ...

    @abstractmethod
    def open_stream(self) -> int: ...

    @abstractmethod
    def close_stream(self, stream: int) -> None: ...

    @abstractmethod
    def upload(self, address: int, source: memoryview, stream: int) -> None: ...

    @abstractmethod
    def download(self, target: memoryview, address: int, stream: int) -> None: ...

    @abstractmethod
    def clear(self, address: int, size: int, stream: int) -> None: ...

    @abstractmethod
    def launch(
        self, function: object, blocks: int, threads: int, words: Sequence[int], stream: int
    ) -> None: ...

    @abstractmethod
    def wait(self, stream: int) -> None:
        """The stream may be another library's."""

    @abstractmethod
    def wait_for_all(self) -> None: ...

    @abstractmethod
    def attribute(self, which: Attribute, address: int) -> int | None:
        """None if the address has no such attribute, as when CUDA does not know it."""
