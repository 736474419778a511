"""Finds native code that serves every input: in this process, in the cache, or else by compiling.

A *writer* is a module's own function that gives the code for some choices: a plain Python function,
as `plain` describes it, or low IR. It imports that code when it is called, which happens only if
the cache lacks it.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeVarTuple

from polyopt.runtime import host, memory
from polyopt.runtime.jit import loading
from polyopt.runtime.products import remembered

if TYPE_CHECKING:
    from polyopt.base.machine import Machine
    from polyopt.codegen import low
    from polyopt.runtime.gpu.device import Image

    Code = Callable[..., object] | low.Function

Choices = TypeVarTuple("Choices")

_routines: dict[object, Routine] = {}
_images: dict[object, Image] = {}


class Routine:
    def __init__(self, binary: loading.Binary, parameters: tuple[str, ...]) -> None:
        self._entry = loading.load(binary).__call__  # a method is quicker to call than an object
        self._pick = itemgetter(*parameters)  # a tuple, as every routine has several
        self._frame = struct.Struct(f"{len(parameters)}q")

    def __call__(self, shared: Mapping[str, int] = {}, threads: int = 1, **own: Any) -> None:
        """Takes by name the arguments that it has parameters for. Its `own` may be buffers."""
        self.run({**shared, **addresses(own)} if own else shared, threads)

    def run(self, values: Mapping[str, int], threads: int = 1) -> None:
        """The same with numbers alone, for a call on each of many small inputs."""
        self._entry(self._frame.pack(*self._pick(values)), threads)


def routine(
    writer: Callable[[*Choices], Code], *choices: *Choices, cpu: str | None = None
) -> Routine:
    if (found := _routines.get(key := (writer, choices, cpu))) is None:
        found = _routines[key] = _load(writer, choices, host.machine(cpu))
    return found


def _load(writer: Callable[..., Code], choices: tuple[Any, ...], machine: Machine) -> Routine:
    def build() -> tuple[loading.Binary, tuple[str, ...]]:
        from polyopt.codegen.llvm.compile import compile_function

        if callable(function := writer(*choices)):
            from polyopt.apps.native.plain import whole

            function = whole(function)
        return compile_function(function, machine), tuple(x.name for x in function.parameters)

    return Routine(*remembered((_name(writer), choices, machine), build))


def image(writer: Callable[[*Choices], list[low.Kernel]], *choices: *Choices, target: str) -> Image:
    """Kernels for a GPU."""

    def build() -> Image:
        from polyopt.codegen.gpu.compile import compile_kernels

        return compile_kernels(writer(*choices), target)

    if (key := (writer, choices, target)) not in _images:
        _images[key] = remembered((_name(writer), choices, target, host.machine(None)), build)
    return _images[key]


def addresses(arguments: Mapping[str, Any]) -> dict[str, int]:
    """NumPy's integers are buffers too, but stand for their values."""
    return {
        name: int(each) if hasattr(each, "denominator") else memory.address(each)
        for name, each in arguments.items()
    }


def _name(writer: Callable[..., object]) -> str:
    assert "<" not in writer.__qualname__, "a closure may depend on more than its choices"
    return f"{writer.__module__}.{writer.__qualname__}"
