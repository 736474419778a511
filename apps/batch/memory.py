"""Estimates the memory that a call needs, and how much there is before the system kills us."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from polyopt.api.kernel import Kernel, dispatcher_of
from polyopt.base.errors import InputError
from polyopt.nest.ir import extent_name
from polyopt.runtime import cgroups


def available_bytes() -> int:
    """The least of what the machine has, what it has free, and what its cgroups leave."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with contextlib.suppress(OSError):
        free = re.findall(
            r"(?:MemAvailable|SwapFree): *(\d+) kB", Path("/proc/meminfo").read_text()
        )
        if len(free) == 2:
            limits.append(1024 * sum(map(int, free)))
    if (spare := cgroups.spare_bytes()) is not None:
        limits.append(spare)
    return min(limits)


def scratch_bytes(kernel: Kernel[..., Any], values: Sequence[object]) -> int:
    """What a call allocates for itself. It touches no array, so those may still be unmapped."""
    dispatcher = dispatcher_of(kernel)
    if dispatcher.on_gpu:  # where it is not the host's memory, and too much is refused at once
        return 0
    compiled = dispatcher.variant(dispatcher.describe(values)).compiled
    sizes: dict[str, int] = {}
    for name, value in zip(dispatcher.names, values, strict=True):
        if isinstance(value, int):
            sizes[name] = value
        for axis, extent in enumerate(getattr(value, "shape", ())):
            sizes[extent_name(name, axis)] = extent
    return compiled.scratch_bytes(sizes)


def require_memory(needed: int, work: str, advice: str) -> None:
    """Refuse now: the allocation would succeed, and the process be killed minutes later."""
    if needed > (available := available_bytes()):
        raise InputError(
            f"{work} needs at least {needed / 1e9:,.1f} GB of memory, and "
            f"{available / 1e9:,.1f} GB is available; {advice}"
        )
