"""The exponentials, and the hyperbolic and error functions that are made of them.

Each takes out a whole number of doublings, which leaves an argument within half of one of zero.
"""

from __future__ import annotations

import math

from polyopt.base.operators import Op
from polyopt.codegen.low.formulas.coefficients import LN2
from polyopt.codegen.low.formulas.terms import (
    Pair,
    Sheet,
    Term,
    exact_sum,
    fma,
    ordered_sum,
    polynomial,
    quotient,
    rounded,
)

EXPONENT_BITS = 12  # a constant this much shorter than a float has exact multiples by exponents


def _doublings(x: Term, per_unit: float) -> Pair:
    """The nearest whole number, and bits that end in that number plus twice the bias."""
    rounder = x.sheet.rounder + 2 * x.sheet.bias
    shifted = fma(x, per_unit, rounder)
    return shifted - rounder, shifted.bits()


def _doubled(value: Term, doublings: Term) -> Term:
    """By two factors, so that it overflows and underflows as the true value does."""
    half, places = doublings >> 1, value.sheet.places
    return value * (half << places).real() * ((doublings - half) << places).real()


def _reduced(x: Term, extra: Term | None) -> tuple[Term, Term, Term]:
    """The doublings, and what is left as an exact part and a small one."""
    high, low = x.sheet.pieces(LN2, x.sheet.places + 1 - EXPONENT_BITS)
    count, doublings = _doublings(x, 1 / math.log(2))
    return doublings, fma(count, -high, x), fma(count, -low, extra) if extra else count * -low


def _in_range(x: Term, unit: float) -> tuple[Term, Term]:
    """Where the result is zero, and the argument without those, which would be slow to compute."""
    sheet = x.sheet
    vanishes = x < -(sheet.bias + sheet.places + 1) * unit
    return vanishes, vanishes.choose(0, x).at_most((sheet.bias + 2) * unit)


def exp(x: Term, extra: Term | None = None) -> Term:
    """Of `x + extra`, as a pair."""
    vanishes, x = _in_range(x, math.log(2))
    return vanishes.choose(0, _doubled(*_moderate_exp(x, extra)))


def _moderate_exp(x: Term, extra: Term | None = None) -> Pair:
    doublings, high, low = _reduced(x, extra)
    rest = high + low
    return 1 + (high + fma(rest * rest, polynomial("exp", rest), low)), doublings


def exp2(x: Term, extra: Term | None = None) -> Term:
    vanishes, x = _in_range(x, 1)
    count, doublings = _doublings(x, 1)
    rest = x - count + extra if extra else x - count
    return vanishes.choose(0, _doubled(fma(rest, polynomial("exp2", rest), 1), doublings))


def _excess(x: Term, extra: Term | None = None) -> tuple[Term, Term, Term]:
    """The doublings, and by how much the exponential of the rest exceeds 1, in two parts."""
    doublings, high, low = _reduced(x, extra)
    rest, error = ordered_sum(high, low)
    return doublings, rest, fma(rest * rest, polynomial("exp", rest), fma(error, rest, error))


def careful_exp(x: Term, extra: Term) -> Term:
    """Only its last rounding counts, so a result that is a float comes out exactly."""
    vanishes, limited = _in_range(x, math.log(2))
    doublings, rest, tail = _excess(limited, limited.equals(x).choose(extra, 0))
    high, low = ordered_sum(x.like(1), rest)
    return vanishes.choose(0, _doubled(high + (low + tail), doublings))


def _expm1(x: Term) -> Pair:
    doublings, rest, tail = _excess(x)
    scale = ((doublings - x.sheet.bias) << x.sheet.places).real()
    high, low = ordered_sum(scale - 1, scale * rest)
    return ordered_sum(high, fma(scale, tail, low))


def _saturation(sheet: Sheet) -> float:
    """Beyond this, 1 is lost beside the exponential."""
    return (sheet.places + 4) * math.log(2)


def _unless_huge(op: Op, x: Term, size: Term, usual: Term) -> Term:
    return x.sheet.unless(size > math.log(x.sheet.large), usual, x.applied(op))


def expm1(x: Term) -> Term:
    value, _ = _expm1(x.at_least(-_saturation(x.sheet)))
    return _unless_huge(Op.EXPM1, x, x, value.signed_as(x))


def _share(excess: Pair, offset: float) -> Pair:
    """`excess / (excess + offset)`."""
    high, low = exact_sum(excess[0], excess[0].like(offset))
    return quotient(excess, (high, low + excess[1]))


def tanh(x: Term) -> Term:
    excess = _expm1((2 * abs(x)).at_most(_saturation(x.sheet)))
    return rounded(_share(excess, 2)).signed_as(x)


def sinh(x: Term) -> Term:
    excess = _expm1(size := abs(x))
    share = _share(excess, 1)
    high, low = ordered_sum(excess[0], share[0])
    value = 0.5 * (high + (low + excess[1] + share[1]))
    return _unless_huge(Op.SINH, x, size, value.signed_as(x))


def cosh(x: Term) -> Term:
    growth = _doubled(*_moderate_exp(size := abs(x)))
    return _unless_huge(Op.COSH, x, size, fma(growth, 0.5, 0.5 / growth))


def erf(x: Term) -> Term:
    """From 1 on, by the logarithm of what it lacks of 1."""
    size = abs(x).at_most(6 if x.sheet.is_double else 4)
    near = fma(size, polynomial("erf", size * size), size)
    far = 1 - _doubled(*_moderate_exp(polynomial("log erfc", size - 1)))
    return (size > 1).choose(far, near).signed_as(x)
