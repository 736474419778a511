"""What the mock libcuda does: the driver API as cuda.h describes it, on top of the simulator.

It is strict. A misuse fails the call and is written to stderr, and so is whatever is left at exit.
Work waits until its stream is synchronised, and the host cannot read a device address.
"""

import contextlib
import ctypes
import functools
import inspect
import itertools
import os
import re
import sys
import threading
import traceback
from ctypes import c_char_p, c_int, c_uint64
from dataclasses import dataclass

from polyopt.base.errors import DeviceError
from polyopt.runtime import memory
from polyopt.runtime.gpu import drivers
from polyopt.runtime.gpu.simulator import Simulator

NAME = "Mock H100"
ON_DEVICE = 1 << 60  # added to the simulator's addresses, which puts them outside the host's range
PRIMARY, OTHER_CONTEXT = 0xC0DE0000C0DE, 0xFACE0000FACE
LEGACY, PER_THREAD = 1, 2
LOG = "ptxas application ptx input, line 9; error   : Unknown symbol\nptxas fatal   : Aborted"

INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED, NO_DEVICE = 1, 2, 3, 100
INVALID_CONTEXT, INVALID_PTX, INVALID_HANDLE = 201, 218, 400
ILLEGAL_ADDRESS, OUT_OF_RESOURCES, DRIVER_MISMATCH, UNKNOWN = 700, 701, 803, 999
TEXTS = {
    INVALID_VALUE: b"invalid argument",
    OUT_OF_MEMORY: b"out of memory",
    NOT_INITIALIZED: b"initialization error",
    NO_DEVICE: b"no CUDA-capable device is detected",
    INVALID_CONTEXT: b"invalid device context",
    INVALID_PTX: b"a PTX JIT compilation failed",
    INVALID_HANDLE: b"invalid resource handle",
    ILLEGAL_ADDRESS: b"an illegal memory access was encountered",
    OUT_OF_RESOURCES: b"too many resources requested for launch",
    DRIVER_MISMATCH: b"system has unsupported display driver / cuda driver combination",
    UNKNOWN: b"unknown error",
}
_WITHOUT_CONTEXT = ("cuInit", "cuDriver", "cuGetError", "cuDevice", "cuCtxPush", "cuCtxPop")


@dataclass
class Faults:
    init: int = 0  # what cuInit returns
    capability: int = 90
    memory: int = 1 << 30  # bytes on the device, and the most that one call can page-lock
    bad_ptx: bool = False
    refused_launch: int = 0  # counted from 1: this one does not start
    failed_launch: int = 0  # this one accesses an illegal address when it runs
    stuck: bool = False  # after that, even popping the context fails


@dataclass
class Allocation:
    size: int
    ordinal: int = 0
    context: int = PRIMARY
    managed: bool = False
    foreign: bool = False


class StatusError(Exception):
    """Ends a call with this status."""


class MisuseError(StatusError):
    """The same, where the caller has broken a rule."""


def require(condition, status, rule):
    if not condition:
        raise MisuseError(status, rule)


def put(pointer, value, kind=c_uint64):
    kind.from_address(pointer).value = value


def words_at(pointer, count, kind=c_uint64):
    return (kind * count).from_address(pointer)


def host(pointer, size):
    return memoryview(words_at(pointer, size, ctypes.c_ubyte)).cast("B")


class ForeignArray:
    """Another library's array on the mock device."""

    def __init__(self, address, array, stream):
        self._like, self.address = array, address
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": array.shape,
            "typestr": array.dtype.str,
            "data": (address, False),
            "stream": stream,
        }

    def get(self):
        """What it holds now, without waiting for anything."""
        result = self._like.copy()
        ctypes.memmove(result.ctypes.data, self.address - ON_DEVICE, result.nbytes)
        return result


