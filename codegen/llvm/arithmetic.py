"""Operators, casts and folds in LLVM, each defined for every input as NumPy defines it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from polyopt.base.errors import InternalError
from polyopt.base.operators import EXPONENT_LIMITS, LIBRARY_CALLS, Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.llvm.builder import Builder, Value, bits, constant, spell, suffix
from polyopt.codegen.low import Type

_WRAPPING = {Op.ADD: "add", Op.SUB: "sub", Op.MUL: "mul", Op.AND: "and", Op.OR: "or", Op.XOR: "xor"}
_ORDERS = {Op.LT: "lt", Op.LE: "le", Op.GT: "gt", Op.GE: "ge"}
_OVERFLOWS = {Op.ADD_OVERFLOWS: "add", Op.SUB_OVERFLOWS: "sub", Op.MUL_OVERFLOWS: "mul"}


def apply(code: Builder, op: Op, operands: Sequence[Value], fuse: bool) -> Value:
    if operands[0].type.scalar.is_float:
        return _float(code, op, operands[0], operands[-1], fuse)
    return _integer(code, op, operands[0], operands[-1])


def cast(code: Builder, value: Value, scalar: Scalar) -> Value:
    source = value.type.scalar
    kind = Type(scalar, value.type.lanes)
    if source is scalar:
        return value
    if scalar is Scalar.BOOL:
        return code.compare("une" if source.is_float else "ne", value, 0)
    if source.is_float and scalar.is_float:
        return code.convert("fpext" if scalar is Scalar.F64 else "fptrunc", value, scalar)
    if source.is_float and kind.lanes > 1:
        return _saturated(code, value, scalar)
    if source.is_float:
        callee = f"@llvm.fpto{_sign(scalar)}i.sat.{suffix(kind)}.{suffix(value.type)}"
        return code.value(kind, f"call {spell(kind)} {callee}({value})")
    if scalar.is_float:
        return code.convert(f"{_sign(source)}itofp", value, scalar)
    if bits(scalar) == bits(source):
        return Value(kind, value.ref)
    if bits(scalar) < bits(source):
        return code.convert("trunc", value, scalar)
    return code.convert("sext" if source.is_signed else "zext", value, scalar)


def _saturated(code: Builder, value: Value, scalar: Scalar) -> Value:
    """LLVM's own intrinsic would take the lanes one by one."""
    whole = code.convert(f"fpto{_sign(scalar)}i", value, scalar)
    whole = code.select(code.compare("ogt", value, float(scalar.lowest)), whole, scalar.lowest)
    whole = code.select(
        code.compare("ult", value, float(scalar.highest + 1)), whole, scalar.highest
    )
    return code.select(code.compare("ord", value, 0), whole, 0)


def fold(code: Builder, op: Op, value: Value) -> Value:
    scalar, lanes = value.type.scalar, value.type.lanes
    if lanes == 1:
        return value
    if not scalar.is_float:
        name = _WRAPPING.get(op) or _sign(scalar) + op.value
        callee = f"@llvm.vector.reduce.{name}.{suffix(value.type)}"
        return code.value(Type(scalar), f"call {spell(Type(scalar))} {callee}({value})")
    return by_halves(code, lambda pair: apply(code, op, pair, fuse=False), value)


def by_halves(code: Builder, combine: Callable[[Sequence[Value]], Value], value: Value) -> Value:
    """How floats are folded, since LLVM would choose an order to suit the target."""
    lanes = value.type.lanes
    if lanes == 1:
        return value
    half = lanes // 2
    low, high = code.shuffle([value], range(half)), code.shuffle([value], range(half, 2 * half))
    result = by_halves(code, combine, combine([low, high]))
    return combine([result, code.lane(value, lanes - 1)]) if lanes % 2 else result


def _sign(scalar: Scalar) -> str:
    return "s" if scalar.is_signed else "u"


