"""Quasi-affine integer expressions over named loop variables and sizes, and conditions on them.

Both are kept in a normal form, so that most equal expressions compare equal. Those that compare
equal are equal; those that do not may still be, which only `Points` can decide. Integers here have
no bounds, and division rounds down.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from polyopt.base.locks import cached_property
from polyopt.base.operators import Op
from polyopt.nest.hashing import hashed_once


@dataclass(frozen=True)
class Quotient:
    """`dividend // divisor`, with a divisor above 1."""

    dividend: Affine
    divisor: int

    def __str__(self) -> str:
        bare = self.dividend.name is not None
        return f"{self.dividend if bare else f'({self.dividend})'} // {self.divisor}"


@dataclass(frozen=True)
class Extremum:
    kind: Literal["min", "max"]
    operands: tuple[Affine, ...]

    def __str__(self) -> str:
        return f"{self.kind}({', '.join(map(str, self.operands))})"


@dataclass(frozen=True)
class Choice:
    condition: Condition
    then: Affine
    otherwise: Affine

    def __str__(self) -> str:
        return f"({self.then} if {self.condition} else {self.otherwise})"


Atom = str | Quotient | Extremum | Choice


@hashed_once
@dataclass(frozen=True)
class Affine:
    """A constant plus a sum of atoms with non-zero coefficients. Build it with `affine`."""

    terms: tuple[tuple[Atom, int], ...] = ()
    constant: int = 0

    @property
    def is_constant(self) -> bool:
        return not self.terms

    @property
    def is_linear(self) -> bool:
        return all(isinstance(atom, str) for atom, _ in self.terms)

    @property
    def name(self) -> str | None:
        """The name, if this is nothing but a name."""
        match self:
            case Affine(((str(name), 1),), 0):
                return name
        return None

    def names(self) -> frozenset[str]:
        return self._names

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset().union(*(_atom_names(atom) for atom, _ in self.terms))

    def coefficient(self, name: str) -> int:
        for atom, c in self.terms:
            if atom == name:
                return c
        return 0

    def slope(self, name: str) -> int | None:
        """The change per unit step of the name, or None if that is not constant."""
        nested = (atom for atom, _ in self.terms if not isinstance(atom, str))
        return None if any(name in _atom_names(a) for a in nested) else self.coefficient(name)

    def substitute(self, values: Mapping[str, AffineLike]) -> Affine:
        if self.names().isdisjoint(values):
            return self
        return _weighted([(_substitute_atom(a, values), c) for a, c in self.terms], self.constant)

    def evaluate(self, values: Mapping[str, int]) -> int:
        return sum([_value(atom, values) * c for atom, c in self.terms], self.constant)

    def __add__(self, other: AffineLike) -> Affine:
        if isinstance(other, int):
            return Affine(self.terms, self.constant + other)
        return _weighted(((self, 1), (affine(other), 1)))

    def __sub__(self, other: AffineLike) -> Affine:
        if isinstance(other, int):
            return self + -other
        return _weighted(((self, 1), (affine(other), -1)))

    def __neg__(self) -> Affine:
        return self * -1

    def __mul__(self, factor: int) -> Affine:
        if factor == 1:
            return self
        terms = tuple([(atom, c * factor) for atom, c in self.terms if factor])
        return Affine(terms, self.constant * factor)

    def __floordiv__(self, divisor: int) -> Affine:
        if divisor < 0:
            return -self // -divisor
        if divisor == 1:
            return self
        whole = Affine(tuple((a, c // divisor) for a, c in self.terms if c % divisor == 0))
        rest = self - whole * divisor
        if rest.is_constant:
            return whole + rest.constant // divisor
        return whole + Affine(((Quotient(rest, divisor), 1),))

    def __mod__(self, divisor: int) -> Affine:
        return self - self // divisor * divisor

    def __str__(self) -> str:
        """Python source for the expression."""
        return self._text

    @cached_property
    def _text(self) -> str:
        terms = _with_remainders(self)
        parts = [(c, _scaled(text, abs(c))) for text, c in terms]
        if self.constant or not parts:
            parts.append((self.constant, str(abs(self.constant))))
        if all(c < 0 for c, _ in parts[: len(terms)]):
            parts.sort(key=lambda part: part[0] < 0)
        else:
            parts[: len(terms)] = sorted(parts[: len(terms)], key=lambda part: part[0] < 0)
        (sign, first), *rest = parts
        head = first if sign >= 0 else f"-({first})" if _divides(first) else f"-{first}"
        return head + "".join(f" {'-' if c < 0 else '+'} {text}" for c, text in rest)


AffineLike = Affine | str | int


def affine(value: AffineLike) -> Affine:
    return value if isinstance(value, Affine) else _simple(value)


@lru_cache(maxsize=1024, typed=True)
def _simple(value: str | int) -> Affine:
    return Affine(((value, 1),)) if isinstance(value, str) else Affine((), value)


def total(parts: Iterable[Affine]) -> Affine:
    return _weighted([(part, 1) for part in parts])


def _weighted(parts: Iterable[tuple[Affine, int]], constant: int = 0) -> Affine:
    """The sum of these multiples: its names in order, and then its other atoms by their text."""
    names: dict[Atom, int] = {}
    others: dict[Atom, int] = {}
    for part, factor in parts:
        constant += part.constant * factor
        for atom, c in part.terms:
            group = names if isinstance(atom, str) else others
            group[atom] = group.get(atom, 0) + c * factor
    terms = sorted(names.items())
    if others:
        terms += sorted(others.items(), key=lambda term: str(term[0]))
    return Affine(tuple([term for term in terms if term[1]]), constant)


def minimum(*operands: AffineLike) -> Affine:
    return _extremum("min", operands)


def maximum(*operands: AffineLike) -> Affine:
    return _extremum("max", operands)


def choose(condition: Condition, then: Affine, otherwise: Affine) -> Affine:
    if condition == TRUE or then == otherwise:
        return then
    return otherwise if condition == FALSE else Affine(((Choice(condition, then, otherwise), 1),))


def _extremum(kind: Literal["min", "max"], operands: Iterable[AffineLike]) -> Affine:
    pick = min if kind == "min" else max
    best: dict[tuple[tuple[Atom, int], ...], int] = {}
    pending = [affine(operand) for operand in operands]
    for operand in pending:
        match operand:
            case Affine(((Extremum(inner, nested), 1),), offset) if inner == kind:
                pending.extend(each + offset for each in nested)
            case Affine(terms, constant):
                best[terms] = pick(constant, best.get(terms, constant))
    kept = sorted((Affine(terms, constant) for terms, constant in best.items()), key=str)
    return kept[0] if len(kept) == 1 else Affine(((Extremum(kind, tuple(kept)), 1),))


def _atom_parts(atom: Atom) -> tuple[Affine | Condition, ...]:
    match atom:
        case str():
            return ()
        case Quotient(dividend):
            return (dividend,)
        case Extremum(_, operands):
            return operands
        case Choice(condition, then, otherwise):
            return (condition, then, otherwise)


def _atom_names(atom: Atom) -> frozenset[str]:
    if isinstance(atom, str):
        return frozenset((atom,))
    return frozenset().union(*(part.names() for part in _atom_parts(atom)))


def _value(atom: Atom, values: Mapping[str, int]) -> int:
    match atom:
        case str():
            return values[atom]
        case Quotient(dividend, divisor):
            return dividend.evaluate(values) // divisor
        case Extremum(kind, operands):
            return (min if kind == "min" else max)([each.evaluate(values) for each in operands])
        case Choice(test, then, other):
            return (then if test.holds(values) else other).evaluate(values)


def _substitute_atom(atom: Atom, values: Mapping[str, AffineLike]) -> Affine:
    match atom:
        case str():
            return affine(values.get(atom, atom))
        case Quotient(dividend, divisor):
            return dividend.substitute(values) // divisor
        case Extremum(kind, operands):
            return _extremum(kind, (operand.substitute(values) for operand in operands))
        case Choice(test, then, other):
            return choose(
                test.substitute(values), then.substitute(values), other.substitute(values)
            )


def _with_remainders(value: Affine) -> list[tuple[str, int]]:
    """The terms as text, with `x - d * (x // d)` written back as `x % d`."""
    for atom, c in value.terms:
        if isinstance(atom, Quotient) and c % atom.divisor == 0:
            factor = -c // atom.divisor
            rest = value - atom.dividend % atom.divisor * factor
            if rest.constant == value.constant and len(rest.terms) < len(value.terms) - 1:
                remainder = f"{str(atom).rpartition(' // ')[0]} % {atom.divisor}"
                return [*_with_remainders(rest), (remainder, factor)]
    return [(str(atom), c) for atom, c in value.terms]


def _divides(text: str) -> bool:
    return " // " in text or " % " in text


def _scaled(text: str, factor: int) -> str:
    if factor == 1:
        return text
    return f"{factor} * ({text})" if _divides(text) else f"{factor} * {text}"


@hashed_once
@dataclass(frozen=True)
class Constraint:
    """`value >= 0`, or `value == 0`. Build it with `at_most` or `equal`.

    An `expected` outcome changes no meaning. The optimised variant may assume it, and test at its
    entry that it is right to.
    """

    value: Affine
    is_equality: bool
    expected: bool | None = None

    def names(self) -> frozenset[str]:
        return self.value.names()

    def substitute(self, values: Mapping[str, AffineLike]) -> Condition:
        plain = (equal if self.is_equality else at_most)(0, self.value.substitute(values))
        return expect(plain, self.expected)

    def holds(self, values: Mapping[str, int]) -> bool:
        value = self.value.evaluate(values)
        return value == 0 if self.is_equality else value >= 0

    def __invert__(self) -> Condition:
        return _opposite(self)

    def __str__(self) -> str:
        left = Affine(tuple(term for term in self.value.terms if term[1] > 0))
        right = left - self.value
        if self.is_equality:
            whole = str(self.value)
            return f"{whole} == 0" if " % " in whole or not left.terms else f"{left} == {right}"
        return (
            f"{left} >= {right}" if left.terms else f"{right - right.constant} <= {-right.constant}"
        )


@hashed_once
@dataclass(frozen=True)
class Junction:
    """All of the parts, or any of them. Build it with `all_of` or `any_of`."""

    kind: Literal["and", "or"]
    parts: tuple[Condition, ...]

    def names(self) -> frozenset[str]:
        return frozenset().union(*(part.names() for part in self.parts))

    def substitute(self, values: Mapping[str, AffineLike]) -> Condition:
        return _junction(self.kind, [part.substitute(values) for part in self.parts])

    def holds(self, values: Mapping[str, int]) -> bool:
        return (all if self.kind == "and" else any)(part.holds(values) for part in self.parts)

    def __invert__(self) -> Condition:
        return _junction("or" if self.kind == "and" else "and", [~part for part in self.parts])

    def __str__(self) -> str:
        parts = (f"({p})" if isinstance(p, Junction) else str(p) for p in self.parts)
        return f" {self.kind} ".join(parts) or str(self.kind == "and")


Condition = Constraint | Junction
TRUE: Condition = Junction("and", ())
FALSE: Condition = Junction("or", ())


@lru_cache(maxsize=4096)
def at_most(small: AffineLike, large: AffineLike) -> Condition:
    value = affine(large) - small
    if value.is_constant:
        return TRUE if value.constant >= 0 else FALSE
    return Constraint(value // math.gcd(*[c for _, c in value.terms]), False)


@lru_cache(maxsize=4096)
def equal(left: AffineLike, right: AffineLike) -> Condition:
    value = affine(right) - left
    if value.is_constant:
        return TRUE if value.constant == 0 else FALSE
    return Constraint(value if value.terms[0][1] > 0 else -value, True)


@lru_cache(maxsize=4096)
def _opposite(constraint: Constraint) -> Condition:
    below = at_most(constraint.value, -1)
    plain = any_of(below, at_most(1, constraint.value)) if constraint.is_equality else below
    return plain if constraint.expected is None else expect(plain, not constraint.expected)


def expect(condition: Condition, outcome: bool | None = True) -> Condition:
    """The same condition, each of whose constraints is expected to have this outcome."""
    if outcome is None:
        return condition
    if isinstance(condition, Constraint):
        return Constraint(condition.value, condition.is_equality, outcome)
    return _junction(condition.kind, [expect(part, outcome) for part in condition.parts])


def compared(op: Op, left: Affine, right: Affine) -> Condition:
    if op in (Op.EQ, Op.NE):
        return equal(left, right) if op is Op.EQ else ~equal(left, right)
    small, large = (left, right) if op in (Op.LT, Op.LE) else (right, left)
    return at_most(small + (op in (Op.LT, Op.GT)), large)


def growth(value: Affine | Condition) -> int:
    """At most how many times its largest name any step of computing it is, but for constants."""
    if isinstance(value, Affine):
        parts = ((_atom_parts(atom), abs(c)) for atom, c in value.terms)
        return sum(max(map(growth, inner), default=1) * c for inner, c in parts) or 1
    return max((growth(each.value) for each in constraints(value)), default=1)


def constraints(value: Affine | Condition) -> Iterator[Constraint]:
    """All that it has, however deep."""
    match value:
        case Constraint():
            yield value
            yield from constraints(value.value)
        case Junction(_, parts):
            yield from (each for part in parts for each in constraints(part))
        case Affine(terms):
            inner = (part for atom, _ in terms for part in _atom_parts(atom))
            yield from (each for part in inner for each in constraints(part))


def all_of(*parts: Condition) -> Condition:
    return _junction("and", parts)


def any_of(*parts: Condition) -> Condition:
    return _junction("or", parts)


def _junction(kind: Literal["and", "or"], parts: Iterable[Condition]) -> Condition:
    flat: dict[Condition, None] = {}
    for part in parts:
        if isinstance(part, Junction) and part.kind == kind:
            flat.update(dict.fromkeys(part.parts))
        elif isinstance(part, Junction) and not part.parts:
            return part
        else:
            flat[part] = None
    return next(iter(flat)) if len(flat) == 1 else Junction(kind, tuple(flat))
