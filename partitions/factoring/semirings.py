"""Reading a reduction as a sum of products, in a semiring where one distributes over the other."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.analysis.control import has_affine_part
from polyopt.nest.analysis.reductions import neutral
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Apply, Const, Expr, Reduce, Role, Select
from polyopt.nest.rewrites.accumulation import Accumulation, accumulation

LOGARITHMIC = (Op.LOGADDEXP, Op.LOGADDEXP2)
LEAST = (Op.MIN, Op.FMIN, Op.MINIMUM)
_GREATEST = (Op.MAX, Op.FMAX, Op.MAXIMUM)
_FALSE = Const(False, Scalar.BOOL)


@dataclass(frozen=True)
class Product:
    """The terms of a reduction, each the `times` of its factors."""

    parts: Accumulation
    times: Op
    factors: tuple[Expr, ...]

    @property
    def plus(self) -> Op:
        return self.parts.op

    @property
    def type(self) -> Scalar:
        return self.parts.type


def as_product(statement: Statement) -> Product | None:
    """Any of its factors can be evaluated by itself, wherever the statement may run."""
    reduction = statement.core
    if not isinstance(reduction, Reduce):
        return None
    parts = accumulation(reduction, never_empty=not statement.guards)
    if walk.can_fault(parts.value) or not all(
        each.subscripts is not None and statement.domain <= each.points
        for each in statement.references
    ):
        return None
    readings = (
        Product(parts, times, tuple(_factors(parts.value, times))) for times in _times(parts)
    )
    product = max(readings, key=lambda each: len(each.factors), default=None)
    return _guarded(product, statement) if product and statement.guards else product


def folded(op: Op, values: Iterable[Expr]) -> Expr:
    return functools.reduce(lambda left, right: Apply(op, (left, right)), values)


def _times(parts: Accumulation) -> tuple[Op, ...]:
    if parts.op in (Op.OR, Op.XOR):
        return (Op.AND,)
    if parts.op in (*LEAST, *_GREATEST) and parts.type is not Scalar.BOOL:
        return (Op.ADD, Op.MUL) if parts.type.is_float and parts.op in _GREATEST else (Op.ADD,)
    return (Op.ADD,) if parts.op in LOGARITHMIC else (Op.MUL,) if parts.op is Op.ADD else ()


def _factors(value: Expr, times: Op, negated: bool = False) -> Iterator[Expr]:
    match value:
        case Apply(op, (left, right)) if op is times:
            yield from _factors(left, times, negated)
            yield from _factors(right, times, negated and times is Op.ADD)
        case Apply(Op.SUB, (left, right)) if times is Op.ADD:
            yield from _factors(left, times, negated)
            yield from _factors(right, times, not negated)
        case Apply(Op.NEG, (operand,)) if times is not Op.AND:
            yield from _factors(operand, times, not negated)
        case Select(test, then, other) if (
            times is Op.AND and other == _FALSE and not has_affine_part(test)
        ):
            yield from _factors(test, times)
            yield from _factors(then, times)
        case _:
            yield Apply(Op.NEG, (value,)) if negated else value


def _guarded(product: Product, statement: Statement) -> Product | None:
    """A test that fails makes its factor the zero, which must absorb any other."""
    kind, plus = product.type, product.plus
    scalars = (each for each in statement.references if not (each.writes or each.variable.shape))
    has_zero = plus in (Op.ADD, Op.OR, Op.XOR) or (
        kind.is_float and product.times is Op.ADD and plus not in (Op.FMIN, Op.FMAX)
    )
    if (
        not has_zero
        or any(each.variable.role is not Role.ARGUMENT for each in scalars)
        or any(walk.can_fault(each) or has_affine_part(each) for each in statement.guards)
    ):
        return None
    zero, factors = neutral(plus, kind), list(product.factors)
    for test in (each for guard in statement.guards for each in _factors(guard, Op.AND)):
        alike = (at for at, each in enumerate(factors) if walk.names(each) == walk.names(test))
        if (at := next(alike, None)) is None:
            factors.append(Select(test, neutral(product.times, kind), zero))
        else:
            factors[at] = Select(test, factors[at], zero)
    return replace(product, factors=tuple(factors))


def with_nested_joined(product: Product, summed: frozenset[str]) -> Product:
    """A term is added to one that has all its loops, if it has some of those that are `summed`."""
    found: list[Expr] = []
    for each in sorted(product.factors, key=lambda each: -len(walk.names(each))):
        wider = (at for at, other in enumerate(found) if walk.names(each) <= walk.names(other))
        if walk.names(each) & summed and (at := next(wider, None)) is not None:
            found[at] = Apply(product.times, (found[at], each))
        else:
            found.append(each)
    return replace(product, factors=tuple(found))
