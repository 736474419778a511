"""Other libraries' arrays are used in place, on the host and on a GPU."""

import ctypes

import numpy as np
import pytest

import polyopt
from benchmarks.kernels import KERNELS
from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.job import job_on
from tests.gpu.test_calls import VIEWS, scale


class Lent:
    """Has nothing but DLPack. The simulator's memory is the host's, so NumPy can describe it."""

    def __init__(self, array, device=1, versioned=True):
        self.array, self.device, self.versioned, self.streams = array, device, versioned, []

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, *, stream=None, max_version=None, **_):
        self.streams.append(stream)
        return self.array.__dlpack__(max_version=max_version if self.versioned else None)


def simulated(job, array):
    memory = (ctypes.c_char * array.nbytes).from_address(job.copy_of(array))
    return np.frombuffer(memory, array.dtype).reshape(array.shape)


@pytest.mark.parametrize("target", ["cpu", "cuda-sim"])
@pytest.mark.parametrize("view", VIEWS)
def test_arrays_on_the_host(view, target):
    a, out, expected = np.arange(63.0).reshape(7, 9), np.zeros((7, 9)), np.zeros((7, 9))
    kernel, given = polyopt.kernel(scale, target=target), Lent(view(out))
    kernel.check(given, Lent(view(a)), 2.0)
    assert kernel(given, Lent(view(a)), 2.0) is given
    scale(view(expected), view(a), 2.0)
    assert (out == expected).all()


def test_a_c_function_takes_them():
    benchmark = KERNELS["gemm"]
    expected, given = (benchmark.arguments(benchmark.small) for _ in range(2))
    polyopt.load(benchmark.path)(*expected)
    polyopt.load(benchmark.path)(*(Lent(each) if np.ndim(each) else each for each in given))
    assert all(map(np.array_equal, given, expected))


@pytest.mark.parametrize("view", VIEWS)
def test_arrays_on_the_device(view):
    a, expected = np.arange(63, dtype=np.int16).reshape(7, 9), np.zeros((7, 9), np.float32)
    with job_on(device_for("cuda-sim")) as job:
        out, source = simulated(job, expected), Lent(view(simulated(job, a)), 2, versioned=False)
        polyopt.kernel(scale, target="cuda-sim")(Lent(view(out), 2), source, np.float32(2))
        scale(view(expected), view(a), 2)
        assert (out == expected).all() and source.streams == [1]


def test_what_cannot_be_used_in_place_says_why():
    kernel, a = polyopt.kernel(scale, target="cuda-sim"), np.ones((2, 2))
    constant = np.broadcast_to(a, a.shape)
    for out in Lent(constant), Lent(constant, 2), Lent(a.copy(), 2, versioned=False):
        with pytest.raises(ValueError, match="'out' is read-only"):
            kernel(out, a, 2.0)
    with pytest.raises(polyopt.SpecError, match=r"'a', a Lent, cannot be used in place.*byte"):
        kernel(a, Lent(a.astype(">f8")), 2.0)
    with pytest.raises(polyopt.SpecError, match='it is on a GPU, so use target="cuda"'):
        kernel.options(target="cpu")(a, Lent(a.copy(), 2), 2.0)


@pytest.mark.gpu
def test_pytorch_on_a_stream_that_its_interface_does_not_name():
    torch = pytest.importorskip("torch")
    kernel, out = polyopt.kernel(scale, target="cuda"), torch.zeros(50, 70, device="cuda")
    kernel(out, a := torch.ones(70, 50, device="cuda").T, 2.0)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        a += 2
        assert kernel(out, a, 2.0) is out
    assert (out == 6).all()
    for each in kernel, kernel.options(target="cpu"):
        each(on_host := torch.zeros(50, 70), a.cpu(), 3.0)
        assert (on_host == 9).all()
    with pytest.raises(polyopt.DeviceError, match="grad"):
        kernel(out, a.requires_grad_(), 2.0)


@pytest.mark.gpu
def test_cupy_through_either_interface():
    cupy = pytest.importorskip("cupy")

    class OnlyLent:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    a = np.arange(63.0).reshape(7, 9)
    for wrap in (lambda array: array), OnlyLent:
        with cupy.cuda.Stream(non_blocking=True):
            out, source = cupy.asarray(np.zeros((7, 3))), cupy.asarray(a)
            polyopt.kernel(scale, target="cuda")(wrap(out), wrap(source[:, 1::3]), 2.0)
            assert (out.get() == 2 * a[:, 1::3]).all()


@pytest.mark.gpu
def test_jax_arrays_are_read_and_never_written(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    a, kernel = np.arange(6, dtype=np.float32).reshape(2, 3), polyopt.kernel(scale, target="cuda")
    for device in *jax.devices("cpu"), jax.devices()[0]:
        placed = jax.device_put(a, device)
        assert (kernel(np.zeros_like(a), placed, 2.0) == 2 * a).all()
        with pytest.raises(ValueError, match="'out' is read-only"):
            kernel(placed, a, 2.0)
