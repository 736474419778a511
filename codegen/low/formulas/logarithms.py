"""The logarithms, and the logarithms of sums of exponentials.

An argument is a power of two times `1 + f`, whose logarithm is `2 atanh(s)` for `s = f / (2 + f)`.
Only the last rounding counts for much, so whole results are exact, and the logarithms of whole
numbers are nearly always the C library's.
"""

from __future__ import annotations

import math
import struct
from fractions import Fraction

from polyopt.codegen.low.formulas.coefficients import LN2, LN10
from polyopt.codegen.low.formulas.exponentials import EXPONENT_BITS, exp, exp2
from polyopt.codegen.low.formulas.terms import (
    Pair,
    Term,
    exact_sum,
    fma,
    ordered_sum,
    polynomial,
    quotient,
    rounded,
    times,
)


def _split(x: Term) -> tuple[Term, Term, Term]:
    """Of a positive normal float: the exponent, `f`, and the exponent's biased bits."""
    sheet = x.sheet
    packed = struct.pack("<d" if sheet.is_double else "<f", math.sqrt(0.5))
    least = int.from_bytes(packed, "little")
    moved = x.bits() + ((sheet.bias << sheet.places) - least)
    biased = moved >> sheet.places
    exponent = (biased | sheet.bias + sheet.places << sheet.places).real()
    mantissa = ((moved & (1 << sheet.places) - 1) + least).real()
    return exponent - (2.0**sheet.places + sheet.bias), mantissa - 1, biased


def _near_one(f: Term, series: str = "log") -> Pair:
    """`log(1 + f)`. As `2s = f - sf`, the rounding of `s` reaches only terms of the third order."""
    s = f / (2 + f)
    square, half = s * s, 0.5 * f * f
    high, low = ordered_sum(f, -half)
    return high, fma(s, fma(square, polynomial(series, square), half), low)


def _joined(exponent: Term, natural: Pair, base: Fraction = Fraction(1)) -> Pair:
    """The logarithm of the whole argument, to the base whose own logarithm is given."""
    sheet = exponent.sheet
    if base != 1:
        high, low = sheet.pieces(1 / base, sheet.places + 1)
        natural = times(natural, (exponent.like(high), exponent.like(low)))
    if base == LN2:
        total, error = ordered_sum(exponent, natural[0])
        return total, error + natural[1]
    high, low = sheet.pieces(LN2 / base, sheet.places + 1 - EXPONENT_BITS)
    total, error = ordered_sum(exponent * high, natural[0])
    return total, fma(exponent, low, error) + natural[1]


def _with_edges(argument: Term, value: Term) -> Term:
    edge = argument.equals(0).choose(-math.inf, math.nan)
    return (argument > 0).choose((argument < math.inf).choose(value, argument), edge)


def log(x: Term, base: Fraction = Fraction(1)) -> Term:
    sheet = x.sheet
    is_subnormal = x < 2.0 ** (1 - sheet.bias)
    exponent, f, _ = _split(is_subnormal.choose(x * 2.0**sheet.places, x))
    exponent = is_subnormal.choose(exponent - sheet.places, exponent)
    return _with_edges(x, rounded(_joined(exponent, _near_one(f), base)))


def log2(x: Term) -> Term:
    return log(x, LN2)


def log10(x: Term) -> Term:
    return log(x, LN10)


def log1p(x: Term) -> Term:
    whole = 1 + x
    exponent, f, biased = _split(whole)
    scale = 0.5 * ((2 * x.sheet.bias + 1 - biased) << x.sheet.places).real()
    f = fma(x - (whole - 1), scale, f)
    return _with_edges(whole, rounded(_joined(exponent, _near_one(f))).signed_as(x))


def careful_log(x: Term) -> Pair:
    """Of a positive normal float, with 12 more bits, which a power's exponent may magnify."""
    exponent, f, _ = _split(x)
    s = quotient(f, ordered_sum(x.like(2), f))
    square = times(s, s)
    high, low = x.sheet.pieces(Fraction(2, 3), x.sheet.places + 1)
    series = ordered_sum(x.like(high), fma(square[0], polynomial("long log", square[0]), low))
    rest = times(times(square, s), series)
    total, error = ordered_sum(2 * s[0], rest[0])
    return ordered_sum(*_joined(exponent, (total, fma(s[1], 2, error + rest[1]))))


def logaddexp(a: Term, b: Term, base: Fraction = Fraction(1)) -> Term:
    is_first = a > b
    larger = is_first.choose(a, b)
    gap, error = exact_sum(is_first.choose(b, a), -larger)
    is_tie = a.equals(b)  # perhaps of infinities
    ratio = (exp if base == 1 else exp2)(is_tie.choose(0, gap), is_tie.choose(0, error))
    is_halved = ratio > 0.5
    f = is_halved.choose(fma(ratio, 0.5, -0.5), ratio)
    return larger + rounded(_joined(is_halved.choose(1, 0), _near_one(f, "wide log"), base))


def logaddexp2(a: Term, b: Term) -> Term:
    return logaddexp(a, b, LN2)
