"""What is left of expressions once the short loops are unrolled: a graph with constants folded."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from polyopt.base.graphs import closure
from polyopt.base.operators import Op
from polyopt.base.scalars import Number, Scalar
from polyopt.nest.affine import (
    FALSE,
    TRUE,
    Affine,
    Condition,
    affine,
    all_of,
    any_of,
    at_most,
    equal,
)
from polyopt.nest.ir import COEFFICIENT_LIMIT, SIZE_LIMIT
from polyopt.partitions.parabix import arithmetic
from polyopt.partitions.parabix.arithmetic import Array

# The variable of the stream loop that a term lies in. No name of the user's has a space.
ITERATION = "stream iteration"


class Kind(Enum):
    """Each with what a term's `data` is."""

    NUMBER = "the number"
    INDEX = "an affine expression"
    HOLDS = "an affine condition"
    INPUT = "an argument's name, and subscripts of an element that the stream does not write"
    COMPUTED = "a read of a row"
    TALLY = "the line whose values it sums"
    LOOKUP = "a table"
    APPLY = "the operator"
    FAILS = "the operator, of which this says whether Python would raise"
    CAST = "nothing"
    SELECT = "none"


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    """If it is `known`, it has one value, which can be worked out before the streams run."""

    kind: Kind
    type: Scalar
    data: Any
    operands: tuple[Term, ...]
    serial: int
    known: bool


@dataclass(frozen=True, eq=False)
class Table:
    values: Array


def compute(kind: Kind, scalar: Scalar, data: Any, operands: list[Array]) -> Array:
    """The value of a term that has operands, elementwise."""
    with np.errstate(all="ignore"):
        match kind:
            case Kind.APPLY:
                return arithmetic.apply(data, operands)
            case Kind.FAILS:
                return arithmetic.fails(data, operands)
            case Kind.CAST:
                return arithmetic.cast(operands[0], scalar)
            case Kind.SELECT:
                return arithmetic.choose(*operands)
    return arithmetic.look_up(data.values, operands)


def reachable(roots: Iterable[Term], within: Callable[[Term], bool] = lambda _: True) -> list[Term]:
    """Operands first."""
    seen = closure(roots, lambda each: each.operands, within)
    return sorted(seen, key=lambda each: each.serial)


