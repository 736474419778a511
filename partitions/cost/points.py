"""The cost of a statement with loops of its own in each point of a tile, which may have lanes."""

from __future__ import annotations

from collections.abc import Iterator

from polyopt.nest.affine import affine
from polyopt.nest.analysis.statements import Statement, Use
from polyopt.partitions.cost.model import Model
from polyopt.partitions.plan.geometry import operations, trip_counts
from polyopt.partitions.plan.plans import Leaf, Level
from polyopt.partitions.plan.tiling import Tiling

_WAITING_CYCLES = 2  # points run one after another, and each waits for the last
_FOLD_CYCLES = 8


def point_cycles(model: Model, tiling: Tiling, statement: Statement) -> float:
    """Of all its operations, on one thread."""
    leaf, own = Leaf((statement,)), tiling.depth + 2

    def cycles(lanes: str | None) -> float:
        names = statement.variables
        levels = [Level("time", {statement: affine(n)}, leaf, vector=n == lanes) for n in names]
        entries = operations(statement) / trip_counts(statement)[-1]
        folds = entries * _FOLD_CYCLES if lanes and _folds_each_time(statement, own) else 0
        return model.computing(leaf, levels) + folds

    least = min(map(cycles, [None, *_lanes(statement, own)]))
    return least + operations(statement, own) * _WAITING_CYCLES


def _lanes(statement: Statement, own: int) -> Iterator[str]:
    """The loops that look as if they could have the lanes. Only the dependences can tell."""
    writes = [each for each in statement.references if each.writes]
    for at, name in list(enumerate(statement.variables))[own:]:
        inner = statement.loops[at + 1 :]
        if not any(name in each.start.names() | each.stop.names() for each in inner) and all(
            (each.use is Use.UPDATE and not inner)
            or any(value.coefficient(name) for value in each.subscripts or ())
            for each in writes
        ):
            yield name


def _folds_each_time(statement: Statement, own: int) -> bool:
    """A reduction in an innermost loop of one length keeps its lanes across the loops around it."""
    last = statement.loops[-1]
    is_steady = (last.start.names() | last.stop.names()).isdisjoint(statement.variables[own:])
    return statement.reduction is not None and not is_steady
