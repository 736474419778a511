"""The values and types of C's literals."""

from __future__ import annotations

import math
import re
from fractions import Fraction

import numpy as np

from polyopt.base.errors import Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.c.syntax import Literal

_INTEGER = re.compile(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]*)(u?l{0,2}|l{1,2}u)")
_ESCAPES = dict(zip(b"abefnrtv", b"\a\b\x1b\f\n\r\t\v", strict=True))
_MOST_DIGITS = 1000


def literal(text: str, span: Span) -> Literal:
    if text.startswith("'") and len(codes := characters(text)) == 1:
        return Literal(codes[0], Scalar.I32, span=span)
    if text[-1] in "'\"":
        raise SpecError("text is not supported here", span, "Pass it as an array of char.")
    text = text.lower()
    if len(text) > _MOST_DIGITS:
        raise SpecError(f"this number has more than {_MOST_DIGITS} digits", span, "Round it.")
    if found := integer(text):
        return _typed(*found, is_decimal=text[0] != "0", span=span)
    scalar, digits = (Scalar.F32, text[:-1]) if text[-1] == "f" else (Scalar.F64, text)
    try:
        value = float.fromhex(digits) if text.startswith("0x") else float(digits)
    except OverflowError:
        value = math.inf
    except ValueError:
        hint = "Write a float or a double, such as 1.5f or 1.5."
        raise SpecError("the type of this number is not supported", span, hint) from None
    if scalar is Scalar.F32 and 0 < value < math.inf and not text.startswith("0x"):
        value = _rounded_to_odd(value, Fraction(digits))
    return Literal(build.rounded(value, scalar), scalar, span=span)


def integer(text: str) -> tuple[int, str] | None:
    """The value and the suffix, in lower case, if this is an integer."""
    found = _INTEGER.fullmatch(text.lower().replace("'", ""))
    if not found or len(text) > _MOST_DIGITS:
        return None
    return int(found[1], 8 if found[1].isdigit() and found[1][0] == "0" else 0), found[2]


def characters(text: str) -> list[int]:
    """The values of the chars, which are signed, between a pair of quotes."""
    codes = []
    for each in re.findall(rb"\\x[0-9a-fA-F]+|\\[0-7]{1,3}|\\?.", _bytes(text[1:-1])):
        if each.startswith(b"\\x") and len(each) > 2:
            codes.append(int(each[2:], 16))
        elif re.fullmatch(rb"\\[0-7]+", each):
            codes.append(int(each[1:], 8))
        else:
            codes.append(_ESCAPES.get(each[1], each[1]) if len(each) == 2 else each[0])
    return [(code + 128) % 256 - 128 for code in codes]


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _rounded_to_odd(nearest: float, exact: Fraction) -> float:
    """A double that rounds to the same float as the exact value, which the nearest may not."""
    if nearest == exact or np.float64(nearest).view(np.int64) % 2:
        return nearest
    return math.nextafter(nearest, math.inf if exact > nearest else 0)


def _typed(value: int, suffix: str, is_decimal: bool, span: Span) -> Literal:
    for scalar in (Scalar.I32, Scalar.U32, Scalar.I64, Scalar.U64):
        is_allowed = "u" not in suffix if scalar.is_signed else "u" in suffix or not is_decimal
        if is_allowed and value <= scalar.highest and (scalar.size == 8 or "l" not in suffix):
            return Literal(value, scalar, span=span)
    raise SpecError("this integer is too large for its type", span, "Add a U, or write a float.")
