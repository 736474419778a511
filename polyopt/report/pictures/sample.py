"""A statement's operations at sizes small enough to draw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import islpy as isl

from polyopt.nest.affine import Affine, affine, all_of, at_most, equal
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.points import Points, where

_DIMENSIONS = 3


@dataclass(frozen=True)
class Sample:
    """The operations of the innermost loops, at the `fixed` sizes and outer loop variables."""

    statement: Statement
    loops: tuple[str, ...]
    fixed: Mapping[str, int]
    operations: tuple[Mapping[str, int], ...]
    clipped: bool
    extent: int

    def values(self, functions: Sequence[Affine]) -> list[tuple[int, ...]]:
        """For each operation. A size that only the functions name is as small as the rest."""
        others = {name: self.extent for each in functions for name in each.names()}
        return [tuple(f.evaluate(others | dict(at)) for f in functions) for at in self.operations]

    def among(self, points: Points) -> list[bool]:
        """Whether each operation lies in a set of the statement's operations."""
        here = points & all_of(*(equal(name, value) for name, value in self.fixed.items()))
        for name in self.loops:
            own = [operation[name] for operation in self.operations]
            here &= all_of(at_most(min(own), name), at_most(name, max(own)))
        found = set(_enumerate(here, self.loops))
        return [tuple(at[name] for name in self.loops) in found for at in self.operations]

    @property
    def setting(self) -> str:
        fixed = ", ".join(f"{name} = {value}" for name, value in self.fixed.items())
        part = f"A corner of {self.statement.name}" if self.clipped else self.statement.name
        return f"{part} at `{fixed}`" if fixed else part


def sample(statement: Statement, extent: int, given: Mapping[str, int]) -> Sample | None:
    """Every size is `extent`, unless that leaves nothing to draw and one was given smaller."""
    names = sorted(set(statement.domain.names()) - set(statement.variables))
    uniform = dict.fromkeys(names, extent)
    choices = [uniform, {name: min(given.get(name, extent), extent) for name in names}]
    choices += [uniform | {name: 1} for name in names]
    return next(filter(None, (_at(statement, sizes, extent) for sizes in choices)), None)


def _at(statement: Statement, sizes: Mapping[str, int], extent: int) -> Sample | None:
    variables = statement.variables
    outer, loops = variables[:-_DIMENSIONS], variables[-_DIMENSIONS:]
    fixed = dict(sizes)
    points = statement.domain & where(all_of(*(equal(name, n) for name, n in sizes.items())))
    if not points:
        return None
    clipped = False
    for loop in statement.loops:
        name = loop.variable
        low, high = (
            end(name, variables).evaluate(sizes) for end in (points.least, points.greatest)
        )
        if name in outer:
            later = points & at_most((low + high) // 2, name)
            fixed[name] = later.least(name, variables).evaluate(sizes)
            points &= equal(name, fixed[name])
        elif high - low > (reach := (extent + 1) * abs(loop.step)):
            points &= at_most(affine(name), low + reach)
            clipped = True
    found = sorted(_enumerate(points, loops))
    operations = tuple(fixed | dict(zip(loops, each, strict=True)) for each in found)
    return Sample(statement, loops, fixed, operations, clipped, extent)


def _enumerate(points: Points, names: Sequence[str]) -> list[tuple[int, ...]]:
    found: list[tuple[int, ...]] = []

    def note(point: isl.Point) -> None:
        values = (point.get_coordinate_val(isl.dim_type.set, at) for at in range(len(names)))
        found.append(tuple(value.to_python() for value in values))

    own = points.without(set(points.names()) - set(names)).over(names)
    own.drop_unused_params().foreach_point(note)
    return found
