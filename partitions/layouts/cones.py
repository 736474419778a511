"""The generators of a polyhedron, and the least point of an integer program, for a bounded effort.

isl can find both, but its count of steps does not bound the time that it takes to. Here a row is a
constraint that is not negative, with its constant last, or a vector in homogeneous coordinates.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from polyopt.nest.points import spend
from polyopt.partitions.lattice import linear
from polyopt.partitions.lattice.linear import Row, Rows

# A constraint as its columns and their coefficients, without the zeros. Column -1 is the constant.
Sparse = tuple[tuple[int, int], ...]


class TooHard(Exception):
    """A search has had all the effort that it is worth."""


@dataclass
class Effort:
    """A search's share of the budget, in steps that take about as long as isl's."""

    left: int

    def spend(self, steps: int) -> None:
        spend(steps)
        self.left -= steps
        if self.left < 0:
            raise TooHard


def generators(zeros: Rows, sides: Rows, width: int, effort: Effort) -> list[Row]:
    """The vertices and rays of a rational polyhedron, with each line as two rays.

    A function is nowhere negative in it if it is negative on none of them. This is Motzkin's
    double description method: each ray has a bit for each side that it lies on.
    """
    lines = list(linear.kernel(zeros, width))
    rays: list[tuple[Row, int]] = []
    for at, side in enumerate([(*[0] * (width - 1), 1), *sides]):
        effort.spend((len(lines) + len(rays)) * width)
        bit = 1 << at
        if cut := next((line for line in lines if _dot(side, line)), None):
            lines.remove(cut)
            cut = cut if _dot(side, cut) > 0 else _negated(cut)
            slope = _dot(side, cut)
            lines = [_slid(line, _dot(side, line), cut, slope) for line in lines]
            rays = [(_slid(ray, _dot(side, ray), cut, slope), on | bit) for ray, on in rays]
            rays.append((cut, bit - 1))
        else:
            rays = list(_clipped(rays, side, bit, effort))
    if not any(ray[-1] for ray, _ in rays):
        return []
    return [*(ray for ray, _ in rays), *lines, *map(_negated, lines)]


def _clipped(
    rays: Sequence[tuple[Row, int]], side: Row, bit: int, effort: Effort
) -> Iterator[tuple[Row, int]]:
    """The rays within the side, and one wherever an edge between two rays crosses it."""
    heights = [(ray, on, _dot(side, ray)) for ray, on in rays]
    inside = [each for each in heights if each[2] > 0]
    yield from ((ray, on if height else on | bit) for ray, on, height in heights if height >= 0)
    for outer, outer_on, depth in (each for each in heights if each[2] < 0):
        effort.spend(len(inside) * (len(rays) // 4 + 4))
        for inner, inner_on, height in inside:
            both = outer_on & inner_on
            if [on & both for _, on in rays].count(both) == 2:
                yield _slid(outer, depth, inner, height), both | bit


def _dot(left: Row, right: Row) -> int:
    return sum(map(operator.mul, left, right))


def _negated(row: Row) -> Row:
    return tuple([-entry for entry in row])


def _slid(row: Row, height: int, along: Row, slope: int) -> Row:
    """The row, moved along another until its height is zero. The slope is positive."""
    if not height:
        return row
    moved = [a * slope - b * height for a, b in zip(row, along, strict=True)]
    divisor = math.gcd(*moved)
    return tuple([entry // divisor for entry in moved] if divisor > 1 else moved)


@dataclass(frozen=True)
class Corner:
    """A cone that holds all that is feasible. Its edges are lexicographically positive."""

    point: Row
    edges: Rows

    def within(self, constraints: Sequence[Sparse], effort: Effort) -> Corner | None:
        """The corner at the least rational point, by the lexicographic dual simplex method.

        The constraints must include those that made this corner.
        """
        corner: Corner | None = self
        while corner:
            effort.spend(2 * len(constraints))
            broken = [each for each in constraints if value_at(each, corner.point) < 0]
            if not broken:
                break
            for each in broken:
                corner = corner and corner._meeting(each, effort)
        return corner

    def _meeting(self, constraint: Sparse, effort: Effort) -> Corner | None:
        if (depth := value_at(constraint, self.point)) >= 0:
            return self
        slopes = [(edge, value_at(constraint, edge)) for edge in self.edges]
        rising = [(edge, slope) for edge, slope in slopes if slope > 0]
        if not rising:
            return None
        effort.spend(len(self.point) * (2 + sum(slope != 0 for _, slope in slopes) // 2))
        scale = math.lcm(*(slope for _, slope in rising))
        best, rise = min(rising, key=lambda pair: [each * scale // pair[1] for each in pair[0]])
        edges = [edge if edge is best else _slid(edge, slope, best, rise) for edge, slope in slopes]
        return Corner(_slid(self.point, depth, best, rise), tuple(edges))

    def least(self, constraints: Sequence[Sparse], effort: Effort) -> Row | None:
        """The least integer point, by branch and bound."""
        best: Row | None = None
        pending = [(self, list(constraints))]
        while pending:
            start, known = pending.pop()
            if not (corner := start.within(known, effort)):
                continue
            *entries, scale = corner.point
            if best and entries >= [each * scale for each in best[:-1]]:
                continue
            if scale == 1:
                best = corner.point
                continue
            at = next(at for at, each in enumerate(entries) if each % scale)
            below = entries[at] // scale
            pending.append((corner, [((at, 1), (-1, -below - 1)), *known]))
            pending.append((corner, [((at, -1), (-1, below)), *known]))
        return best


def value_at(constraint: Sparse, row: Row) -> int:
    value = 0
    for at, coefficient in constraint:
        value += coefficient * row[at]
    return value
