"""Reads the sizes of a plan's tiles back from it, in the form that the `tile` option takes."""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.nest.affine import Affine, Quotient
from polyopt.nest.analysis.statements import Statement
from polyopt.partitions.plan.geometry import operations
from polyopt.partitions.plan.plans import Leaf, Level, Plan, descend
from polyopt.partitions.plan.tiling import Tiling


def tile_sizes(plan: Plan) -> tuple[int, ...] | None:
    """Those around the busiest statement that has any."""
    found: dict[Statement, tuple[int, ...]] = {}
    for region in (each for each in plan.regions if each.layout == "blocked"):
        for step, levels in descend(region.step):
            if isinstance(step, Tiling):
                found |= dict.fromkeys(step.statements, (step.shape.rows, step.shape.columns))
            elif isinstance(step, Leaf) and not step.has_lanes:
                found |= {s: sizes for s in step.statements if (sizes := _of_band(s, levels))}
    return found[max(found, key=operations)] if found else None


def _of_band(statement: Statement, levels: Sequence[Level]) -> tuple[int, ...]:
    """A wavefront names its tiles twice, and in another order than the band's."""
    tiles = dict.fromkeys(q for level in levels for q in _quotients(level.functions[statement]))

    def depths(tile: Quotient) -> list[int]:
        names = tile.dividend.names()
        return [at for at, name in enumerate(statement.variables) if name in names][::-1]

    return tuple(each.divisor for each in sorted(tiles, key=depths))


def _quotients(value: Affine) -> list[Quotient]:
    return [atom for atom, _ in value.terms if isinstance(atom, Quotient)]
