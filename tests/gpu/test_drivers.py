"""Both driver packages against the mock libcuda: contexts, copies, launches and foreign memory."""

import ctypes
import gc
import mmap
import os
import tempfile
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from polyopt.base.errors import DeviceError
from polyopt.base.scalars import Scalar
from polyopt.codegen.gpu.compile import compile_kernels
from polyopt.codegen.gpu.script import KernelScript
from polyopt.runtime.gpu import ferry
from polyopt.runtime.gpu.drivers import installed, open_gpu
from polyopt.runtime.gpu.job import job_on
from tests.gpu.mock_libcuda import LEGACY, NAME, OTHER_CONTEXT, PER_THREAD, PRIMARY
from tests.gpu.mock_support import each_driver, mocked, run_mocked


def addition():
    s = KernelScript(32)
    data, amount = s.array("data", Scalar.I64), s.scalar("amount", Scalar.I64)
    at = s.block * 32 + s.thread
    data[at] = data[at] + amount
    return compile_kernels([s.kernel("add"), KernelScript(64).kernel("idle")], "cuda")


def added(image, amount):
    data = np.arange(96)
    with job_on(open_gpu()) as job:
        address = job.copy_of(data)
        job.launch(job.load(image)["add"], 3, {"data": address, "amount": amount})
        job.launch(job.load(image)["idle"], 1, {})
        return set(np.frombuffer(job.read(address, data.nbytes), data.dtype) - data)


@mocked()
def test_kernels_run_and_contexts_are_restored(cuda):
    image, gpu = addition(), open_gpu()
    assert (gpu.name, gpu.multiprocessors) == (NAME, 3)
    assert added(image, -(1 << 62)) == {-(1 << 62)}
    assert (cuda.launches, cuda.stack, cuda.leaks()) == (2, [], {})

    cuda.stack.append(OTHER_CONTEXT)
    with pytest.raises(KeyError), gpu.current():
        assert added(image, 1) == {1}
        assert cuda.stack == [OTHER_CONTEXT, PRIMARY]
        raise KeyError
    assert cuda.stack.pop() == OTHER_CONTEXT and len(cuda.modules) == 1


@mocked()
def test_threads_share_one_device(cuda):
    image, together = addition(), threading.Barrier(4)

    def work(amount):
        together.wait()
        return open_gpu(), added(image, amount)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [(open_gpu(), {each}) for each in range(4)]
    assert cuda.retained == 1 and added(image, 9) == {9}


@mocked(memory=1 << 20)
def test_copies_of_every_kind_of_memory(cuda):
    with job_on(open_gpu()) as job, tempfile.TemporaryFile(buffering=0) as file:
        file.write(b"mapped")
        address, other = job.zeros(16), job.stream()
        assert job.device.free_memory() == (1 << 20) - 16
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            job.upload(address, memoryview(mapped)[1:])
            job.upload(address + 6, b"1234")
            job.wait()

        temporary = np.full(2, 33, np.uint8)
        alive = weakref.ref(temporary)
        job.upload(address + 10, temporary, other)
        del temporary
        job.wait()
        gc.collect()
        assert alive() is not None
        job.wait(other)
        assert alive() is None

        (pinned := job.pinned(16))[:3] = b"pin"
        job.upload(address + 12, pinned[:3], other)
        job.download(pinned, address, other)
        job.wait(other)
        assert pinned == b"apped\x001234!!pin\0" and len(cuda.pinned) == 1
        with pytest.raises(BufferError):
            job.download(b"constant", address)
    assert not cuda.leaks()


