"""What a call needs of its target. The defaults are those of one that runs on the host."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from polyopt.base.machine import Machine
from polyopt.base.options import Options
from polyopt.nest.ir import Nest
from polyopt.passes.compiled import Code, Compiled
from polyopt.runtime import host

# Takes the numbers and plain native arrays, the objects that they stand for, and a thread count.
Bound = Callable[[Sequence[Any], Sequence[object], int], Any]
Warn = Callable[[str], None]


@dataclass(frozen=True)
class Target(ABC, Generic[Code]):
    options: Options

    @property
    def machine(self) -> Machine:
        """What the plan is made for."""
        return host.machine(self.options.cpu)

    @property
    def processor(self) -> str:
        """The name of what the code runs on, which must be there."""
        return self.machine.cpu

    def dressed(self, values: tuple[object, ...]) -> tuple[object, ...]:
        """The values, with a NumPy array for each that only this target can take."""
        return values

    @abstractmethod
    def compile(self, nest: Nest, careful: bool) -> Compiled[Code]:
        """Imports the target's passes, which bring in isl, and which a cached kernel can spare."""

    @abstractmethod
    def bind(self, compiled: Compiled[Code], key: str, warn: Warn) -> Bound:
        """`key` stands for the nest, the options and the machine, in the cache."""
