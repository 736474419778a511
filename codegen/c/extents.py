"""How long an array of C's must be, given that the text runs: C does not say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from polyopt.nest.affine import (
    FALSE,
    TRUE,
    Affine,
    Condition,
    affine,
    all_of,
    any_of,
    at_most,
    choose,
    equal,
)
from polyopt.nest.analysis.control import reached_expressions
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
    sure, doubtful, is_data_dependent = _places(nest, array, axes)
    certain = Affine()
    if sure and (touched := union(sure)):
        rows = touched.without(axes[1:])
        certain = choose(
            rows.without(axes[:1]).condition(), rows.greatest(axes[0], axes[:1]) + 1, certain
        )
        if doubtful and rank > 1:
            beyond = (union(doubtful) - _up_to_last(touched, axes)).without(axes)
            certain = choose(beyond.condition(), Affine(), certain)
    return Rows(certain, bool(doubtful) or is_data_dependent, is_data_dependent)


@dataclass(frozen=True)
class Box:
    """The part of an array of row pointers that the text is sure to reach."""

    first: Affine  # row
    shape: tuple[Affine, Affine]
    exceeded: Condition  # the sizes at which it may reach further along some row


def box_of(nest: Nest, array: Variable) -> Box:
    row, column = axes = ("subscript 0", "subscript 1")
    sure, doubtful, is_data_dependent = _places(nest, array, axes)
    if is_data_dependent or not (sure and (touched := union(sure))):
        return Box(Affine(), (Affine(), Affine()), TRUE if doubtful or is_data_dependent else FALSE)
    is_used = touched.without(axes).condition()
    rows, columns = (choose(is_used, touched.greatest(a, axes) + 1, Affine()) for a in axes)
    exceeded = (touched & at_most(row, -1)).without(axes)
    if doubtful:
        within = (touched.renamed({column: "last"}) & at_most(column, "last")).without(["last"])
        exceeded |= (union(doubtful) - within).without(axes)
    first = choose(is_used, touched.least(row, axes), Affine())
    return Box(first, (rows, columns), exceeded.condition())


def _places(
    nest: Nest, array: Variable, axes: Sequence[str]
) -> tuple[list[Points], list[Points], bool]:
    """The leading subscripts that are sure to occur, those that may, and whether data give some."""
    rank = len(axes)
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
    return sure, doubtful, len(sure) + len(doubtful) < len(uses)


def _up_to_last(places: Points, axes: Sequence[str]) -> Points:
    """Those that one of these does not come before, in row-major order."""
    later = {axis: f"later {axis}" for axis in axes}
    order = TRUE
    for axis in reversed(axes):
        gap = affine(later[axis]) - affine(axis)
        order = any_of(at_most(1, gap), all_of(equal(gap, 0), order))
    return (places.renamed(later) & order).without(later.values())
