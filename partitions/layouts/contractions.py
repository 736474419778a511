"""Parting a nest's tensor contractions from the statements beside them, so that each is blocked."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass

from polyopt.base.machine import Machine
from polyopt.nest import walk
from polyopt.nest.analysis.statements import Statement
from polyopt.partitions.layouts.hierarchy import as_written
from polyopt.partitions.layouts.tensors import is_contraction, register_plans
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.geometry import operations
from polyopt.partitions.plan.plans import Step, series


def leading_contraction(cell: Cell) -> Statement | None:
    """The busiest statement of the cell's region, if that is a contraction."""
    region = cell.statements[0].position[0]
    near = (each for each in cell.computation.statements if each.position[0] == region)
    return busiest if is_contraction(busiest := max(near, key=operations), 0) else None


@dataclass(frozen=True)
class RegisterBlocker:
    cycles: Callable[[Step, Cell], float]
    machine: Machine

    def plan(self, cell: Cell) -> Step:
        """A loop stays shared only if it must, or if it goes over separate problems."""
        depth = len(cell.outer)
        deep = {each for each in cell.statements if is_contraction(each, depth)}
        if not deep:
            return as_written(cell)
        if plans := list(register_plans(cell, self.machine)):
            return min([*plans, as_written(cell)], key=lambda step: self.cycles(step, cell))
        parts = list(cell.cycles())
        stays = not parts[1:] or _parts_copies(parts) or all(_is_batch(s, depth) for s in deep)
        if stays and cell.shared_depth > depth:
            return cell.level(cell.loop(depth), self._body)
        if not parts[1:]:
            return as_written(cell)
        steps: list[Step] = []
        for is_plain, group in itertools.groupby(parts, lambda p: deep.isdisjoint(p.statements)):
            own = list(group)
            if is_plain:
                own = [cell.only(each for part in own for each in part.statements)]
            steps += map(self.plan, own)
        return series(steps)

    def _body(self, cell: Cell) -> Step:
        return series([self.plan(each) for each in cell.by_position(len(cell.outer))])


def _parts_copies(parts: list[Cell]) -> bool:
    """Whether a private array would have to keep all its copies from one part to another."""
    arrays = [
        array
        for part in parts
        for array in {each.variable for s in part.statements for each in s.references}
        if array.copies > len(part.outer)
    ]
    return len(arrays) > len(set(arrays))


def _is_batch(statement: Statement, depth: int) -> bool:
    arrays = (each.access for each in statement.references if each.variable.shape)
    return all(statement.variables[depth] in walk.names(each) for each in arrays)
