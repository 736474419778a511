"""The operators on bits in LLVM: an instruction where the target has one, or else a loop."""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.codegen.llvm.builder import BOOL, Builder, Value, constant
from polyopt.codegen.low import BitOp


def apply(code: Builder, op: BitOp, operands: Sequence[Value]) -> Value:
    first = operands[0]
    match op:
        case BitOp.POPULATION:
            return code.intrinsic("ctpop", first)
        case BitOp.LEADING_ZEROS:
            return code.intrinsic("ctlz", first, constant(False, BOOL))
        case BitOp.TRAILING_ZEROS:
            return code.intrinsic("cttz", first, constant(False, BOOL))
        case BitOp.EXTRACT | BitOp.DEPOSIT:
            return code.value(first.type, f"call i64 {_mover(code, op)}({first}, {operands[1]})")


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
