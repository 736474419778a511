"""Exact linear algebra on integer rows."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence

from sympy.polys.domains import ZZ
from sympy.polys.matrices import DomainMatrix

from polyopt.nest.affine import Affine, affine, total

Row = tuple[int, ...]
Rows = tuple[Row, ...]


def span(rows: Iterable[Row]) -> Rows:
    """The canonical basis of a row space: reduced echelon form, in coprime integers."""
    return _span(tuple(row for row in dict.fromkeys(rows) if any(row)))


@functools.lru_cache(maxsize=4096)
def _span(rows: Rows) -> Rows:
    if not rows:
        return ()
    reduced, _, pivots = DomainMatrix.from_list(list(map(list, rows)), ZZ).rref_den()
    return tuple(primitive(row) for row in reduced.to_list()[: len(pivots)])


def primitive(row: Sequence[int]) -> Row:
    """The row with coprime entries, the first of them positive."""
    divisor = math.gcd(*map(int, row)) * (1 if row[pivot(row)] > 0 else -1)
    return tuple(int(entry) // divisor for entry in row)


def pivot(row: Sequence[int]) -> int:
    return next(at for at, entry in enumerate(row) if entry)


def kernel(rows: Iterable[Row], width: int) -> Rows:
    """A basis of the vectors orthogonal to every row."""
    basis = {pivot(row): row for row in span(rows)}
    scale = math.lcm(*(row[at] for at, row in basis.items()))
    return tuple(
        primitive(
            [
                -basis[at][free] * scale // basis[at][at] if at in basis else scale * (at == free)
                for at in range(width)
            ]
        )
        for free in range(width)
        if free not in basis
    )


def intersection(left: Rows, right: Rows, width: int) -> Rows:
    return span(kernel(kernel(left, width) + kernel(right, width), width))


def remainder(row: Row, basis: Rows) -> Row:
    """A positive multiple of the row, less what clears the pivots of a canonical basis."""
    for other in basis:
        at = pivot(other)
        if row[at]:
            row = tuple(a * other[at] - b * row[at] for a, b in zip(row, other, strict=True))
    return row


def coefficients(value: Affine, names: Sequence[str]) -> Row:
    return tuple(value.coefficient(name) for name in names)


def combination(row: Sequence[int], names: Sequence[str]) -> Affine:
    return total(affine(name) * c for name, c in zip(names, row, strict=True))


def solve(zeros: Sequence[Affine], unknowns: Sequence[str]) -> dict[str, Affine] | None:
    """Each unknown as an integer function of the other names, given expressions that are zero.

    Equations among the other names alone are not checked.
    """
    if not all(value.is_linear for value in zeros):
        return None
    others = sorted({name for value in zeros for name in value.names()} - set(unknowns))
    count = len(unknowns)
    rows = span((*coefficients(v, [*unknowns, *others]), v.constant) for v in zeros)[:count]
    if [row[:count] for row in rows] != [tuple(int(a == b) for a in unknowns) for b in unknowns]:
        return None
    return {
        name: -combination(row[count:-1], others) - row[-1]
        for name, row in zip(unknowns, rows, strict=True)
    }
