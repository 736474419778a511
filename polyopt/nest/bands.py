"""Permutable bands: functions of the loops that no dependence decreases, found by isl's scheduler.

The method is that of Bondhugula et al., "A Practical Automatic Polyhedral Parallelizer and
Locality Optimizer". Any such functions may be tiled together.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import islpy as isl

from polyopt.nest.dependences import Dependence, Kind, prime
from polyopt.nest.points import CONTEXT, Points, from_dimensions, is_exhausted
from polyopt.nest.statements import Statement

_IN, _OUT = isl.dim_type.in_, isl.dim_type.out


def member(at: int) -> str:
    return f"band {at}"


def outermost_band(
    statements: Sequence[Statement],
    depth: int,
    dependences: Sequence[Dependence],
) -> tuple[int, dict[Statement, Points]]:
    """The number of functions, and each statement's operations with their values as `member`s.

    The outer `depth` loops are held fixed.
    """
    domains = (
        each.domain.over(each.variables[depth:]).set_tuple_name(each.name) for each in statements
    )
    domain = functools.reduce(isl.UnionSet.union, map(isl.UnionSet.from_set, domains))
    none = isl.UnionMap.empty(domain.get_space())
    relations = {each: _relation(each, depth) for each in dependences}
    binding = (relation for each, relation in relations.items() if each.kind is not Kind.REDUCTION)
    constraints = isl.ScheduleConstraints.on_domain(domain)
    constraints = constraints.set_validity(
        functools.reduce(isl.UnionMap.union, binding, none).coalesce()
    )
    near = functools.reduce(isl.UnionMap.union, relations.values(), none).coalesce()
    node = _solve(constraints.set_proximity(near))
    if node is None or not str(node.get_type()).endswith("band"):
        return 0, {}
    count = node.band_n_member() if node.band_get_permutable() else 1
    schedule = node.band_get_partial_schedule_union_map()
    values = {}
    for statement in statements:
        own = statement.domain.over(statement.variables[depth:]).set_tuple_name(statement.name)
        placed = isl.Map.from_union_map(schedule.intersect_domain(isl.UnionSet.from_set(own)))
        names = [*statement.variables[depth:], *map(member, range(node.band_n_member()))]
        values[statement] = from_dimensions(placed.wrap().flatten(), names)
    return count, values


def _solve(constraints: isl.ScheduleConstraints) -> isl.ScheduleNode | None:
    try:
        return constraints.compute_schedule().get_root().child(0)
    except isl.Error:
        if is_exhausted():
            raise
        return None  # no schedule has coefficients as small as those allowed


def _relation(dependence: Dependence, depth: int) -> isl.UnionMap:
    source, sink = dependence.source, dependence.sink
    pairs = dependence.pairs.without(map(prime, sink.variables[:depth]))
    inner = source.variables[depth:]
    raw = isl.Map.from_range(pairs.over([*inner, *map(prime, sink.variables[depth:])]))
    raw = raw.move_dims(_IN, 0, _OUT, 0, len(inner))
    return isl.UnionMap.from_map(
        raw.set_tuple_name(_IN, source.name).set_tuple_name(_OUT, sink.name)
    )


CONTEXT.set_schedule_maximize_band_depth(0)
CONTEXT.set_schedule_whole_component(1)
CONTEXT.set_schedule_max_coefficient(4)
CONTEXT.set_schedule_max_constant_term(16)
CONTEXT.set_schedule_treat_coalescing(0)
