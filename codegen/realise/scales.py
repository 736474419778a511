"""Sums of logarithms as plain products, with a scale for each row and column of a chunk.

An operand that lies too far below its scale could underflow. It becomes a NaN, as does one that is
NaN or +inf, so a chunk with a NaN among its sums is done again with a scale for every term.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.updates import LANE, ROW, UpdateCode, counted
from polyopt.nest import walk
from polyopt.nest.affine import Affine, Condition, affine
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Const,
    Expr,
    Holds,
    If,
    Mode,
    Reduce,
    Scope,
    Select,
    Variable,
    type_of,
)
from polyopt.partitions.plan.encodings import Scaled
from polyopt.partitions.plan.tiling import X, Y

# Whole numbers up to this add exactly in any float type.
_LARGEST_SHIFT = 2.0**20


@dataclass(frozen=True)
class Chunk:
    """Some whole rows of a tile, and the values of z that `along` runs a body for."""

    top: Affine
    height: int
    offset: Affine  # of z, from 0 up to a tile's width
    along: Callable[[Block, Mode], Block]
    has_column: Condition
    has_point: Condition


def sides(code: UpdateCode, reads: Mapping[Expr, Expr]) -> tuple[Scaled, Scaled] | None:
    """The update as the product of a factor that is constant in y and one that is constant in x."""
    scaled = code.update.scaled
    if scaled is None or code.update.guards:
        return None
    mantissas = _chain(Op.MUL, scaled.mantissa, reads)
    exponents = _chain(Op.ADD, scaled.exponent, reads)
    if any(walk.names(each) >= {X, Y} for each in mantissas + exponents):
        return None

    def joined(op: Op, parts: Sequence[Expr], has_y: bool) -> Expr | None:
        own = [code.reading(each, reads) for each in parts if (Y in walk.names(each)) == has_y]
        return functools.reduce(lambda a, b: Apply(op, (a, b)), own) if own else None

    pairs = [(joined(Op.MUL, mantissas, y), joined(Op.ADD, exponents, y)) for y in (False, True)]
    found = [Scaled(m, e, scaled.op, scaled.factors) for m, e in pairs if m and e]
    return (found[0], found[1]) if len(found) == 2 else None


def _chain(op: Op, expr: Expr, operands: Collection[Expr]) -> list[Expr]:
    if isinstance(expr, Apply) and expr.op is op and expr not in operands:
        return [part for each in expr.operands for part in _chain(op, each, operands)]
    return [expr]


class SharedScales:
    """`left * right`, summed along z into `total`, is a point's part of the chunk, less scales."""

    def __init__(self, code: UpdateCode, chunk: Chunk, factors: tuple[Scaled, Scaled]) -> None:
        self._code, self._chunk, self._factors = code, chunk, factors
        self._kind = kind = type_of(factors[0].mantissa)
        self._buffers: list[Variable] = []
        width, scratch = code.shape.columns, code.scratch
        row, column = (
            (affine(X) - chunk.top, chunk.height),
            (affine(Y) - code.shape.corner[1], width),
        )
        step = chunk.offset, width
        self.left, self.right = self._array("left", row, step), self._array("right", step, column)
        self.total = self._array("sums", row, column)
        self._row_scale, self._column_scale = (
            self._array("scales", each) for each in (row, column)
        )
        self._shift = self._array("shifts", step)
        self._largest, self._steps = scratch.scalar("largest", kind), scratch.scalar("steps", kind)
        self._is_spoiled = scratch.scalar("spoiled", Scalar.BOOL)
        self._nothing = Const(-math.inf, kind)

    def _array(self, wanted: str, *axes: tuple[Affine, int]) -> Access:
        places, extents = zip(*axes, strict=True)
        self._buffers.append(self._code.scratch.array(wanted, self._kind, extents))
        return walk.element(self._buffers[-1], *places)

    def around(self, product: Block, careful: Block) -> Block:
        is_nan = Apply(Op.NE, (self.total, self.total))
        spoils = Apply(Op.AND, (Holds(self._chunk.has_point), is_nan))
        test = self._rows(self._columns((Reduce(self._is_spoiled, Op.OR, spoils),)))
        body = (
            *self._scale_right(),
            *self._scale_left(),
            *product,
            Assign(self._is_spoiled, Const(False, Scalar.BOOL)),
            *test,
            If(self._is_spoiled, careful, self._rows(self._columns(self._merge()))),
        )
        return (Scope(tuple(self._buffers), body),)

    def _merge(self) -> Block:
        """A small sum must not raise its point's scale far, nor a sum of zeros at all."""
        code, kind = self._code, self._kind
        total, steps = code.scratch.scalar("sum", kind), code.scratch.scalar("sum.steps", kind)
        scale = _add(self._row_scale, self._column_scale)
        scale = Select(Apply(Op.GT, (self.total, Const(0.0, kind))), scale, self._nothing)
        body: Block = Assign(total, self.total), Assign(steps, scale)
        for factor, count in self._factors[0].lifts:
            is_small = Apply(Op.LT, (total, Const(1 / factor, kind)))
            lowered, lifted = (
                _add(steps, Const(-count, kind)),
                Apply(Op.MUL, (total, Const(factor, kind))),
            )
            body += (
                Assign(steps, Select(is_small, lowered, steps)),
                Assign(total, Select(is_small, lifted, total)),
            )
        return body + code.merge(code.totals, (total, steps))

    def _scale_right(self) -> Block:
        """Each z first shifts its largest exponent to the left factor, which cancels any trend."""
        right, chunk, largest, kind = self._factors[1], self._chunk, self._largest, self._kind
        used = Select(Holds(chunk.has_column), right.exponent, self._nothing)
        is_exact = Apply(Op.LE, (Apply(Op.ABS, (largest,)), Const(_LARGEST_SHIFT, kind)))
        is_sound = Apply(Op.OR, (is_exact, Apply(Op.EQ, (largest, self._nothing))))
        shift = Apply(Op.MAX, (self._shift, Const(-_LARGEST_SHIFT, kind)))
        shifted = Apply(Op.SUB, (right.exponent, shift))
        measure = (
            Assign(largest, self._nothing),
            *self._columns((Reduce(largest, Op.MAX, used),)),
            Assign(self._shift, Select(is_sound, largest, Const(math.nan, kind))),
        )
        widen = self._columns((Reduce(self._column_scale, Op.MAX, shifted),))
        store = self._columns(self._store(self.right, right, shifted, self._column_scale))
        return (
            *self._columns((Assign(self._column_scale, self._nothing),)),
            *chunk.along(measure + widen, Mode.SERIAL),
            *chunk.along(store, Mode.SERIAL),
        )

    def _scale_left(self) -> Block:
        left, along, largest = self._factors[0], self._chunk.along, self._largest
        shifted = _add(left.exponent, self._shift)
        body = (
            Assign(largest, self._nothing),
            *along((Reduce(largest, Op.MAX, shifted),), Mode.VECTOR),
            Assign(self._row_scale, largest),
            *along(self._store(self.left, left, shifted, largest), Mode.VECTOR),
        )
        return self._rows(body)

    def _store(self, place: Access, factor: Scaled, exponent: Expr, scale: Expr) -> Block:
        steps, kind = self._steps, self._kind
        below = Apply(Op.SUB, (steps, scale))
        is_near = Apply(Op.GE, (below, Const(-float(factor.room), kind)))
        is_zero = Apply(Op.EQ, (steps, self._nothing))
        rare = Select(is_zero, Const(0.0, kind), Const(math.nan, kind))
        value = Apply(Op.MUL, (factor.mantissa, Select(is_near, factor.scale(below), rare)))
        return Assign(steps, exponent), Assign(place, value)

    def _rows(self, body: Block) -> Block:
        body = walk.substitute(body, {X: self._chunk.top + ROW})
        return (counted(ROW, self._chunk.height, Mode.SERIAL, body),)

    def _columns(self, body: Block) -> Block:
        shape = self._code.shape
        body = walk.substitute(body, {Y: shape.corner[1] + LANE})
        return (counted(LANE, shape.columns, Mode.VECTOR, body),)


def _add(left: Expr, right: Expr) -> Expr:
    return Apply(Op.ADD, (left, right))