def _integer(code: Builder, op: Op, a: Value, b: Value) -> Value:
    scalar = a.type.scalar
    match op:
        case _ if op in _WRAPPING:
            return code.binary(_WRAPPING[op], a, b)
        case _ if op in _ORDERS:
            return code.compare(_sign(scalar) + _ORDERS[op], a, b)
        case Op.EQ | Op.NE:
            return code.compare(op.name.lower(), a, b)
        case Op.NEG:
            return code.binary("sub", constant(0, a.type), a)
        case Op.NOT:
            return code.binary("xor", a, -1)
        case Op.ABS:
            wraps = constant(False, Type(Scalar.BOOL))
            return code.intrinsic("abs", a, wraps) if scalar.is_signed else a
        case Op.MIN | Op.MAX:
            return code.intrinsic(_sign(scalar) + op.value, a, b)
        case Op.SHL | Op.SHR:
            return _shift(code, op, a, b)
        case Op.FLOORDIV | Op.MOD | Op.TRUNCDIV | Op.REM:
            return _divide(code, op, a, b)
        case Op.POW if b.known is not None:
            return _constant_power(code, a, int(b.known))
        case Op.POW:
            return _by_lane(code, _power_function(code, scalar), a, b)
        case _ if op in _OVERFLOWS:
            flags = Type(Scalar.BOOL, a.type.lanes)
            pair = f"{{{spell(a.type)}, {spell(flags)}}}"
            callee = f"@llvm.{_sign(scalar)}{_OVERFLOWS[op]}.with.overflow.{suffix(a.type)}"
            outcome = code.let(f"call {pair} {callee}({a}, {b})")
            return code.value(flags, f"extractvalue {pair} {outcome}, 1")
    raise InternalError(f"no {op!r} on {scalar!r}")


def _shift(code: Builder, op: Op, a: Value, count: Value) -> Value:
    width = bits(a.type.scalar)
    signed = op is Op.SHR and a.type.scalar.is_signed
    opcode = "ashr" if signed else "shl" if op is Op.SHL else "lshr"
    if count.known is not None and 0 <= count.known < width:
        return code.binary(opcode, a, count)
    if signed:
        return code.binary(opcode, a, code.intrinsic("umin", count, constant(width - 1, a.type)))
    return code.select(code.compare("ult", count, width), code.binary(opcode, a, count), 0)


def _divide(code: Builder, op: Op, a: Value, b: Value) -> Value:
    wants_quotient = op in (Op.FLOORDIV, Op.TRUNCDIV)
    signed = a.type.scalar.is_signed
    floors = signed and op in (Op.FLOORDIV, Op.MOD)
    if floors and b.known is not None and b.known > 0:
        return _floor_by_constant(code, a, int(b.known), wants_quotient)

    # Dividing by 0 traps, and so may dividing by -1. Both divide by 1 instead, which leaves the
    # right remainder, and both have the quotient a * b.
    awkward = code.compare("ule", code.binary("add", b, int(signed)), int(signed))
    divisor = code.select(awkward, constant(1, a.type), b)
    result = code.binary(_sign(a.type.scalar) + ("div" if wants_quotient else "rem"), a, divisor)
    if floors:
        remainder = code.binary("srem", a, divisor)
        opposite = code.compare("slt", code.binary("xor", remainder, divisor), 0)
        rounded_up = code.binary("and", opposite, code.compare("ne", remainder, 0))
        result = code.select(
            rounded_up, code.binary("add", result, -1 if wants_quotient else divisor), result
        )
    return code.select(awkward, code.binary("mul", a, b), result) if wants_quotient else result


def _floor_by_constant(code: Builder, a: Value, divisor: int, wants_quotient: bool) -> Value:
    if divisor.bit_count() == 1:
        if wants_quotient:
            return code.binary("ashr", a, divisor.bit_length() - 1)
        return code.binary("and", a, divisor - 1)
    # For a negative a, a // d is ~(~a // d).
    sign = code.binary("ashr", a, bits(a.type.scalar) - 1)
    quotient = code.binary("xor", code.binary("udiv", code.binary("xor", a, sign), divisor), sign)
    if wants_quotient:
        return quotient
    return code.binary("sub", a, code.binary("mul", quotient, divisor))


