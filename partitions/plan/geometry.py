"""The loops that a statement ends up in, at the plan's sizes: which way each goes, and how far."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from polyopt.nest.affine import Affine, Quotient, affine
from polyopt.nest.analysis.outlines import is_tiny, lengths
from polyopt.nest.analysis.statements import Statement
from polyopt.partitions.lattice import linear
from polyopt.partitions.lattice.operations import operations_of
from polyopt.partitions.plan.plans import Level
from polyopt.partitions.plan.strides import Direction, change, drift


@dataclass(frozen=True)
class NominalLoop:
    direction: Direction  # empty for a loop over tiles, and for one that the statement is not in
    trips: float
    is_unrolled: bool = False


@functools.lru_cache(maxsize=1024)
def trip_counts(statement: Statement) -> tuple[float, ...]:
    """The length of each loop as written, at the middle of the loops around it."""
    free, counts = freedom_of(statement), lengths(statement.loops, statement.sizes)
    return tuple(
        n if name in free else 1 for name, n in zip(statement.variables, counts, strict=True)
    )


def span(statement: Statement, value: Affine, depth: int = 0) -> float:
    """How many values a function takes as the statement's loops run, from this depth inwards."""
    loops = list(zip(statement.loops, trip_counts(statement), strict=True))[depth:]
    moves = 0.0
    for loop, count in reversed(loops):
        slope = drift(value, {loop.variable: 1})
        moves += abs(slope * loop.step) * (count - 1)
        # Its middle moves with the loops around it.
        value = value.substitute({loop.variable: (loop.start + loop.stop) // 2})
    return 1 + moves


def freedom_of(statement: Statement) -> list[str]:
    """The loop variables that the domain does not fix, given those of the loops further out."""
    inward = statement.variables[::-1]
    zeros = (linear.coefficients(zero, inward) for _, zero in operations_of((statement,)).zeros)
    fixed = {inward[linear.pivot(row)] for row in linear.span(zeros)}
    return [name for name in statement.variables if name not in fixed]


def operations(statement: Statement, depth: int | None = None) -> float:
    return math.prod(trip_counts(statement)[:depth])


def nominal_loops(statement: Statement, levels: Sequence[Level]) -> tuple[NominalLoop, ...]:
    """One for each level, and then one for each loop that the levels leave."""
    return _nominal_loops(statement, tuple(level.functions[statement] for level in levels))


@functools.lru_cache(maxsize=4096)
def _nominal_loops(statement: Statement, functions: tuple[Affine, ...]) -> tuple[NominalLoop, ...]:
    names = statement.variables
    rows = [linear.coefficients(zero, names) for _, zero in operations_of((statement,)).zeros]
    dividing = {}
    for at, value in enumerate([*functions, *map(affine, names)]):
        row = linear.coefficients(value, names)
        if value.is_linear and len(linear.span([*rows, row])) > len(linear.span(rows)):
            dividing[at] = len(rows)
            rows.append(row)
    trips = dict(zip(names, trip_counts(statement), strict=True))
    order = [f.name or (-f).name for f in functions if f.is_linear and f.names()]
    is_written = order == list(names[: len(order)])
    tiny = {each.variable for each in statement.loops if is_tiny(each)}
    if not is_written and any(
        (e.start.names() | e.stop.names()) & set(names) for e in statement.loops
    ):
        tiny = set()  # in another order, their lengths vary
    tiles = [atom for value in functions for atom, _ in value.terms if isinstance(atom, Quotient)]

    def loop(at: int) -> NominalLoop:
        if at not in dividing:
            return NominalLoop({}, _tile_count(statement, functions[: at + 1]))
        others = rows[: dividing[at]] + rows[dividing[at] + 1 :]
        (line,) = linear.kernel(others, len(names))
        direction = {name: c for name, c in zip(names, line, strict=True) if c}
        limits = [trips[name] / abs(c) for name, c in direction.items()]
        limits += [t.divisor / abs(c) for t in tiles if (c := change(t.dividend, direction))]
        if not is_written:  # a loop that slides along with another cuts that one's lines short
            slides = (
                (each, drift(each.start - each.variable, direction))
                for each in statement.loops
                if not drift(each.stop - each.start, direction)
            )
            limits += [trips[each.variable] / abs(c) for each, c in slides if c]
        is_unrolled = direction.keys() <= tiny and not tiles and len(direction) == 1
        return NominalLoop(direction, max(min(limits), 1), is_unrolled)

    left = (at for at in dividing if at >= len(functions))
    found = list(map(loop, [*range(len(functions)), *left]))
    if functions and 0 in dividing and not tiles:
        # A slanting band is longer than any line through it.
        rest = operations(statement) / math.prod(each.trips for each in found[1:])
        trips_outside = max(found[0].trips, min(rest, span(statement, functions[0])))
        found[0] = replace(found[0], trips=trips_outside)
    return tuple(found)


def _tile_count(statement: Statement, functions: tuple[Affine, ...]) -> float:
    """The values of the last function. Within a front, it takes as many as that is wide."""

    def counts(function: Affine) -> dict[Quotient, float]:
        tiles = (atom for atom, _ in function.terms if isinstance(atom, Quotient))
        return {each: max(span(statement, each.dividend) / each.divisor, 1) for each in tiles}

    own = counts(functions[-1])
    front = next((each for each in map(counts, functions[:-1]) if own.keys() < each.keys()), {})
    spread = sum(own.values()) - len(own) + 1
    return math.prod(front.values()) / (sum(front.values()) - 1) if own and front else spread
