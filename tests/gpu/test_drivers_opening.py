"""Choosing a driver package, and each reason why a GPU cannot be opened."""

import os
import subprocess
import sys

import pytest

from polyopt.base.errors import DeviceError
from polyopt.runtime.gpu import drivers
from tests.gpu.mock_libcuda import DRIVER_MISMATCH, NAME, NO_DEVICE
from tests.gpu.mock_support import mocked


@pytest.fixture
def refusal(monkeypatch):
    """Why the GPU cannot be opened when only these packages are there, and no libcuda is."""

    def attempt(packages, forced=""):
        monkeypatch.setattr(drivers, "_card", None)
        monkeypatch.setattr(drivers, "LIBRARY", "libcuda-absent.so.1")
        monkeypatch.setattr(drivers, "installed", packages.__contains__)
        monkeypatch.setenv("POLYOPT_CUDA_DRIVER", forced)
        with pytest.raises(DeviceError) as caught:
            drivers.open_gpu()
        return caught.value

    return attempt


@pytest.mark.parametrize(
    ("packages", "forced", "message", "hint"),
    [
        ([], "", "neither is installed", "pip install 'polyopt[cuda]'"),
        (["cuda-bindings"], "pycuda", "asks for pycuda, which is not", "'polyopt[pycuda]'"),
        (["pycuda"], "cupy", "must be cuda-bindings or pycuda, not 'cupy'", ""),
        (["pycuda"], "", "there is no NVIDIA driver: libcuda-absent", "cuda-sim"),
        (["cuda-bindings"], "", "there is no NVIDIA driver", "cuda-sim"),
    ],
)
def test_something_is_not_installed(refusal, packages, forced, message, hint):
    error = refusal(packages, forced)
    assert message in error.message and hint in (error.hint or "")


@pytest.mark.parametrize(
    ("packages", "forced", "chosen"),
    [
        (["pycuda", "cuda-bindings"], "", "cuda-bindings"),
        (["pycuda", "cuda-bindings"], "pycuda", "pycuda"),
        (["pycuda"], "", "pycuda"),
    ],
)
def test_the_choice_of_package(monkeypatch, packages, forced, chosen):
    monkeypatch.setattr(drivers, "installed", packages.__contains__)
    monkeypatch.setenv("POLYOPT_CUDA_DRIVER", forced)
    assert drivers._package() == chosen


def test_neither_package_is_needed_to_import_the_drivers():
    code = """import sys
sys.modules.update(cuda=None, pycuda=None)
from polyopt.runtime.gpu.drivers import open_gpu
open_gpu()"""
    environment = os.environ | {"POLYOPT_CUDA_DRIVER": ""}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert b"DeviceError: a GPU needs cuda-bindings or PyCUDA" in done.stderr


@mocked(init=NO_DEVICE)
def test_each_attempt_gives_its_cause(cuda):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    with pytest.raises(DeviceError, match="finds no GPU\nCUDA_VISIBLE_DEVICES is ''"):
        drivers.open_gpu()
    cuda.faults.init = DRIVER_MISMATCH
    with pytest.raises(DeviceError, match="CUDA cannot start: system has unsupported display"):
        drivers.open_gpu()
    cuda.faults.init, cuda.faults.capability = 0, 70
    with pytest.raises(DeviceError, match=rf"{NAME} is too old: .* is 7\.0, and 7\.5 is needed"):
        drivers.open_gpu()
    assert not cuda.retained
    cuda.faults.capability = 75
    assert drivers.open_gpu().name == NAME
    used = {"cuda.bindings.driver", "pycuda.driver"} & set(sys.modules)
    assert used == {drivers.PACKAGES[os.environ["POLYOPT_CUDA_DRIVER"]][0] + ".driver"}
