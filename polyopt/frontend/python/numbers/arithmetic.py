"""Python's operators and NumPy's scalar functions, typed as NumPy 2 types them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from polyopt.base import intervals
from polyopt.base.errors import Fault, Span, SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Number, Scalar
from polyopt.frontend import build
from polyopt.frontend.build import cast
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.cases import (
    Case,
    Cases,
    among,
    anything,
    carrier,
    exact_limit,
    join,
    limits,
)
from polyopt.frontend.python.numbers.values import (
    NOTHING,
    ONE_TYPE,
    Value,
    by_case,
    combinations,
    constant,
    derived,
    hull,
    limited,
    result_tag,
    to_float,
)
from polyopt.nest import affine as af
from polyopt.nest.affine import Affine
from polyopt.nest.ir import Apply, Const, Expr, type_of

OPERATORS: dict[Op, tuple[Callable[..., Number], np.ufunc]] = {
    Op.ADD: (operator.add, np.add),
    Op.SUB: (operator.sub, np.subtract),
    Op.MUL: (operator.mul, np.multiply),
    Op.DIV: (operator.truediv, np.true_divide),
    Op.FLOORDIV: (operator.floordiv, np.floor_divide),
    Op.MOD: (operator.mod, np.remainder),
    Op.POW: (operator.pow, np.power),
    Op.SHL: (operator.lshift, np.left_shift),
    Op.SHR: (operator.rshift, np.right_shift),
    Op.AND: (operator.and_, np.bitwise_and),
    Op.OR: (operator.or_, np.bitwise_or),
    Op.XOR: (operator.xor, np.bitwise_xor),
    Op.NEG: (operator.neg, np.negative),
    Op.NOT: (operator.invert, np.invert),
    Op.ABS: (abs, np.absolute),
}

_BITWISE = (Op.AND, Op.OR, Op.XOR, Op.NOT, Op.SHL, Op.SHR)
_RING = (Op.ADD, Op.SUB, Op.MUL)
_MAY_WRAP = (*_RING, Op.NEG, Op.ABS, Op.POW)
_ON_BOOLS = {Op.ADD: Op.OR, Op.MUL: Op.AND, Op.MIN: Op.AND, Op.MAX: Op.OR}
_ON_INTEGERS = {Op.MINIMUM: Op.MIN, Op.FMIN: Op.MIN, Op.MAXIMUM: Op.MAX, Op.FMAX: Op.MAX}
_ROUNDINGS = (Op.FLOOR, Op.CEIL, Op.TRUNC)


@dataclass(frozen=True)
class _Outcome:
    """What an operator does with operands of one type each. It computes in the result's type."""

    operands: Cases
    result: Case
    exact: bool  # the mathematical result, which can neither wrap nor raise

    @property
    def strict(self) -> bool:
        return self.result.weak and not self.exact


def apply(op: Op, operands: Sequence[Value], span: Span, ufunc: np.ufunc | None = None) -> Value:
    """Python's operator, or else the NumPy function that is given."""
    if not any(wrapping.narrow_types(value.cases) for value in operands):
        return _apply(op, operands, span, ufunc)
    if _takes_low_bits(op, operands):
        return wrapping.wrapped(_apply(op, operands, span, ufunc), operands)
    outcomes = [_outcome(op, each, span, ufunc) for each in combinations(operands)]
    operands = [_promoted(value, at, outcomes) for at, value in enumerate(operands)]
    if scalar := _wraps_in(op, operands, outcomes):
        result = _apply(op, operands, span, ufunc)
        return wrapping.arithmetic(op, operands, result, span, lambda v: coerce(v, scalar, span))
    result = wrapping.passed_on(lambda *each: _apply(op, each, span, ufunc), operands)
    return replace(result, origins=result.origins.through_sum()) if op in _MAY_WRAP else result


def _takes_low_bits(op: Op, operands: Sequence[Value]) -> bool:
    """Whether the operator is about bits, and does not care what was carried out of the top."""
    last = operands[-1].expr
    if op is Op.MOD and isinstance(last, Const) and isinstance(last.value, int):
        return last.value > 0 and last.value.bit_count() == 1
    return op in _BITWISE and op is not Op.SHR


def _promoted(value: Value, position: int, outcomes: Sequence[_Outcome]) -> Value:
    """An operand, tested if the operator takes it from the type that it may have wrapped in."""
    for outcome in outcomes:
        own, scalar = outcome.operands[position], outcome.result.scalar
        if value.exact and own.scalar is value.exact.scalar and own.scalar is not scalar:
            return replace(wrapping.converted(value, scalar), exact=None)
    return value


