"""Finds the device that a target stands for."""

from __future__ import annotations

import functools
import os

from polyopt.base.errors import InputError
from polyopt.runtime.gpu.device import Device


def device_for(target: str) -> Device:
    """The process's one GPU for "cuda", or its simulator for "cuda-sim"."""
    if target == "cuda":
        from polyopt.runtime.gpu.drivers import open_gpu

        return open_gpu()
    seed = os.environ.get("POLYOPT_SIM_SEED", "").strip() or "0"
    if not (seed.isdecimal() and len(seed) < 10):
        raise InputError(f"POLYOPT_SIM_SEED must be a whole number below 10**9, not {seed!r}")
    return _simulator(int(seed))


@functools.cache
def _simulator(seed: int) -> Device:
    from polyopt.runtime.gpu.simulator import Simulator

    return Simulator(seed)
