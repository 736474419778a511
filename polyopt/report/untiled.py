"""A plan with tiles as a hierarchy within the lattice, in which each tile is one point.

`J(i // 64)` then becomes `J(i)`, and a channel that stays inside its cells stays in a row of tiles.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from polyopt.nest.affine import Affine, Quotient, affine, total
from polyopt.nest.analysis.statements import Statement
from polyopt.partitions.lattice.operations import Functions, freedom
from polyopt.partitions.plan.plans import Leaf, Level, Series, Step, series
from polyopt.partitions.plan.registers import RegisterTile
from polyopt.partitions.plan.strides import drift
from polyopt.partitions.plan.tiling import Tiling


def untiled(step: Step, outer: tuple[Functions, ...] = (), in_tile: bool = False) -> Step:
    """Within a tile, only the levels along other directions than its own remain."""
    match step:
        case Series(steps):
            return Series(tuple(untiled(each, outer, in_tile) for each in steps))
        case Level():
            own = {s: _undivided(value, s) for s, value in step.functions.items()}
            is_tile = own != step.functions
            is_new = any(freedom(s, [*outer, own]) != freedom(s, outer) for s in own)
            if in_tile and not (is_tile or is_new):
                return untiled(step.inner, outer, in_tile)
            inner = untiled(step.inner, (*outer, own), in_tile or is_tile)
            return replace(step, functions=own, inner=inner)
        case RegisterTile(statements=(statement,)):
            depth = [{statement: affine(each)} for each in step.depth if each not in step.chunks]
            return _levels("time", depth, Leaf((statement,)))
        case Tiling():
            return _of_product(step)
    return step


def _of_product(tiling: Tiling) -> Step:
    along = {each.statement: each.z for each in tiling.hoisted}
    point = series(
        [
            _levels("time", [{each: along[each]}] if each in along else [], Leaf((each,)))
            for each in tiling.statements
        ]
    )
    axes = [{s: own[axis] for s, own in tiling.points.items()} for axis in (0, 1)]
    ordered = [axis for axis, waits in zip(axes, tiling.ordered, strict=True) if waits]
    fronts = {s: total(axis[s] for axis in ordered) for s in tiling.statements}
    return _levels("time", [fronts] if ordered else [], _levels("space", axes, point))


def _levels(kind: Literal["time", "space"], functions: Sequence[Functions], inner: Step) -> Step:
    for each in reversed(functions):
        inner = Level(kind, each, inner)
    return inner


def _undivided(value: Affine, statement: Statement) -> Affine:
    terms = (
        (atom.dividend if isinstance(atom, Quotient) else Affine(((atom, 1),))) * factor
        for atom, factor in value.terms
    )
    if (whole := total(terms) + value.constant).is_linear:
        return whole
    return total(affine(each) * round(drift(whole, {each: 1})) for each in statement.variables)
