"""The operators on bits in LLVM: an instruction where the target has one, or else a loop."""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.base.scalars import Scalar
from polyopt.codegen.llvm.builder import BOOL, Builder, Value, constant, spell
from polyopt.codegen.low import BitOp, Type


def apply(code: Builder, op: BitOp, operands: Sequence[Value]) -> Value:
    first = operands[0]
    match op:
        case BitOp.POPULATION:
            return code.intrinsic("ctpop", first)
        case BitOp.LEADING_ZEROS:
            return code.intrinsic("ctlz", first, constant(False, BOOL))
        case BitOp.TRAILING_ZEROS:
            return code.intrinsic("cttz", first, constant(False, BOOL))
        case BitOp.FUNNEL:
            return code.intrinsic("fshl", *operands)
        case BitOp.LOOKUP:
            return _lookup(code, *operands)
        case BitOp.TRANSPOSE:
            return _transpose(code, first)
        case BitOp.COMPRESS:
            rest = constant(0, first.type)
            return code.intrinsic("experimental.vector.compress", first, operands[1], rest)
        case BitOp.EXTRACT | BitOp.DEPOSIT:
            return code.value(first.type, f"call i64 {_mover(code, op)}({first}, {operands[1]})")


def _lookup(code: Builder, indices: Value, first: Value, second: Value) -> Value:
    kind, lanes = indices.type, indices.type.lanes
    if code.module.has_feature("avx512vbmi") and lanes in (16, 32, 64):
        callee = f"@llvm.x86.avx512.vpermi2var.qi.{8 * lanes}"
        return code.value(kind, f"call {spell(kind)} {callee}({first}, {indices}, {second})")
    table = code.shuffle([first, second], range(2 * lanes))
    within = code.convert("zext", code.binary("and", indices, 2 * lanes - 1), Scalar.U32)
    picks = [f"extractelement {table}, {code.lane(within, at)}" for at in range(lanes)]
    return code.from_lanes([code.value(Type(Scalar.U8), each) for each in picks])


def _transpose(code: Builder, words: Value) -> Value:
    lanes = words.type.lanes
    if (
        code.module.has_feature("gfni")
        and code.module.has_feature("avx512bw")
        and lanes in (2, 4, 8)
    ):
        # Each word is a matrix that multiplies the unit vectors. Its rows are read last byte first.
        rows = _as(code, words, Type(Scalar.U8, 8 * lanes))
        matrices = code.shuffle([rows], [at ^ 7 for at in range(8 * lanes)])
        units = _as(code, constant(0x8040201008040201, words.type), rows.type)
        callee = f"@llvm.x86.vgf2p8affineqb.{64 * lanes}"
        call = f"call {spell(rows.type)} {callee}({units}, {matrices}, i8 0)"
        return _as(code, code.value(rows.type, call), words.type)
    # Swaps the corners of squares of 2, 4 and then 8 bits a side.
    for distance, mask in ((7, 0x00AA00AA00AA00AA), (14, 0x0000CCCC0000CCCC), (28, 0xF0F0F0F0)):
        differing = code.binary("xor", words, code.binary("lshr", words, distance))
        lower = code.binary("and", differing, mask)
        words = code.binary(
            "xor", code.binary("xor", words, lower), code.binary("shl", lower, distance)
        )
    return words


def _as(code: Builder, value: Value, kind: Type) -> Value:
    return code.value(kind, f"bitcast {value} to {spell(kind)}")


def _mover(code: Builder, op: BitOp) -> str:
    """A function that moves bits between the places of a mask and the low end."""
    if code.module.has_feature("bmi2"):
        return f"@llvm.x86.bmi.{'pext' if op is BitOp.EXTRACT else 'pdep'}.64"
    symbol = f"@bits.{op.value}"
    origin, target = ("%place", "%low") if op is BitOp.EXTRACT else ("%low", "%place")
    body = f"""entry:
  %full = icmp eq i64 %mask, -1
  br i1 %full, label %same, label %step
same:
  ret i64 %value
step:
  %rest = phi i64 [%mask, %entry], [%rest.next, %step]
  %low = phi i64 [1, %entry], [%low.next, %step]
  %moved = phi i64 [0, %entry], [%moved.next, %step]
  %negated = sub i64 0, %rest
  %place = and i64 %rest, %negated
  %bit = and i64 %value, {origin}
  %set = icmp ne i64 %bit, 0
  %more = select i1 %set, i64 {target}, i64 0
  %moved.next = or i64 %moved, %more
  %low.next = shl i64 %low, 1
  %rest.next = xor i64 %rest, %place
  %finished = icmp eq i64 %rest.next, 0
  br i1 %finished, label %done, label %step
done:
  ret i64 %moved.next"""
    code.module.define(symbol, f"internal i64 {symbol}(i64 %value, i64 %mask) noinline", body)
    return symbol
