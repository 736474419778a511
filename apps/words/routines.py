"""Calls the native routines by name. The compiler is imported only if one is not in the cache."""

from __future__ import annotations

import functools
import importlib
import struct
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from polyopt.runtime import host, jit, memory
from polyopt.runtime.products import remembered

BLOCK = 64  # positions in a word of marks
FILLER = ord("A")  # folded text has no capitals, so one can stand for no byte at all
NO_WORD = -1
SLACK = 32  # short copies move this many bytes, so their buffers have that much to spare


class Shape(NamedTuple):
    """All that the code of a scan depends on. The words are data."""

    state_bytes: int
    backwards: bool
    folded: bool
    lanes: int
    stride: int  # the bytes of a lane in a usual tile
    depth: int  # how many of a word's last bytes the sieve tests; with none there is no sieve
    pairs: bool  # whether it tests pairs of them, and not only ranges


class Routine:
    def __init__(self, binary: jit.Binary, parameters: tuple[str, ...]) -> None:
        self._entry = jit.load(binary)
        self._parameters = parameters
        self._frame = struct.Struct(f"{len(parameters)}q")

    def __call__(self, shared: Mapping[str, int] = {}, threads: int = 1, **own: Any) -> None:
        """Takes the arguments that it has parameters for. Its `own` may be buffers."""
        values = {**shared, **addresses(own)}
        self._entry(self._frame.pack(*map(values.__getitem__, self._parameters)), threads)


def addresses(arguments: Mapping[str, Any]) -> dict[str, int]:
    return {
        name: each if isinstance(each, int) else memory.address(each)
        for name, each in arguments.items()
    }


@functools.cache
def routine(name: str, *choices: Hashable) -> Routine:
    """The code that the function `name`, with its module in this package, writes for `choices`."""

    def build() -> tuple[jit.Binary, tuple[str, ...]]:
        from polyopt.codegen.llvm.compile import compile_function

        module, _, writer = name.partition(".")
        function = getattr(importlib.import_module(f"{__package__}.{module}"), writer)(*choices)
        parameters = tuple(each.name for each in function.parameters)
        return compile_function(function, host.machine(None)), parameters

    return Routine(*remembered(("words", host.machine(None), name, choices), build))
