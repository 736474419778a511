"""What formulas are written in: Python's operators on lanes, and sums that keep their errors.

A *pair* is two floats that stand for their exact sum, the second much the smaller. Nothing here
needs a fused multiply-add, which only makes it shorter.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from fractions import Fraction

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.low.formulas.coefficients import POLYNOMIALS


class Sheet:
    """The working of one formula, in floats of one type."""

    def __init__(self, kind: low.Type, has_fma: bool, code: build.Code) -> None:
        self.kind, self.has_fma, self.code = kind, has_fma, code
        self.is_double = kind.scalar is Scalar.F64
        self.word = Scalar.U64 if self.is_double else Scalar.U32
        self.places, self.bias = (52, 1023) if self.is_double else (23, 127)
        self.sign = 1 << 8 * kind.scalar.size - 1
        # Adding this leaves the nearest whole number in the low bits.
        self.rounder = 1.5 * 2.0**self.places
        # Between these, a product's error is a normal float, and so is its reciprocal's.
        self.large = 2.0 ** (self.bias - self.places - 4)
        self.small = 1 / self.large

    def term(self, expr: low.Expr) -> Term:
        return Term(self, self.code.keep(expr))

    def number(self, value: Term | float) -> Term:
        return value if isinstance(value, Term) else Term(self, low.Const(float(value), self.kind))

    def variable(self, initial: Term | float) -> Term:
        return Term(self, self.code.copy(self.number(initial).expr))

    def pieces(self, value: Fraction, *digits: int) -> list[float]:
        """Floats of so many bits each, and a last one with all, whose sum is nearly the value."""
        found = []
        for count in (*digits, self.places + 1):
            unit = Fraction(2) ** (math.frexp(value)[1] - count)
            piece = round(value / unit) * unit
            found.append(float(piece))
            value -= piece
        return found

    def if_any(self, mask: Term, seldom: bool = False) -> AbstractContextManager[None]:
        return self.code.inside(functools.partial(low.If, build.any_lane(mask.expr), seldom=seldom))

    def unless(self, unusual: Term, usual: Term, general: low.Expr) -> Term:
        """The usual value, but in rare lanes that of the slow and general way."""
        result = self.variable(usual)
        with self.if_any(unusual, seldom=True):
            result.set(unusual.choose(self.term(general), usual))
        return result


def _binary(op: Op, swapped: bool = False) -> Callable[[Term, Term | float], Term]:
    def method(self: Term, other: Term | float) -> Term:
        operands = self.expr, self.like(other).expr
        return self.sheet.term(low.Apply(op, operands[::-1] if swapped else operands))

    return method


class Term:
    def __init__(self, sheet: Sheet, expr: low.Expr) -> None:
        self.sheet, self.expr = sheet, expr

    __add__ = __radd__ = _binary(Op.ADD)
    __mul__ = __rmul__ = _binary(Op.MUL)
    __sub__, __rsub__ = _binary(Op.SUB), _binary(Op.SUB, swapped=True)
    __truediv__, __rtruediv__ = _binary(Op.DIV), _binary(Op.DIV, swapped=True)
    __lshift__, __rshift__ = _binary(Op.SHL), _binary(Op.SHR)
    __and__, __or__, __xor__ = _binary(Op.AND), _binary(Op.OR), _binary(Op.XOR)
    __lt__, __gt__, __ge__ = _binary(Op.LT), _binary(Op.GT), _binary(Op.GE)
    equals, differs = _binary(Op.EQ), _binary(Op.NE)
    at_most, at_least = _binary(Op.MIN), _binary(Op.MAX)  # a NaN stays

    def __neg__(self) -> Term:
        return self.sheet.term(self.applied(Op.NEG))

    def __abs__(self) -> Term:
        return self.sheet.term(self.applied(Op.ABS))

    def __invert__(self) -> Term:
        return self.sheet.term(self.applied(Op.NOT))

    def root(self) -> Term:
        return self.sheet.term(self.applied(Op.SQRT))

    def applied(self, op: Op, *others: Term | float) -> low.Apply:
        """The printer's own operator, which for a function calls the C library lane by lane."""
        return low.Apply(op, (self.expr, *(self.like(each).expr for each in others)))

    def like(self, other: Term | float) -> Term:
        return other if isinstance(other, Term) else Term(self.sheet, build.like(self.expr, other))

    def set(self, value: Term) -> None:
        assert isinstance(self.expr, low.Var)
        self.sheet.code.add(low.Set(self.expr, value.expr))

    def choose(self, then: Term | float, otherwise: Term | float) -> Term:
        a, b = (self.sheet.number(each).expr for each in (then, otherwise))
        return self.sheet.term(low.Select(self.expr, a, b))

    def view(self, scalar: Scalar) -> Term:
        return self.sheet.term(low.Reinterpret(self.expr, low.Type(scalar, self.sheet.kind.lanes)))

    def bits(self) -> Term:
        return self.view(self.sheet.word)

    def real(self) -> Term:
        return self.view(self.sheet.kind.scalar)

    def into(self, sheet: Sheet) -> Term:
        return sheet.term(build.cast(self.expr, sheet.kind.scalar))

    def flipped(self, sign: Term) -> Term:
        """Negated where the top bit of these bits is set."""
        return (self.bits() ^ (sign & self.sheet.sign)).real()

    def signed_as(self, other: Term) -> Term:
        return abs(self).flipped(other.bits())