def _constant_power(code: Builder, base: Value, exponent: int) -> Value:
    if exponent <= 0:
        return constant(exponent == 0, base.type)
    result = base
    for digit in f"{exponent:b}"[1:]:
        result = code.binary("mul", result, result)
        if digit == "1":
            result = code.binary("mul", result, base)
    return result


def _power_function(code: Builder, scalar: Scalar) -> str:
    symbol, t = f"@power.{scalar.value}", spell(Type(scalar))
    body = f"""entry:
  %negative = icmp {_sign(scalar)}lt {t} %exponent, 0
  br i1 %negative, label %zero, label %step
zero:
  ret {t} 0
step:
  %product = phi {t} [1, %entry], [%product.next, %step]
  %square = phi {t} [%base, %entry], [%square.next, %step]
  %rest = phi {t} [%exponent, %entry], [%rest.next, %step]
  %odd = trunc {t} %rest to i1
  %factor = select i1 %odd, {t} %square, {t} 1
  %product.next = mul {t} %product, %factor
  %square.next = mul {t} %square, %square
  %rest.next = lshr {t} %rest, 1
  %finished = icmp eq {t} %rest.next, 0
  br i1 %finished, label %done, label %step
done:
  ret {t} %product.next"""
    code.module.define(symbol, f"internal {t} {symbol}({t} %base, {t} %exponent) noinline", body)
    return symbol


def _float(code: Builder, op: Op, a: Value, b: Value, fuse: bool) -> Value:
    match op:
        case Op.ADD | Op.SUB | Op.MUL:
            return code.binary(f"f{_WRAPPING[op]}{' contract' if fuse else ''}", a, b)
        case Op.DIV:
            return code.binary("fdiv", a, b)
        case _ if op in _ORDERS:
            return code.compare("o" + _ORDERS[op], a, b)
        case Op.EQ | Op.NE:
            return code.compare("oeq" if op is Op.EQ else "une", a, b)
        case Op.NEG:
            return code.value(a.type, f"fneg{' contract' if fuse else ''} {a}")
        case Op.ABS:
            return code.intrinsic("fabs", a)
        case Op.FLOOR | Op.CEIL | Op.TRUNC | Op.RINT | Op.SQRT:
            return code.intrinsic(op.value, a)
        case Op.POWER_OF_TWO:
            return _power_of_two(code, a)
        case Op.COPYSIGN:
            return code.intrinsic("copysign", a, b)
        case Op.MIN | Op.MAX:
            return code.select(code.compare("olt" if op is Op.MIN else "ogt", b, a), b, a)
        case Op.MINIMUM | Op.MAXIMUM | Op.FMIN | Op.FMAX:
            better = code.compare("olt" if op in (Op.MINIMUM, Op.FMIN) else "ogt", a, b)
            decides = a if op in (Op.MINIMUM, Op.MAXIMUM) else b
            return code.select(code.compare("uno", decides, 0), a, code.select(better, a, b))
        case Op.FLOORDIV | Op.MOD:
            return _float_divide(code, op, a, b)
        case Op.POW if b.known == 2:
            return code.binary("fmul", a, a)
        case Op.POW:
            return _library(code, "pow", a, b)
        case Op.REM | Op.ATAN2 | Op.HYPOT:
            return _library(code, op.value, a, b)
        case Op.LOGADDEXP | Op.LOGADDEXP2:
            return _by_lane(code, _outlined(code, op, a.type.scalar, _log_add), a, b)
        case _ if op in LIBRARY_CALLS:
            return _library(code, op.value, a)
    raise InternalError(f"no {op!r} on {a.type.scalar!r}")


