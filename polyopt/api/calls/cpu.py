"""Calls a nest that was compiled for the CPU: packs its frame, and boxes its results."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable, Sequence
from typing import Any

from polyopt.api.calls.outcomes import call_values, fresh_results, returned
from polyopt.api.calls.target import Bound, Target, Warn
from polyopt.base.errors import AssumptionError
from polyopt.nest.ir import Nest, Role
from polyopt.passes.compiled import Compiled
from polyopt.runtime.jit import loading


class CpuTarget(Target[loading.Binary]):
    def compile(self, nest: Nest, careful: bool) -> Compiled[loading.Binary]:
        from polyopt.passes.cpu import compile_nest

        return compile_nest(nest, self.options, self.machine, careful)

    def bind(self, compiled: Compiled[loading.Binary], key: str, warn: Warn) -> Bound:
        return CpuCall(compiled.nest, loading.load(compiled.code))


class CpuCall:
    def __init__(self, nest: Nest, entry: loading.Entry) -> None:
        self.nest, self.entry = nest, entry

        def judge(report: bytes) -> None:
            """Raises what a run has reported, unless it only declined its arguments."""
            with contextlib.suppress(AssumptionError):
                raise entry.exception(report)

        self.judge = judge

    def __call__(self, values: Sequence[Any], given: Sequence[object], threads: int) -> Any:
        return call(self.nest, lambda frame: self.entry(frame, threads), values, given)


def call(
    nest: Nest, run: Callable[[bytes], None], values: Sequence[Any], given: Sequence[object]
) -> Any:
    sizes, arrays = call_values(nest, values)
    results = fresh_results(nest, sizes)
    frame = []
    for variable in nest.arguments:
        if variable.role is Role.SIZE:
            frame.append(_words(sizes[variable.name]))
        elif variable.shape:
            array = arrays[variable.name]
            frame.append(_words(array.ctypes.data, *array_slots(array)))
        else:
            frame.append(arrays[variable.name].tobytes().ljust(8, b"\0"))
    run(b"".join(frame) + _words(*[each.ctypes.data for each in results.values()]))
    return returned(nest, given, results)


def array_slots(array: Any) -> list[Any]:
    """Those that follow its address."""
    return [*array.shape, *[stride // array.itemsize for stride in array.strides]]


def _words(*numbers: int) -> bytes:
    return struct.pack(f"{len(numbers)}q", *numbers)
