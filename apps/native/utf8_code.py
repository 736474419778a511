"""The code that reads one character of UTF-8, for native routines."""

from __future__ import annotations

from polyopt.apps.native.buffers import Bytes

CODE_POINTS = 0x110000
_FIRST_SURROGATE = 0xD800


def continues(byte: int) -> bool:
    return byte & 0xC0 == 0x80


def decode(text: Bytes, at: int, stop: int) -> tuple[int, int]:
    """The code point that starts with a byte beyond ASCII, or -1 if there is none, and its size."""
    first = text[at]
    size = 4 if first >= 0xF0 else 3 if first >= 0xE0 else 2
    if not 0xC2 <= first <= 0xF4 or at + size > stop:
        return -1, size
    bits, wrong = first & 0x7F >> size, 0
    for index in range(1, size):
        byte = text[at + index] ^ 0x80
        bits = bits << 6 | byte & 0x3F
        wrong |= byte & 0xC0
    shortest = bits >= (0x10000 if size == 4 else 0x800 if size == 3 else 0x80)
    exists = bits < CODE_POINTS and bits >> 11 != _FIRST_SURROGATE >> 11
    return (bits if not wrong and shortest and exists else -1), size


def lead_before(text: Bytes, at: int, floor: int) -> int:
    """Where a character that ends at `at` would start. There must be a byte from `floor` to it."""
    lead = at - 1
    while lead > max(floor, at - 4) and continues(text[lead]):
        lead -= 1
    return lead
