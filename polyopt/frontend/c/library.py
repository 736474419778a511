"""The functions of math.h and stdlib.h, and those that polyhedral tools take for granted."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from polyopt.base.errors import Span, SpecError
from polyopt.base.operators import LIBRARY_CALLS, Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.c.arithmetic import binary, select, unary
from polyopt.frontend.c.facts import Facts
from polyopt.frontend.c.polynomials import Polynomial
from polyopt.frontend.c.values import Value, common, constant, convert, formed, settled
from polyopt.nest.ir import Apply, Const

_SAME_NAME = (Op.REM, Op.FMIN, Op.FMAX, Op.COPYSIGN, Op.FLOOR, Op.CEIL, Op.TRUNC, Op.RINT, Op.SQRT)
_DOUBLE: dict[str, Op | None] = {op.value: op for op in (*_SAME_NAME, *LIBRARY_CALLS)}
_DOUBLE |= {"fabs": Op.ABS, "pow": Op.POW, "nearbyint": Op.RINT, "round": None}
_TO_LONG = {
    f"{prefix}{name}{suffix}": name + suffix
    for prefix in ("l", "ll")
    for name in ("round", "rint")
    for suffix in ("", "f")
}
_FLOATING = {
    name + suffix: (op, scalar)
    for name, op in _DOUBLE.items()
    for suffix, scalar in (("", Scalar.F64), ("f", Scalar.F32))
}
_BINARY = (Op.REM, Op.FMIN, Op.FMAX, Op.COPYSIGN, Op.POW, Op.ATAN2, Op.HYPOT)
_ABSOLUTE = {"abs": Scalar.I32, "labs": Scalar.I64, "llabs": Scalar.I64, "imaxabs": Scalar.I64}
_CLASSES = ("isnan", "isinf", "isfinite", "isnormal", "signbit")
_ORDERS = {"isless": "<", "islessequal": "<=", "isgreater": ">", "isgreaterequal": ">="}
_PAIRS = ("min", "max", "floord", "ceild", "fdim", "fdimf", *_ORDERS)
_EXPECTS = {"__builtin_expect": 2, "__builtin_expect_with_probability": 3}

NAMES = frozenset({*_FLOATING, *_TO_LONG, *_ABSOLUTE, *_CLASSES, *_PAIRS, *_EXPECTS})
GENERIC = frozenset({*_DOUBLE, "fdim", "abs", "min", "max"})


def overloaded(name: str, arguments: Sequence[Value], facts: Facts, span: Span) -> Value:
    """The version that C++ or tgmath.h picks for these arguments."""
    kinds = {each.type for each in arguments}
    if name in ("min", "max") and len(arguments) == 2:  # a tie or a NaN gives the first
        return _extreme("<" if name == "min" else ">", arguments[1], arguments[0], facts, span)
    if name == "abs":
        name = (
            "fabs" if kinds & {Scalar.F32, Scalar.F64} else "labs" if Scalar.I64 in kinds else name
        )
    is_single = kinds == {Scalar.F32} and f"{name}f" in NAMES
    return call(name + "f" * is_single, arguments, facts, span)


def call(name: str, arguments: Sequence[Value], facts: Facts, span: Span) -> Value:
    op, scalar = _FLOATING.get(name, (None, Scalar.F64))
    wanted = 2 if op in _BINARY or name in _PAIRS else _EXPECTS.get(name, 1)
    require_count(name, wanted, len(arguments), span)
    first, last = arguments[0], arguments[-1]
    if name in _FLOATING:
        return _floating(op, [convert(each, scalar, facts) for each in arguments])
    if name in _TO_LONG:
        return convert(call(_TO_LONG[name], arguments, facts, span), Scalar.I64, facts)
    if name in _ORDERS:
        return binary(_ORDERS[name], first, last, facts, span)
    if name in ("fdim", "fdimf"):
        scalar = Scalar.F64 if name == "fdim" else Scalar.F32
        first, last = (convert(each, scalar, facts) for each in arguments)
        is_none, excess = (binary(sign, first, last, facts, span) for sign in ("<=", "-"))
        return select(is_none.expr, constant(0, scalar), excess, facts)
    if name in _ABSOLUTE:
        value = settled(convert(first, _ABSOLUTE[name], facts), facts)
        if value.affine is None:
            return Value(Apply(Op.ABS, (value.expr,)))
        return _extreme(">", value, unary("-", value, facts, span), facts, span)
    if name in ("min", "max"):
        return _extreme("<" if name == "min" else ">", first, last, facts, span)
    if name in ("floord", "ceild"):
        return _rounded_quotient(name, first, last, facts, span)
    if name in _EXPECTS:
        return first if first.type is Scalar.BOOL else convert(first, Scalar.I64, facts)
    value = convert(first, common(first.type, Scalar.F32), facts)
    if name == "isnan":
        return Value(Apply(Op.NE, (value.expr, value.expr)))
    if name == "signbit":
        sign = Apply(Op.COPYSIGN, (Const(1.0, value.type), value.expr))
        return Value(Apply(Op.LT, (sign, Const(0.0, value.type))))
    size = Apply(Op.ABS, (value.expr,))
    test = Apply(Op.EQ if name == "isinf" else Op.LT, (size, Const(math.inf, value.type)))
    if name == "isnormal":
        least = Const(float(np.finfo(value.type.value).tiny), value.type)
        test = Apply(Op.AND, (test, Apply(Op.GE, (size, least))))
    return Value(test)


def require_count(name: str, wanted: int, given: int, span: Span) -> None:
    if given != wanted:
        message = f"`{name}` takes {wanted} argument{'s' * (wanted != 1)}, not {given}"
        raise SpecError(message, span, "Give one for each parameter.")


def _floating(op: Op | None, arguments: Sequence[Value]) -> Value:
    value, scalar = arguments[0], arguments[0].type
    if op is None:
        # Halves round away from zero. Adding a whole half would round up the number below it too.
        kind = np.dtype(scalar.value).type
        half = Const(float(np.nextafter(kind(0.5), kind(0))), scalar)
        nudged = Apply(Op.ADD, (value.expr, Apply(Op.COPYSIGN, (half, value.expr))))
        return Value(Apply(Op.TRUNC, (nudged,)))
    if op in (Op.FLOOR, Op.CEIL) and isinstance(value.expr, Const):
        return constant(float(getattr(np, op.value)(value.expr.value)), scalar)
    expr = Apply(op, tuple(each.expr for each in arguments))
    if op in (Op.FLOOR, Op.CEIL) and value.form and (whole := value.form.affine):
        sign = 1 if op is Op.FLOOR else -1
        return Value(expr, Polynomial.of(whole * sign // value.divisor * sign))
    return Value(expr)


def _extreme(sign: str, left: Value, right: Value, facts: Facts, span: Span) -> Value:
    return select(binary(sign, left, right, facts, span).expr, left, right, facts)


def _rounded_quotient(name: str, top: Value, bottom: Value, facts: Facts, span: Span) -> Value:
    divisor = bottom.expr
    if top.type.is_float or not (
        isinstance(divisor, Const) and bottom.type.is_integer and divisor.value > 0
    ):
        hint = f"Define {name} as a macro or a function."
        raise SpecError(f"`{name}` divides an integer by a positive integer constant", span, hint)
    value = settled(convert(top, Scalar.I64, facts), facts)
    size = int(divisor.value)
    value = binary("+", value, constant((size - 1) * (name == "ceild"), Scalar.I64), facts, span)
    expr = Apply(Op.FLOORDIV, (value.expr, Const(size, Scalar.I64)))
    quotient = formed(
        expr, Polynomial.of(value.affine // size) if value.affine else None, wraps=False
    )
    if top.type.size == 8:
        return quotient
    return formed(build.cast(quotient.expr, Scalar.I32), quotient.form, wraps=False)
