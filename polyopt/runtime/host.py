"""The processors that code can be compiled for, and the cores that this process may use."""

from __future__ import annotations

import ctypes
import functools
import os

from polyopt.base.errors import InputError, ScheduleError
from polyopt.base.machine import Machine, architecture_of
from polyopt.runtime import cgroups
from polyopt.runtime.products import remembered

_V1 = ("sse", "sse2")
_V2 = (*_V1, "sse3", "ssse3", "sse4.1", "sse4.2", "popcnt")
_AVX = (*_V2, "avx")
_V3 = (*_AVX, "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")
_V4 = (*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
_ICELAKE = (*_V4, "avx512vbmi", "avx512vbmi2", "avx512vnni", "avx512vpopcntdq", "gfni")

# LLVM cannot be asked about a name: it prints a warning, or aborts. Code for a named processor is
# tuned for it and uses exactly these features, so that `require_runnable` cannot overlook one.
_FAMILIES = (
    ("x86_64", _V1, "x86-64 k8"),
    ("x86_64", (*_V1, "sse3", "ssse3"), "core2"),
    ("x86_64", _V2, "x86-64-v2 nehalem westmere silvermont goldmont goldmont-plus tremont"),
    ("x86_64", _AVX, "sandybridge ivybridge btver2 bdver1 bdver2 bdver3"),
    ("x86_64", _V3, "x86-64-v3 haswell broadwell skylake alderlake raptorlake meteorlake"),
    ("x86_64", _V3, "arrowlake lunarlake sierraforest bdver4 znver1 znver2 znver3"),
    ("x86_64", _V4, "x86-64-v4 skylake-avx512 cascadelake cooperlake cannonlake"),
    ("x86_64", _ICELAKE, "icelake-client icelake-server tigerlake rocketlake sapphirerapids"),
    ("x86_64", _ICELAKE, "emeraldrapids graniterapids znver4 znver5"),
    ("aarch64", ("neon",), "cortex-a53 cortex-a55 cortex-a57 cortex-a72 cortex-a76 cortex-a78"),
    ("aarch64", ("neon",), "cortex-x1 neoverse-n1 neoverse-n2 neoverse-v1 neoverse-v2 ampere1"),
    ("aarch64", ("neon",), "a64fx apple-m1 apple-m2 apple-m3 apple-m4"),
)
PROCESSORS = {
    name: (architecture, features)
    for architecture, features, names in _FAMILIES
    for name in names.split()
}


@functools.cache
def machine(cpu: str | None = None) -> Machine:
    """The processor of this LLVM name, or else the host."""
    if cpu is None or cpu == "native":
        return _host()
    if cpu not in PROCESSORS:
        if cpu == _host().cpu:
            return _host()
        hint = f"The known ones are {', '.join(sorted(PROCESSORS))}."
        raise ScheduleError(f"unknown cpu {cpu!r}", hint=hint)
    architecture, features = PROCESSORS[cpu]
    triple = _host().triple
    if _host().architecture != architecture:
        triple = f"{architecture}-unknown-linux-gnu"
    return _describe(triple, cpu, features)


def require_runnable(machine: Machine) -> None:
    """Refuses a machine whose code would stop on an illegal instruction here."""
    host = _host()
    if machine.triple != host.triple:
        reason = f"is {host.architecture}"
    elif missing := _features(machine) - _features(host):
        reason = f"lacks {', '.join(sorted(missing))}"
    else:
        return
    raise ScheduleError(
        f"code for cpu {machine.cpu!r} cannot run here: this processor {reason}",
        hint="It can still be emitted. Leave out the cpu option to run on this one.",
    )


def default_threads() -> int:
    """`POLYOPT_NUM_THREADS`, or the cores that affinity and the cgroup's quota allow."""
    setting = os.environ.get("POLYOPT_NUM_THREADS", "").strip()
    if setting:
        if not (setting.isdecimal() and len(setting) < 10 and int(setting) > 0):
            raise InputError(f"POLYOPT_NUM_THREADS must be a positive integer, not {setting!r}")
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, cgroups.cores() or cores or 1)


@functools.cache
def _host() -> Machine:
    """LLVM is slow to load, so what it says of this very processor is kept."""
    signature = _signature()
    triple, cpu, *names = remembered(("host", signature), _ask_llvm) if signature else _ask_llvm()
    features = set(names)
    if not triple.startswith("x86_64"):
        return _describe(triple, cpu, ("neon",))
    # LLVM enables whatever a feature implies, so take only whole levels that the host has.
    levels = (_ICELAKE, _V4, _V3, _AVX, _V2)
    return _describe(triple, cpu, next((x for x in levels if features.issuperset(x)), _V1))


def _ask_llvm() -> list[str]:
    """The host's triple, its processor's name, and its features."""
    from polyopt.base.turns import COMPILER, LLVM  # slow to import

    with COMPILER, LLVM:
        import llvmlite.binding as llvm

        triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
        try:
            features = [name for name, present in llvm.get_host_cpu_features().items() if present]
        except RuntimeError:  # LLVM cannot list them on every system
            features = []
    if (architecture := architecture_of(triple)) not in (family[0] for family in _FAMILIES):
        raise ScheduleError(f"polyopt runs on x86-64 and AArch64, and this is {architecture}")
    return [triple, cpu, *features]


def _signature() -> tuple[int, ...] | None:
    """The model and the usable features, as glibc found them with CPUID when the process began."""
    try:
        leaf = ctypes.CDLL(None)["__x86_get_cpuid_feature_leaf"]
    except AttributeError:
        return None
    leaf.restype = ctypes.POINTER(ctypes.c_uint32 * 8)  # four registers, and their usable bits
    leaves = [leaf(at).contents for at in range(3)]  # CPUID's 1, 7 and 0x80000001
    return (leaves[0][0], *(word for each in leaves for word in each[4:]))


def _describe(triple: str, cpu: str, features: tuple[str, ...]) -> Machine:
    avx512 = "avx512bw" in features
    return Machine(
        triple=triple,
        cpu=cpu,
        features=",".join(f"+{name}" for name in features),
        vector_bytes=64 if avx512 else 32 if "avx2" in features else 16,
        vector_registers=32 if avx512 or "neon" in features else 16,
        cheap_masks=avx512,
    )


def _features(machine: Machine) -> set[str]:
    return {name[1:] for name in machine.features.split(",") if name.startswith("+")}
