"""Powers and `hypot`. A chain of products keeps its errors, which would grow with the exponent."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack

from polyopt.base.operators import Op
from polyopt.codegen import low
from polyopt.codegen.low.formulas.exponentials import careful_exp
from polyopt.codegen.low.formulas.logarithms import careful_log
from polyopt.codegen.low.formulas.terms import (
    Pair,
    Term,
    exact_product,
    fma,
    quotient,
    rounded,
    times,
)

LARGEST_CONSTANT = 64
_VARIABLE_BITS = 5  # for longer exponents, a logarithm and an exponential are quicker


def power(x: Term, y: Term) -> Term:
    sheet, size = x.sheet, abs(x)
    value = careful_exp(*times(careful_log(size), y))
    shifted = y + sheet.rounder
    is_odd = shifted.bits() << 8 * sheet.word.size - 1
    is_whole = (shifted - sheet.rounder).equals(y)
    is_zero = x.equals(0)
    value = (is_zero & (y > 0)).choose(0, value)
    value = is_whole.choose(value.flipped(is_odd & x.bits()), value)
    is_normal = (size >= 2.0 ** (1 - sheet.bias)) & (size < math.inf)
    is_real = (is_normal & (is_whole | (x > 0))) | (is_zero & (y >= 0))
    return sheet.unless(~(is_real & (abs(y) < sheet.rounder / 4)), value, x.applied(Op.POW, y))


def constant_power(x: Term, exponent: float) -> Term:
    """The exponent is a multiple of a half."""
    whole, has_half = int(abs(exponent)), not exponent.is_integer()
    if has_half:
        x = x.equals(-math.inf).choose(math.inf, x + 0)  # a root would keep these signs
    if exponent in _PLAIN:
        return _PLAIN[exponent](x)
    product: Pair | None = None
    for digit in f"{whole:b}"[1:]:
        product = times(product, product) if product else exact_product(x, x)
        if digit == "1":
            product = times(product, x)
    if has_half:
        product = times(product, x.root()) if product else exact_product(x, x.root())
    assert product
    if exponent < 0:
        value, unusual = rounded(quotient(x.like(1), product)), _is_extreme(product[0])
    else:
        value, unusual = _with_sign(product), _is_extreme(product[0]) & x.differs(0)
    return x.sheet.unless(unusual, value, x.applied(Op.POW, exponent))


def _square(x: Term) -> Term:
    return x * x


# These stay within the bound as they are, and overflow only if the result does.
_PLAIN: dict[float, Callable[[Term], Term]] = {
    -1: lambda x: 1 / x,
    -0.5: lambda x: 1 / x.root(),
    0.5: Term.root,
    1: lambda x: x,
    1.5: lambda x: x * x.root(),
    2: _square,
    3: lambda x: x * x * x,
    4: lambda x: _square(x * x),
}


def whole_power(x: Term, y: Term) -> Term:
    """Up to a cube, plain products will do."""
    result = x.sheet.variable((y > 1).choose(x * x, (y > 0).choose(x, 1)) * (y > 2).choose(x, 1))
    with x.sheet.if_any(is_other := (y > 3) | (y < 0)):
        result.set(is_other.choose(_by_squaring(x, y), result))
    return result


def _by_squaring(x: Term, y: Term) -> Term:
    """Takes the exponent's bits from the lowest, until no lane has any left."""
    sheet, size = x.sheet, abs(y)
    is_long = size >= 1 << _VARIABLE_BITS
    size = is_long.choose(0, size)
    digits = (size + sheet.rounder).bits()
    product = sheet.variable((digits & 1).differs(0).choose(x, 1)), sheet.variable(0)
    with ExitStack() as nested:
        square: Pair | None = None
        for place in range(1, _VARIABLE_BITS):
            nested.enter_context(sheet.if_any(size >= 1 << place))
            square = times(square, square) if square else exact_product(x, x)
            with sheet.if_any(is_set := (digits & 1 << place).differs(0)):
                _update(product, is_set, times(product, square))
    unusual = is_long | (_is_extreme(product[0]) & (x.differs(0) | (y < 0)))
    with sheet.if_any(is_negative := y < 0):
        _update(product, is_negative, quotient(x.like(1), product))
    general = low.Apply(Op.POW, (x.expr, y.expr), expansion=low.Expansion())
    return sheet.unless(unusual, _with_sign(product), general)


def _update(pair: Pair, mask: Term, values: Pair) -> None:
    for part, value in zip(pair, values, strict=True):
        part.set(mask.choose(value, part))


def _with_sign(product: Pair) -> Term:
    """Even of a zero."""
    return rounded(product).signed_as(product[0])


def _is_extreme(value: Term) -> Term:
    size = abs(value)
    return (size < value.sheet.small) | (size > value.sheet.large)


def hypot(a: Term, b: Term) -> Term:
    square = fma(a, a, b * b)
    is_lost = (square < a.sheet.small) & (a.differs(0) | b.differs(0))
    return a.sheet.unless(is_lost | ~(square < math.inf), square.root(), a.applied(Op.HYPOT, b))
