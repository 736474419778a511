"""Loop nests with the target "cuda", through each driver package and the mock libcuda."""

import numpy as np
import pytest

import polyopt
from polyopt.runtime.gpu import drivers
from tests.gpu.mock_libcuda import NO_DEVICE, PER_THREAD
from tests.gpu.mock_support import mocked

N = 40


def spans(v, n):
    for l in range(2, n + 1):
        for i in range(n - l + 1):
            for k in range(1, l):
                v[l, i] = max(v[l, i], v[k, i] + v[l - k, i + k])


def table():
    return np.random.default_rng(0).integers(-9, 9, (N + 1, N), np.int32)


def refused(kernel, cause):
    with pytest.raises(polyopt.DeviceError, match=cause):
        kernel(v := table(), N)
    assert (v == table()).all()


@mocked()
def test_a_nest_gives_pythons_result(cuda):
    kernel, expected, on_host = polyopt.kernel(spans, target="cuda"), table(), table()
    on_device = cuda.foreign(table(), PER_THREAD)
    for function, v in ((spans, expected), (kernel, on_host), (kernel, on_device)):
        function(v, N)
    assert (on_host == expected).all() and (on_device.get() == expected).all()
    assert cuda.launches


@mocked(init=NO_DEVICE)
def test_failures_leave_host_arrays_unchanged(cuda):
    kernel = polyopt.kernel(spans, target="cuda")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drivers, "LIBRARY", "libcuda-absent.so.1")
        refused(kernel, "there is no NVIDIA driver")
    refused(kernel, "finds no GPU")
    cuda.faults.init, cuda.simulator.capacity = 0, 1000
    refused(kernel, "out of memory")
    cuda.simulator.capacity = cuda.faults.memory
    kernel(table(), N)
    each_call = cuda.launches  # the last launch of a call fails, so that the others have written
    cuda.faults.refused_launch = 2 * each_call
    refused(kernel, "too many resources")
    cuda.faults.failed_launch = 3 * each_call
    refused(kernel, "(?s)illegal memory access.*restart")
