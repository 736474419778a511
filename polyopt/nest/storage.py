"""The size of the memory that compiled code allocates for itself."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from polyopt.base.scalars import Scalar
from polyopt.nest.affine import Affine
from polyopt.nest.ir import Axis, Variable


@dataclass(frozen=True)
class Storage:
    """An array, or with `panels`, one array of this shape for each value of that axis."""

    name: str
    type: Scalar
    shape: tuple[Affine, ...]
    panels: Axis | None = None

    @classmethod
    def of(cls, array: Variable) -> Storage:
        return cls(array.name, array.type, array.shape)

    def size(self, sizes: Mapping[str, int]) -> int:
        """In bytes."""
        places = [sizes]
        if axis := self.panels:
            panels = range(axis.start.evaluate(sizes), axis.stop.evaluate(sizes))
            places = [{**sizes, axis.variable: panel} for panel in panels]
        counts = (math.prod(max(extent.evaluate(at), 0) for extent in self.shape) for at in places)
        return sum(counts) * self.type.size
