"""What the tests of GPU code share: the targets to run on, and NVIDIA's assembler."""

import functools
import re
import subprocess
import tempfile
from importlib import metadata
from pathlib import Path

import pytest

from polyopt.base.errors import DeviceError
from polyopt.runtime.gpu.choice import device_for

ARCHITECTURES = ("sm_80", "sm_90")
TARGETS = ["cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)]


@functools.cache
def why_no_gpu():
    try:
        device_for("cuda")
    except DeviceError as error:
        return error.message
    return None


def assemble(ptx):
    """Each kernel's bytes of stack and spills, the most on any architecture. Bad PTX fails."""
    packages = metadata.distributions(name="nvidia-cuda-nvcc-cu12")
    places = (each.locate_file("nvidia/cuda_nvcc/bin/ptxas") for each in packages)
    if not (ptxas := next(filter(Path.exists, places), None)):
        pytest.skip("ptxas comes with the package nvidia-cuda-nvcc-cu12")
    spilled = {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.ptx").write_text(ptx)
        for architecture in ARCHITECTURES:
            command = [ptxas, "-v", f"-arch={architecture}", "in.ptx", "-o", "out.cubin"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            pattern = r"properties for (kernel\w+)\s+(\d+) bytes stack frame, (\d+) bytes spill"
            for name, stack, spills in re.findall(pattern, done.stderr):
                spilled[name] = max(spilled.get(name, 0), int(stack) + int(spills))
    assert len(spilled) == ptx.count(".entry ")
    return spilled
