"""Floor division of int64 by way of floats, since no processor divides vectors of integers."""

from __future__ import annotations

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.low.formulas.terms import Term, fma

_LIMIT = 1 << 50  # below which every step is exact


def divide(op: Op, a: Term, b: Term) -> Term:
    rounder = a.sheet.rounder
    offset = a.sheet.variable(rounder).bits()
    words = [each.bits() for each in (a, b)]
    dividend, divisor = ((each + offset).real() - rounder for each in words)
    nearest = (dividend / divisor + rounder) - rounder
    rest = fma(-nearest, divisor, dividend)
    is_over = rest * divisor < 0
    if op is Op.MOD:
        value = is_over.choose(rest + divisor, rest)
    else:
        value = is_over.choose(nearest - 1, nearest)
    whole = (divisor.equals(0).choose(0, value) + rounder).bits() - offset
    unusual = ((words[0] + _LIMIT) | (words[1] + _LIMIT)) >= 2 * _LIMIT
    return a.sheet.unless(unusual, whole.view(Scalar.I64), a.applied(op, b))