def _wraps_in(op: Op, operands: Sequence[Value], outcomes: Sequence[_Outcome]) -> Scalar | None:
    """The one narrow type that the operator computes in, if its result may have wrapped."""
    scalar = wrapping.sole_type(join(outcome.result for outcome in outcomes))
    if op not in _MAY_WRAP or scalar is None or (op is Op.POW and hull(operands[1].cases)[0] < 0):
        return None
    if all(outcome.exact for outcome in outcomes) and not any(v.exact for v in operands):
        return None
    among_weak = (case for each in outcomes if each.result.weak for case in each.operands)
    alike = all(each.result.weak or each.result.scalar is scalar for each in outcomes)
    return scalar if alike and all(case.fits(scalar) for case in among_weak) else None


def _apply(op: Op, operands: Sequence[Value], span: Span, ufunc: np.ufunc | None) -> Value:
    if ufunc is None and (folded := _fold(op, operands)) is not None:
        return folded
    outcomes = {each: _outcome(op, each, span, ufunc) for each in combinations(operands)}
    if not outcomes:
        return NOTHING
    cases = join(outcome.result for outcome in outcomes.values())
    affine = _affine(op, operands)
    may_wrap = not all(o.exact for o in outcomes.values())
    for lead in sorted(outcomes.values(), key=lambda outcome: outcome.result.scalar.size):
        if all(_agrees(op, outcome, lead) for outcome in outcomes.values()):
            expr = _compute(op, operands, lead, span)
            break
    else:
        if (wide := _compute_wide(op, operands, list(outcomes.values()), span)) is None:
            result = by_case(operands, lambda *each: _apply(op, each, span, ufunc), span)
            return derived(result, affine, operands, may_wrap)
        expr = wide
    tag = result_tag(operands, lambda *each: outcomes[each].result.code)
    return derived(Value(cast(expr, carrier(cases)), cases, None, tag), affine, operands, may_wrap)


def coerce(value: Value, scalar: Scalar, span: Span, python: bool = False) -> Expr:
    """An operand in the type that the operator computes in. A Python int has to fit."""
    if scalar.is_float:
        return to_float(value, scalar)
    if python:
        fault = Fault(SpecError, "{} does not fit in 64 bits: use np.uint64 throughout", span)
    else:
        fault = Fault(OverflowError, f"Python integer {{}} out of bounds for {scalar.value}", span)
    known = hull(tuple(case for case in value.cases if case.weak))
    return cast(limited(value.expr, known, limits(scalar), fault), scalar)


def _fold(op: Op, operands: Sequence[Value]) -> Value | None:
    numbers = [
        value.expr.value
        for value in operands
        if isinstance(value.expr, Const) and len(value.cases) == 1 and value.cases[0].weak
    ]
    if len(numbers) < len(operands) or (op is Op.NOT and isinstance(numbers[0], bool)):
        return None
    if all(isinstance(number, int) for number in numbers):
        huge = max(map(abs, numbers)) > 1 << 1024
        if huge or (op in (Op.POW, Op.SHL) and numbers[1] > 1024):
            return None
    try:
        result = OPERATORS[op][0](*numbers)
    except (ArithmeticError, TypeError, ValueError):
        return None  # it is an error only if it runs
    return None if isinstance(result, complex) else constant(result)


def _result_type(op: Op, cases: Cases, span: Span, ufunc: np.ufunc | None) -> tuple[Scalar, bool]:
    floats = any(case.is_float for case in cases)
    if ufunc is None and all(case.weak for case in cases):
        if op in (Op.AND, Op.OR, Op.XOR) and all(case.scalar is Scalar.BOOL for case in cases):
            return Scalar.BOOL, True
        if floats and op in _BITWISE:
            raise _undefined(op, cases, span)
        inverse = op is Op.POW and cases[1].high < 0
        return (Scalar.F64 if floats or inverse or op is Op.DIV else Scalar.I64), True
    function = ufunc or OPERATORS[op][1]
    kinds = [
        (float if case.is_float else int)
        if case.weak and case.scalar is not Scalar.BOOL
        else np.dtype(case.scalar.value)
        for case in cases
    ]
    try:
        name = function.resolve_dtypes((*kinds, None))[-1].name
    except TypeError:
        raise _undefined(op, cases, span) from None
    if name == "float16":
        raise SpecError(
            f"NumPy computes {function.__name__} of {cases[0].name} in float16, "
            "which is not supported",
            span,
            "Convert the argument first, with np.float32() or float().",
        )
    return Scalar(name), False


