"""Operators and casts on scalars in C, each defined for every input as NumPy defines it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from polyopt.base.operators import COMPARISONS, EXPONENT_LIMITS, Op
from polyopt.base.scalars import Number, Scalar
from polyopt.codegen.c import syntax
from polyopt.codegen.c.algebra import RING
from polyopt.codegen.c.library import Library, math_name
from polyopt.codegen.c.syntax import Text, binary, call, literal, unary
from polyopt.codegen.low import Type
from polyopt.codegen.low.verify import arity

BITWISE = (Op.AND, Op.OR, Op.XOR)
OVERFLOWS = (Op.ADD_OVERFLOWS, Op.SUB_OVERFLOWS, Op.MUL_OVERFLOWS)

# When the second operand is the result.
SECOND_WINS = {
    Op.MIN: "b < a",
    Op.MAX: "b > a",
    Op.MINIMUM: "(a == a) & ((a < b) == 0)",
    Op.MAXIMUM: "(a == a) & ((a > b) == 0)",
    Op.FMIN: "(b == b) & ((a < b) == 0)",
    Op.FMAX: "(b == b) & ((a > b) == 0)",
}
_LOGICAL = {Op.AND: "&&", Op.OR: "||", Op.XOR: "!="}
_VERBS = {Op.FLOORDIV: "floor_div", Op.TRUNCDIV: "div", Op.SHL: "shift_left", Op.SHR: "shift_right"}
_MATH_NAMES = {Op.ABS: "fabs", Op.POW: "pow"}


def verb(op: Op) -> str:
    return _VERBS.get(op, op.name.lower())


def parameters(op: Op, kind: str) -> str:
    return ", ".join(f"{kind} {name}" for name in "ab"[: arity(op)])


def plainly(op: Op, a: Text, b: Text) -> Text:
    """With C's own operator."""
    if op in (Op.NEG, Op.NOT):
        return unary("-" if op is Op.NEG else "~", a)
    return binary(a, op.value, b)


def apply(
    library: Library, op: Op, scalar: Scalar, a: Text, b: Text, known: Number | None = None
) -> Text:
    """`b` is ignored if there is one operand, and `known` is its value if that is constant."""
    operands = (a, b)[: arity(op)]
    if scalar is Scalar.BOOL:
        return unary("!", a) if op is Op.NOT else binary(a, _LOGICAL[op], b)
    if op in COMPARISONS:
        return plainly(op, a, b)
    if op in SECOND_WINS:
        body = [f"return {SECOND_WINS[op].replace('&', '&&')} ? b : a;"]
    elif scalar.is_float:
        if op in RING or op is Op.DIV:
            return plainly(op, a, b)
        if not (body := _float_body(op, scalar, known)):
            return call(math_name(_MATH_NAMES.get(op, op.value), scalar), *operands)
    elif direct := _direct(op, scalar, a, b, known):
        return direct
    else:
        body = _integer_body(op, scalar)
    kind = syntax.scalar_type(scalar)
    if op is Op.POW and scalar.is_float:
        return call(library.define("square", Type(scalar), kind, f"{kind} a", *body), a)
    result = syntax.scalar_type(op.result(scalar))
    name = library.define(verb(op), Type(scalar), result, parameters(op, kind), *body)
    return call(name, *operands)


def multiply_add(library: Library, scalar: Scalar, operands: Sequence[Text]) -> Text:
    kind = syntax.scalar_type(scalar)
    body = fused([f"return __builtin_{math_name('fma', scalar)}(a, b, c);"])
    declared = ", ".join(f"{kind} {name}" for name in "abc")
    return call(library.define("multiply_add", Type(scalar), kind, declared, *body), *operands)


def fused(exact: Sequence[str]) -> list[str]:
    """A body for `a * b + c` that rounds once where that is fast. GCC must be told how."""
    return [
        "#if defined(__FP_FAST_FMA) && !defined(__clang__)",
        *exact,
        "#else",
        "#ifdef __clang__",
        "#pragma clang fp contract(fast)",
        "#endif",
        "return a * b + c;",
        "#endif",
    ]


def by_constant(op: Op, scalar: Scalar, known: Number | None) -> tuple[str, int] | None:
    """The C operator and operand that do an integer operation exactly, if there are any."""
    if known is None or not scalar.is_integer:
        return None
    number = int(known)
    if op in (Op.SHL, Op.SHR):
        is_defined = 0 <= number < 8 * scalar.size and not (op is Op.SHL and scalar.is_signed)
        return (op.value, number) if is_defined else None
    if number <= 0 or op not in (Op.FLOORDIV, Op.MOD, Op.TRUNCDIV, Op.REM):
        return None
    is_quotient = op in (Op.FLOORDIV, Op.TRUNCDIV)
    if op in (Op.TRUNCDIV, Op.REM) or not scalar.is_signed:
        return "/" if is_quotient else "%", number
    if number.bit_count() == 1:
        return (">>", number.bit_length() - 1) if is_quotient else ("&", number - 1)
    return None


def _direct(op: Op, scalar: Scalar, a: Text, b: Text, known: Number | None) -> Text | None:
    is_narrow = scalar.size < 4  # so C computes in `int`, and the result must be cut down again
    a = widened(a) if b.is_int or arity(op) == 1 else a
    if op in BITWISE:
        return plainly(op, a, b)
    if op is Op.ABS and not scalar.is_signed:
        return a
    if op is Op.NOT or op in RING:
        if is_narrow and not (op is Op.MUL and scalar is Scalar.U16):
            return syntax.cast(syntax.scalar_type(scalar), plainly(op, a, b))
        if not is_narrow and (op is Op.NOT or not scalar.is_signed):
            return plainly(op, a, b)
    if shortcut := by_constant(op, scalar, known):
        symbol, number = shortcut
        result = binary(a, symbol, literal(number, Scalar.I64))
        is_cut = (is_narrow and symbol == "<<") or (scalar.size < 8 and number >= 1 << 31)
        return syntax.cast(syntax.scalar_type(scalar), result) if is_cut else result
    return None


