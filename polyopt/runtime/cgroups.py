"""The limits that Linux's control groups, of either version, put on this process.

Slurm, systemd and containers each set theirs at some level between the root and the process.
"""

from __future__ import annotations

import functools
import math
from pathlib import Path, PurePosixPath

_SELF = Path("/proc/self")


@functools.cache
def cores(process: Path = _SELF) -> int | None:
    """The tightest CPU quota, rounded up."""
    quotas = (
        _read(each / "cpu.max").split()
        or [_read(each / f"cpu.cfs_{name}_us") for name in ("quota", "period")]
        for each in _groups("cpu", process)
    )
    limited = [pair for pair in quotas if len(pair) == 2 and all(map(str.isdecimal, pair))]
    return min((math.ceil(int(quota) / int(period)) for quota, period in limited), default=None)


def spare_bytes(process: Path = _SELF) -> int | None:
    """The least that a limit leaves. Cached files do not count, as the system would drop them."""
    spare = []
    for each in _groups("memory", process):
        words = _read(each / "memory.stat").split()
        counts = dict(zip(words[::2], words[1::2], strict=False))
        if "total_rss" in counts:
            # Version 1's figure also covers the levels that a container does not show.
            limit, held = counts.get("hierarchical_memory_limit", ""), ("total_rss", "total_shmem")
        else:
            limit, held = "", ("anon", "shmem")
        limit = limit or _read(each / "memory.max") or _read(each / "memory.limit_in_bytes")
        if limit.isdecimal():  # it may say "max"
            spare.append(max(int(limit) - sum(int(counts.get(name, 0)) for name in held), 0))
    return min(spare, default=None)


@functools.cache
def _groups(controller: str, process: Path) -> list[Path]:
    """The folders of the process's group and of those above it."""
    paths = {}
    for line in _read(process / "cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    folders = []
    for line in _read(process / "mountinfo").splitlines():
        mount, _, system = line.partition(" - ")
        kind, *_, options = system.split(" ")
        if kind in paths and (kind == "cgroup2" or controller in options.split(",")):
            # A container mounts only its own branch. The system writes a backslash as \134.
            top, place = (each.replace(r"\134", "\\") for each in mount.split(" ")[3:5])
            own = paths[kind].relative_to(top) if paths[kind].is_relative_to(top) else Path()
            folders += [Path(place, level) for level in (own, *own.parents)]
    return folders


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape").strip()
    except OSError:
        return ""