@mocked(memory=64 << 20)
def test_long_copies_are_shared_by_threads_and_keep_their_order(cuda):
    data = np.random.default_rng(0).integers(1 << 62, size=5 * ferry.LOAD // 8 + 3)
    with job_on(open_gpu()) as job:
        job.upload(address := job.zeros(data.nbytes), data)
        job.launch(job.load(addition())["add"], 1, {"data": address, "amount": 1})
        found = np.frombuffer(job.read(address, data.nbytes), data.dtype)
    data[:32] += 1
    assert (found == data).all() and cuda.pinned and not cuda.leaks()


@mocked(memory=1600)
def test_a_little_memory_is_kept_for_the_next_call_unless_it_is_needed(cuda):
    def addresses(*sizes):
        with job_on(open_gpu()) as job:
            return [job.allocate(each) for each in sizes]

    assert addresses(60) == addresses(50) and len(cuda.own_streams) == 1
    addresses(90, 80, 500)
    assert [each.size for each in cuda.allocations.values()] in ([90], [80])
    assert addresses(1600) and not cuda.allocations


@mocked()
def test_foreign_memory_is_checked_and_waited_for(cuda):
    data, gpu = np.arange(8), open_gpu()
    with gpu.current():
        streams = (LEGACY, PER_THREAD, 0xABC000000000)
        arrays = [cuda.foreign(data, each) for each in streams]
        for stream, array in zip(streams, arrays, strict=True):
            assert (array.get() != data).all()
            gpu.adopt(array.address + 8, 56, stream)
            assert (array.get() == data).all()

        unannounced = cuda.foreign(data, LEGACY)
        gpu.adopt(unannounced.address, 64, None)
        assert (unannounced.get() == data).all()
        gpu.adopt(0, 0, None)
        gpu.adopt(cuda.foreign(data, context=0).address, 64, None)
        gpu.adopt(cuda.foreign(data, managed=True, ordinal=1).address, 64, None)

        for address, size, stream, message in [
            (data.ctypes.data, 64, None, f"not in the memory of {NAME}"),
            (0, 64, None, "not in the memory"),
            (-8, 64, None, "not in the memory"),
            (array.address + 8, 57, None, "57 bytes run past the end"),
            (array.address, 1 << 70, None, "run past the end"),
            (cuda.foreign(data, ordinal=1).address, 64, None, "is on GPU 1"),
            (cuda.foreign(data, context=OTHER_CONTEXT).address, 64, None, "primary context"),
            (array.address, 64, 0, "must be None, 1, 2 or a handle, not 0"),
            (array.address, 64, 0xBAD0, "the array's stream failed .* invalid resource handle"),
        ]:
            with pytest.raises(DeviceError, match=message):
                gpu.adopt(address, size, stream)


@mocked()
def test_a_forked_child_is_refused(cuda):
    image = addition()
    assert added(image, 1) == {1}
    gpu = open_gpu()
    if not (child := os.fork()):
        for attempt in (open_gpu, job_on(gpu).__enter__):
            with pytest.raises(DeviceError, match=r"(?s)forked after it was opened.*spawn"):
                attempt()
        return
    assert os.waitpid(child, 0)[1] == 0 and added(image, 2) == {2}


@mocked(memory=1000)
def test_out_of_memory(cuda):
    needed = f"^{NAME} is out of memory: 600 bytes are needed and 400 are free$"
    with pytest.raises(DeviceError, match=needed), job_on(open_gpu()) as job:
        job.allocate(600), job.allocate(600)
    with pytest.raises(DeviceError, match="page-lock: 2,000 bytes"), job_on(open_gpu()) as job:
        job.pinned(2000)
    assert added(addition(), 1) == {1}


@mocked(bad_ptx=True, refused_launch=1)
def test_failures_that_leave_the_device_usable(cuda):
    image = addition()
    log = "JIT compilation failed - ptxas .* line 9; .* Unknown symbol; ptxas fatal +: Aborted$"
    with pytest.raises(DeviceError, match=f"^compiling PTX failed on {NAME}: a PTX {log}"):
        added(image, 1)
    cuda.faults.bad_ptx = False
    with pytest.raises(DeviceError, match=r"^the launch of `add` failed .* requested for launch$"):
        added(image, 1)
    assert added(image, 1) == {1}


def fail_for_good():
    image, gpu, results = addition(), open_gpu(), bytearray(8)
    message = f"^a launch failed on {NAME}: an illegal memory access was encountered\n.*restart"
    with pytest.raises(DeviceError, match=message), job_on(gpu) as job:
        address, _, _ = job.zeros(255), job.pinned(8), job.stream()
        job.launch(job.load(image)["add"], 1, {"data": address, "amount": 1})
        job.download(results, address)
        job.wait()
    assert results == bytes(8)
    for attempt in (open_gpu, job_on(gpu).__enter__):
        with pytest.raises(DeviceError, match=message):
            attempt()


@mocked()
def test_a_failed_launch_is_final_and_the_exit_is_quiet(cuda):
    fail_for_good()
    assert cuda.stack == []


@mocked(stuck=True)
def test_the_exit_is_quiet_if_the_context_cannot_be_popped(cuda):
    fail_for_good()
    assert cuda.stack == [PRIMARY]


def beside_pycuda(cuda):
    import pycuda.driver as driver

    driver.init()
    (context := driver.Device(0).retain_primary_context()).push()
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(context))  # the mock has no cuCtxDetach
    theirs, stream = driver.mem_alloc(256), driver.Stream(1)
    driver.memcpy_htod_async(theirs, data := np.arange(32), stream)
    with job_on(open_gpu()) as job:
        job.device.adopt(int(theirs), 256, stream.handle)
        job.launch(job.load(addition())["add"], 1, {"data": int(theirs), "amount": 5})
        assert job.read(int(theirs), 256) == (data + 5).tobytes()
    assert driver.Context.get_current() == context and cuda.stack == [PRIMARY]
    del theirs, stream
    context.pop()


@pytest.mark.skipif(not installed("pycuda"), reason="pycuda is not installed")
@each_driver
def test_a_caller_who_uses_pycuda_too(driver):
    done = run_mocked(driver, "tests.gpu.test_drivers:beside_pycuda")
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


def misuse(cuda):
    with (gpu := open_gpu()).current():
        address, stream, (add, _) = gpu.allocate(8), gpu.open_stream(), gpu.load(addition())
        with pytest.raises(DeviceError):
            gpu.upload(address, memoryview(bytes(9)), stream)
        with pytest.raises(DeviceError):
            gpu.launch(add, 1, 32, [address], stream)
    with pytest.raises(DeviceError):
        gpu.free_memory()


def test_the_mock_reports_misuse():
    pytest.importorskip("cuda.bindings")
    done = run_mocked("cuda-bindings", "tests.gpu.test_drivers:misuse")
    assert done.returncode == 0, done.stderr
    for complaint in (
        "cuMemcpyHtoDAsync: the bytes are not within one allocation",
        "cuLaunchKernel: the entry takes 16 bytes",
        "cuMemGetInfo: the context is not current",
        "left at exit: {'allocations': 1, 'streams': 1}",
    ):
        assert complaint in done.stderr