def _undefined(op: Op, cases: Cases, span: Span) -> SpecError:
    symbol = "-" if op is Op.NEG else op.value
    types = " and ".join(case.name for case in cases)
    hint = "Convert with int() first."
    if any(case.scalar is Scalar.U64 for case in cases):
        hint = "Give both operands one type, with np.uint64() or np.int64()."
    return SpecError(f"`{symbol}` is not defined for {types}", span, hint)


def _in_type(op: Op, scalar: Scalar) -> Op:
    op = op if scalar.is_float else _ON_INTEGERS.get(op, op)
    return _ON_BOOLS.get(op, op) if scalar is Scalar.BOOL else op


def _outcome(op: Op, cases: Cases, span: Span, ufunc: np.ufunc | None) -> _Outcome:
    scalar, weak = _result_type(op, cases, span, ufunc)
    whole = anything(scalar, weak)
    if scalar.is_float:
        divisor = cases[-1]
        safe = op in (*_RING, Op.NEG, Op.ABS) or (
            op in (Op.DIV, Op.FLOORDIV, Op.MOD)
            and divisor.is_apart_from(among([0], Scalar.I8, True))
        )
        values = _float_values(op, cases, scalar)
        return _Outcome(cases, whole if values is None else among(values, scalar, weak), safe)
    if scalar is Scalar.BOOL:
        return _Outcome(cases, whole, op in (Op.AND, Op.OR, Op.XOR, Op.MUL))
    operands = [case.bounds for case in cases]
    low, high = (
        operands[0] if op in _ROUNDINGS else intervals.bounds(_in_type(op, scalar), operands)
    )
    result = Case(scalar, weak, low, high)
    if result.fits(scalar) and all(case.fits(scalar) for case in cases):
        return _Outcome(cases, result, intervals.is_defined(op, operands))
    if weak and low <= whole.high and high >= whole.low:  # it faults rather than wrap
        whole = Case(scalar, weak, max(low, whole.low), min(high, whole.high))
    return _Outcome(cases, whole, False)


def _float_values(op: Op, cases: Cases, scalar: Scalar) -> list[float] | None:
    """The few values that a float result can have, if that is easy to see."""
    if op not in (*_RING, Op.NEG, Op.ABS):
        return None
    choices = [case.values for case in cases]
    if op in (Op.ADD, Op.SUB) and any(case.is_infinite for case in cases):
        # An integer makes no difference to an infinity.
        choices = [case.values if case.is_float else (0,) for case in cases]
    known = [values for values in choices if values is not None]
    if len(known) < len(cases) or any(1 << 1023 < abs(v) < math.inf for c in known for v in c):
        return None
    return [
        build.rounded(OPERATORS[op][0](*(build.rounded(n, scalar) for n in numbers)), scalar)
        for numbers in product(*known)
    ]


def _agrees(op: Op, outcome: _Outcome, lead: _Outcome) -> bool:
    """Whether computing as `lead` does gives the right value for the operands of `outcome` too."""
    own, scalar = outcome.result.scalar, lead.result.scalar
    if own is scalar:
        return outcome.exact or (outcome.result.weak, outcome.strict) == (
            lead.result.weak,
            lead.strict,
        )
    if not outcome.exact or (scalar is Scalar.BOOL and op not in (Op.AND, Op.OR, Op.XOR, Op.MUL)):
        return False
    held = all(case.fits(scalar) and case.fits(own) for case in outcome.operands)
    if not own.is_float and not scalar.is_float:
        return held and outcome.result.fits(scalar)
    if not scalar.is_float:
        return False
    if own.is_float and op is Op.ADD and any(case.values == (0,) for case in outcome.operands):
        return held
    if op is Op.MUL and any(case.values == (0,) for case in outcome.operands):
        # Even a factor that is rounded gives zero, but an integer zero has no sign.
        factors = [value for case in outcome.operands for value in case.values or (math.inf,)]
        if own.is_float and all(abs(value) < 1e30 for value in factors):
            return True
    signless = op is Op.MUL and all(case.low >= 0 for case in outcome.operands)
    alike = op in (Op.ADD, Op.SUB, Op.ABS) or signless or (own.is_float and op in (Op.MUL, Op.NEG))
    return alike and held and outcome.result.fits(scalar) and outcome.result.fits(own)


