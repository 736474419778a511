"""A compiled kernel, as the cache keeps it. Loading one needs none of the analysis."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from polyopt.nest.ir import Nest
from polyopt.nest.storage import Storage

Code = TypeVar("Code")  # each target has its own kind


@dataclass(frozen=True)
class Compiled(Generic[Code]):
    nest: Nest  # without its body: the arguments and results that the code expects
    code: Code
    written: frozenset[str]  # the argument arrays that may be written
    layout: str
    notices: tuple[str, ...]
    storage: tuple[Storage, ...] = ()
    tile: tuple[int, ...] | None = None  # the sizes of its main tiles, if it has any

    def scratch_bytes(self, sizes: Mapping[str, int]) -> int:
        return sum(each.size(sizes) for each in self.storage)
