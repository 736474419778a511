"""Conversions between types: calls such as `int(x)` and `np.int8(x)`, and stores into arrays."""

from __future__ import annotations

import math
from enum import Enum

import numpy as np

from polyopt.base.errors import Fault, Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend.build import cast
from polyopt.frontend.python.numbers.arithmetic import coerce
from polyopt.frontend.python.numbers.cases import Case, among, anything, carrier, join, limits
from polyopt.frontend.python.numbers.values import (
    NOTHING,
    Value,
    boolean,
    by_case,
    constant,
    hull,
    limited,
    to_float,
    tracked,
    truth,
)
from polyopt.nest.ir import Checked, Const, Expr, type_of


class Route(Enum):
    """NumPy treats a value that does not fit differently on each way into a type."""

    CALL = "call"  # np.int8(x)
    STORE = "store"  # a[i] = x
    FILL = "fill"  # np.full(n, x, np.int8)
    BUFFER = "buffer"  # a store into a bytearray or memoryview


def to_numpy(value: Value, scalar: Scalar, route: Route, span: Span) -> Value:
    if not value.cases:
        return NOTHING
    whole = (anything(scalar, False),)
    if scalar is Scalar.BOOL:
        return boolean(truth(value), whole)
    if scalar.is_float:
        expr = to_float(value, scalar)
        known = isinstance(expr, Const) and (among([expr.value], scalar, False),)
        return Value(expr, known or whole)
    if value.has_float:
        return _from_floats(value, scalar, route, span)
    misfits = [case for case in value.cases if not case.fits(scalar)]
    if not misfits:
        result = Value(cast(value.expr, scalar), (Case(scalar, False, *hull(value.cases)),))
        return tracked(result, None if value.may_wrap else value.affine)
    refused = {_refuses(case, scalar, route) for case in misfits}
    if len(refused) > 1:
        return by_case([value], lambda each: to_numpy(each, scalar, route, span), span)
    if refused == {False}:
        return Value(cast(value.expr, scalar), whole)
    fault = _overflow(scalar, route, span)
    return Value(cast(limited(value.expr, hull(value.cases), limits(scalar), fault), scalar), whole)


def to_python_float(value: Value) -> Value:
    if not value.cases:
        return NOTHING
    expr = to_float(value, Scalar.F64)
    if isinstance(expr, Const):
        return constant(expr.value)
    return Value(expr, (anything(Scalar.F64, True),))


def to_python_int(value: Value, span: Span) -> Value:
    """`int(x)`, which truncates."""
    if not value.cases:
        return NOTHING
    if isinstance(value.expr, Const) and len(value.cases) == 1 and abs(value.expr.value) < math.inf:
        return constant(int(value.expr.value))
    whole = anything(Scalar.I64, True)
    if value.has_sentinel:
        return by_case([value], lambda each: to_python_int(each, span), span)
    if value.has_float:
        infinite = Fault(OverflowError, "cannot convert float infinity to integer", span)
        largest = float(np.finfo(type_of(value.expr).value).max)
        finite = Checked(_not_nan(value.expr, span), -largest, largest, infinite)
        huge = Fault(SpecError, "this integer does not fit in 64 bits: keep it as a float", span)
        return Value(_truncate(finite, Scalar.I64, huge), (whole,))
    low, high = hull(value.cases)
    as_python = Value(value.expr, (Case(Scalar.I64, True, low, high),))
    cases = join([Case(Scalar.I64, True, low, min(high, whole.high))])
    result = Value(cast(coerce(as_python, Scalar.I64, span, python=True), carrier(cases)), cases)
    return tracked(result, None if value.may_wrap else value.affine)


def _refuses(case: Case, scalar: Scalar, route: Route) -> bool:
    """Whether a value that does not fit raises an error."""
    if route is Route.FILL and case.is_float:
        return False
    return case.weak or route is Route.BUFFER or (route is Route.STORE and scalar.is_signed)


def _overflow(scalar: Scalar, route: Route, span: Span) -> Fault:
    if route is Route.BUFFER:
        return Fault(ValueError, f"{{}} is out of bounds for a buffer of {scalar.value}", span)
    return Fault(OverflowError, f"Python integer {{}} out of bounds for {scalar.value}", span)


def _from_floats(value: Value, scalar: Scalar, route: Route, span: Span) -> Value:
    if route is Route.BUFFER:
        message = f"a buffer of {scalar.value} cannot store a float"
        raise SpecError(message, span, "Convert the value with int().")
    whole = (anything(scalar, False),)
    refused = {_refuses(case, scalar, route) for case in value.cases if not case.fits(scalar)}
    if value.has_sentinel and refused == {True}:
        # The sentinels are extreme, so one check finds both them and the integers that overflow.
        low, high = limits(scalar)
        floats = frozenset().union(*(case.floats or () for case in value.cases))
        low = max(low, limits(Scalar.I64)[0] + (-math.inf in floats))
        high = min(high, limits(Scalar.I64)[1] - (math.inf in floats))
        message = f"cannot convert infinity, or an integer out of bounds, to {scalar.value}"
        checked = Checked(value.expr, low, high, Fault(OverflowError, message, span))
        return Value(cast(checked, scalar), whole)
    rounded_constant = any(
        not c.is_float and c.values and not c.fits(Scalar.F64) for c in value.cases
    )
    if len(value.cases) > 1 and (value.has_sentinel or len(refused) > 1 or rounded_constant):
        return by_case([value], lambda each: to_numpy(each, scalar, route, span), span)
    if refused == {True}:
        fault = Fault(OverflowError, f"this float is out of bounds for {scalar.value}", span)
        return Value(_truncate(value.expr, scalar, fault, check_nan=True), whole)
    message = (
        f"this float is out of bounds for {scalar.value}, so NumPy's result depends on the "
        "processor: clamp it first with min and max"
    )
    return Value(_truncate(value.expr, scalar, Fault(SpecError, message, span)), whole)


def _not_nan(expr: Expr, span: Span) -> Expr:
    fault = Fault(ValueError, "cannot convert float NaN to integer", span)
    return Checked(expr, -math.inf, math.inf, fault)


def _truncate(expr: Expr, scalar: Scalar, fault: Fault, check_nan: bool = False) -> Expr:
    """A float as an integer, or a fault if its whole part does not fit."""
    low, high = limits(scalar)
    if isinstance(expr, Const) and low - 1 < expr.value < high + 1:
        return Const(int(expr.value), scalar)
    wide = cast(_not_nan(expr, fault.span) if check_nan else expr, Scalar.F64)
    lowest = min(math.nextafter(low - 1, 0), float(low))
    return cast(Checked(wide, lowest, math.nextafter(high + 1, 0), fault), scalar)
