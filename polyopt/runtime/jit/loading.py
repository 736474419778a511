"""Links compiled kernels into this process and calls them."""

from __future__ import annotations

import contextlib
import ctypes
import os
import struct
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from polyopt.base.errors import Fault, InternalError
from polyopt.base.machine import Machine
from polyopt.runtime import host
from polyopt.runtime.jit import elf
from polyopt.runtime.native import support
from polyopt.runtime.products import remembered

_KERNEL_SERVICES = (
    *("attend", "stop", "parallel", "wavefront", "allocate", "release"),
    *("invoke", "stopped", "clock", "observe", "publish", "add", "wait", "signal", "move", "clear"),
    "read",
)
_CONTROLS = ("start", "run", "progress", "after_fork", "own")
_PYTHON_API = (
    "PyEval_SaveThread",
    "PyEval_RestoreThread",
    "PyErr_CheckSignals",
    "PyErr_Occurred",
    "PyBytes_FromStringAndSize",
    *(f"PyCapsule_{name}" for name in ("New", "GetPointer", "GetContext", "SetContext")),
)


class Binary(NamedTuple):
    """Object code with the function `void symbol(frame, call)`, and the ways it can fail."""

    code: bytes
    symbol: str
    faults: tuple[Fault, ...]
    frame_size: int


class Entry:
    """A loaded kernel. It runs without the GIL, and several threads may call it at once."""

    def __init__(self, binary: Binary, runtime: _Runtime) -> None:
        self._faults = binary.faults
        self._frame_size = binary.frame_size
        self._run = runtime.run
        # The code is unloaded when its library is collected.
        self._library = _link(binary.code, runtime.services, [binary.symbol])
        self.address: int = self._library[binary.symbol]

    def __call__(self, frame: bytes, threads: int) -> None:
        """Runs on a frame with an 8-byte little-endian slot for each parameter."""
        if len(frame) != self._frame_size:
            raise InternalError(f"a frame of {len(frame)} bytes, not {self._frame_size}")
        if threads > support.MAX_THREADS:
            threads = support.MAX_THREADS
        if report := self._run(self.address, frame, threads):
            raise self.exception(report)

    def exception(self, report: bytes) -> Exception:
        status, *values = struct.unpack(f"{1 + support.MAX_REPORTED}q", report)
        if status == support.OUT_OF_MEMORY:
            size = values[0] * values[1]
            return MemoryError(f"cannot allocate {size:,} bytes of scratch memory")
        if status == support.FORKED:
            return RuntimeError("a signal handler forked while this kernel was using other threads")
        fault: Fault = self._faults[status - 1]
        return fault.exception(*values)


def load(binary: Binary) -> Entry:
    return Entry(binary, _runtime())


def link_caller(code: bytes, exports: Sequence[str]) -> Library:
    """Loads code that starts kernels itself, through `polyopt.run`."""
    return _link(code, _runtime().starter, exports)


def owner(address: int, size: int) -> object:
    """What keeps the memory that a kernel has surrendered, and releases it when collected."""
    return _runtime().own(address, size)


def progress() -> tuple[int, int]:
    """The cells finished and the cells in all, over the wavefronts that a call has begun so far.

    The call is the one that the main thread is in. If there is none, both numbers are zero.
    """
    pair = (ctypes.c_int64 * 2)()
    _runtime().progress(pair)
    return pair[0], pair[1]


def support_code(machine: Machine) -> bytes:
    """The support code's object, which serves every processor of the machine's family."""

    def build() -> bytes:
        from polyopt.runtime.jit import backend

        return backend.object_code(support.source(machine), machine.triple, quick=True)

    return remembered(("support", machine.triple), build)


class _Runtime:
    """The process's one copy of the support code."""

    def __init__(self) -> None:
        machine = host.machine(None)
        python = {name: _address(getattr(ctypes.pythonapi, name)) for name in _PYTHON_API}
        exports = [f"polyopt.{name}" for name in _KERNEL_SERVICES + _CONTROLS]
        self._library = _link(support_code(machine), python, exports)
        self.services = {f"polyopt.{x}": self._library[f"polyopt.{x}"] for x in _KERNEL_SERVICES}
        self.starter = {name: self._library[name] for name in ("polyopt.run", "polyopt.own")}

        pointer = ctypes.c_void_p
        self.run = self._bind("run", ctypes.py_object, pointer, ctypes.c_char_p, ctypes.c_int32)
        self.own = self._bind("own", ctypes.py_object, pointer, ctypes.c_int64)
        self.progress = self._bind("progress", None, pointer)
        self._bind("start", None, ctypes.c_uint64)(threading.main_thread().ident)
        os.register_at_fork(after_in_child=self._bind("after_fork", None))
        # Workers run this code until the process ends, so it must outlive the interpreter.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def _bind(self, name: str, result: type[Any] | None, *types: type[Any]) -> Callable[..., Any]:
        """A support function that is entered with the GIL held, and may leave an exception set."""
        return ctypes.PYFUNCTYPE(result, *types)(self._library[f"polyopt.{name}"])


_runtimes: dict[None, _Runtime] = {}


def _runtime() -> _Runtime:
    """Threads that race here each load one, and all then use the first. A lock could be forked."""
    return _runtimes.get(None) or _runtimes.setdefault(None, _Runtime())


class Library(Protocol):
    def __getitem__(self, name: str, /) -> int: ...


def _link(code: bytes, imports: Mapping[str, int], exports: Sequence[str]) -> Library:
    with contextlib.suppress(elf.Unsupported):
        return elf.Library(code, imports, exports)
    from polyopt.base.turns import COMPILER  # slow to import

    with COMPILER:
        from polyopt.runtime.jit import linker

        library: Library = linker.link(code, imports, exports)
    return library


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0
