"""Opens the GPU through whichever driver package is installed."""

from __future__ import annotations

import ctypes
import importlib.util
import os

from polyopt.base.errors import DeviceError
from polyopt.base.locks import new_lock
from polyopt.runtime.gpu.calls_bindings import BindingsCalls
from polyopt.runtime.gpu.calls_pycuda import PycudaCalls
from polyopt.runtime.gpu.card import Card
from polyopt.runtime.gpu.device import Device

LIBRARY = "libcuda.so.1"
# In order of preference: each package's module, and the extra that installs it.
PACKAGES = {"cuda-bindings": ("cuda.bindings", "cuda"), "pycuda": ("pycuda", "pycuda")}

_card: Card | None = None
_lock = new_lock()


def open_gpu() -> Device:
    """The process's one GPU. If it cannot be opened, the next call tries again."""
    global _card
    with _lock:
        if _card is None:
            _card = _open(_package())
        _card.require_usable()
        return _card


def installed(package: str) -> bool:
    try:
        return importlib.util.find_spec(PACKAGES[package][0]) is not None
    except ImportError:
        return False


def _package() -> str:
    forced = os.environ.get("POLYOPT_CUDA_DRIVER", "").strip()
    if forced and forced not in PACKAGES:
        raise DeviceError(f"POLYOPT_CUDA_DRIVER must be {' or '.join(PACKAGES)}, not {forced!r}")
    candidates = [forced] if forced else list(PACKAGES)
    if found := next(filter(installed, candidates), None):
        return found
    raise DeviceError(
        f"POLYOPT_CUDA_DRIVER asks for {forced}, which is not installed"
        if forced
        else "a GPU needs cuda-bindings or PyCUDA, and neither is installed",
        hint=f"Install it with: pip install 'polyopt[{PACKAGES[candidates[0]][1]}]'",
    )


def _open(package: str) -> Card:
    try:
        library = ctypes.CDLL(LIBRARY)
    except OSError as error:
        hint = 'Without a GPU, the target "cuda-sim" simulates one.'
        raise DeviceError(f"there is no NVIDIA driver: {error}", hint=hint) from None
    try:
        return Card(PycudaCalls(library) if package == "pycuda" else BindingsCalls())
    except (ImportError, RuntimeError) as error:  # as when the driver lacks one of its functions
        hint = "The NVIDIA driver may be too old for it."
        raise DeviceError(f"{package} cannot be loaded: {error}", hint=hint) from None
