"""Counting a statement's operations, as a formula in the sizes or as a number."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sympy

from polyopt.base.scalars import Scalar
from polyopt.nest.affine import (
    TRUE,
    Affine,
    Atom,
    Choice,
    Extremum,
    Quotient,
    all_of,
    at_most,
    equal,
)
from polyopt.nest.ir import Access, Assign, Block, Const, Holds, If, Loop, Role, Variable
from polyopt.nest.points import Points, where
from polyopt.nest.scanning import scan_set

_ONE = Assign(Access(Variable("count", Scalar.I64, Role.SCRATCH)), Const(1, Scalar.I64))
# Formulas hold for sizes at least this large, which leaves out the special cases of tiny ones.
_LARGE = 16
_TYPICAL = 1000


@dataclass(frozen=True)
class Count:
    """A polynomial in the sizes. If it is not exact, it is right in its leading terms at best."""

    formula: sympy.Expr
    exact: bool

    def __str__(self) -> str:
        text = str(sympy.factor(self.formula)).replace("*", " * ").replace(" *  * ", "**")
        text = text.replace("/", " / ")
        return text if self.exact else f"about {text}"

    def __add__(self, other: Count) -> Count:
        return Count(sympy.expand(self.formula + other.formula), self.exact and other.exact)

    def at(self, sizes: Mapping[str, int]) -> int:
        value = self.formula.subs({sympy.Symbol(name): size for name, size in sizes.items()})
        return max(int(value), 0)


def count(
    points: Points, variables: Sequence[str], sizes: Mapping[str, int] | None = None
) -> Count:
    """The number of points as the variables range. Sizes that are not given stay symbolic."""
    sizes = sizes or {}
    free = set(points.names()) - set(variables)
    given = where(all_of(*(equal(n, sizes[n]) if n in sizes else at_most(_LARGE, n) for n in free)))
    summer = _Summer({name: sizes.get(name, _TYPICAL) for name in free})
    parts = (scan_set(variables, part, given, (_ONE,)) for part in points.pieces())
    formula = sympy.expand(sum(map(summer.block, parts), sympy.Integer(0)))
    return Count(formula, summer.exact)


@dataclass
class _Summer:
    """Sums over loops. A choice between bounds is made at typical values, which is inexact."""

    typical: dict[str, int]
    exact: bool = True

    def block(self, block: Block) -> sympy.Expr:
        total = sympy.Integer(0)
        for node in block:
            match node:
                case Loop():
                    total += self.loop(node)
                case If(Holds(condition), then, otherwise):
                    self.exact = False
                    holds = condition.substitute(self.typical) == TRUE
                    total += self.block(then if holds or not otherwise else otherwise)
                case _:
                    total += 1
        return total

    def loop(self, loop: Loop) -> sympy.Expr:
        self.exact &= loop.step == 1
        start, stop = self.value(loop.start), self.value(loop.stop)
        self.typical[loop.variable] = (loop.start + loop.stop).evaluate(self.typical) // 2
        counter = sympy.Symbol(loop.variable)
        terms = sympy.Poly(self.block(loop.body), counter).terms()
        # Faulhaber's formula, by Bernoulli polynomials.
        sums = (
            c * (sympy.bernoulli(p + 1, stop) - sympy.bernoulli(p + 1, start)) / (p + 1)
            for (p,), c in terms
        )
        return sympy.expand(sum(sums) / loop.step)

    def value(self, value: Affine) -> sympy.Expr:
        return sum((c * self.atom(atom) for atom, c in value.terms), sympy.Integer(value.constant))

    def atom(self, atom: Atom) -> sympy.Expr:
        if isinstance(atom, str):
            return sympy.Symbol(atom)
        self.exact = False
        match atom:
            case Quotient(dividend, divisor):
                return (self.value(dividend) - sympy.Rational(divisor - 1, 2)) / divisor
            case Extremum(kind, operands):
                pick = min if kind == "min" else max
                return self.value(pick(operands, key=lambda each: each.evaluate(self.typical)))
            case Choice(condition, then, otherwise):
                return self.value(then if condition.substitute(self.typical) == TRUE else otherwise)
