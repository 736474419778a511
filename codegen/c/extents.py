"""How long an array of C's must be, given that the text runs: C does not say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from polyopt.nest.affine import TRUE, Affine, affine, all_of, any_of, at_most, choose, equal
from polyopt.nest.control import reached_expressions
from polyopt.nest.ir import Access, Index, Nest, Variable
from polyopt.nest.points import Points, union, where


@dataclass(frozen=True)
class Rows:
    """What the first subscripts of an array show."""

    certain: Affine  # the rows up to the last that is sure to be touched, as far as any may be
    may_be_more: bool  # the data decide whether some access happens
    is_data_dependent: bool  # the data decide some subscript


def rows_of(nest: Nest, array: Variable, is_flat: bool) -> Rows:
    """An array that is declared flat may end within a row, so its other subscripts count too."""
    rank = len(array.shape) if is_flat else 1
    axes = [f"subscript {axis}" for axis in range(rank)]
    uses = {
        (expr.subscripts[:rank], reach): None
        for expr, reach in reached_expressions(nest.body)
        if isinstance(expr, Access) and expr.variable == array
    }
    sure: list[Points] = []
    doubtful: list[Points] = []
    for subscripts, reach in uses:
        values = [each.value for each in subscripts if isinstance(each, Index)]
        if len(values) == rank:
            places = where(reach.condition).image(dict(zip(axes, values, strict=True)), reach.loops)
            (sure if reach.certain else doubtful).append(places)
    certain = Affine()
    if sure and (touched := union(sure)):
        rows = touched.without(axes[1:])
        certain = choose(
            rows.without(axes[:1]).condition(), rows.greatest(axes[0], axes[:1]) + 1, certain
        )
        if doubtful and rank > 1:
            beyond = (union(doubtful) - _up_to_last(touched, axes)).without(axes)
            certain = choose(beyond.condition(), Affine(), certain)
    return Rows(certain, len(sure) < len(uses), len(sure) + len(doubtful) < len(uses))


def _up_to_last(places: Points, axes: Sequence[str]) -> Points:
    """Those that one of these does not come before, in row-major order."""
    later = {axis: f"later {axis}" for axis in axes}
    order = TRUE
    for axis in reversed(axes):
        gap = affine(later[axis]) - affine(axis)
        order = any_of(at_most(1, gap), all_of(equal(gap, 0), order))
    return (places.renamed(later) & order).without(later.values())
