"""Numbers as the translation sees them: an expression, and the types it may have in Python."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from polyopt.base.errors import Fault, InternalError, Span, SpecError
from polyopt.base.intervals import Interval
from polyopt.base.operators import Op
from polyopt.base.scalars import Number, Scalar
from polyopt.frontend import build
from polyopt.frontend.build import cast
from polyopt.frontend.limits import is_manageable
from polyopt.frontend.python.numbers.cases import (
    Case,
    Cases,
    among,
    anything,
    carrier,
    exact_limit,
    infinities,
    join,
    limits,
)
from polyopt.nest import affine as af
from polyopt.nest.affine import Affine
from polyopt.nest.ir import Apply, Checked, Const, Expr, type_of

TAG = Scalar.U8
_PYTHON_BOOL = (anything(Scalar.BOOL, True),)
ONE_TYPE = "give all its values one type with float(), int() or a NumPy type such as np.int64()"


@dataclass(frozen=True)
class Origins:
    """The assignments that a narrow integer is computed from, by what was done on the way."""

    copied: frozenset[Hashable] = frozenset()  # nothing that can wrap
    summed: frozenset[Hashable] = frozenset()  # arithmetic
    wrapped: frozenset[Hashable] = frozenset()  # a cast or a mask

    def __or__(self, other: Origins) -> Origins:
        return Origins(
            self.copied | other.copied, self.summed | other.summed, self.wrapped | other.wrapped
        )

    def through_sum(self) -> Origins:
        return Origins(summed=self.copied | self.summed, wrapped=self.wrapped)

    def through_wrap(self) -> Origins:
        return Origins(wrapped=self.copied | self.summed | self.wrapped)


@dataclass(frozen=True)
class Exact:
    """What a value would be if the arithmetic at `span` did not wrap round in the type `scalar`.

    With `bounds`, the expression has a wide type and is yet to be tested. Without, it is the
    value's own with tests inside. It is a function because asking for it makes variables exact.
    """

    scalar: Scalar
    span: Span
    expr: Callable[[], Expr]
    bounds: Interval | None = None
    is_total: bool = False
    is_wanted: bool = False  # it is a variable whose assignments are tested


@dataclass(frozen=True, eq=False)
class Value:
    """A number, whose expression has the type `carrier(cases)`.

    `affine` is an integer's value for bounds, subscripts and conditions on them. It differs from
    the expression only if `may_wrap` is set, and arithmetic on a narrow size has wrapped round.
    `tag` gives the code of the case at hand. It is a function because asking for it is what makes
    tags be stored. `exact` and `origins` are for `wrapping.py`.
    """

    expr: Expr
    cases: Cases
    affine: Affine | None = None
    tag: Callable[[], Expr] | None = None
    may_wrap: bool = False
    has_size: bool = False  # it is computed from a size that has a NumPy type
    exact: Exact | None = None
    origins: Origins = Origins()

    @property
    def has_float(self) -> bool:
        return any(case.is_float for case in self.cases)

    @property
    def has_sentinel(self) -> bool:
        return self.has_float and not type_of(self.expr).is_float

    @property
    def type_names(self) -> str:
        return " or ".join(case.name for case in self.cases)

    def tag_expr(self) -> Expr:
        if len(self.cases) > 1 and self.tag is not None:
            return self.tag()
        return Const(self.cases[0].code if self.cases else 0, TAG)


# What a read gives until the iteration has found an assignment that reaches it.
NOTHING = Value(build.FALSE, ())


def constant(number: Number | np.generic) -> Value:
    if isinstance(number, np.generic):
        scalar, weak, plain = Scalar(number.dtype.name), False, number.item()
    else:
        kinds = {bool: Scalar.BOOL, int: Scalar.I64, float: Scalar.F64}
        scalar = next(scalar for kind, scalar in kinds.items() if isinstance(number, kind))
        weak, plain = True, number
    plain = scalar.number(plain)
    cases = (among([plain], scalar, weak),)
    return tracked(Value(Const(plain, carrier(cases)), cases), None if scalar.is_float else plain)


def unknown(expr: Expr, weak: bool) -> Value:
    return Value(expr, (anything(type_of(expr), weak),))


def boolean(expr: Expr, cases: Cases = _PYTHON_BOOL) -> Value:
    condition = build.condition_of(expr)
    as_number = None if condition is None else af.choose(condition, af.affine(1), af.affine(0))
    return tracked(Value(expr, cases), as_number)


def integer(value: Affine, low: int, high: int) -> Value:
    """The Python int that an affine expression is."""
    if value.is_constant:
        return constant(value.constant)
    return Value(build.index(value), (Case(Scalar.I64, True, low, high),), value)


def tracked(value: Value, affine: Affine | Number | None, may_wrap: bool = False) -> Value:
    """The value with an affine form, if it can be trusted with one."""
    if affine is None or value.has_float:
        return value
    if not isinstance(affine, Affine):
        affine = af.affine(int(affine))
    low, high = hull(value.cases)
    wide = type_of(value.expr).size == 8
    if not is_manageable(affine) or (wide and low < -(1 << 60)) or (1 << 60) < high < (1 << 63):
        return value
    if affine.is_constant and not low <= affine.constant <= high:
        return value  # it has wrapped
    if not may_wrap and all(case.scalar is Scalar.I64 for case in value.cases):
        value = replace(value, expr=build.index(affine))
    return replace(value, affine=affine, may_wrap=may_wrap)


def derived(
    value: Value, affine: Affine | None, operands: Sequence[Value], may_wrap: bool = False
) -> Value:
    """The value with the affine form that its operands give it, if it can be trusted with that."""
    may_wrap = may_wrap or any(each.may_wrap for each in operands)
    has_size = any(each.has_size for each in operands)
    # Sizes are taken not to wrap, but what a cast or a constant has made narrow does as NumPy does.
    if may_wrap and not has_size and any(c.scalar is not Scalar.I64 for c in value.cases):
        return value
    return tracked(replace(value, has_size=has_size), affine, may_wrap)


def hull(cases: Cases) -> tuple[int, int]:
    """Bounds on the cases that are not floats."""
    bounds = [bound for case in cases if not case.is_float for bound in case.bounds]
    return min(bounds, default=0), max(bounds, default=0)


def limited(expr: Expr, known: tuple[int, int], allowed: tuple[int, int], fault: Fault) -> Expr:
    """An integer, checked to be within bounds unless it is known to be."""
    if allowed[0] <= known[0] and known[1] <= allowed[1]:
        return expr
    lowest, highest = limits(type_of(expr))
    return Checked(expr, max(allowed[0], lowest), min(allowed[1], highest), fault)


def to_float(value: Value, scalar: Scalar) -> Expr:
    """The nearest float of a type."""
    # NumPy takes a Python int to float32 by way of float64.
    twice = any(c.weak and not c.fits(Scalar.F64) for c in value.cases)
    return _decode(value, cast(cast(value.expr, Scalar.F64) if twice else value.expr, scalar))


def _decode(value: Value, as_float: Expr) -> Expr:
    """The value as a float, given what that is when it is not a sentinel."""
    for infinity in sorted(infinities(value.cases)) if value.has_sentinel else ():
        decoded = Const(infinity, type_of(as_float))
        as_float = build.select(_equals(value.expr, infinity), decoded, as_float)
    return as_float


def view(value: Value, case: Case) -> Value:
    """The value, given that it is of this case."""
    return value if value.cases == (case,) else restrict(value, (case,))


def restrict(value: Value, cases: Cases) -> Value:
    """The value, given that it is of one of these cases."""
    if len(cases) > 1 and type_of(value.expr).is_float and any(map(_is_rounded, cases)):
        return value  # another carrier would take the rounded constant at face value
    return replace(value, expr=_narrow(value, cases), cases=cases, exact=None)


def _narrow(value: Value, cases: Cases) -> Expr:
    target = carrier(cases)
    if target.is_float:
        return to_float(replace(value, cases=cases), target)
    if len(cases) == 1 and type_of(value.expr).is_float and _is_rounded(cases[0]):
        return Const(cases[0].low, target)
    return cast(value.expr, target)


def _is_rounded(case: Case) -> bool:
    """Among floats, a constant such as `sys.maxsize` is kept rounded, as NumPy would use it."""
    return case.weak and not case.is_float and case.low == case.high and not case.fits(Scalar.F64)


def carry(value: Value, cases: Cases, span: Span) -> Expr:
    """The value in the carrier of these cases, which include its own."""
    source, target = type_of(value.expr), carrier(cases)
    if not value.cases:
        return cast(build.FALSE, target)
    integers = tuple(case for case in value.cases if not case.is_float)
    if target.is_float:
        at_risk = tuple(
            case
            for case in integers
            if not case.fits(target) and not (_is_rounded(case) and case in cases)
        )
        if source.is_float and any(map(_is_rounded, at_risk)):
            message = "a variable that holds floats cannot also hold this very large integer"
            raise SpecError(message, span, "Use math.inf for a bound that nothing exceeds.")
        if source.is_float or not at_risk:
            return to_float(value, target)
        exact = (-exact_limit(target), exact_limit(target))
        message = f"{{}} is too large for a value that is sometimes a float: {ONE_TYPE}"
        fault = Fault(SpecError, message, span)
        return _decode(value, cast(limited(value.expr, hull(at_risk), exact, fault), target))
    if source.is_float or not integers:
        return cast(value.expr, target)  # infinities saturate to their sentinels
    low, high = limits(target)
    reserved = infinities(cases) - infinities(value.cases)
    allowed = (low + (-math.inf in reserved), high - (math.inf in reserved))
    other = "infinite" if infinities(cases) else "negative"
    message = f"{{}} is too large for a value that is sometimes {other}: {ONE_TYPE}"
    return cast(
        limited(value.expr, hull(integers), allowed, Fault(SpecError, message, span)), target
    )


def select(condition: Expr, then: Value, otherwise: Value, span: Span) -> Value:
    if isinstance(condition, Const):
        return then if condition.value else otherwise
    if not then.cases or not otherwise.cases:
        return replace(then if then.cases else otherwise, affine=None)
    cases = join(then.cases + otherwise.cases)
    expr = build.select(condition, carry(then, cases, span), carry(otherwise, cases, span))

    @functools.cache
    def tag() -> Expr:
        return build.select(condition, then.tag_expr(), otherwise.tag_expr())

    test = build.condition_of(condition)
    if type_of(expr) is Scalar.BOOL:
        return replace(boolean(expr, cases), tag=tag)
    if test is None or then.affine is None or otherwise.affine is None:
        return Value(expr, cases, None, tag)
    chosen = af.choose(test, then.affine, otherwise.affine)
    return derived(Value(expr, cases, None, tag), chosen, (then, otherwise))


def truth(value: Value) -> Expr:
    if type_of(value.expr) is not Scalar.BOOL and value.affine is not None:
        return build.holds(~af.equal(value.affine, 0))
    return cast(value.expr, Scalar.BOOL)


def split(value: Value) -> tuple[Expr, Value, Value]:
    """A test for one of several cases, and the value when the test does and does not hold.

    If the latter still has several cases it keeps this carrier, and is only fit to be split again.
    """
    for case in value.cases:
        rest = tuple(other for other in value.cases if other != case)
        if (test := _test_by_value(value, case, rest)) is not None:
            break
    else:
        if value.tag is None:
            raise InternalError("a value of several types has no tag")
        test = Apply(Op.EQ, (value.tag(), Const(case.code, TAG)))
    others = view(value, rest[0]) if len(rest) == 1 else replace(value, cases=rest)
    return test, view(value, case), others


def by_case(operands: Sequence[Value], compute: Callable[..., Value], span: Span) -> Value:
    """What a function of values of one type each gives, for whichever types they have."""
    for position, operand in enumerate(operands):
        if not operand.cases:
            return NOTHING
        if len(operand.cases) > 1:
            test, *sides = split(operand)
            then, otherwise = (
                by_case([*operands[:position], side, *operands[position + 1 :]], compute, span)
                for side in sides
            )
            return select(test, then, otherwise, span)
    return compute(*operands)


def result_tag(operands: Sequence[Value], code: Callable[..., int]) -> Callable[[], Expr]:
    """The tag of a result whose type follows from the cases of the operands."""

    def choose(operands: Sequence[Value]) -> Expr:
        for position, operand in enumerate(operands):
            if len(operand.cases) > 1:
                results = {code(*each) for each in combinations(operands)}
                if len(results) == 1:
                    break
                test, *sides = split(operand)
                then, otherwise = (
                    choose([*operands[:position], side, *operands[position + 1 :]])
                    for side in sides
                )
                return build.select(test, then, otherwise)
        return Const(code(*(operand.cases[0] for operand in operands)), TAG)

    return functools.cache(lambda: choose(operands))


def combinations(operands: Sequence[Value]) -> list[Cases]:
    found: list[Cases] = [()]
    for operand in operands:
        found = [(*each, case) for each in found for case in operand.cases]
    return found


def _test_by_value(value: Value, case: Case, rest: Cases) -> Expr | None:
    scalar = type_of(value.expr)
    if not all(case.is_apart_from(other) for other in rest):
        return None
    if (values := case.values) is not None:
        tests = [_equals(value.expr, each) for each in values]
        return functools.reduce(lambda a, b: Apply(Op.OR, (a, b)), tests)
    if scalar.is_float or value.has_float or not case.fits(scalar):
        return None
    above = Apply(Op.GE, (value.expr, Const(case.low, scalar)))
    return Apply(Op.AND, (above, Apply(Op.LE, (value.expr, Const(case.high, scalar)))))


def _equals(expr: Expr, number: Number) -> Expr:
    own = Scalar.F64 if isinstance(number, float) else Scalar.I64
    scalar = type_of(expr)
    other = Const(number, scalar) if own is Scalar.I64 and scalar.is_integer else Const(number, own)
    return Apply(Op.EQ, (expr, cast(other, scalar)))
