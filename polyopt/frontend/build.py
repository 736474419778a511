"""Constructors of nest nodes that fold constants and keep affine conditions apart from data."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from polyopt.base.errors import Span
from polyopt.base.operators import Op
from polyopt.base.scalars import Number, Scalar
from polyopt.nest import affine as af
from polyopt.nest.affine import Affine, Condition
from polyopt.nest.ir import (
    Access,
    Apply,
    Block,
    Cast,
    Checked,
    Const,
    Expr,
    Holds,
    If,
    Index,
    Node,
    Select,
    type_of,
)

T = TypeVar("T")

TRUE = Const(True, Scalar.BOOL)
FALSE = Const(False, Scalar.BOOL)

_OPPOSITES = {Op.EQ: Op.NE, Op.NE: Op.EQ, Op.LT: Op.GE, Op.GE: Op.LT, Op.GT: Op.LE, Op.LE: Op.GT}


class Writer:
    """Holds the block that statements are being added to."""

    def __init__(self) -> None:
        self.block: list[Node] = []

    @contextmanager
    def into(self, block: list[Node]) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def collect(self, translate: Callable[[], T]) -> tuple[list[Node], T]:
        block: list[Node] = []
        with self.into(block):
            return block, translate()


def index(value: Affine) -> Expr:
    return Const(value.constant, Scalar.I64) if value.is_constant else Index(value)


def holds(condition: Condition) -> Expr:
    if condition in (af.TRUE, af.FALSE):
        return Const(condition == af.TRUE, Scalar.BOOL)
    return Holds(condition)


def condition_of(expr: Expr) -> Condition | None:
    match expr:
        case Holds(condition):
            return condition
        case Const(value, Scalar.BOOL):
            return af.TRUE if value else af.FALSE
    return None


def rounded(value: Number, scalar: Scalar) -> float:
    """The nearest float of a type."""
    with np.errstate(over="ignore"):
        return float(np.float32(float(value))) if scalar is Scalar.F32 else float(value)


def widens(source: Scalar, target: Scalar) -> bool:
    """Whether every value of one type is also a value of the other."""
    if target.is_float:
        return source.size < target.size or source is target
    return target.lowest <= source.lowest and source.highest <= target.highest


def cast(expr: Expr, scalar: Scalar) -> Expr:
    if type_of(expr) is scalar:
        return expr
    match expr:
        case Const(value) if scalar is Scalar.BOOL:
            return Const(bool(value), scalar)
        case Const(value) if scalar.is_float and not 1 << 1023 < abs(value) < math.inf:
            return Const(rounded(value, scalar), scalar)
        case Const(float(value)) if math.isinf(value):
            return Const(scalar.highest if value > 0 else scalar.lowest, scalar)
        case Const(value) if scalar.is_integer and scalar.lowest <= value <= scalar.highest:
            return Const(int(value), scalar)
        case Cast(inner, middle) if widens(type_of(inner), middle) and (
            type_of(inner).is_float == middle.is_float or not scalar.is_integer
        ):
            return cast(inner, scalar)
        case Select(condition, Const() as then, Const() as otherwise):
            return select(condition, cast(then, scalar), cast(otherwise, scalar))
    return Cast(expr, scalar)


def negate(expr: Expr) -> Expr:
    if (condition := condition_of(expr)) is not None:
        return holds(~condition)
    match expr:
        case Apply(Op.NOT, (inner,)):
            return inner
        # With a NaN, an ordering and its opposite are both false.
        case Apply(op, operands) if op in (Op.EQ, Op.NE) or (
            op in _OPPOSITES and not type_of(operands[0]).is_float
        ):
            return Apply(_OPPOSITES[op], operands)
        case Select(first, Const(True), second):
            return Select(negate(first), negate(second), FALSE)
        case Select(first, second, Const(False)):
            return Select(negate(first), TRUE, negate(second))
    return Apply(Op.NOT, (expr,))


def select(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    match condition_of(condition), condition_of(then), condition_of(otherwise):
        case af.TRUE, _, _:
            return then
        case af.FALSE, _, _:
            return otherwise
        case _, af.TRUE, af.FALSE:
            return condition
        case _, af.FALSE, af.TRUE:
            return negate(condition)
        case first, af.TRUE, second if first is not None and second is not None:
            return holds(af.any_of(first, second))
        case first, second, af.FALSE if first is not None and second is not None:
            return holds(af.all_of(first, second))
        case first, af.FALSE, second if first is not None and second is not None:
            return holds(af.all_of(~first, second))
        case first, second, af.TRUE if first is not None and second is not None:
            return holds(af.any_of(~first, second))
    return Select(condition, then, otherwise)


def branch(condition: Expr, then: Block, otherwise: Block, span: Span) -> Block:
    """An `if`, as nested ones where that sets an affine condition free from a data condition."""
    if isinstance(condition, Const):
        return then if condition.value else otherwise
    if otherwise and not then:
        return branch(negate(condition), otherwise, (), span)
    match condition:
        case Holds() if not then:
            return ()
        case Select(first, second, Const(False)) if not otherwise and any(
            isinstance(part, Holds) for part, _ in walk(condition)
        ):
            return branch(first, branch(second, then, (), span), (), span)
    return (If(condition, then, otherwise, span),)


def walk(expr: Expr) -> Iterator[tuple[Expr, int]]:
    """Every part of an expression with its depth, lazily and without recursion."""
    pending = [(expr, 1)]
    while pending:
        part, depth = pending.pop()
        yield part, depth
        match part:
            case Access(subscripts=children) | Apply(operands=children):
                pending += ((child, depth + 1) for child in children)
            case Cast(value) | Checked(value):
                pending.append((value, depth + 1))
            case Select(condition, then, otherwise):
                pending += ((child, depth + 1) for child in (condition, then, otherwise))
