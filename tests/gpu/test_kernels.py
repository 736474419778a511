"""Kernels written in the low IR, on the simulator and on a GPU."""

import gc
import weakref

import numpy as np
import pytest

from polyopt.base.errors import DeviceError, InternalError
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu.compile import compile_kernels, ptx_text
from polyopt.codegen.gpu.script import KernelScript
from polyopt.codegen.low.verify import verify
from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.job import job_on
from polyopt.runtime.gpu.simulator import Simulator
from tests.gpu.support import TARGETS, assemble


def run(kernel, blocks, data, target="cuda-sim", device=None):
    with job_on(device or device_for(target)) as job:
        (loaded,) = job.load(compile_kernels([kernel], target)).values()
        address = job.copy_of(data)
        job.launch(loaded, blocks, {"data": address})
        return np.frombuffer(job.read(address, data.nbytes), data.dtype)


def reversal(barrier=True):
    s = KernelScript(128)
    data, at = s.array("data", Scalar.I32), s.block * 128 + s.thread
    with s.shared(Scalar.I32, 128) as tile:
        tile[s.thread] = data[at]
        if barrier:
            s.barrier()
        data[at] = tile[127 - s.thread]
    return s.kernel("reversal")


def rotation(scalar):
    s = KernelScript(64)
    data = s.array("data", scalar)
    data[s.thread] = s.exchange(data[s.thread], s.lane - 3)
    return s.kernel(f"rotation.{scalar.value}")


def census():
    s = KernelScript(96)
    data = s.array("data", Scalar.U32)
    votes = s.ballot((s.thread % 3).eq(0))
    with s.if_(s.lane.eq(5)):
        data[1 + s.warp] = votes
    s.atomic(Op.ADD, data, 0, s.blocks.cast(Scalar.U32))
    return s.kernel("census")


@pytest.mark.parametrize("target", TARGETS)
def test_threads_see_shared_memory_after_a_barrier(target):
    data = np.arange(384, dtype=np.int32)
    assert (run(reversal(), 3, data, target) == data.reshape(3, -1)[:, ::-1].ravel()).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_missing_barrier_shows(seed):
    data = np.arange(128, dtype=np.int32)
    assert (run(reversal(barrier=False), 1, data, device=Simulator(seed)) != data[::-1]).any()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("scalar", [Scalar.BOOL, Scalar.I8, Scalar.F32, Scalar.U64, Scalar.F64])
def test_lanes_exchange_any_type(scalar, target):
    data = (np.random.default_rng(0).integers(0, 3, 64) * 0x1234567891).astype(scalar.value)
    expected = np.roll(data.reshape(2, 32), 3, axis=1).ravel()
    assert (run(rotation(scalar), 1, data, target) == expected).all()


@pytest.mark.parametrize("target", TARGETS)
def test_votes_and_atomic_updates(target):
    votes = [sum(1 << k for k in range(32) if (32 * w + k) % 3 == 0) for w in range(3)]
    assert list(run(census(), 7, np.zeros(4, np.uint32), target)) == [7 * 7 * 96, *votes]


def test_a_seed_shuffles_the_order_of_threads():
    s = KernelScript(96)
    data = s.array("data", Scalar.I64)
    data[1 + s.atomic(Op.ADD, data, 0, 1)] = s.block * 96 + s.thread
    kernel, empty = s.kernel("order"), np.zeros(1 + 5 * 96, np.int64)
    orders = [list(run(kernel, 5, empty, device=Simulator(seed))[1:]) for seed in (0, 1, 2, 2)]
    assert all(sorted(each) == orders[0] for each in orders)
    assert orders[0] != orders[1] != orders[2] == orders[3]


def test_an_access_out_of_bounds_fails_the_launch():
    with pytest.raises(DeviceError, match="thread 127 of block 1 accessed memory outside"):
        run(reversal(), 2, np.zeros(255, np.int32))


@pytest.mark.parametrize("split", [7, 32])
def test_threads_at_different_barriers_fail_the_launch(split):
    s = KernelScript(64)
    s.array("data", Scalar.I32)
    with s.if_(s.thread < split):
        s.barrier()
    with s.else_():
        s.barrier()
    with pytest.raises(DeviceError, match="waits at another barrier"):
        run(s.kernel("apart"), 1, np.zeros(1, np.int32))


def test_work_is_not_done_until_it_is_waited_for():
    with job_on(Simulator()) as job:
        address, seen = job.copy_of(b"abcd"), bytearray(4)
        job.download(seen, address, other := job.stream())
        job.wait()
        assert seen == bytes(4)
        job.wait(other)
        assert seen == b"abcd"


def test_a_job_that_fails_gives_its_memory_back():
    device = Simulator(capacity=1000)
    with pytest.raises(DeviceError, match="out of memory: 600 bytes"), job_on(device) as job:
        job.allocate(600), job.allocate(600)
    assert device.free_memory() == 1000


def test_every_kind_of_statement_assembles():
    ptx = ptx_text([reversal(), rotation(Scalar.F64), census()])
    assert not any(assemble(ptx).values())
    assert all(word in ptx for word in ("barrier.sync", "shfl.sync", "vote.sync", "ld.shared"))


def test_code_for_the_host_has_no_barriers():
    with pytest.raises(InternalError, match="this needs a GPU"):
        verify(low.Function("f", (), (low.Barrier(),), True, False))


def test_a_collection_may_release_memory_while_it_is_counted():
    class Owner:
        def __init__(self):
            self.itself = self

    device, usual = Simulator(capacity=1000), gc.get_threshold()
    try:
        for allocations in range(1, 12):
            gc.set_threshold(*usual)
            gc.collect(0)
            weakref.finalize(Owner(), device.release, device.allocate(8))
            gc.set_threshold(gc.get_count()[0] + allocations)
            assert device.free_memory() in (992, 1000)
            gc.collect(1)
    finally:
        gc.set_threshold(*usual)
    assert device.free_memory() == 1000