class Terms:
    """Makes terms, folding and sharing them."""

    def __init__(self) -> None:
        self._table: dict[tuple[object, ...], Term] = {}
        self.false, self.true = self.number(False, Scalar.BOOL), self.number(True, Scalar.BOOL)

    def number(self, value: Number, scalar: Scalar) -> Term:
        value = scalar.number(value)
        return self._make(Kind.NUMBER, scalar, value, (), True, repr(value))

    def index(self, value: Affine) -> Term:
        if value.is_constant:
            return self.number(value.constant, Scalar.I64)
        return self._make(Kind.INDEX, Scalar.I64, value, (), ITERATION not in value.names())

    def holds(self, condition: Condition) -> Term:
        if condition in (TRUE, FALSE):
            return self.true if condition == TRUE else self.false
        return self._make(
            Kind.HOLDS, Scalar.BOOL, condition, (), ITERATION not in condition.names()
        )

    def input(self, name: str, subscripts: tuple[Affine, ...], scalar: Scalar) -> Term:
        known = not any(ITERATION in each.names() for each in subscripts)
        return self._make(Kind.INPUT, scalar, (name, subscripts), (), known)

    def leaf(self, kind: Kind, scalar: Scalar, data: object) -> Term:
        return self._make(kind, scalar, data, (), False)

    def cast(self, value: Term, scalar: Scalar) -> Term:
        return value if value.type is scalar else self.node(Kind.CAST, scalar, None, value)

    def select(self, condition: Term, then: Term, otherwise: Term) -> Term:
        if condition.kind is Kind.NUMBER or then is otherwise:
            return otherwise if condition is self.false else then
        if otherwise is self.false:
            return self.apply(Op.AND, condition, then)
        if then is self.true:
            return self.apply(Op.OR, condition, otherwise)
        return self.node(Kind.SELECT, then.type, None, condition, then, otherwise)

    def apply(self, op: Op, *operands: Term) -> Term:
        if operands[0].type is Scalar.BOOL and (simple := self._logic(op, *operands)):
            return simple
        if len(operands) == 2 and (simple := self._affine(op, *operands)):
            return simple
        return self.node(Kind.APPLY, op.result(operands[0].type), op, *operands)

    def node(self, kind: Kind, scalar: Scalar, data: object, *operands: Term) -> Term:
        if all(each.kind is Kind.NUMBER for each in operands):
            values = [np.array([each.data], each.type.value) for each in operands]
            return self.number(compute(kind, scalar, data, values).item(), scalar)
        return self._make(kind, scalar, data, operands, all(each.known for each in operands))

    def replaced(self, root: Term, changes: Mapping[Term, Term]) -> Term:
        new, oldest = dict(changes), min(each.serial for each in changes)
        for each in reachable([root], lambda each: each.serial > oldest):
            parts = tuple(new.get(part, part) for part in each.operands)
            if parts == each.operands:
                continue
            if each.kind is Kind.SELECT:
                new[each] = self.select(*parts)
            elif each.kind is Kind.APPLY:
                new[each] = self.apply(each.data, *parts)
            else:
                new[each] = self.node(each.kind, each.type, each.data, *parts)
        return new.get(root, root)

    def _logic(self, op: Op, a: Term, b: Term | None = None) -> Term | None:
        if b is None:
            return self.holds(~a.data) if op is Op.NOT and a.kind is Kind.HOLDS else None
        if op not in (Op.AND, Op.OR):
            return None
        neutral = self.true if op is Op.AND else self.false
        for one, other in ((a, b), (b, a)):
            if one.kind is Kind.NUMBER:
                return other if one is neutral else one
        if a.kind is b.kind is Kind.HOLDS:
            return self.holds((all_of if op is Op.AND else any_of)(a.data, b.data))
        return a if a is b else None

    def _affine(self, op: Op, left: Term, right: Term) -> Term | None:
        """A subscript or a test becomes affine when the tables in it are known."""
        if Kind.INDEX not in (left.kind, right.kind):
            return None
        if (a := as_affine(left)) is None or (b := as_affine(right)) is None:
            return None
        if max(abs(c) for _, c in a.terms + b.terms) >= COEFFICIENT_LIMIT:
            return None
        match op:
            case Op.ADD | Op.SUB:
                return self.index(a + b if op is Op.ADD else a - b)
            case Op.LT | Op.LE:
                return self.holds(at_most(a + int(op is Op.LT), b))
            case Op.GT | Op.GE:
                return self.holds(at_most(b + int(op is Op.GT), a))
            case Op.EQ | Op.NE:
                return self.holds(equal(a, b) if op is Op.EQ else ~equal(a, b))
            case Op.FLOORDIV | Op.MOD if b.is_constant and 0 < b.constant < COEFFICIENT_LIMIT:
                return self.index(a // b.constant if op is Op.FLOORDIV else a % b.constant)
        return None

    def _make(
        self,
        kind: Kind,
        scalar: Scalar,
        data: object,
        operands: tuple[Term, ...],
        known: bool,
        spelling: str = "",
    ) -> Term:
        key = (kind, scalar, spelling or data, operands)
        if (found := self._table.get(key)) is None:
            found = self._table[key] = Term(kind, scalar, data, operands, len(self._table), known)
        return found


@functools.lru_cache(4096)
def in_iteration(value: Affine, iteration: Affine) -> Affine:
    return value.substitute({ITERATION: iteration})


def as_affine(term: Term) -> Affine | None:
    if term.kind is Kind.NUMBER and term.type is Scalar.I64 and abs(term.data) < SIZE_LIMIT:
        return affine(term.data)
    found: Affine | None = term.data if term.kind is Kind.INDEX else None
    return found
