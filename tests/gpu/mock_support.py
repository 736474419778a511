"""Tests that run in a process of their own, where a real driver package talks to a mock libcuda."""

import atexit
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from polyopt.runtime.gpu.drivers import LIBRARY, PACKAGES, installed

ROOT = Path(__file__).parents[2]
_MISSING = "{} is not installed; docs/internals/gpu.md says how to test with it"

each_driver = pytest.mark.parametrize(
    "driver",
    [
        pytest.param(
            name, marks=pytest.mark.skipif(not installed(name), reason=_MISSING.format(name))
        )
        for name in PACKAGES
    ],
)


@functools.cache
def _folder():
    if sys.platform != "linux" or not shutil.which("gcc"):
        pytest.skip("the mock libcuda needs Linux and gcc")
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(prefix="mock-cuda-"))
    source = Path(__file__).with_name("mock_libcuda.c")
    flags = ["-shared", "-fPIC", "-Wall", "-Werror", f"-Wl,-soname,{LIBRARY}"]
    subprocess.run(["gcc", *flags, source, "-o", Path(folder, LIBRARY), "-ldl"], check=True)
    return folder


def run_mocked(driver, *arguments, **faults):
    """The arguments are those of `mock_process`, as in "polyopt", "fold", "--target", "cuda"."""
    environment = os.environ | {
        "MOCK_CUDA_FOLDER": _folder(),
        "MOCK_CUDA_FAULTS": json.dumps(faults),
        "POLYOPT_CACHE_DIR": f"{_folder()}/cache",
        "POLYOPT_CUDA_DRIVER": driver,
    }
    command = [sys.executable, "-X", "faulthandler", "-m", "tests.gpu.mock_process", *arguments]
    return subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=300
    )


def mocked(**faults):
    """Runs the test with each driver package, and gives it the mock. It must leave stderr empty."""

    def decorate(body):
        @each_driver
        def test(driver):
            module = ".".join(
                Path(body.__code__.co_filename).relative_to(ROOT).with_suffix("").parts
            )
            done = run_mocked(driver, f"{module}:{body.__name__}", **faults)
            assert (done.returncode, done.stderr) == (0, ""), done.stderr

        test.body = body
        return test

    return decorate
