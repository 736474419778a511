"""Boolean products with eight values of z in each byte.

If both operands pack z alike, `a & b` has a bit set exactly where one of the eight terms is true.
So the byte kernel serves unchanged, for an eighth of the steps.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.updates import LANE, ROW, UpdateCode, counted
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine
from polyopt.nest.ir import Apply, Assign, Block, Const, Expr, Mode, Variable
from polyopt.partitions.plan.tiling import Operand, X, Y, Z

BYTE = "chunk.byte"
_BITS = 8


@dataclass(frozen=True)
class PackedBits:
    """A chunk's operands, packed by `fill`, and how an update reads them at each `BYTE`."""

    buffers: tuple[Variable, ...]
    fill: Block
    reads: Mapping[Expr, Expr]
    steps: int


def pack_bits(
    code: UpdateCode, first_z: Affine, sign: int, panels: Mapping[Affine, Affine]
) -> PackedBits | None:
    """For a whole chunk, which starts at `first_z` and goes in the direction of `sign`."""
    update, shape = code.update, code.shape
    gathered = update.accumulation
    operands = {each.value: each for each in update.operands if each.place}
    if (
        (gathered.reduction.target.variable.type, gathered.op) != (Scalar.BOOL, Op.OR)
        or update.guards
        or shape.columns % _BITS
        or not _is_made_of(gathered.value, operands)
    ):
        return None
    steps, (top, left) = shape.columns // _BITS, shape.corner
    buffers, fill, reads = [], [], {}
    for value, operand in operands.items():
        # Bit b of byte c is step b * steps + c, so packing is vertical whichever way z lies.
        byte = ROW if Y in operand.axes else LANE
        place = {X: top + ROW, Y: left + LANE}
        source = code.read(operand, panels)
        bits = (
            walk.substitute_expression(
                source, {**place, Z: first_z + (affine(byte) + b * steps) * sign}
            )
            for b in range(_BITS)
        )
        extents = (steps, shape.columns) if Y in operand.axes else (shape.rows, steps)
        buffer = code.scratch.array("bits", Scalar.U8, extents)
        store = Assign(
            walk.element(buffer, affine(ROW), affine(LANE)), functools.reduce(_shift_in, bits)
        )
        lanes = counted(LANE, extents[1], Mode.VECTOR, (store,))
        at = (
            (affine(BYTE), affine(Y) - left)
            if Y in operand.axes
            else (affine(X) - top, affine(BYTE))
        )
        buffers.append(buffer)
        fill.append(counted(ROW, extents[0], Mode.SERIAL, (lanes,)))
        reads[value] = walk.element(buffer, *at)
    return PackedBits(tuple(buffers), tuple(fill), reads, steps)


def _is_made_of(value: Expr, operands: Mapping[Expr, Operand]) -> bool:
    """Whether it is bitwise logic on operands alone, which treats the eight bits alike."""
    if isinstance(value, Apply) and value.op in (Op.AND, Op.OR, Op.XOR) and value not in operands:
        return all(_is_made_of(each, operands) for each in value.operands)
    return value in operands


def _shift_in(byte: Expr, bit: Expr) -> Expr:
    return Apply(Op.OR, (Apply(Op.SHL, (byte, Const(1, Scalar.U8))), bit))
