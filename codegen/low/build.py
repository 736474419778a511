"""Writing low IR: expressions whose scalar operands widen to match, and open blocks."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from polyopt.base.errors import Fault
from polyopt.base.operators import Op
from polyopt.base.scalars import Number, Scalar
from polyopt.codegen import low


def lanes_of(expr: low.Expr) -> int:
    return low.type_of(expr).lanes


def index(value: int) -> low.Const:
    return low.Const(value, low.INDEX)


def like(expr: low.Expr, value: Number) -> low.Const:
    kind = low.type_of(expr)
    return low.Const(kind.scalar.number(value), kind)


def widen(expr: low.Expr, lanes: int) -> low.Expr:
    if lanes_of(expr) == lanes:
        return expr
    if isinstance(expr, low.Const):
        return low.Const(expr.value, low.Type(expr.type.scalar, lanes))
    return low.Broadcast(expr, lanes)


def apply(op: Op, first: low.Expr, *others: low.Expr | Number) -> low.Apply:
    operands = [first, *(like(first, o) if isinstance(o, int | float) else o for o in others)]
    lanes = max(map(lanes_of, operands))
    return low.Apply(op, tuple(widen(operand, lanes) for operand in operands))


def combine(op: Op, operands: Iterable[low.Expr]) -> low.Expr:
    return functools.reduce(functools.partial(apply, op), operands)


def select(condition: low.Expr, then: low.Expr, otherwise: low.Expr) -> low.Select:
    lanes = max(map(lanes_of, (condition, then, otherwise)))
    return low.Select(condition, widen(then, lanes), widen(otherwise, lanes))


def cast(expr: low.Expr, scalar: Scalar) -> low.Expr:
    return expr if low.type_of(expr).scalar is scalar else low.Cast(expr, scalar)


def both(mask: low.Expr | None, condition: low.Expr) -> low.Expr:
    return condition if mask is None else apply(Op.AND, mask, condition)


def any_lane(condition: low.Expr) -> low.Expr:
    return condition if lanes_of(condition) == 1 else low.Fold(Op.OR, condition)


class Code:
    """The statements written so far, in the innermost open block."""

    def __init__(self) -> None:
        self._open: list[low.Stmt] = []
        self._serials = itertools.count()

    def add(self, *statements: low.Stmt) -> None:
        self._open.extend(statements)

    def statements(self) -> low.Block:
        return tuple(self._open)

    def retract(self) -> low.Stmt:
        """Takes back the last statement."""
        return self._open.pop()

    def register(self, kind: low.Type, hint: str = "") -> low.Var:
        return low.Var(f"{hint}%{next(self._serials)}", kind)

    def keep(self, expr: low.Expr) -> low.Expr:
        """The value, in a form that is cheap to mention again. A register is not copied."""
        return expr if isinstance(expr, low.Const | low.Var) else self.copy(expr)

    def copy(self, expr: low.Expr) -> low.Var:
        var = self.register(low.type_of(expr))
        self.add(low.Set(var, expr))
        return var

    @contextmanager
    def block(self) -> Iterator[list[low.Stmt]]:
        """Collects what is written meanwhile, instead of adding it here."""
        outer, self._open = self._open, []
        try:
            yield self._open
        finally:
            self._open = outer

    @contextmanager
    def inside(self, statement: Callable[[low.Block], low.Stmt]) -> Iterator[None]:
        """Adds a statement whose body is what is written meanwhile."""
        with self.block() as body:
            yield
        self.add(statement(tuple(body)))

    def fail_if(self, condition: low.Expr, fault: Fault, *values: low.Expr) -> None:
        """Of a vector of values, the largest in a failing lane is reported."""
        condition = self.keep(condition)
        reported = (cast(value, Scalar.I64) for value in values)
        picked = tuple(
            value
            if lanes_of(value) == 1
            else low.Fold(Op.MAX, select(condition, value, like(value, Scalar.I64.lowest)))
            for value in reported
        )
        self.add(low.If(any_lane(condition), (low.Fail(fault, picked),)))
