"""The code that reads one character of UTF-8, for native routines."""

from __future__ import annotations

from polyopt.base.scalars import Scalar
from polyopt.codegen.low.script import Array, Script, Value

CODE_POINTS = 0x110000
_FIRST_SURROGATE = 0xD800


def continues(byte: Value) -> Value:
    return (byte & 0xC0).eq(0x80)


def decode(s: Script, text: Array, at: Value, stop: Value) -> tuple[Value, Value]:
    """The code point that starts with a byte beyond ASCII, or -1 if there is none, and its size."""
    first, point = text[at].cast(Scalar.I64), s.var(-1)
    size = (first >= 0xF0).choose(4, (first >= 0xE0).choose(3, 2))
    with s.if_((first >= 0xC2) & (first <= 0xF4) & (at + size <= stop)):
        bits, wrong, index = s.var(first & (s.constant(0x7F) >> size)), s.var(0), s.var(1)
        with s.while_(lambda: index < size):
            byte = text[at + index].cast(Scalar.I64) ^ 0x80
            bits.set(bits << 6 | byte & 0x3F)
            wrong.set(wrong | byte & 0xC0)
            index.set(index + 1)
        shortest = bits >= size.eq(4).choose(0x10000, size.eq(3).choose(0x800, 0x80))
        exists = (bits < CODE_POINTS) & (bits >> 11).ne(_FIRST_SURROGATE >> 11)
        point.set((wrong.eq(0) & shortest & exists).choose(bits, -1))
    return point, size


def lead_before(s: Script, text: Array, at: Value, floor: Value) -> Value:
    """Where a character that ends at `at` would start. There must be a byte from `floor` to it."""
    lead, lowest = s.var(at - 1), floor.max(at - 4)
    with s.while_(lambda: (lead > lowest) & continues(text[lead])):
        lead.set(lead - 1)
    return lead
