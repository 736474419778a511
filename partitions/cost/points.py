"""The cost of a statement with loops of its own in each point of a tile, which may have lanes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polyopt.nest.affine import affine
from polyopt.nest.analysis.statements import Statement, Use
from polyopt.nest.rewrites.short_loops import SHORT_LANES
from polyopt.partitions.cost.model import Model
from polyopt.partitions.plan.geometry import nominal_loops, operations
from polyopt.partitions.plan.plans import Leaf, Level
from polyopt.partitions.plan.strides import drift
from polyopt.partitions.plan.tiling import Tiling

_WAITING_CYCLES = 2  # points run one after another, and each waits for the last
_FOLD_CYCLES = 8


def point_cycles(model: Model, tiling: Tiling, statement: Statement) -> float:
    """Of all its operations, on one thread."""
    leaf, own = Leaf((statement,)), tiling.depth + 2

    def cycles(lanes: str | None) -> float:
        names = statement.variables
        levels = [Level("time", {statement: affine(n)}, leaf, vector=n == lanes) for n in names]
        folds = 0.0
        if statement.reduction and lanes == names[-1]:
            folds = operations(statement, len(names) - 1) / runs_per_fold(statement, levels)
        return model.computing(leaf, levels) + folds * _FOLD_CYCLES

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


def runs_per_fold(statement: Statement, levels: Sequence[Level]) -> float:
    """How often the last level runs for each fold of its lanes.

    If its bounds are constants, it keeps them across the levels around it that only repeat it.
    """
    *outer, last = nominal_loops(statement, levels)[: len(levels)]
    own = (each for each in statement.loops if each.variable in last.direction)
    targets = [each for each in statement.references if each.use is Use.UPDATE]
    if last.trips > SHORT_LANES or any(e.start.names() | e.stop.names() for e in own):
        return 1
    runs = 1.0
    for level, loop in zip(reversed(levels[:-1]), reversed(outer), strict=True):
        moves = (not v or drift(v, loop.direction) for each in targets for v in each.element)
        if level.statements != (statement,) or not targets or any(moves):
            break
        runs *= 1 if loop.is_unrolled else loop.trips  # else lanes further out often do better
    return runs
