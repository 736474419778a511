"""A real GPU: what is the same whichever package makes the driver's calls."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from polyopt.base.errors import DeviceError
from polyopt.runtime.gpu.calls import DEVICE_MEMORY, LEGACY_STREAM, Attribute, Calls, Property
from polyopt.runtime.gpu.device import Device, Function, Image
from polyopt.runtime.gpu.ferry import Ferry
from polyopt.runtime.gpu.spares import Spares
from polyopt.runtime.memory import address as address_of

OLDEST = (7, 5)
# What is kept between calls: a share of the device's free memory, bytes of the host's, and streams.
_KEPT_SHARE, _KEPT_PINNED, _KEPT_STREAMS = 16, 128 << 20, 32

_RESTART = "CUDA cannot be used again in this process: restart it."
_SPAWN = 'Start workers with the "spawn" method, or fork before anything uses the GPU.'

_Thing = TypeVar("_Thing")


class _Depth(threading.local):
    """How many times a thread is within `current`."""

    count = 0


class Card(Device):
    """Device 0 in its primary context, which CuPy, PyTorch and the CUDA runtime also use."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._depth = _Depth()
        self._copying: dict[int, list[memoryview]] = {}
        self._lost: tuple[str, str] | None = None  # why it is of no more use, and a hint
        try:
            self._start()
        except calls.failure as error:
            hint = "Check that nvidia-smi works, and that this is not a fork of a CUDA process."
            raise DeviceError(f"CUDA cannot start: {_cause(error)}", hint=hint) from None
        os.register_at_fork(after_in_child=self._forked)
        with self.current(), self._doing("measuring free memory"):
            self._memory = Spares(calls.release, calls.free_memory() // _KEPT_SHARE)
        self._pinned = Spares[memoryview](lambda each: calls.unpin(address_of(each)), _KEPT_PINNED)
        self._streams = Spares(calls.close_stream, _KEPT_STREAMS)
        self._sizes: dict[int, int] = {}  # of the device's memory that is in use
        self._locked: dict[int, memoryview] = {}  # the host's, whole
        self._ferry = Ferry(self)

    def _start(self) -> None:
        calls = self._calls
        if (name := calls.start()) is None:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            hint = None if visible is None else f"CUDA_VISIBLE_DEVICES is {visible!r}."
            raise DeviceError("the NVIDIA driver finds no GPU", hint=hint)
        if (version := (calls.property(Property.MAJOR), calls.property(Property.MINOR))) < OLDEST:
            has, needed = (f"{major}.{minor}" for major, minor in (version, OLDEST))
            raise DeviceError(
                f"{name} is too old: its compute capability is {has}, and {needed} is needed",
                hint="CUDA_VISIBLE_DEVICES chooses another GPU.",
            )
        self.name = name
        self.multiprocessors = calls.property(Property.MULTIPROCESSORS)
        self._context = calls.retain()

    def _forked(self) -> None:
        self._lost = "the GPU cannot be used in a process forked after it was opened", _SPAWN

    def require_usable(self) -> None:
        if self._lost:
            raise DeviceError(self._lost[0], hint=self._lost[1])

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        self.require_usable()
        if not self._depth.count:
            try:
                self._calls.push()
            except self._calls.failure as error:
                message = f"{self.name} cannot be used: {_cause(error)}"
                raise DeviceError(message, hint=_RESTART) from None
        self._depth.count += 1
        try:
            yield
        finally:
            self._depth.count -= 1
            if not self._depth.count:
                self._calls.pop()

    def load(self, image: Image) -> Sequence[Function]:
        with self._doing("compiling PTX"):
            functions = self._calls.load(image.code + b"\0", [e.symbol for e in image.entries])
        return list(zip((each.name for each in image.entries), functions, strict=True))

    def free_memory(self) -> int:
        with self._doing("measuring free memory"):
            return self._calls.free_memory() + self._memory.total

    def allocate(self, size: int) -> int:
        if not (found := self._obtain(self._memory, self._calls.allocate, size)):
            amounts = f"{size:,} bytes are needed and {self.free_memory():,} are free"
            raise DeviceError(f"{self.name} is out of memory: {amounts}")
        self._sizes[found[1]] = found[0]
        return found[1]

    def release(self, address: int) -> None:
        with self._doing("freeing memory"):
            self._memory.keep(self._sizes.pop(address), address)

    def pin(self, size: int) -> memoryview:
        if not (found := self._obtain(self._pinned, self._calls.pin, size)):
            raise DeviceError(f"the host is out of memory to page-lock: {size:,} bytes are needed")
        self._locked[address_of(found[1])] = found[1]
        return found[1][:size]

    def unpin(self, memory: memoryview) -> None:
        with self._doing("freeing memory"):
            whole = self._locked.pop(address_of(memory))
            self._pinned.keep(len(whole), whole)

    def open_stream(self) -> int:
        with self._doing("opening a stream"):
            return kept[1] if (kept := self._streams.take(1)) else self._calls.open_stream()

    def close_stream(self, stream: Any) -> None:
        if stream in self._copying:
            self.wait(stream)
        with self._doing("closing a stream"):
            self._streams.keep(1, stream)

    def upload(self, address: int, source: memoryview, stream: Any) -> None:
        if self._is_for_ferry(source):
            self.wait(stream)
            return self._ferry.upload(address, source)
        with self._doing("a copy"):
            self._calls.upload(address, source, stream)
        return self._keep(source, stream)

    def download(self, target: memoryview, address: int, stream: Any) -> None:
        if self._is_for_ferry(target) and not target.readonly:
            self.wait(stream)
            return self._ferry.download(target, address)
        with self._doing("a copy"):
            self._calls.download(target, address, stream)
        return self._keep(target, stream)

    def clear(self, address: int, size: int, stream: Any) -> None:
        with self._doing("clearing memory"):
            self._calls.clear(address, size, stream)

    def launch(
        self, function: Any, blocks: int, threads: int, words: Sequence[int], stream: Any
    ) -> None:
        name, handle = function
        try:  # `_doing` would take longer than the call
            self._calls.launch(handle, blocks, threads, words, stream)
        except self._calls.failure as error:
            raise self._explained(f"the launch of `{name}`", error) from None

    def wait(self, stream: Any) -> None:
        try:
            with self._doing("waiting for a stream"):
                self._calls.wait(stream)
        finally:
            self._copying.pop(stream, None)

    def adopt(self, address: int, size: int, producer: int | None) -> None:
        if producer is not None and not (isinstance(producer, int) and 0 < producer < 1 << 64):
            raise DeviceError(
                f"the array's stream must be None, 1, 2 or a handle, not {producer!r}"
            )
        if not size:
            return
        with self._doing("checking the array"):
            self._require_within_reach(address, size)
        with self._doing("waiting for the array's stream"):
            # Versions of the interface before 3 name no stream, and rely on the legacy one.
            self._calls.wait(producer or LEGACY_STREAM)

    def _require_within_reach(self, address: int, size: int) -> None:
        def attribute(which: Attribute, at: int = address) -> int | None:
            return self._calls.attribute(which, at) if 0 < at < 1 << 64 else None

        kind = attribute(Attribute.MEMORY_TYPE)
        if kind == DEVICE_MEMORY and not attribute(Attribute.IS_MANAGED):
            if ordinal := attribute(Attribute.DEVICE_ORDINAL):
                hint = "CUDA_VISIBLE_DEVICES chooses which GPU is number 0."
                raise DeviceError(f"the array is on GPU {ordinal}, not on GPU 0", hint=hint)
            # Memory from a pool, or mapped by hand, has no context.
            if attribute(Attribute.CONTEXT) not in (None, 0, self._context):
                hint = "With PyCUDA, import pycuda.autoprimaryctx instead of pycuda.autoinit."
                raise DeviceError("the array is not in the GPU's primary context", hint=hint)
        if not kind or attribute(Attribute.DEVICE_POINTER) != address:
            raise DeviceError(f"the array is not in the memory of {self.name}")
        # The range is what was reserved, which may be mapped in several pieces or only in part.
        end = (attribute(Attribute.RANGE_START) or 0) + (attribute(Attribute.RANGE_SIZE) or 0)
        if (last := address + size - 1) >= end or attribute(Attribute.DEVICE_POINTER, last) != last:
            raise DeviceError(f"the array's {size:,} bytes run past the end of its allocation")

    def _obtain(
        self, spares: Spares[_Thing], make: Callable[[int], _Thing], size: int
    ) -> tuple[int, _Thing] | None:
        """With its real size. There is none if the memory has run out."""
        with self._doing("an allocation"):
            if kept := spares.take(size):
                return kept
            for _ in range(2):
                with contextlib.suppress(self._calls.out_of_memory):
                    return size, make(size)
                spares.trim()
        return None

    def _is_for_ferry(self, memory: memoryview) -> bool:
        if not self._ferry.suits(memory):
            return False
        start = address_of(memory)
        return not any(0 <= start - at < len(each) for at, each in self._locked.copy().items())

    def _keep(self, memory: memoryview, stream: int) -> None:
        """Even pageable memory may be in use after the call, and no package keeps it alive."""
        self._copying.setdefault(stream, []).append(memory[:])

    @contextlib.contextmanager
    def _doing(self, what: str) -> Iterator[None]:
        self.require_usable()
        try:
            yield
        except self._calls.failure as error:
            raise self._explained(what, error) from None

    def _explained(self, what: str, error: Exception) -> DeviceError:
        """Any call may report an earlier launch's failure, after which every call does.

        PyCUDA hides the error's number, so one more call tells the two cases apart.
        """
        try:
            if not self._lost:
                self._calls.wait_for_all()
                return DeviceError(f"{what} failed on {self.name}: {_cause(error)}")
        except self._calls.failure as lasting:
            self._lost = f"a launch failed on {self.name}: {_cause(lasting)}", _RESTART
        return DeviceError(self._lost[0], hint=self._lost[1])


def _cause(error: Exception) -> str:
    """In one line, and without the name of the call."""
    lines = str(error).split(" failed: ", 1)[-1].splitlines()
    return "; ".join(filter(None, map(str.strip, lines))).removesuffix(" -")
