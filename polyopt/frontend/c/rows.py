"""Finds the rows of a flat array, so that `a[i * n + j]` is analysed as `a[i][j]` is."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from polyopt.frontend import limits
from polyopt.frontend.c.facts import Facts
from polyopt.frontend.c.polynomials import Polynomial
from polyopt.nest import affine as af
from polyopt.nest import walk
from polyopt.nest.affine import Affine, Condition
from polyopt.nest.analysis.control import Reach
from polyopt.nest.ir import Access, Block, Expr, Index, Variable

# A row length is believed if the subscripts can stay in their rows with every size at least this.
_ORDINARY_SIZE = 16
_MOST_CANDIDATES = 8


@dataclass(frozen=True, eq=False)
class Use:
    """An access to an array of one axis."""

    access: Access
    subscript: Polynomial | None
    reach: Reach


@dataclass(frozen=True)
class Rows:
    """The extents after the first, and the subscripts that each use then has."""

    extents: tuple[Affine, ...]
    subscripts: Mapping[Use, tuple[Affine, ...]]

    def outside(self, axes: Mapping[int, Affine], facts: Facts) -> Condition:
        """The sizes at which a subscript on one of these axes leaves the extent given for it."""
        cases = {
            (use.reach, _outside(subscripts[axis], extent)): None
            for use, subscripts in self.subscripts.items()
            for axis, extent in axes.items()
        }
        return af.any_of(*(facts.sizes_where(*case) or af.TRUE for case in cases))

    def strays(self, facts: Facts) -> Condition:
        """The sizes at which a subscript leaves its row."""
        return self.outside(dict(enumerate(self.extents, 1)), facts)


def find_rows(uses: Sequence[Use], facts: Facts) -> Rows | None:
    subscripts = {use: use.subscript for use in uses if use.subscript}
    if len(subscripts) < len(uses):
        return None
    rows = _split(subscripts, facts)
    return rows if rows and rows.extents else None


def reshaped(body: Block, changes: Mapping[Variable, Rows]) -> Block:
    """The body with the accesses that were found replaced by ones to the new variables."""
    accesses = {
        id(use.access): Access(variable, tuple(map(Index, subscripts)), use.access.span)
        for variable, rows in changes.items()
        for use, subscripts in rows.subscripts.items()
    }

    def change(expr: Expr) -> Expr:
        return accesses.get(id(expr)) or walk.map_operands(expr, change)

    return walk.map_expressions(body, change)


def _split(subscripts: Mapping[Use, Polynomial], facts: Facts) -> Rows | None:
    """Peels off the last axis, and then the others from what is left."""
    for length in _candidates(subscripts):
        divided = {use: _divided(use, value, length, facts) for use, value in subscripts.items()}
        parts = {use: part for use, part in divided.items() if part}
        if len(parts) < len(divided):
            continue
        if length.is_constant and not any(
            _varies(use, row) and _varies(use, column) for use, (row, column) in parts.items()
        ):
            continue
        if outer := _split({use: row for use, (row, _) in parts.items()}, facts):
            whole = {use: (*outer.subscripts[use], column) for use, (_, column) in parts.items()}
            return Rows((*outer.extents, length), whole)
    plain = {use: (value.affine,) for use, value in subscripts.items() if value.affine}
    is_affine = len(plain) == len(subscripts) and all(
        limits.is_manageable(v) for [v] in plain.values()
    )
    return Rows((), plain) if is_affine else None


def _candidates(subscripts: Mapping[Use, Polynomial]) -> Iterator[Affine]:
    """What the counters are multiplied by, the smallest first."""
    found = set()
    for use, value in subscripts.items():
        for atom in value.atoms():
            factor = value.coefficient(atom).affine
            if factor is None or _varies(use, factor):
                continue
            if factor.is_constant:
                if abs(factor.constant) > 1 and _varies(use, Affine(((atom, 1),))):
                    found.add(af.affine(abs(factor.constant)))
            elif factor.is_linear:
                factor = factor if factor.terms[0][1] > 0 else -factor
                found |= {
                    factor,
                    factor // math.gcd(factor.constant, *(c for _, c in factor.terms)),
                }
                found |= {af.affine(name) for name in factor.names()}
    ordered = sorted(found, key=lambda a: ([c for _, c in a.terms], abs(a.constant), str(a)))
    return iter(ordered[:_MOST_CANDIDATES])


def _divided(
    use: Use, value: Polynomial, length: Affine, facts: Facts
) -> tuple[Polynomial, Affine] | None:
    """A row and a column. Which row `i * n - 1` is in depends on the range of the rest."""
    row, rest = value.divided(length)
    if (column := rest.affine) is None or not limits.is_manageable(column):
        return None
    shifted = [(row + Polynomial.of(af.affine(k)), column - length * k) for k in (0, -1, 1)]
    names = sorted((use.reach.condition.names() | value.names()) - {*use.reach.loops})
    ordinary = af.all_of(*(af.at_most(_ORDINARY_SIZE, name) for name in names))
    strays = []
    for choice in shifted:
        leaves = _outside(choice[1], length)
        if not facts.allows(af.all_of(use.reach.condition, ordinary, leaves)):
            return choice
        strays.append(
            replace(facts, sizes=af.all_of(facts.sizes, ordinary)).sizes_where(use.reach, leaves)
        )
    pairs = zip(shifted, strays, strict=True)
    return next((choice for choice, where in pairs if where not in (None, af.TRUE)), None)


def _outside(subscript: Affine, extent: Affine) -> Condition:
    return af.any_of(af.at_most(subscript, -1), af.at_most(extent, subscript))


def _varies(use: Use, value: Affine | Polynomial) -> bool:
    return not value.names().isdisjoint(use.reach.loops)
