"""The x86 instructions that compilers do not find in portable C, as built-in functions.

Unlike the intrinsics they need no header, which a user's macros and names could clash with. The
calls use the operands of the function that they stand in: `data`, `mask`, `a`, `b` and `c`.
"""

from __future__ import annotations

from dataclasses import dataclass

from polyopt.base.operators import Op
from polyopt.codegen.c import syntax
from polyopt.codegen.low import Type

_AVX2 = "defined(__AVX2__)"
_AVX512 = "defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)"
_GCC = "!defined(__clang__)"
# By element size: its type in these functions, and the two ways in which their names say it.
_INTEGERS = {
    1: ("char", "qi", "b"),
    2: ("short", "hi", "w"),
    4: ("int", "si", "d"),
    8: ("long long", "di", "q"),
}


@dataclass(frozen=True)
class Choices:
    """Calls by the condition under which they compile, and the type `raw` that they take."""

    calls: dict[str, str]
    typedef: str


def _raw(element: str, bits: int) -> str:
    return f"typedef {element} raw __attribute__((vector_size({bits // 8})));"


def masked(verb: str, kind: Type) -> Choices:
    """A load or a store."""
    size, bits = kind.scalar.size, 8 * kind.scalar.size * kind.lanes
    element, mode, letter = _INTEGERS[size]
    calls = {}
    if bits >= 128:
        value = "(raw)a" if verb == "store" else "(raw){0}"
        mask = f"__builtin_ia32_cvt{letter}2mask{bits}((raw)mask)"
        calls[_AVX512] = f"__builtin_ia32_{verb}dqu{mode}{bits}_mask((void *)data, {value}, {mask})"
    if bits == 256 and size >= 4:
        value = ", (raw)a" if verb == "store" else ""
        calls[_AVX2] = f"__builtin_ia32_mask{verb}{letter}256((void *)data, (raw)mask{value})"
    return Choices(calls, _raw(element, bits))


def extremum(op: Op, kind: Type) -> Choices:
    """GCC would compare and blend. On a tie or a NaN the instruction gives its second operand."""
    scalar, bits = kind.scalar, 8 * kind.scalar.size * kind.lanes
    if scalar.is_float:
        element, name = syntax.scalar_type(scalar), f"{op.value}p{'sd'[scalar.size == 8]}"
    else:
        element, _, letter = _INTEGERS[scalar.size]
        name = f"p{op.value}{'us'[scalar.is_signed]}{letter}"
    calls = {}
    if op in (Op.MIN, Op.MAX) and bits == 512:
        rounding = ", 4" * scalar.is_float  # whichever is current
        call = f"__builtin_ia32_{name}512_mask((raw)b, (raw)a, (raw)a, -1{rounding})"
        calls[f"defined(__AVX512BW__) && {_GCC}"] = call
    elif op in (Op.MIN, Op.MAX) and bits == 256 and (scalar.is_float or scalar.size < 8):
        calls[f"{_AVX2} && {_GCC}"] = f"__builtin_ia32_{name}256((raw)b, (raw)a)"
    return Choices(calls, _raw(element, bits))


def square_root(kind: Type) -> Choices:
    """GCC would take the lanes one by one, in case it had to set `errno`."""
    scalar, bits = kind.scalar, 8 * kind.scalar.size * kind.lanes
    name = f"__builtin_ia32_sqrtp{'sd'[scalar.size == 8]}"
    calls = {
        512: {f"defined(__AVX512F__) && {_GCC}": f"{name}512_mask((raw)a, (raw)a, -1, 4)"},
        256: {f"{_AVX2} && {_GCC}": f"{name}256((raw)a)"},
        128: {f"defined(__SSE2__) && {_GCC}": f"{name}((raw)a)"},
    }
    return Choices(calls.get(bits, {}), _raw(syntax.scalar_type(scalar), bits))


def multiply_add(kind: Type) -> Choices:
    scalar, bits = kind.scalar, 8 * kind.scalar.size * kind.lanes
    name, operands = f"__builtin_ia32_vfmaddp{'sd'[scalar.size == 8]}", "(raw)a, (raw)b, (raw)c"
    calls = {}
    if bits == 512:
        calls[f"defined(__AVX512F__) && {_GCC}"] = f"{name}512_mask({operands}, -1, 4)"
    elif bits in (128, 256):
        calls[f"defined(__FMA__) && {_GCC}"] = f"{name}{'256' * (bits == 256)}({operands})"
    return Choices(calls, _raw(syntax.scalar_type(scalar), bits))