def widened(value: Text) -> Text:
    return syntax.cast("int64_t", value) if value.is_int else value


def _integer_body(op: Op, scalar: Scalar) -> list[str]:
    kind, bits, signed = syntax.scalar_type(scalar), 8 * scalar.size, scalar.is_signed
    wrap = "uint64_t" if bits == 64 else "uint32_t"
    # Dividing by 0 traps, and so may dividing by -1.
    awkward = "b == 0 || b == -1" if signed else "b == 0"
    match op:
        case Op.ADD | Op.SUB | Op.MUL:
            return [f"return ({wrap})a {op.value} ({wrap})b;"]
        case Op.NEG:
            return [f"return -({wrap})a;"]
        case Op.ABS:
            return [f"return a < 0 ? ({kind})-({wrap})a : a;"]
        case Op.SHR if signed:
            return [f"return a >> (({wrap})b < {bits} ? b : {bits - 1});"]
        case Op.SHL | Op.SHR:
            return [f"return ({wrap})b < {bits} ? ({wrap})a {op.value} b : 0;"]
        case Op.FLOORDIV | Op.TRUNCDIV:
            down = " - (a % b != 0 && (a ^ b) < 0)" if signed and op is Op.FLOORDIV else ""
            return [f"if ({awkward}) return ({wrap})a * ({wrap})b;", f"return a / b{down};"]
        case Op.MOD if signed:
            return [
                f"{kind} rest = {awkward} ? 0 : a % b;",
                "return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;",
            ]
        case Op.MOD | Op.REM:
            return [f"return {awkward} ? 0 : a % b;"]
        case Op.POW:
            return [
                f"{wrap} product = {'b >= 0' if signed else 1};",
                f"for ({wrap} square = a; b > 0; b >>= 1, square *= square)",
                "  if (b & 1) product *= square;",
                "return product;",
            ]
    return [f"{kind} result;", f"return __builtin_{op.value[:3]}_overflow(a, b, &result);"]


def exponent_layout(scalar: Scalar) -> tuple[Text, int, int]:
    """What to add to leave a whole number in the low bits, the exponent's bias, and its place."""
    digits, bias = (52, 1023) if scalar is Scalar.F64 else (23, 127)
    return literal(3 << digits - 1, scalar), bias, digits


def _float_body(op: Op, scalar: Scalar, known: Number | None) -> list[str]:
    """NumPy's `npy_divmod` and `npy_logaddexp`. There is none for what the C library has."""
    kind, f = syntax.scalar_type(scalar), math_name("", scalar)
    match op:
        case Op.POW if known == 2:
            return ["return a * a;"]
        case Op.POWER_OF_TWO:
            limit = EXPONENT_LIMITS[scalar]
            rounder, bias, digits = exponent_layout(scalar)
            return [
                f"a = a > -{limit} ? (a < {limit} ? a : {limit}) : -{limit};",
                f"union {{ {kind} real; uint{8 * scalar.size}_t bits; }} word = {{a + {rounder}}};",
                f"word.bits = (word.bits + {bias}) << {digits};",
                "return word.real;",
            ]
        case Op.MOD:
            return [
                f"{kind} rest = fmod{f}(a, b);",
                f"if (rest == 0) return copysign{f}(0, b);",
                "return (b < 0) != (rest < 0) ? rest + b : rest;",
            ]
        case Op.FLOORDIV:
            return [
                "if (b == 0) return a / b;",
                f"{kind} rest = fmod{f}(a, b), near = (a - rest) / b;",
                "if (rest != 0 && (b < 0) != (rest < 0)) near -= 1;",
                f"if (near == 0) return copysign{f}(0, a / b);",
                f"return floor{f}(near) + (near - floor{f}(near) > 0.5{f});",
            ]
        case Op.LOGADDEXP | Op.LOGADDEXP2:
            is_natural = op is Op.LOGADDEXP
            excess = f"log1p{f}({'exp' if is_natural else 'exp2'}{f}(-fabs{f}(a - b)))"
            scale = "" if is_natural else f" * {literal(math.log2(math.e), scalar)}"
            return [
                f"if (a == b) return a + {literal(math.log(2) if is_natural else 1, scalar)};",
                f"return (a > b ? a : b) + {excess}{scale};",
            ]
    return []


def convert(library: Library, value: Text, source: Scalar, target: Scalar) -> Text:
    kind = syntax.scalar_type(target)
    if not (source.is_float and target.is_integer):
        return syntax.cast(kind, value)
    beyond = literal(target.highest + 1, source)
    name = library.define(
        f"{target.name.lower()}_from",
        Type(source),
        kind,
        f"{syntax.scalar_type(source)} a",
        f"if (a >= {beyond}) return {literal(target.highest, target)};",
        f"if (a <= {literal(target.lowest, source)}) return {literal(target.lowest, target)};",
        f"return a == a ? ({kind})a : 0;",
    )
    return call(name, value)


def reinterpret(library: Library, value: Text, source: Type, target: Type) -> Text:
    given, wanted = library.type(source), library.type(target)
    body = f"union {{ {given} given; {wanted} seen; }} both = {{a}};", "return both.seen;"
    verb = f"{target.scalar.name.lower()}_view"
    return call(library.define(verb, source, wanted, f"{given} a", *body), value)