class Libcuda:
    """A parameter marked `c_int` has 32 bits, and any other has 64."""

    def __init__(self, faults, twin_of):
        self.faults, self._twin_of = faults, twin_of
        self.simulator = Simulator(capacity=faults.memory)
        self.allocations, self.pinned, self.modules, self.functions = {}, {}, {}, {}
        self.streams = {each: self.simulator.open_stream() for each in (LEGACY, PER_THREAD)}
        self.own_streams, self._stacks = set(), {}
        self.launches = self.retained = self.sticky = 0
        self._handles = itertools.count(0x5EED00000000, 16)
        self._lock = threading.RLock()
        self._process = None

    @property
    def stack(self):
        """The calling thread's contexts."""
        return self._stacks.setdefault(threading.get_ident(), [])

    def foreign(self, array, stream=None, **traits):
        """A copy of a NumPy array, which arrives only once `stream` is synchronised, if given."""
        address = self._allocate(Allocation(array.nbytes, foreign=True, **traits))
        if stream not in self.streams:
            self.streams[stream] = self.simulator.open_stream()
        data = memoryview(array.tobytes())
        self.simulator.upload(address - ON_DEVICE, data, self.streams[stream])
        if stream is None:
            self.simulator.wait(self.streams[stream])
        return ForeignArray(address, array, stream)

    def leaks(self):
        if card := drivers._card:
            with contextlib.suppress(DeviceError), card.current(), card._doing("freeing memory"):
                for spares in card._memory, card._pinned, card._streams:
                    spares.trim()
        counts = {
            "allocations": sum(not each.foreign for each in self.allocations.values()),
            "page-locked allocations": len(self.pinned),
            "streams": len(self.own_streams),
            "pushed contexts": sum(map(len, self._stacks.values())),
        }
        if self.sticky:  # nothing can be freed
            counts = {} if self.faults.stuck else dict([counts.popitem()])
        return {what: count for what, count in counts.items() if count}

    def handle(self, name, arguments):
        name = name.decode()
        try:
            with self._lock:
                self._admit(name)
                masks = _masks(name)
                getattr(self, name)(*(arguments[at] & mask for at, mask in enumerate(masks)))
        except MisuseError as error:
            print(f"mock libcuda: {name}: {error.args[1]}", file=sys.stderr)
            return error.args[0]
        except StatusError as error:
            return error.args[0]
        except BaseException:
            traceback.print_exc()
            return UNKNOWN
        return 0

    def _admit(self, name):
        if name not in ("cuInit", "cuDriverGetVersion", "cuGetErrorString"):
            started = self._process == os.getpid()
            require(started, NOT_INITIALIZED, "this process has not initialised the driver")
        if not name.startswith(_WITHOUT_CONTEXT):
            require(self.stack[-1:] == [PRIMARY], INVALID_CONTEXT, "the context is not current")
            if self.sticky:
                raise StatusError(self.sticky)

    def _allocate(self, allocation):
        try:
            address = self.simulator.allocate(allocation.size) + ON_DEVICE
        except DeviceError:
            raise StatusError(OUT_OF_MEMORY) from None
        self.allocations[address] = allocation
        return address

    def _holding(self, address):
        for start, each in self.allocations.items():
            if start <= address < start + each.size:
                return start, each
        return 0, None

    def _stretch(self, address, size):
        start, allocation = self._holding(address)
        inside = allocation and 0 < size <= start + allocation.size - address
        require(inside, INVALID_VALUE, "the bytes are not within one allocation")
        return address - ON_DEVICE

    def _stream(self, handle):
        require(handle in self.own_streams, INVALID_HANDLE, "not a stream from cuStreamCreate")
        return self.streams[handle]

    def _running(self, work, *arguments):
        try:
            work(*arguments)
        except DeviceError:
            self.sticky = ILLEGAL_ADDRESS
            raise StatusError(self.sticky) from None

    def cuInit(self, flags: c_int):
        require(flags == 0, INVALID_VALUE, "the flags must be 0")
        forked = self._process not in (None, os.getpid())
        if status := self.faults.init or (NOT_INITIALIZED if forked else 0):
            raise StatusError(status)
        self._process = os.getpid()

    def cuDriverGetVersion(self, out):
        put(out, 13000, c_int)

    def cuGetErrorString(self, status: c_int, out):
        put(out, TEXTS[status], c_char_p)

    def cuDeviceGetCount(self, out):
        put(out, 2, c_int)

    def cuDeviceGet(self, out, ordinal: c_int):
        require(ordinal == 0, INVALID_VALUE, "only device 0 is to be used")
        put(out, 0, c_int)

    def cuDeviceGetName(self, out, size: c_int, device: c_int):
        ctypes.memmove(out, NAME.encode() + b"\0", min(size, len(NAME) + 1))

    def cuDeviceGetAttribute(self, out, which: c_int, device: c_int):
        major, minor = divmod(self.faults.capability, 10)
        put(out, {16: 3, 75: major, 76: minor}[which], c_int)

    def cuDevicePrimaryCtxRetain(self, out, device: c_int):
        self.retained += 1
        put(out, PRIMARY)

    def cuDevicePrimaryCtxRelease(self, device: c_int):
        require(self.retained, INVALID_CONTEXT, "the context is not retained")
        self.retained -= 1

    def cuCtxPushCurrent(self, context):
        require(context == PRIMARY and self.retained, INVALID_CONTEXT, "no such context")
        self.stack.append(context)

    def cuCtxPopCurrent(self, out):
        require(self.stack[-1:] == [PRIMARY], INVALID_CONTEXT, "the context is not current")
        if self.sticky and self.faults.stuck:
            raise StatusError(self.sticky)
        put(out, self.stack.pop())

    def cuCtxSynchronize(self):
        for each in self.streams.values():
            self._running(self.simulator.wait, each)

    def cuModuleLoadDataEx(self, out, image, count: c_int, keys, values):
        at = {key: position for position, key in enumerate(words_at(keys, count, c_int))}
        values = words_at(values, count)
        for buffer, log in ((3, ""), (5, LOG if self.faults.bad_ptx else "")):
            if buffer in at:
                room = values[at[buffer + 1]] & 0xFFFFFFFF
                text = log.encode()[: room - 1]
                ctypes.memmove(values[at[buffer]], text + b"\0", len(text) + 1)
                values[at[buffer + 1]] = len(text)
        if self.faults.bad_ptx:
            raise StatusError(INVALID_PTX)
        twin = self._twin_of(ptx := ctypes.string_at(image))
        require(twin, INVALID_PTX, "this is not the text that compile_kernels gave")
        functions = zip(twin.entries, self.simulator.load(twin), strict=True)
        self.modules[handle := next(self._handles)] = (
            ptx.decode(),
            {entry.symbol: (entry, function) for entry, function in functions},
        )
        put(out, handle)

    def cuModuleGetFunction(self, out, module, name):
        require(module in self.modules, INVALID_HANDLE, "no such module")
        (ptx, twins), symbol = self.modules[module], ctypes.string_at(name).decode()
        header = re.search(rf"\.entry {symbol}\((.*?)\)\s*\.maxntid (\d+)", ptx, re.DOTALL)
        require(header, INVALID_VALUE, f"the PTX has no entry {symbol}")
        size = sum(int(bits) // 8 for bits in re.findall(r"\.param \.\D(\d+)", header[1]))
        self.functions[handle := next(self._handles)] = (size, int(header[2]), *twins[symbol])
        put(out, handle)

    def cuMemGetInfo(self, free, total):
        put(free, self.simulator.free_memory())
        put(total, self.faults.memory)

    def cuMemAlloc(self, out, size):
        require(size, INVALID_VALUE, "the size is 0")
        put(out, self._allocate(Allocation(size)))

    def cuMemFree(self, address):
        allocation = self.allocations.pop(address, None)
        require(allocation and not allocation.foreign, INVALID_VALUE, "not from cuMemAlloc")
        self.simulator.release(address - ON_DEVICE)

    def cuMemHostAlloc(self, out, size, flags: c_int):
        require(size and not flags, INVALID_VALUE, "the size is 0, or there are flags")
        if size > self.faults.memory:
            raise StatusError(OUT_OF_MEMORY)
        block = self.simulator.pin(size)
        self.pinned[memory.address(block)] = block
        put(out, memory.address(block))

    def cuMemFreeHost(self, address):
        """The pages are unmapped, so that a later access crashes."""
        require(self.pinned.pop(address, None), INVALID_VALUE, "not from cuMemHostAlloc")

    def cuPointerGetAttribute(self, out, which: c_int, address):
        start, found = self._holding(address)
        if not found or (which == 3 and found.ordinal and not found.managed):
            raise StatusError(INVALID_VALUE)
        wide = {1: found.context, 3: address, 11: start, 12: found.size}
        if which in wide:
            put(out, wide[which])
        elif which == 8:
            put(out, found.managed, ctypes.c_bool)
        else:
            put(out, {2: 2, 9: found.ordinal}[which], c_int)

    def cuStreamCreate(self, out, flags: c_int):
        require(flags == 1, INVALID_VALUE, "the stream would wait for the legacy stream")
        self.streams[handle := next(self._handles)] = self.simulator.open_stream()
        self.own_streams.add(handle)
        put(out, handle)

    def cuStreamDestroy(self, stream):
        self.simulator.close_stream(self._stream(stream))
        self.own_streams.remove(stream)
        del self.streams[stream]

    def cuStreamSynchronize(self, stream):
        if stream not in self.streams:
            raise StatusError(INVALID_HANDLE)
        self._running(self.simulator.wait, self.streams[stream])

    def cuMemcpyHtoDAsync(self, address, source, size, stream):
        target = self._stretch(address, size)
        self._running(self.simulator.upload, target, host(source, size), self._stream(stream))

    def cuMemcpyDtoHAsync(self, target, address, size, stream):
        source = self._stretch(address, size)
        self._running(self.simulator.download, host(target, size), source, self._stream(stream))

    def cuMemsetD8Async(self, address, byte, size, stream):
        require(byte & 0xFF == 0, INVALID_VALUE, "the simulator only clears")
        self._running(
            self.simulator.clear, self._stretch(address, size), size, self._stream(stream)
        )

    def cuLaunchKernel(
        self,
        function,
        blocks: c_int,
        blocks_y: c_int,
        blocks_z: c_int,
        threads: c_int,
        threads_y: c_int,
        threads_z: c_int,
        shared: c_int,
        stream,
        pointers,
        extra,
    ):
        require(function in self.functions, INVALID_HANDLE, "no such function")
        size, most_threads, entry, twin = self.functions[function]
        flat = (blocks_y, blocks_z, threads_y, threads_z, shared) == (1, 1, 1, 1, 0)
        fits = 0 < blocks < 1 << 31 and 0 < threads <= most_threads
        require(flat and fits, INVALID_VALUE, "the grid or the block has the wrong shape")
        require(extra and not pointers, INVALID_VALUE, "the parameters must come in one buffer")
        first, buffer, second, length, end = words_at(extra, 5)
        require((first, second, end) == (1, 2, 0), INVALID_VALUE, "`extra` is malformed")
        require(words_at(length, 1)[0] == size, OUT_OF_RESOURCES, f"the entry takes {size} bytes")
        given = zip(entry.parameters, words_at(buffer, size // 8), strict=True)
        words = [word ^ ON_DEVICE if each.alignment else word for each, word in given]
        self.launches += 1
        if self.launches == self.faults.refused_launch:
            raise StatusError(OUT_OF_RESOURCES)
        if self.launches == self.faults.failed_launch:
            self._running(self.simulator.clear, 8, 1, self._stream(stream))
        self._running(self.simulator.launch, twin, blocks, threads, words, self._stream(stream))


@functools.cache
def _masks(name):
    _, *parameters = inspect.signature(getattr(Libcuda, name)).parameters.values()
    return [(1 << (32 if each.annotation is c_int else 64)) - 1 for each in parameters]
