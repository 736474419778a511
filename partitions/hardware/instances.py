"""A statement's operations at given sizes, one by one, and affine functions of them."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from polyopt.nest import walk
from polyopt.nest.affine import Affine, Atom, Choice, Condition, Extremum, Junction, Quotient
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Expr, Holds, Index, Nest
from polyopt.partitions.hardware.limits import LARGEST_INDEX, require_few

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool]


@dataclass(frozen=True, eq=False)
class Instances:
    """Each loop variable's value in each operation, in source order."""

    count: int
    loops: Mapping[str, Numbers]
    sizes: Mapping[str, int]

    @classmethod
    def of(cls, statement: Statement, sizes: Mapping[str, int], nest: Nest) -> Instances:
        found = cls(1, {}, sizes)
        for loop in statement.loops:
            start, stop = found.values(loop.start), found.values(loop.stop)
            trips = np.maximum(-((start - stop) // loop.step), 0)
            require_few(int(trips.sum(dtype=object)), nest)
            outer = np.repeat(np.arange(found.count), trips)
            turn = np.arange(len(outer)) - (np.cumsum(trips) - trips)[outer]
            loops = {**found.only(outer).loops, loop.variable: start[outer] + turn * loop.step}
            found = cls(len(outer), loops, sizes)
        return found.only(np.flatnonzero(found.where(statement.domain.condition())))

    def only(self, picks: NDArray[np.intp]) -> Instances:
        loops = {name: values[picks] for name, values in self.loops.items()}
        return Instances(len(picks), loops, self.sizes)

    def values(self, function: Affine) -> Numbers:
        total = np.full(self.count, function.constant, np.int64)
        for atom, factor in function.terms:
            total += self._atom(atom) * factor
        return total

    def where(self, condition: Condition) -> Flags:
        if isinstance(condition, Junction):
            join = np.logical_and if condition.kind == "and" else np.logical_or
            start = np.full(self.count, condition.kind == "and")
            return functools.reduce(join, map(self.where, condition.parts), start)
        values = self.values(condition.value)
        holds: Flags = values == 0 if condition.is_equality else values >= 0
        return holds

    def are_small(self, functions: Iterable[Affine | Condition]) -> bool:
        """Whether the control logic, which has 32 bits, can work them out with room to spare."""
        return all(self.reach(each) < LARGEST_INDEX for each in functions)

    def control_in(self, expressions: Iterable[Expr]) -> list[Affine | Condition]:
        """Their parts that are left to the control logic. A value of the sizes is a constant."""
        parts = [part for expr in expressions for part in walk.subexpressions(expr)]
        values = (
            p.value for p in parts if isinstance(p, Index) and p.value.names() & {*self.loops}
        )
        return [*values, *(part.condition for part in parts if isinstance(part, Holds))]

    def reach(self, function: Affine | Condition) -> int:
        """No value that is met in working it out is larger in magnitude."""
        if not isinstance(function, Affine):
            parts = function.parts if isinstance(function, Junction) else (function.value,)
            return max(map(self.reach, parts), default=0)
        return abs(function.constant) + sum(abs(c) * self._atom_reach(a) for a, c in function.terms)

    def _atom_reach(self, atom: Atom) -> int:
        match atom:
            case str():
                return int(np.abs(self._atom(atom)).max(initial=0))
            case Quotient(dividend, divisor):
                return self.reach(dividend) + divisor
            case Extremum(_, operands):
                return max(map(self.reach, operands))
            case Choice(condition, then, otherwise):
                return max(self.reach(condition), self.reach(then), self.reach(otherwise))

    def at(self, operation: int) -> dict[str, int]:
        return {**self.sizes, **{name: int(each[operation]) for name, each in self.loops.items()}}

    def _atom(self, atom: Atom) -> Numbers | int:
        match atom:
            case str():
                return self.loops[atom] if atom in self.loops else self.sizes[atom]
            case Quotient(dividend, divisor):
                return self.values(dividend) // divisor
            case Extremum(kind, operands):
                pick = np.minimum if kind == "min" else np.maximum
                return functools.reduce(pick, map(self.values, operands))
            case Choice(condition, then, otherwise):
                return np.where(self.where(condition), self.values(then), self.values(otherwise))
