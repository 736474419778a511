"""How a plan can break a dependence, as the checks of levels and of tilings both need it."""

from __future__ import annotations

from collections.abc import Iterable

from polyopt.nest.affine import Condition
from polyopt.nest.analysis.dependences import Dependence
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.points import Points
from polyopt.partitions.plan.cells import Cell


class Violation(Exception):
    """A plan would change the result. The dependence holds just the pairs that it breaks."""

    def __init__(self, what: str, dependence: Dependence | None = None) -> None:
        super().__init__(what)
        self.dependence = dependence


def forbid(dependence: Dependence, pairs: Condition | Points, what: str) -> None:
    if broken := dependence.where(pairs):
        raise Violation(f"{what}, for `{dependence.variable.name}`", broken)


def check_registers(cell: Cell, exempt: Iterable[tuple[Statement, Reference]]) -> None:
    """A scalar that threads or lanes set must be of no use outside them."""
    inside = {(s, each) for s in cell.statements for each in s.references} - set(exempt)
    scalars = {each.variable for _, each in inside if each.writes and not each.variable.shape}
    if not scalars:
        return
    outside = set(cell.computation.statements) - set(cell.statements)
    escaping = {each.variable for statement in outside for each in statement.references}
    for scalar in scalars:
        if scalar in escaping or scalar not in cell.computation.private:
            raise Violation(f"`{scalar.name}` carries a value from one element to another")
