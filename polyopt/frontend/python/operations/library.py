"""The functions of the builtins, `math` and NumPy that a nest may call."""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polyopt.base.errors import Fault, Span, SpecError
from polyopt.base.operators import LIBRARY_CALLS, Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import limits
from polyopt.frontend.python.data import arrays, texts
from polyopt.frontend.python.data.allocation import allocate
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.arithmetic import OPERATORS, apply
from polyopt.frontend.python.numbers.comparisons import compare, extremum
from polyopt.frontend.python.numbers.conversions import (
    Route,
    to_numpy,
    to_python_float,
    to_python_int,
)
from polyopt.frontend.python.numbers.values import (
    NOTHING,
    Value,
    boolean,
    by_case,
    constant,
    truth,
    unknown,
)
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.refusals import unknown_function
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import (
    NONE,
    Array,
    Formula,
    Static,
    Thing,
    describe,
    number,
    operand,
    reject_none,
    unsuitable,
)
from polyopt.nest.ir import Apply, Checked, Const, Expr, Select

_WITHOUT_NONE = (abs, chr, divmod, float, int, len, max, min, ord)  # they raise TypeError for it


@dataclass(frozen=True)
class Call:
    context: Context
    node: ast.expr
    function: object
    positional: tuple[Thing, ...]
    keywords: dict[str, Thing]
    result_name: str  # what to call an array that it makes
    spans: tuple[Span, ...] = ()  # found at once, as a formula may call it from another function

    def __post_init__(self) -> None:
        nodes = (self.node, getattr(self.node, "func", self.node))
        object.__setattr__(self, "spans", self.spans or tuple(map(self.context.span, nodes)))

    @property
    def span(self) -> Span:
        return self.spans[0]

    @property
    def name(self) -> str:
        return self.spans[1].text

    @property
    def spot(self) -> Spot:
        return Spot.of(self.context, self.node)

    def arguments(self, *names: str, optional: int = 0) -> list[Thing]:
        given = dict(zip(names, self.positional, strict=False))
        required = names[: len(names) - optional]
        if (
            len(self.positional) > len(names)
            or not self.keywords.keys() <= set(names) - given.keys()
            or not set(required) <= given.keys() | self.keywords.keys()
        ):
            message = f"these arguments of {self.name} are not supported"
            raise SpecError(message, self.span, f"Call it as {self.name}({', '.join(names)}).")
        return [(given | self.keywords).get(name, NONE) for name in names]

    def numbers(self, count: int) -> list[Value]:
        return [wrapping.used(each) for each in self.operands(count)]

    def operands(self, count: int) -> list[Value]:
        return [operand(each, self.span) for each in self.arguments(*"xyz"[:count])]


def call(site: Call) -> Thing:
    if getattr(site.function, "__module__", None) == "math" or site.function in _WITHOUT_NONE:
        reject_none(site.positional, site.span)
    for function, handler in _HANDLERS:
        if function is site.function:
            return handler(site)
    raise unknown_function(site.name, site.span)


def _extremum(op: Op, site: Call) -> Thing:
    operands = site.positional
    if len(operands) == 1 and isinstance(operands[0], tuple):
        operands = operands[0]
    elif len(operands) == 1:
        operands = ()
    if not operands or site.keywords:
        raise SpecError(
            f"{site.name} takes two or more numbers here",
            site.span,
            f"Over an array, write a loop: best = {site.name}(best, a[i]).",
        )
    if len(operands) > limits.EXPRESSION_DEPTH:
        raise limits.too_large(site.span)
    values = [number(each, site.span) for each in operands]
    pick = functools.partial(extremum, op, span=site.span)
    return wrapping.passed_on(lambda *each: functools.reduce(pick, each), values)


def _length(site: Call) -> Thing:
    match site.arguments("array"):
        case [Array() | Formula() as array]:
            return arrays.length(array)
        case [sequence] if count := texts.length(sequence):
            return count
        case [other, *_]:
            pass
    raise SpecError(f"{describe(other)} has no length", site.span, "Pass an array.")


def _ord(site: Call) -> Thing:
    match site.arguments("character"):
        case [Static(bytes(text))] if len(text) == 1:
            return constant(ord(text))
    return texts.code_of(site.arguments("character")[0], site.span)


def _chr(site: Call) -> Thing:
    code = arrays.whole_number(site.arguments("code")[0], "the argument of chr", site.span)
    return texts.letter_of(to_python_int(code, site.span), site.span)