def _power_of_two(code: Builder, a: Value) -> Value:
    """Adding a large number leaves the biased exponent in the low bits, to be shifted up."""
    scalar, limit = a.type.scalar, EXPONENT_LIMITS[a.type.scalar]
    word, digits, bias = (Scalar.I64, 52, 1023) if scalar is Scalar.F64 else (Scalar.I32, 23, 127)
    a = code.select(code.compare("ogt", a, -limit), a, -limit)
    a = code.select(code.compare("olt", a, limit), a, limit)
    low_bits = code.convert("bitcast", code.binary("fadd", a, 3 << (digits - 1)), word)
    exponent = code.binary("shl", code.binary("add", low_bits, bias), digits)
    return code.convert("bitcast", exponent, scalar)


def _float_divide(code: Builder, op: Op, a: Value, b: Value) -> Value:
    """NumPy's `npy_divmod`."""
    zero = constant(0, a.type)
    remainder = _library(code, "fmod", a, b)
    inexact = code.compare("une", remainder, 0)
    opposite = code.binary("xor", code.compare("olt", b, 0), code.compare("olt", remainder, 0))
    if op is Op.MOD:
        adjusted = code.select(opposite, code.binary("fadd", remainder, b), remainder)
        return code.select(inexact, adjusted, code.intrinsic("copysign", zero, b))
    near = code.binary("fdiv", code.binary("fsub", a, remainder), b)
    near = code.select(code.binary("and", inexact, opposite), code.binary("fsub", near, 1), near)
    floor = code.intrinsic("floor", near)
    too_low = code.compare("ogt", code.binary("fsub", near, floor), 0.5)
    snapped = code.select(too_low, code.binary("fadd", floor, 1), floor)
    ratio = code.binary("fdiv", a, b)
    signed_zero = code.intrinsic("copysign", zero, ratio)
    quotient = code.select(code.compare("une", near, 0), snapped, signed_zero)
    return code.select(code.compare("oeq", b, 0), ratio, quotient)


def _log_add(code: Builder, op: Op, a: Value, b: Value) -> Value:
    """NumPy's `npy_logaddexp` and `npy_logaddexp2`."""
    natural = op is Op.LOGADDEXP
    difference = code.binary("fsub", a, b)
    gap = code.value(a.type, f"fneg {code.intrinsic('fabs', difference)}")
    excess = _library(code, "log1p", _library(code, "exp" if natural else "exp2", gap))
    if not natural:
        excess = code.binary("fmul", excess, math.log2(math.e))
    larger = code.select(code.compare("ogt", difference, 0), a, b)
    doubled = code.binary("fadd", a, math.log(2) if natural else 1)
    return code.select(code.compare("oeq", a, b), doubled, code.binary("fadd", larger, excess))


def _outlined(
    code: Builder, op: Op, scalar: Scalar, emit: Callable[[Builder, Op, Value, Value], Value]
) -> str:
    """A function for a long scalar operator, so that each lane of each use is only a call."""
    symbol = f"@{op.value}.{scalar.value}"
    if symbol not in code.module:
        inner, a, b = Builder(code.module), Value(Type(scalar), "%a"), Value(Type(scalar), "%b")
        inner.do(f"ret {emit(inner, op, a, b)}")
        header = f"internal {spell(a.type)} {symbol}({a}, {b}) noinline"
        code.module.define(symbol, header, inner.text())
    return symbol


def _library(code: Builder, name: str, *operands: Value) -> Value:
    scalar = operands[0].type.scalar
    symbol = f"@{code.module.math_prefix}{name}{'f' if scalar is Scalar.F32 else ''}"
    t = spell(Type(scalar))
    # `nobuiltin` keeps LLVM from trading one function for another that rounds differently.
    attributes = "nobuiltin nounwind willreturn memory(none)"
    parameters = ", ".join([t] * len(operands))
    code.module.declare(symbol, f"declare {t} {symbol}({parameters}) {attributes}")
    return _by_lane(code, symbol, *operands)


def _by_lane(code: Builder, symbol: str, *operands: Value) -> Value:
    kind = Type(operands[0].type.scalar)
    results = []
    for lane in range(operands[0].type.lanes):
        arguments = ", ".join(str(code.lane(operand, lane)) for operand in operands)
        results.append(code.value(kind, f"call {spell(kind)} {symbol}({arguments})"))
    return code.from_lanes(results)