def _compute(op: Op, operands: Sequence[Value], lead: _Outcome, span: Span) -> Expr:
    scalar, weak = lead.result.scalar, lead.result.weak
    if weak and op is Op.DIV and not any(value.has_float for value in operands):
        # Python rounds the exact quotient of ints, which matches only while they are exact floats.
        fault = Fault(SpecError, "{} is too large to divide exactly: convert it with float()", span)
        exact = (-exact_limit(scalar), exact_limit(scalar))
        operands = [replace(v, expr=limited(v.expr, hull(v.cases), exact, fault)) for v in operands]
    exprs = [coerce(value, scalar, span, weak) for value in operands]
    if not scalar.is_float and (op in _ROUNDINGS or (op is Op.ABS and not scalar.is_signed)):
        return exprs[0]
    if op is Op.POW and scalar.is_signed and not weak:
        fault = Fault(ValueError, "Integers to negative integer powers are not allowed.", span)
        low, high = limits(scalar)
        exprs[1] = limited(exprs[1], (max(hull(operands[1].cases)[0], low), high), (0, high), fault)
    if op is Op.NOT and scalar is Scalar.BOOL:
        return build.negate(exprs[0])
    op = _in_type(op, scalar)
    conditions = [c for c in map(build.condition_of, exprs) if c is not None]
    if op in (Op.AND, Op.OR) and len(conditions) == 2:
        return build.holds((af.all_of if op is Op.AND else af.any_of)(*conditions))
    return Apply(op, tuple(exprs), span if lead.strict else None)


def _compute_wide(
    op: Op, operands: Sequence[Value], outcomes: list[_Outcome], span: Span
) -> Expr | None:
    """Integers of several widths agree for as long as nothing wraps, and that is cheap to check."""
    if op not in _RING or not all(
        case.scalar.is_integer and case.fits(Scalar.I64)
        for outcome in outcomes
        for case in (outcome.result, *outcome.operands)
    ):
        return None
    narrow = [limits(each.result.scalar) for each in outcomes if not each.exact]
    allowed = (
        max((low for low, _ in narrow), default=0),
        min((high for _, high in narrow), default=0),
    )
    if not narrow or not all(
        allowed[0] <= bound <= allowed[1] or abs(bound) > 1 << 32
        for value in operands
        for case in value.cases
        for bound in case.bounds
    ):
        return None
    if any(c.values and not allowed[0] <= c.low <= allowed[1] for v in operands for c in v.cases):
        return None  # a constant such as sys.maxsize would fail the check every time
    message = f"{{}} may or may not wrap round, as the type here depends on the data: {ONE_TYPE}"
    fault = Fault(SpecError, message, span)
    exprs = tuple(
        limited(cast(value.expr, Scalar.I64), hull(value.cases), allowed, fault)
        for value in operands
    )
    strict = span if allowed[1] >= (1 << 32) - 1 else None
    return limited(Apply(op, exprs, strict), limits(type_of(exprs[0])), allowed, fault)


def _affine(op: Op, operands: Sequence[Value]) -> Affine | None:
    first, last = operands[0].affine, operands[-1].affine
    if first is None or last is None or all(type_of(v.expr) is Scalar.BOOL for v in operands):
        return None
    factor = last.constant if last.is_constant else None
    match op:
        case Op.ADD:
            return first + last
        case Op.SUB:
            return first - last
        case Op.NEG:
            return -first
        case Op.ABS:
            return af.maximum(first, -first)
        case Op.MINIMUM | Op.FMIN:
            return af.minimum(first, last)
        case Op.MAXIMUM | Op.FMAX:
            return af.maximum(first, last)
        case Op.MUL if first.is_constant:
            return last * first.constant
        case Op.MUL if factor is not None:
            return first * factor
        case Op.FLOORDIV if factor:
            return first // factor
        case Op.MOD if factor:
            return first % factor
        case Op.SHL if factor is not None and 0 <= factor < 32:
            return first * (1 << factor)
        case Op.SHR if factor is not None and 0 <= factor < 32:
            return first // (1 << factor)
        case Op.AND if factor is not None and factor > 0 and factor & (factor + 1) == 0:
            return first % (factor + 1)
    return None