def _rounding(op: Op, site: Call) -> Thing:
    """`round`, `math.floor` and the like, which give an int."""

    def whole(value: Value) -> Value:
        if value.has_float or (op in (Op.FLOOR, Op.CEIL) and not value.cases[0].weak):
            if not value.has_float and value.cases[0].fits(Scalar.F64):
                return to_python_int(value, site.span)
            value = to_python_float(value)  # as `math` does with NumPy's integers too
            if isinstance(value.expr, Const) and math.isfinite(value.expr.value):
                return constant(site.function(value.expr.value))  # type: ignore[operator]
            value = unknown(Apply(op, (value.expr,)), weak=True)
        return to_python_int(value, site.span)

    [value] = site.numbers(1)
    if value.has_float and all(case.is_float or case.fits(Scalar.F64) for case in value.cases):
        return whole(value)
    return by_case([value], whole, site.span)


def _math(op: Op, count: int, site: Call) -> Value:
    if op is Op.LOG and len(site.positional) == 2:
        logs = [_strictly(op, math.log, [value], site.span) for value in site.numbers(2)]
        return apply(Op.DIV, logs, site.span)
    assert callable(site.function)
    return _strictly(op, site.function, site.numbers(count), site.span)


def _strictly(op: Op, function: Callable[..., float], operands: list[Value], span: Span) -> Value:
    if not all(value.cases for value in operands):
        return NOTHING
    exprs = tuple(to_python_float(wrapping.converted(v, Scalar.F64)).expr for v in operands)
    numbers = [expr.value for expr in exprs if isinstance(expr, Const)]
    if len(numbers) == len(exprs):
        try:
            return constant(function(*numbers))
        except (ArithmeticError, ValueError):
            pass  # it is an error only if it runs
    if op is Op.POW and not (isinstance(exprs[1], Const) and exprs[1].value >= 0):
        exprs = (_unless_pole(exprs[0], exprs[1], span), exprs[1])
    return unknown(Apply(op, exprs, None if op in _NEVER_RAISE else span), weak=True)


def _unless_pole(base: Expr, power: Expr, span: Span) -> Expr:
    """`math.pow` raises ValueError where `**` raises ZeroDivisionError."""
    zero, lowest = Const(0.0, Scalar.F64), Const(-math.inf, Scalar.F64)
    sides = Apply(Op.LT, (lowest, power)), Apply(Op.LT, (power, zero))
    is_pole = Apply(Op.AND, (Apply(Op.EQ, (base, zero)), Apply(Op.AND, sides)))
    refused = Checked(base, 1, 1, Fault(ValueError, "math domain error", span))
    return Select(is_pole, refused, base)


def _classify(name: str, weak: bool, site: Call) -> Thing:
    """`isnan`, `isinf` and `isfinite`."""
    [value] = site.numbers(1)
    value = to_python_float(value)
    if name == "isnan":
        test = compare(Op.NE, value, value, site.span)
    else:
        size = apply(Op.ABS, [value], site.span)
        test = compare(Op.EQ if name == "isinf" else Op.LT, size, constant(math.inf), site.span)
    return test if weak else to_numpy(test, Scalar.BOOL, Route.CALL, site.span)


def _ufunc(op: Op, function: np.ufunc, site: Call) -> Thing:
    return apply(op, site.operands(function.nin), site.span, function)


def _square(site: Call) -> Thing:
    [value] = site.numbers(1)
    if any(case.scalar is Scalar.BOOL for case in value.cases):
        raise SpecError("the square of a bool is not supported", site.span, "Use int() first.")
    return apply(Op.MUL, (value, value), site.span, np.multiply)


def _divmod(site: Call) -> Thing:
    operands = site.numbers(2)
    return apply(Op.FLOORDIV, operands, site.span), apply(Op.MOD, operands, site.span)


def _numpy_type(scalar: Scalar, site: Call) -> Thing:
    [value] = site.operands(1)
    value = wrapping.converted(value, scalar, explicitly=True)
    return wrapping.wrapped(to_numpy(value, scalar, Route.CALL, site.span), [value])


def _information(site: Call) -> Thing:
    scalar = arrays.scalar_type(site.arguments("dtype")[0], site.span)
    if scalar.is_float and site.function is np.finfo:
        return Static(np.finfo(scalar.value))
    if scalar.is_integer and site.function is np.iinfo:
        return Static(np.iinfo(scalar.value))
    hint = "np.iinfo is for integers, and np.finfo for floats."
    raise SpecError(f"{site.name} does not describe {scalar.value}", site.span, hint)


