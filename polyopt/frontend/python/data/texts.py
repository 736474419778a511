"""Strings. One of at most one character is a `Value` with a letter's case, and may vary.

A longer constant is `Static`, and any other is an `Array` of code points that only gives letters.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from polyopt.base.errors import Fault, Span, SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Holder, Scalar
from polyopt.frontend import build
from polyopt.frontend.python.capturing.capture import Function
from polyopt.frontend.python.data import arrays, sizes
from polyopt.frontend.python.numbers.cases import Case
from polyopt.frontend.python.numbers.comparisons import compare
from polyopt.frontend.python.numbers.values import (
    Value,
    boolean,
    by_case,
    constant,
    hull,
    limited,
    truth,
)
from polyopt.frontend.python.state.things import ONE, ZERO, Array, Static, Thing, is_letter
from polyopt.nest.ir import Apply, Checked, Const, Expr

# For each string argument, whether it is each of the words that the function tests for.
Words = Mapping[str, Mapping[str, bool]]

_EMPTY = -1  # the code of "", which sorts first
_LAST = 0x10FFFF
_ORDERS = {ast.Lt: Op.LT, ast.LtE: Op.LE, ast.Gt: Op.GT, ast.GtE: Op.GE}


def literal(text: str) -> Thing:
    if len(text) > 1:
        return Static(text)
    code = ord(text) if text else _EMPTY
    return Value(Const(code, Scalar.I64), (Case(Scalar.I64, True, code, code, is_letter=True),))


def spelling(thing: Thing) -> str | None:
    """Of a string that is known."""
    match thing:
        case Static(str(text)):
            return text
        case Value(Const(code), [Case(is_letter=True)]):
            return "" if code == _EMPTY else chr(int(code))
    return None


def spelled_out(thing: Thing) -> Thing:
    """A known letter as a `Static`, for a function that takes a name, such as the dtype "d"."""
    return thing if (text := spelling(thing)) is None else Static(text)


def is_text(thing: Thing) -> bool:
    if isinstance(thing, Array):
        return thing.holder is Holder.STR
    return is_letter(thing) or spelling(thing) is not None


def code_of(thing: Thing, span: Span) -> Value:
    """`ord`."""
    fault = Fault(TypeError, "ord() expected a string of one character", span)
    if isinstance(thing, Array) and is_text(thing):
        is_single, first = sizes.equal(arrays.length(thing), ONE), _at(thing, 0, span)
        refused = Checked(Const(0, Scalar.I64), 1, 1, fault)
        return Value(build.select(is_single, first.expr, refused), first.cases)
    if not isinstance(thing, Value) or not all(c.is_letter for c in thing.cases):
        hint = "The elements of bytes are numbers already."
        raise SpecError("ord needs a string of one character", span, hint)
    code = _code(thing)
    low, high = hull(code.cases)
    checked = limited(code.expr, (low, high), (0, _LAST), fault)
    return code if low >= 0 else sizes.within(Value(checked, code.cases), 0, _LAST)


def letter_of(code: Value, span: Span) -> Value:
    """`chr`, of a Python int."""
    if not code.cases:
        return code
    fault = Fault(ValueError, "chr() arg not in range(0x110000)", span)
    checked = Value(limited(code.expr, hull(code.cases), (0, _LAST), fault), code.cases)
    return arrays.as_letter(sizes.within(checked, 0, _LAST))


def length(thing: Thing) -> Value | None:
    """Of a string, a list or a tuple."""
    match thing:
        case Array() if thing.holder is not Holder.ARRAY:
            return arrays.length(thing)
        case tuple(items) | Static(str(items) | bytes(items)):
            return constant(len(items))
        case Value() if thing.cases and all(case.is_letter for case in thing.cases):
            return sizes.choose(sizes.at_most(ZERO, _code(thing)), ONE, ZERO)
    return None


def truth_of(thing: Thing, span: Span) -> Expr | None:
    """Of anything but a number or an array."""
    if (count := length(thing)) is not None:
        return truth(count)
    if isinstance(thing, Value) and is_letter(thing):
        return by_case([thing], lambda v: boolean(truth_of(v, span) or truth(v)), span).expr
    if isinstance(thing, Static) and _is_object(thing):
        return constant(thing.value is not None).expr
    return None


def relation(
    operator: ast.cmpop, left: Thing, right: Thing, words: Words, span: Span
) -> Value | None:
    """A comparison with a string, None, a function or a dtype, unless it takes a loop."""
    negated = isinstance(operator, ast.NotEq | ast.NotIn)
    if isinstance(operator, ast.In | ast.NotIn):
        test = _membership(left, right, words, span)
    elif isinstance(operator, ast.Eq | ast.NotEq):
        test = _equality(left, right, words, span)
    elif type(operator) in _ORDERS and (is_text(left) or is_text(right)):
        return _order(_ORDERS[type(operator)], left, right, span)
    else:
        return None
    return None if test is None else boolean(build.negate(test) if negated else test)


def _order(op: Op, left: Thing, right: Thing, span: Span) -> Value | None:
    match left, right:
        case Value(), Value() if all(case.is_letter for case in left.cases + right.cases):
            return compare(op, _code(left), _code(right), span)
    if is_text(left) and is_text(right) and not (_is_mixed(left) or _is_mixed(right)):
        return None
    hint = "For the code of a character, use ord."
    raise SpecError("a string can be put in order only with another", span, hint)


def _is_mixed(thing: Thing) -> bool:
    return isinstance(thing, Value) and len(thing.cases) > 1


def _membership(left: Thing, right: Thing, words: Words, span: Span) -> Expr | None:
    if isinstance(right, tuple) and any(is_text(x) or _is_object(x) for x in (left, *right)):
        return _any(_equal(left, each, words, span) for each in right)
    if (text := spelling(right)) is None or not is_text(left):
        return None
    if (part := spelling(left)) is not None:
        return constant(part in text).expr
    if not isinstance(left, Value):
        return None
    return _any(_equal(left, literal(each), words, span) for each in ["", *dict.fromkeys(text)])


def _equality(left: Thing, right: Thing, words: Words, span: Span) -> Expr | None:
    """None if both are numbers, or if it takes a loop."""
    if isinstance(left, Static) and isinstance(right, Static):
        return constant(bool(left.value == right.value)).expr
    for one, other in (left, right), (right, left):
        match one, other:
            case Static(np.dtype() as dtype), _ if (text := spelling(other)) is not None:
                return constant(dtype == text).expr
            case Static(), Value() | tuple() if is_text(one) or _is_object(one):
                return build.FALSE
            case Static(None), Array() as array if array.holder is not Holder.ARRAY:
                return build.FALSE
            case Value() as a, Value() as b if is_letter(a):
                return by_case([a, b], functools.partial(_same_letter, span=span), span).expr
            case Array(holder=Holder.STR) as text_array, Value() | Static(str()):
                return _spells(text_array, other, words, span)
    return None


def _equal(left: Thing, right: Thing, words: Words, span: Span) -> Expr:
    if (test := _equality(left, right, words, span)) is not None:
        return test
    if isinstance(left, Value) and isinstance(right, Value):
        return truth(compare(Op.EQ, left, right, span))
    raise SpecError("these cannot be compared here", span, "Compare with each item by itself.")


def _same_letter(left: Value, right: Value, span: Span) -> Value:
    if is_letter(left) != is_letter(right):
        return constant(False)
    (low, high), (other_low, other_high) = hull(left.cases), hull(right.cases)
    if is_letter(left) and (high < other_low or other_high < low):
        return constant(False)
    return compare(Op.EQ, _code(left), _code(right), span)


def _spells(text: Array, other: Thing, words: Words, span: Span) -> Expr:
    known, count = spelling(other), arrays.length(text)
    if known is not None:
        if text.is_whole and known in (answers := words.get(text.variable.name, {})):
            return constant(answers[known]).expr
        codes = [constant(ord(each)) for each in known]
        tests = (compare(Op.NE, _at(text, at, span), code, span) for at, code in enumerate(codes))
        same = build.negate(_any(map(truth, tests)))
        return build.select(sizes.equal(count, constant(len(known))), same, build.FALSE)
    assert isinstance(other, Value)
    first = _at(text, 0, span)
    code = build.select(sizes.equal(count, ONE), first.expr, Const(_EMPTY, Scalar.I64))
    own = Value(code, (Case(Scalar.I64, True, _EMPTY, hull(first.cases)[1], is_letter=True),))
    return build.select(sizes.at_most(count, ONE), _equal(own, other, words, span), build.FALSE)


def _at(text: Array, place: int, span: Span) -> Value:
    letter = arrays.item(text, constant(place), span)
    assert isinstance(letter, Value)
    return _code(letter)


def _code(letter: Value) -> Value:
    if isinstance(letter.expr, Const) and is_letter(letter):
        return constant(letter.expr.value)
    return replace(letter, cases=tuple(replace(case, is_letter=False) for case in letter.cases))


def _is_object(thing: Thing) -> bool:
    """Whether it is None, a function or a dtype."""
    return isinstance(thing, Static) and (
        thing.value is None or isinstance(thing.value, Function | np.dtype) or callable(thing.value)
    )


def _any(tests: Iterable[Expr]) -> Expr:
    """As a balanced tree, since there may be many."""
    found = [each for each in tests if each != build.FALSE]
    if build.TRUE in found or len(found) < 2:
        return build.TRUE if build.TRUE in found else next(iter(found), build.FALSE)
    return Apply(Op.OR, (_any(found[::2]), _any(found[1::2])))
