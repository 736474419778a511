"""The driver's calls through NVIDIA's cuda-bindings, whose functions return a status first."""

from __future__ import annotations

import array
import ctypes
import importlib
from collections.abc import Sequence
from typing import Any

from polyopt.runtime import memory
from polyopt.runtime.gpu.calls import NON_BLOCKING, Attribute, Calls, Property

_INVALID_VALUE, _OUT_OF_MEMORY, _NO_DEVICE = 1, 2, 100
_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 0  # CU_LAUNCH_PARAM_*
_LOG_BYTES = 16384


class _CallError(Exception):
    pass


class _OutOfMemoryError(_CallError):
    pass


class BindingsCalls(Calls):
    failure = _CallError
    out_of_memory = _OutOfMemoryError

    def __init__(self) -> None:
        self._cuda: Any = importlib.import_module("cuda.bindings.driver")

    def start(self) -> str | None:
        (status,) = self._cuda.cuInit(0)
        if status == _NO_DEVICE:
            return None
        self._check("cuInit", status)
        if not self._call("cuDeviceGetCount"):
            return None
        self._device = self._call("cuDeviceGet", 0)
        return _text(self._call("cuDeviceGetName", 256, self._device))

    def property(self, which: Property) -> int:
        attribute = self._cuda.CUdevice_attribute(which.value)
        return int(self._call("cuDeviceGetAttribute", attribute, self._device))

    def retain(self) -> int:
        self._context = self._call("cuDevicePrimaryCtxRetain", self._device)
        return int(self._context)

    def push(self) -> None:
        self._call("cuCtxPushCurrent", self._context)

    def pop(self) -> None:
        self._cuda.cuCtxPopCurrent()

    def load(self, ptx: bytes, symbols: Sequence[str]) -> list[object]:
        log, option = bytearray(_LOG_BYTES), self._cuda.CUjit_option
        options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        status, module = self._cuda.cuModuleLoadDataEx(ptx, 2, options, [log, len(log)])
        self._check("cuModuleLoadDataEx", status, _text(log))
        return [self._call("cuModuleGetFunction", module, each.encode()) for each in symbols]

    def free_memory(self) -> int:
        return int(self._call("cuMemGetInfo"))

    def allocate(self, size: int) -> int:
        return int(self._call("cuMemAlloc", size))

    def release(self, address: int) -> None:
        self._call("cuMemFree", address)

    def pin(self, size: int) -> memoryview:
        start = self._call("cuMemHostAlloc", size, 0)
        return memoryview((ctypes.c_ubyte * size).from_address(start)).cast("B")

    def unpin(self, address: int) -> None:
        self._call("cuMemFreeHost", address)

    def open_stream(self) -> int:
        return int(self._call("cuStreamCreate", NON_BLOCKING))

    def close_stream(self, stream: int) -> None:
        self._call("cuStreamDestroy", stream)

    def upload(self, address: int, source: memoryview, stream: int) -> None:
        self._call("cuMemcpyHtoDAsync", address, memory.address(source), source.nbytes, stream)

    def download(self, target: memoryview, address: int, stream: int) -> None:
        if target.readonly:
            raise BufferError("the target of a copy is not writable")
        self._call("cuMemcpyDtoHAsync", memory.address(target), address, target.nbytes, stream)

    def clear(self, address: int, size: int, stream: int) -> None:
        self._call("cuMemsetD8Async", address, 0, size, stream)

    def launch(
        self, function: object, blocks: int, threads: int, words: Sequence[int], stream: int
    ) -> None:
        # The list `extra` of cuLaunchKernel, followed by the size and the buffer that it points to.
        extra = array.array(
            "Q", (_BUFFER_POINTER, 0, _BUFFER_SIZE, 0, _END, 8 * len(words), *words)
        )
        start = extra.buffer_info()[0]
        extra[1], extra[3] = start + 48, start + 40
        launch = self._cuda.cuLaunchKernel
        (status,) = launch(function, blocks, 1, 1, threads, 1, 1, 0, stream, None, start)
        self._check("cuLaunchKernel", status)

    def wait(self, stream: int) -> None:
        self._call("cuStreamSynchronize", stream)

    def wait_for_all(self) -> None:
        self._call("cuCtxSynchronize")

    def attribute(self, which: Attribute, address: int) -> int | None:
        attribute = self._cuda.CUpointer_attribute(which.value)
        status, value = self._cuda.cuPointerGetAttribute(attribute, address)
        if status == _INVALID_VALUE:
            return None
        self._check("cuPointerGetAttribute", status)
        return int(value)

    def _call(self, name: str, *arguments: object) -> Any:
        """The first result, if there is one."""
        status, *results = getattr(self._cuda, name)(*arguments)
        self._check(name, status)
        return results[0] if results else None

    def _check(self, name: str, status: Any, log: str = "") -> None:
        if status:
            _, text = self._cuda.cuGetErrorString(status)
            message = f"{name} failed: {_text(text) if text else status.name}"
            kind = _OutOfMemoryError if status == _OUT_OF_MEMORY else _CallError
            raise kind(f"{message} - {log}" if log else message)


def _text(terminated: bytes | bytearray) -> str:
    return terminated.partition(b"\0")[0].decode(errors="replace")
