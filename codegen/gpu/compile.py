"""Compiles kernels of the low IR to PTX, or to host code that simulates them."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from polyopt.base.errors import DeviceError, Fault
from polyopt.base.machine import GPU
from polyopt.codegen import low
from polyopt.codegen.gpu import scheduler
from polyopt.codegen.gpu.coroutines import SimulatedRoutine
from polyopt.codegen.gpu.nvptx import GpuRoutine
from polyopt.codegen.gpu.routine import alignment
from polyopt.codegen.llvm.builder import Module, identifier
from polyopt.codegen.llvm.compile import attributes
from polyopt.codegen.llvm.statements import Unit, emit_kernel
from polyopt.codegen.low.verify import verify
from polyopt.runtime import host
from polyopt.runtime.gpu.device import Entry, Image, Parameter
from polyopt.runtime.gpu.simulator import SCHEDULER
from polyopt.runtime.jit import backend

_MATH_PREFIX = "__nv_"
_MATH_PACKAGE = "nvidia-cuda-nvcc-cu12"
_MATH_FILE = "nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc"


def compile_kernels(kernels: Sequence[low.Kernel], target: str) -> Image:
    """For "cuda" or "cuda-sim". The kernels' names must differ."""
    faults: dict[Fault, int] = {}
    entries = tuple(_entry(at, each) for at, each in enumerate(kernels))
    code = _ptx(kernels, faults).encode() if target == "cuda" else _simulation(kernels, faults)
    return Image(code, entries, tuple(faults))


def ptx_text(kernels: Sequence[low.Kernel]) -> str:
    return _ptx(kernels, {})


def llvm_text(kernels: Sequence[low.Kernel]) -> str:
    """The module after optimisation, in which the math library is only declared."""
    return backend.optimised_text(_gpu_module(kernels, {}), GPU.triple)


def _symbol(position: int, kernel: low.Kernel) -> str:
    return f"kernel{position}_{identifier(kernel.function.name)}"


def _entry(position: int, kernel: low.Kernel) -> Entry:
    parameters = tuple(
        Parameter(each.name, alignment(kernel, each) if isinstance(each, low.Buffer) else 0)
        for each in kernel.function.parameters
    )
    return Entry(kernel.function.name, _symbol(position, kernel), kernel.threads, parameters)


def _units(
    module: Module, kernels: Sequence[low.Kernel], faults: dict[Fault, int]
) -> list[tuple[Unit, low.Kernel]]:
    for each in kernels:
        verify(each)
    return [
        (Unit(module, _symbol(at, k), k.function.fuse, faults), k) for at, k in enumerate(kernels)
    ]


def _gpu_module(kernels: Sequence[low.Kernel], faults: dict[Fault, int]) -> str:
    module = Module("nounwind", _MATH_PREFIX)
    for unit, kernel in _units(module, kernels, faults):
        GpuRoutine(unit, kernel).define()
    return str(module)


def _ptx(kernels: Sequence[low.Kernel], faults: dict[Fault, int]) -> str:
    text = _gpu_module(kernels, faults)
    return backend.ptx(text, _math_library() if f"@{_MATH_PREFIX}" in text else None)


def _math_library() -> bytes:
    try:
        return Path(str(metadata.distribution(_MATH_PACKAGE).locate_file(_MATH_FILE))).read_bytes()
    except (metadata.PackageNotFoundError, OSError):
        raise DeviceError(
            "on a GPU, functions such as exp come from NVIDIA's libdevice, which is missing",
            hint=f"Install it with: pip install {_MATH_PACKAGE}",
        ) from None


def _simulation(kernels: Sequence[low.Kernel], faults: dict[Fault, int]) -> bytes:
    machine = host.machine(None)
    module = Module(attributes(machine))
    routines = [SimulatedRoutine(*each) for each in _units(module, kernels, faults)]
    for each in routines:
        each.define()
    scheduler.define_services(module, [each.unit.symbol for each in routines])
    function = scheduler.scheduler(max((each.shared_bytes for each in routines), default=0))
    verify(function)
    emit_kernel(Unit(module, SCHEDULER, fuse=False), function)
    return backend.object_code(str(module), machine.triple)
