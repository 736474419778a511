"""Estimates how much more memory this process can use before the system kills it."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_bytes() -> int:
    """The least of what the machine has, what it has free, and what a container allows."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with contextlib.suppress(OSError):
        free = re.findall(
            r"(?:MemAvailable|SwapFree): *(\d+) kB", Path("/proc/meminfo").read_text()
        )
        if len(free) == 2:
            limits.append(1024 * sum(map(int, free)))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # it may say "max"
            limits.append(int(Path(path).read_text()))
    return min(limits)