def _bool(site: Call) -> Thing:
    [thing] = site.arguments("x")
    return boolean(texts.truth_of(thing, site.span) or truth(number(thing, site.span)))


def _float(site: Call) -> Thing:
    match texts.spelled_out(site.arguments("x")[0]):
        case Static(str(text)):
            try:
                return constant(float(text))
            except ValueError:
                hint = 'Write a number, "inf" or "nan".'
                raise SpecError(f"{text!r} is not a float", site.span, hint) from None
    return to_python_float(site.numbers(1)[0])


def _allocate(kind: str, like: bool, site: Call) -> Thing:
    first = "a" if like else "shape"
    fill: Thing | None
    if kind == "full":
        shape, fill, dtype = site.arguments(first, "fill_value", "dtype", optional=1)
    else:
        shape, dtype = site.arguments(first, "dtype", optional=1)
        fill = None if kind == "empty" else constant(int(kind == "ones"))
    scalar = Scalar.F64
    if like:
        if not isinstance(shape, Array | Formula):
            message = f"{site.name} needs an array, not {describe(shape)}"
            raise unsuitable(shape, message, site.span, f"To give a shape, use np.{kind}.")
        scalar, shape = shape.scalar, shape.shape
    if not (isinstance(dtype, Static) and dtype.value is None):
        scalar = arrays.scalar_type(dtype, site.span)
    elif kind == "full" and not like and fill is not None:
        scalars = {case.scalar for case in operand(fill, site.span).cases}
        if len(scalars) > 1:
            raise SpecError("the dtype here depends on the data", site.span, "Pass a dtype.")
        scalar = scalars.pop() if scalars else scalar
    return allocate(site.spot, shape, scalar, fill, site.result_name)


_NEVER_RAISE = (Op.ABS, Op.COPYSIGN, Op.ATAN, Op.ATAN2, Op.TANH, Op.ASINH, Op.ERF, Op.ERFC, Op.CBRT)
_BINARY = (Op.ATAN2, Op.HYPOT, Op.COPYSIGN, Op.REM, Op.POW)
_BY_NAME = sorted(LIBRARY_CALLS | {Op.SQRT, Op.COPYSIGN, Op.REM}, key=lambda op: op.value)
_NUMPY_ONLY = (
    *(Op.MINIMUM, Op.MAXIMUM, Op.FMIN, Op.FMAX, Op.LOGADDEXP, Op.LOGADDEXP2),
    *(Op.FLOOR, Op.CEIL, Op.TRUNC, Op.RINT),
)
_MATH = [*((op.value, op) for op in _BY_NAME), ("fabs", Op.ABS), ("pow", Op.POW)]
_UFUNCS = [
    *((getattr(np, op.value), op) for op in (*_BY_NAME, *_NUMPY_ONLY) if hasattr(np, op.value)),
    *((function, op) for op, (_, function) in OPERATORS.items()),
    (np.fabs, Op.ABS),
]

_bind = functools.partial
_HANDLERS: list[tuple[object, Callable[[Call], Thing]]] = [
    (min, _bind(_extremum, Op.MIN)),
    (max, _bind(_extremum, Op.MAX)),
    (abs, lambda site: apply(Op.ABS, site.numbers(1), site.span)),
    (pow, lambda site: apply(Op.POW, site.numbers(2), site.span)),
    (int, lambda site: to_python_int(site.numbers(1)[0], site.span)),
    (bool, _bool),
    (float, _float),
    (divmod, _divmod),
    (len, _length),
    (ord, _ord),
    (chr, _chr),
    (round, _bind(_rounding, Op.RINT)),
    (math.floor, _bind(_rounding, Op.FLOOR)),
    (math.ceil, _bind(_rounding, Op.CEIL)),
    (math.trunc, _bind(_rounding, Op.TRUNC)),
    (np.square, _square),
    (np.iinfo, _information),
    (np.finfo, _information),
    *((getattr(math, name), _bind(_math, op, 1 + (op in _BINARY))) for name, op in _MATH),
    *((function, _bind(_ufunc, op, function)) for function, op in _UFUNCS),
    *((np.dtype(scalar.value).type, _bind(_numpy_type, scalar)) for scalar in Scalar),
    *(
        (getattr(module, name), _bind(_classify, name, module is math))
        for name in ("isnan", "isinf", "isfinite")
        for module in (math, np)
    ),
    *(
        (getattr(np, kind + suffix), _bind(_allocate, kind, bool(suffix)))
        for kind in ("zeros", "ones", "empty", "full")
        for suffix in ("", "_like")
    ),
]
