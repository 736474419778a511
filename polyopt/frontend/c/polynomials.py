"""Integer polynomials over affine atoms, which keep `i * n + j` whole until it is a subscript."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from polyopt.nest.affine import Affine, Atom, total

Monomial = tuple[Atom, ...]

_MOST_TERMS = 64
_HIGHEST_DEGREE = 6


@dataclass(frozen=True)
class Polynomial:
    terms: frozenset[tuple[Monomial, int]]

    @staticmethod
    def of(value: Affine) -> Polynomial:
        return _sum([((), value.constant), *(((atom,), c) for atom, c in value.terms)])

    @property
    def affine(self) -> Affine | None:
        if any(len(monomial) > 1 for monomial, _ in self.terms):
            return None
        return total(Affine(((m[0], c),)) if m else Affine((), c) for m, c in self.terms)

    @property
    def is_small(self) -> bool:
        return len(self.terms) <= _MOST_TERMS and all(
            len(monomial) <= _HIGHEST_DEGREE and abs(c) < 1 << 130 for monomial, c in self.terms
        )

    def names(self) -> frozenset[str]:
        atoms = (atom for monomial, _ in self.terms for atom in monomial)
        return frozenset().union(*(Affine(((atom, 1),)).names() for atom in atoms))

    def coefficient(self, atom: Atom) -> Polynomial:
        """What multiplies one power of the atom."""
        return _sum((_without(m, atom), c) for m, c in self.terms if atom in m)

    def modulo(self, size: int) -> Polynomial:
        """With each coefficient as near to zero as a multiple of the size can bring it."""
        return _sum((m, (c + size // 2) % size - size // 2) for m, c in self.terms)

    def atoms(self) -> set[Atom]:
        return {atom for monomial, _ in self.terms for atom in monomial}

    def __add__(self, other: Polynomial) -> Polynomial:
        return _sum([*self.terms, *other.terms])

    def __sub__(self, other: Polynomial) -> Polynomial:
        return _sum([*self.terms, *((monomial, -c) for monomial, c in other.terms)])

    def __mul__(self, other: Polynomial) -> Polynomial:
        return _sum(
            (tuple(sorted(m + n, key=str)), c * d) for m, c in self.terms for n, d in other.terms
        )

    def divided(self, divisor: Affine) -> tuple[Polynomial, Polynomial]:
        """A quotient and a remainder that is free of the divisor's first atom, or else small."""
        if divisor.is_constant:
            size = divisor.constant
            quotient = _sum(
                (m, (c + size // 2) // size) for m, c in self.terms if abs(c) >= size - 1
            )
            return quotient, self - quotient * Polynomial.of(divisor)
        atom, factor = divisor.terms[0]
        quotient, rest = _sum(()), self
        while step := [
            (m, c // factor) for m, c in rest.coefficient(atom).terms if c % factor == 0
        ]:
            quotient, rest = quotient + _sum(step), rest - _sum(step) * Polynomial.of(divisor)
        return quotient, rest


def _sum(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    coefficients: Counter[Monomial] = Counter()
    for monomial, c in terms:
        coefficients[monomial] += c
    return Polynomial(frozenset(term for term in coefficients.items() if term[1]))


def _without(monomial: Monomial, atom: Atom) -> Monomial:
    at = monomial.index(atom)
    return monomial[:at] + monomial[at + 1 :]
