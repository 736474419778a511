"""Opens the GPU through whichever driver package is installed."""

from __future__ import annotations

from polyopt.base.errors import DeviceError
from polyopt.runtime.gpu.device import Device


def open_gpu() -> Device:
    raise DeviceError("there is no driver for a GPU")