Pair = tuple[Term, Term]


def fma(a: Term, b: Term | float, c: Term | float) -> Term:
    """`a * b + c`, which rounds once or twice."""
    product = low.Apply(Op.MUL, (a.expr, a.like(b).expr), fused=True)
    return a.sheet.term(low.Apply(Op.ADD, (a.like(c).expr, product), fused=True))


def polynomial(name: str, x: Term) -> Term:
    """Horner's rule on two terms at a time, which halves its latency."""
    first, *rest = POLYNOMIALS[name][x.sheet.is_double]
    square = x * x
    twos: list[Sequence[float]] = [rest[at : at + 2] for at in range(0, len(rest), 2)]
    total, *lower = (fma(x, c[1], c[0]) if c[1:] else x.like(c[0]) for c in reversed(twos))
    for each in lower:
        total = fma(total, square, each)
    return fma(total, x, first)


def ordered_sum(larger: Term, smaller: Term) -> Pair:
    """The first may also be zero."""
    total = larger + smaller
    return total, (larger - total) + smaller


def exact_sum(a: Term, b: Term) -> Pair:
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def exact_product(a: Term, b: Term) -> Pair:
    product = a * b
    if a.sheet.has_fma:
        return product, fma(a, b, -product)
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    error = fma(a_low, b_high, fma(a_high, b_low, fma(a_high, b_high, -product)))
    return product, fma(a_low, b_low, error)


def _halves(x: Term) -> Pair:
    sheet = x.sheet
    high = (x.bits() & 2 * sheet.sign - (1 << sheet.places // 2 + 1)).real()
    return high, x - high


def residual(target: Term, a: Term, b: Term) -> Term:
    """`target - a * b`, where the two nearly cancel."""
    if a.sheet.has_fma:
        return fma(-a, b, target)
    product, error = exact_product(a, b)
    return (target - product) - error


def times(a: Pair, b: Pair | Term) -> Pair:
    if isinstance(b, Term):
        product, error = exact_product(a[0], b)
        return product, fma(a[1], b, error)
    product, error = times(a, b[0])
    return product, fma(a[0], b[1], error)


def quotient(dividend: Pair | Term, divisor: Pair) -> Pair:
    high = dividend if isinstance(dividend, Term) else dividend[0]
    inverse = 1 / divisor[0]
    first = high * inverse
    rest = fma(-first, divisor[1], residual(high, first, divisor[0]))
    return first, (rest if isinstance(dividend, Term) else rest + dividend[1]) * inverse


def rounded(pair: Pair) -> Term:
    return pair[0] + pair[1]
