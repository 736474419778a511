"""Arithmetic on whole arrays, which is looped only where its result is assigned or reduced."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from polyopt.base.errors import SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Holder, Scalar
from polyopt.frontend import build
from polyopt.frontend.python.data import arrays, sizes
from polyopt.frontend.python.data.allocation import allocate
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.conversions import Route, to_numpy
from polyopt.frontend.python.numbers.values import Value, by_case, constant, restrict, unknown
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import (
    BUFFER_SLICE,
    ONE,
    ZERO,
    Array,
    Formula,
    Rule,
    Shape,
    Thing,
    number,
)
from polyopt.nest.ir import Access, Expr, Role, Variable

Compute = Callable[..., Value]
_VARYING = "the dtype of this array depends on the data"


def is_array(thing: Thing) -> bool:
    return isinstance(thing, Array | Formula)


def is_numpys(thing: Thing) -> bool:
    """Whether it is an array whose operators are NumPy's, unlike those of a list or a buffer."""
    return isinstance(thing, Formula) or (isinstance(thing, Array) and thing.is_numpys)


def formula(
    spot: Spot, shape: Shape, scalar: Scalar, operands: Sequence[Array | Rule], compute: Compute
) -> Formula:
    def held(own: Formula, name: str) -> Array | Formula:
        # NumPy's routines write only what they have made, and so need no copy.
        return own if spot.context.in_routine else stored(spot.part("held"), own, name)

    return Formula(shape, scalar, tuple(operands), compute, held)


def lazily(spot: Spot, array: Array | Formula) -> Formula:
    if isinstance(array, Formula):
        return array
    arrays.reject_text(array, spot.span)
    if array.read_only == BUFFER_SLICE:  # a formula is not kept past a write
        array = replace(array, read_only=None)
    held = spot.context.hold(array, "operand", (spot.site, "operand"), spot.span)
    assert isinstance(held, Array)
    if held.items:
        return by_rule(spot, *held.items.as_numpys(held, spot.span))
    if held.holder is Holder.EMPTY:
        return by_rule(spot, Rule(held.shape, lambda _: constant(np.float64(0))), Scalar.F64)
    return formula(spot, held.shape, held.scalar, (held,), operator.itemgetter(0))


def by_rule(spot: Spot, rule: Rule, scalar: Scalar) -> Formula:
    return formula(spot, rule.shape, scalar, (rule,), operator.itemgetter(0))


def stored(spot: Spot, array: Array | Formula, name: str) -> Array:
    """A copy in a new array."""
    copy = allocate(spot, array.shape, array.scalar, None, name)

    def store(at: Sequence[Value]) -> None:
        value = arrays.element(array, at, spot.span)
        arrays.store(spot.context, arrays.located(copy, at), value, spot.span, spot.span)

    spot.each(array.shape, store)
    return copy


def elementwise(spot: Spot, compute: Compute, things: Sequence[Thing]) -> Thing:
    """A function of numbers, applied to each element if some of these are arrays."""
    if not any(map(is_array, things)):
        return compute(*(number(each, spot.span) for each in things))
    parts = [
        lazily(spot.part(at), each)
        if isinstance(each, Array | Formula)
        else _exactly(spot.part(at).hold(number(each, spot.span), "operand"))
        for at, each in enumerate(things)
    ]
    operands = [each for part in parts if isinstance(part, Formula) for each in part.operands]
    shape = broadcast(spot, [each.shape for each in operands])
    if len(_types(compute, parts)) > 1:
        parts = [_as_single(spot.part(at), each, shape) for at, each in enumerate(parts)]
    scalar, *others = (
        _types(compute, parts) or [p.scalar for p in parts if isinstance(p, Formula)][:1]
    )
    if others:
        raise SpecError(_VARYING, spot.span, "Give the number one type, as with float().")

    def whole(values: Sequence[Value]) -> Value:
        rest = iter(values)
        own = (
            part if isinstance(part, Value) else part.compute([*islice(rest, len(part.operands))])
            for part in parts
        )
        return _exactly(to_numpy(_exactly(compute(*own)), scalar, Route.CALL, spot.span))

    return formula(spot, shape, scalar, operands, whole)


def _exactly(value: Value) -> Value:
    """Arrays wrap round as NumPy's do, with no test."""
    return replace(wrapping.wrapped(value, [value]), affine=None)


def _types(compute: Compute, parts: Sequence[Value | Formula]) -> set[Scalar]:
    """A number that is a Python constant until it is updated counts as of its later type."""

    def sample(part: Value | Formula) -> Value:
        if isinstance(part, Formula):
            return unknown(Access(Variable("element", part.scalar, Role.LOCAL)), weak=False)
        typed = tuple(each for each in part.cases if not each.weak or each.values is None)
        return restrict(part, typed) if 0 < len(typed) < len(part.cases) else part

    return {each.scalar for each in compute(*map(sample, parts)).cases}


def _as_single(spot: Spot, part: Value | Formula, shape: Shape) -> Value | Formula:
    """The root of a sum of float32 is float64 if there were no terms, and so no elements here."""
    if isinstance(part, Formula) or {each.scalar for each in part.cases} != {
        Scalar.F32,
        Scalar.F64,
    }:
        return part
    is_single = by_case([part], lambda v: constant(v.cases[0].scalar is Scalar.F32), spot.span)
    is_empty = sizes.equal(sizes.product(shape), ZERO)
    message = f"{_VARYING}: give the number one type, as with np.float32()"
    spot.require(build.select(is_single.expr, build.TRUE, is_empty), SpecError, message)
    return to_numpy(part, Scalar.F32, Route.CALL, spot.span)


def broadcast(spot: Spot, shapes: Sequence[Shape], error: type[Exception] = ValueError) -> Shape:
    rank = max(map(len, shapes))
    columns = ([each[-back] for each in shapes if len(each) >= back] for back in range(rank, 0, -1))
    return tuple(_common(spot.part("axis", at), each, error) for at, each in enumerate(columns))


def _common(spot: Spot, lengths: Sequence[Value], error: type[Exception]) -> Value:
    """Lengths are expected to be equal, unless one is the constant 1."""
    long = {each.expr: each for each in lengths if sizes.known(each) != 1}
    broadcasts = spot.context.facts.broadcasts
    parts = frozenset(long).union(*(broadcasts.get(each, ()) for each in long))
    for expr, each in long.items():
        if parts == broadcasts.get(expr, frozenset()) | {expr}:  # the others have gone into it
            return each
    first, *others = sorted(long.values(), key=_plainness) or [ONE]
    if not others:
        return first
    alike = sizes.expected(sizes.all_of(sizes.equal(first, each) for each in others))
    longest, shortest = (
        functools.reduce(functools.partial(sizes.untested, op), others, first)
        for op in (Op.MAX, Op.MIN)
    )
    general = sizes.choose(sizes.equal(shortest, ZERO), ZERO, longest)
    common = (
        first if sizes.known(first) else spot.size(sizes.choose(alike, first, general), "length")
    )
    fits = sizes.all_of(
        can_stretch(each, first if sizes.known(first) else general) for each in long.values()
    )
    message = "operands could not be broadcast together, as their lengths differ"
    spot.require(build.select(alike, build.TRUE, fits), error, message)
    if common.affine is not None and common.expr not in long:
        broadcasts[common.expr] = parts
    return common


def _plainness(length: Value) -> tuple[bool, int]:
    return length.affine is None, len(length.affine.terms) if length.affine else 0


def can_stretch(length: Value, wanted: Value) -> Expr:
    return build.select(sizes.equal(length, wanted), build.TRUE, sizes.equal(length, ONE))
