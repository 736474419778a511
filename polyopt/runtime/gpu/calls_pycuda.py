"""The driver's calls through PyCUDA.

PyCUDA frees a resource when its object dies, and writes to stderr if that fails or happens on
another thread. So its objects live only in the tables here, never in a variable that a traceback
could keep, and die when they are taken out.

It has no pointer attributes, and cannot wait for a stream that it did not make. Those two calls go
straight to the library that it is linked to.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import importlib
from collections.abc import Sequence
from typing import Any

from polyopt.runtime import memory
from polyopt.runtime.gpu.calls import NON_BLOCKING, Attribute, Calls, Property

_INVALID_VALUE = 1


class PycudaCalls(Calls):
    def __init__(self, library: ctypes.CDLL) -> None:
        self._cuda: Any = importlib.import_module("pycuda.driver")
        self.failure, self.out_of_memory = self._cuda.Error, self._cuda.MemoryError
        self._library = library
        self._modules: list[Any] = []
        self._allocations: dict[int, Any] = {}
        self._pinned: dict[int, Any] = {}
        self._streams: dict[int, Any] = {}

    def start(self) -> str | None:
        try:
            self._cuda.init()
        except self._cuda.RuntimeError:  # of cuInit's errors, only CUDA_ERROR_NO_DEVICE
            return None
        if not self._cuda.Device.count():
            return None
        self._device = self._cuda.Device(0)
        return str(self._device.name())

    def property(self, which: Property) -> int:
        return int(self._device.get_attribute(self._cuda.device_attribute.values[which]))

    def retain(self) -> int:
        self._context = self._device.retain_primary_context()
        # Nothing is to be freed at exit. The context's destructor would detach from a context that
        # other libraries share, and the others complain after a failed launch or a fork.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        return int(self._context.handle)

    def push(self) -> None:
        self._context.push()

    def pop(self) -> None:
        try:
            self._cuda.Context.pop()
        except self.failure:
            # PyCUDA aborts at exit unless its own stack is empty, and this is the other way off it.
            if self._cuda.Context.get_current() == self._context:
                with contextlib.suppress(self.failure):
                    self._context.detach()

    def load(self, ptx: bytes, symbols: Sequence[str]) -> list[object]:
        try:
            self._modules.append(module := self._cuda.module_from_buffer(ptx))
        except UnicodeDecodeError:  # PyCUDA quotes its buffer even if the driver wrote no log
            raise self.failure("cuModuleLoadDataEx failed: the compiler left no log") from None
        # The public ways to launch pack the arguments again in Python, and then call this.
        return [module.get_function(each)._launch_kernel for each in symbols]

    def free_memory(self) -> int:
        return int(self._cuda.mem_get_info()[0])

    def allocate(self, size: int) -> int:
        allocation = self._cuda.mem_alloc(size)
        self._allocations[address := int(allocation)] = allocation
        return address

    def release(self, address: int) -> None:
        self._allocations.pop(address).free()

    def pin(self, size: int) -> memoryview:
        block = self._cuda.pagelocked_empty(size, "uint8")
        self._pinned[memory.address(block)] = block.base
        return memoryview(block)

    def unpin(self, address: int) -> None:
        self._pinned.pop(address).free()

    def open_stream(self) -> int:
        stream = self._cuda.Stream(NON_BLOCKING)
        self._streams[handle := int(stream.handle)] = stream
        return handle

    def close_stream(self, stream: int) -> None:
        del self._streams[stream]

    def upload(self, address: int, source: memoryview, stream: int) -> None:
        self._cuda.memcpy_htod_async(address, source, self._streams[stream])

    def download(self, target: memoryview, address: int, stream: int) -> None:
        self._cuda.memcpy_dtoh_async(target, address, self._streams[stream])

    def clear(self, address: int, size: int, stream: int) -> None:
        self._cuda.memset_d8_async(address, 0, size, self._streams[stream])

    def launch(
        self, function: Any, blocks: int, threads: int, words: Sequence[int], stream: int
    ) -> None:
        function((blocks,), (threads,), array.array("Q", words), 0, self._streams[stream])

    def wait(self, stream: int) -> None:
        if stream in self._streams:
            self._streams[stream].synchronize()
        else:
            status = self._library.cuStreamSynchronize(ctypes.c_void_p(stream))
            self._check("cuStreamSynchronize", status)

    def wait_for_all(self) -> None:
        self._cuda.Context.synchronize()

    def attribute(self, which: Attribute, address: int) -> int | None:
        value, pointer = ctypes.c_uint64(), ctypes.c_uint64(address)  # narrower ones fill its start
        status = self._library.cuPointerGetAttribute(ctypes.byref(value), which.value, pointer)
        if status == _INVALID_VALUE:
            return None
        self._check("cuPointerGetAttribute", status)
        return value.value

    def _check(self, name: str, status: int) -> None:
        if status:
            self._library.cuGetErrorString(status, ctypes.byref(text := ctypes.c_char_p()))
            raise self.failure(f"{name} failed: {text.value.decode() if text.value else status}")
