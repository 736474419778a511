"""Exact linear algebra on integer rows."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence

from polyopt.nest.affine import Affine, affine, total

Row = tuple[int, ...]
Rows = tuple[Row, ...]


def span(rows: Iterable[Row]) -> Rows:
    """The canonical basis of a row space: reduced echelon form, in coprime integers."""
    return _span(tuple(row for row in dict.fromkeys(rows) if any(row)))


@functools.lru_cache(maxsize=4096)
def _span(rows: Rows) -> Rows:
    basis: dict[int, Row] = {}  # by pivot
    for row in rows:
        for at, other in basis.items():
            if row[at]:
                row = _cleared(row, other, at)
        if any(row):
            row = primitive(row)
            new = pivot(row)
            for at, other in basis.items():
                if other[new]:
                    basis[at] = primitive(_cleared(other, row, new))
            basis[new] = row
    return tuple(basis[at] for at in sorted(basis))


def _cleared(row: Row, other: Row, at: int) -> Row:
    """A multiple of the row, less the multiple of the other that leaves a zero in this column."""
    mine, theirs = row[at], other[at]
    return tuple([a * theirs - b * mine for a, b in zip(row, other, strict=True)])


def primitive(row: Sequence[int]) -> Row:
    """The row with coprime entries, the first of them positive."""
    divisor = math.gcd(*row) * (1 if next(filter(None, row)) > 0 else -1)
    return tuple(row if divisor == 1 else [entry // divisor for entry in row])


def pivot(row: Sequence[int]) -> int:
    return row.index(next(filter(None, row)))


def kernel(rows: Iterable[Row], width: int) -> Rows:
    """A basis of the vectors orthogonal to every row."""
    return _kernel(tuple(rows), width)


@functools.lru_cache(maxsize=4096)
def _kernel(rows: Rows, width: int) -> Rows:
    basis = {pivot(row): row for row in span(rows)}
    scale = math.lcm(*(row[at] for at, row in basis.items()))

    def along(free: int) -> Row:
        vector = [0] * width
        vector[free] = scale
        for at, row in basis.items():
            vector[at] = -row[free] * scale // row[at]
        return primitive(vector)

    return tuple(along(free) for free in range(width) if free not in basis)


def intersection(left: Rows, right: Rows, width: int) -> Rows:
    return span(kernel(kernel(left, width) + kernel(right, width), width))


def remainder(row: Row, basis: Rows) -> Row:
    """A positive multiple of the row, less what clears the pivots of a canonical basis."""
    for other in basis:
        at = pivot(other)
        if row[at]:
            row = _cleared(row, other, at)
    return row


def coefficients(value: Affine, names: Sequence[str]) -> Row:
    return tuple(map(value.coefficient, names))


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
