"""The trigonometric functions and their inverses."""

from __future__ import annotations

import math
from dataclasses import replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.low.formulas.coefficients import PI
from polyopt.codegen.low.formulas.terms import (
    Pair,
    Sheet,
    Term,
    fma,
    ordered_sum,
    polynomial,
    quotient,
    residual,
    rounded,
)

_PIECE_BITS = 26  # of each piece of a right angle, whose multiples up to the limit are then exact
_LIMITS = {Scalar.F64: 2e8, Scalar.F32: 4e6}


def _reduced(size: Term) -> tuple[Term, Pair, Term]:
    """Bits that end in the nearest number of right angles, the rest, and where that is unsure."""
    sheet = size.sheet
    wide = Sheet(replace(sheet.kind, scalar=Scalar.F64), sheet.has_fma, sheet.code)
    x, is_huge = size.into(wide), size > _LIMITS[sheet.kind.scalar]
    shifted = fma(x, 2 / math.pi, wide.rounder)
    count = shifted - wide.rounder
    first, second, third, last = wide.pieces(-PI / 2, *[_PIECE_BITS] * 3)
    exact = fma(count, second, fma(count, first, x))
    if sheet.is_double:
        high, low = ordered_sum(exact, count * third)
        rest = ordered_sum(high, fma(count, last, low))
        return shifted.bits(), rest, is_huge | (abs(rest[0]) < count * 2.0**-72)
    precise = fma(count, third + last, exact)
    high = precise.into(sheet)
    rest = high, (precise - high.into(wide)).into(sheet)
    return (count.into(sheet) + sheet.rounder).bits(), rest, is_huge


def _sine_and_cosine(angle: Pair) -> tuple[Pair, Pair]:
    """Up to half a right angle. The second parts are up to an eighth of the first."""
    x, extra = angle
    square = x * x
    near, error = ordered_sum(x.like(1), -0.5 * square)
    sine = fma(x * square, polynomial("sin", square), extra * near)
    cosine = fma(square * square, polynomial("cos", square), fma(-x, extra, error))
    return (x, sine), (near, cosine)


def _wave(op: Op, x: Term) -> Term:
    quarters, rest, unusual = _reduced(abs(x))
    sine, cosine = map(rounded, _sine_and_cosine(rest))
    quarters = quarters + 1 if op is Op.COS else quarters
    sign = quarters << 8 * x.sheet.word.size - 2
    value = (quarters & 1).equals(0).choose(sine, cosine)
    value = value.flipped(sign if op is Op.COS else sign ^ x.bits())
    return x.sheet.unless(unusual, value, x.applied(op))


def sin(x: Term) -> Term:
    return _wave(Op.SIN, x)


def cos(x: Term) -> Term:
    return _wave(Op.COS, x)


def tan(x: Term) -> Term:
    quarters, rest, unusual = _reduced(abs(x))
    sine, cosine = _sine_and_cosine(rest)
    is_even = (quarters & 1).equals(0)
    above = ordered_sum(*map(is_even.choose, sine, cosine))
    below = ordered_sum(*map(is_even.choose, cosine, sine))
    sign = (quarters << 8 * x.sheet.word.size - 1) ^ x.bits()
    return x.sheet.unless(unusual, rounded(quotient(above, below)).flipped(sign), x.applied(Op.TAN))


def _turned(eighths: Term, factor: Term, angle: Pair) -> Term:
    """So many eighths of a turn, plus a small angle times a signed power of two."""
    high, low = eighths.sheet.pieces(PI / 4, eighths.sheet.places - 2)
    total, error = ordered_sum(eighths * high, factor * angle[0])
    return total + fma(factor, angle[1], fma(eighths, low, error))


def _bearing(y: Term, x: Term) -> Pair:
    """The angle of a point, and where its coordinates are too extreme for this."""
    sheet, height, width = x.sheet, abs(y), abs(x)
    is_steep = height > width
    short, long = is_steep.choose(width, height), is_steep.choose(height, width)
    unusual = (long > sheet.large) | ((short < sheet.small) & (short > 0))
    long = long.at_least(sheet.small)
    is_diagonal = short + short > long
    above = is_diagonal.choose(short - long, short)
    slope, extra = quotient(above, ordered_sum(long, is_diagonal.choose(short, 0)))
    square = slope * slope
    tail = fma(square, fma(slope, polynomial("atan", square), -extra), extra)
    eighths, factor = is_diagonal.choose(1, is_steep.choose(2, 0)), is_steep.choose(-1, 1)
    is_behind = x.bits() >= sheet.sign
    eighths, factor = is_behind.choose(4 - eighths, eighths), factor.flipped(x.bits())
    return _turned(eighths, factor, (slope, tail)).signed_as(y), unusual


def atan(x: Term) -> Term:
    limit = x.sheet.large
    value, _ = _bearing(x.at_most(limit).at_least(-limit), x.sheet.variable(1))
    return (abs(x) < x.sheet.small).choose(x, value)


def atan2(y: Term, x: Term) -> Term:
    value, unusual = _bearing(y, x)
    return x.sheet.unless(unusual, value, y.applied(Op.ATAN2, x))


def _arc(x: Term) -> tuple[Term, Pair]:
    """Whether the size is over a half. If so the angle is half its arccosine, else its arcsine."""
    size = abs(x)
    is_far = size > 0.5
    square = is_far.choose(fma(size, -0.5, 0.5), size * size)
    root = square.root()
    extra = residual(square, root, root) / (root + root).at_least(x.sheet.small)
    sine = is_far.choose(root, size)
    return is_far, (sine, fma(sine * square, polynomial("asin", square), is_far.choose(extra, 0)))


def asin(x: Term) -> Term:
    is_far, angle = _arc(x)
    return _turned(is_far.choose(2, 0), is_far.choose(-2, 1), angle).signed_as(x)


def acos(x: Term) -> Term:
    is_far, angle = _arc(x)
    eighths = is_far.choose((x < 0).choose(4, 0), 2)
    return _turned(eighths, is_far.choose(2, -1).flipped(x.bits()), angle)
