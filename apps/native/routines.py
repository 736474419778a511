"""Native routines that serve every input, called with their arguments by name."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

from polyopt.runtime import memory
from polyopt.runtime.jit import loading
from polyopt.runtime.products import remembered

if TYPE_CHECKING:
    from polyopt.base.machine import Machine
    from polyopt.codegen import low

Code = tuple[loading.Binary, tuple[str, ...]]  # with the names of its parameters


def compiled(what: object, machine: Machine, write: Callable[[], low.Function]) -> Code:
    """The compiler is imported, and `write` called, only if `what` is not in the cache."""

    def build() -> Code:
        from polyopt.codegen.llvm.compile import compile_function

        function = write()
        return compile_function(function, machine), tuple(x.name for x in function.parameters)

    return remembered((what, machine), build)


class Routine:
    def __init__(self, binary: loading.Binary, parameters: tuple[str, ...]) -> None:
        self._entry = loading.load(binary)
        self._parameters = parameters
        self._frame = struct.Struct(f"{len(parameters)}q")

    def __call__(self, shared: Mapping[str, int] = {}, threads: int = 1, **own: Any) -> None:
        """Takes the arguments that it has parameters for. Its `own` may be buffers."""
        values = {**shared, **addresses(own)}
        self._entry(self._frame.pack(*map(values.__getitem__, self._parameters)), threads)


def addresses(arguments: Mapping[str, Any]) -> dict[str, int]:
    """NumPy's integers are buffers too, but stand for their values."""
    return {
        name: int(each) if isinstance(each, int | Integral) else memory.address(each)
        for name, each in arguments.items()
    }
