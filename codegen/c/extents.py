"""How long an array of C's must be, given that the text runs: C does not say."""

from __future__ import annotations

from dataclasses import dataclass

from polyopt.nest.affine import Affine, choose
from polyopt.nest.control import reached_expressions
from polyopt.nest.ir import Access, Index, Nest, Variable
from polyopt.nest.points import union, where

_ROW = "first subscript"


@dataclass(frozen=True)
class Rows:
    """What the first subscripts of an array show."""

    certain: Affine  # the rows up to the last that is sure to be touched
    may_be_more: bool  # the data decide whether some access happens
    is_data_dependent: bool  # the data decide some subscript


def rows_of(nest: Nest, array: Variable) -> Rows:
    uses = {
        (expr.subscripts[0], reach): None
        for expr, reach in reached_expressions(nest.body)
        if isinstance(expr, Access) and expr.variable == array
    }
    sure = [
        where(reach.condition).image({_ROW: first.value}, reach.loops)
        for first, reach in uses
        if isinstance(first, Index) and reach.certain
    ]
    certain = Affine()
    if sure and (touched := union(sure)):
        last = touched.greatest(_ROW, [_ROW])
        certain = choose(touched.without([_ROW]).condition(), last + 1, Affine())
    is_data_dependent = not all(isinstance(first, Index) for first, _ in uses)
    return Rows(certain, len(sure) < len(uses), is_data_dependent)
