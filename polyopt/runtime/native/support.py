"""The native support code that all kernels share: its tuning and its source.

The source is the LLVM assembly in `native/`, where `$NAME` stands for a constant given here.
"""

from __future__ import annotations

from pathlib import Path

from polyopt.base.errors import ScheduleError
from polyopt.base.machine import THREAD_CYCLES, WAKE_CYCLES, Machine

MAX_REPORTED = 16
MAX_THREADS = 256
OWNER_WORDS = 2  # the address and the bytes of a result's memory, which its extents follow

# The status of a call that stopped without a fault. Faults are numbered from 1.
INTERRUPTED = -1
OUT_OF_MEMORY = -2
FORKED = -3

_KIB, _MIB = 1 << 10, 1 << 20
_US, _MS = 1_000, 1_000_000

_CONSTANTS = {
    "MAX_REPORTED": MAX_REPORTED,
    "REPORT_BYTES": 8 * (1 + MAX_REPORTED),
    "INTERRUPTED": INTERRUPTED,
    "OUT_OF_MEMORY": OUT_OF_MEMORY,
    "FORKED": FORKED,
    # Signals.
    "TICK_NS": 40 * _MS,  # how often Python's signal handlers get to run
    "NAP_NS": 10 * _MS,  # how often a sleeping thread of a call polls
    "UNWATCHED_POLLS": 10_000,  # slow polls that together cost more than starting the watcher
    "FOREVER_NS": 3_600_000 * _MS,
    # The pool.
    "MAX_THREADS": MAX_THREADS,
    "SEATS_BYTES": 128 * MAX_THREADS,
    "STACK_BYTES": 4 * _MIB,
    "THREAD_CYCLES": THREAD_CYCLES,
    "WAKE_CYCLES": WAKE_CYCLES,
    "CHUNK_CYCLES": 2_000,  # at most THREAD_CYCLES, so that there is a chunk for each thread
    "CHUNKS_PER_THREAD": 256,
    "WORKER_SPIN_NS": 5 * _US,
    "WORKER_LINGER_NS": 200 * _US,
    "AWAIT_SPIN_NS": 30 * _US,
    # Scratch memory.
    "SHELVED_BYTES": 128 * _KIB,  # where malloc may start to map fresh pages for each block
    "SHELF_BYTES": 512 * _MIB,
    "SHELF_SLOTS": 64,
    "HUGE_PAGE": 2 * _MIB,
}

_SYSTEMS = {
    "linux": {"CLOCK_MONOTONIC": 1, "SIG_SETMASK": 2, "MADV_HUGEPAGE": 14},
    "darwin": {"CLOCK_MONOTONIC": 6, "SIG_SETMASK": 3, "MADV_HUGEPAGE": 0},  # no such advice
}

_ARCHITECTURES = {
    "x86_64": {"SYS_FUTEX": 202, "RELAX": "@llvm.x86.sse2.pause()"},
    "aarch64": {"SYS_FUTEX": 98, "RELAX": "@llvm.aarch64.isb(i32 15)"},
}


def source(machine: Machine) -> str:
    from string import Template  # slow to import

    triple = machine.triple.replace("apple", "darwin")
    system = next((name for name in _SYSTEMS if name in triple), None)
    if system is None:  # its calls and constants would have other numbers
        raise ScheduleError(f"polyopt runs on Linux and macOS, and this is {machine.triple}")
    folder = Path(__file__).parent
    parts = ("call", "pool", "wavefront", "stages", "scratch", "posix", system)
    text = "\n".join((folder / f"{part}.ll").read_text(encoding="utf-8") for part in parts)
    architecture = _ARCHITECTURES[machine.architecture]
    return Template(text).substitute({**_CONSTANTS, **_SYSTEMS[system], **architecture})
