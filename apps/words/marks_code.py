"""What the routines share: blocks of bytes, the marks in a word of bits, and UTF-8."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from polyopt.apps.words.routines import BLOCK
from polyopt.base.scalars import Scalar
from polyopt.codegen.low import BitOp
from polyopt.codegen.script import Array, Script, Value


def wide(value: Value) -> Value:
    return value.cast(Scalar.I64)


def marks(lanes: Value) -> Value:
    return lanes.view(Scalar.I64)


@contextmanager
def each_mark(s: Script, word: Value) -> Iterator[Value]:
    left = s.var(word)
    with s.while_(lambda: left.ne(0)):
        yield left.bitwise(BitOp.TRAILING_ZEROS)
        left.set(left & (left - 1))


def present(s: Script, count: Value) -> Value:
    """The lanes of a block that are among the next `count` positions."""
    return s.iota(Scalar.U8, BLOCK) < count.min(BLOCK).cast(Scalar.U8)


def block(s: Script, text: Array, at: Value, stop: Value) -> Value:
    """The bytes from `at` on, with zeros from `stop`."""
    loaded = s.var(s.constant(0, Scalar.U8, BLOCK))
    with s.if_(at + BLOCK <= stop):
        loaded.set(text.load(at, BLOCK))
    with s.else_():
        loaded.set(text.load(at, BLOCK, present(s, stop - at)))
    return loaded


def continues(byte: Value) -> Value:
    return (byte & 0xC0).eq(0x80)


def decode(s: Script, text: Array, at: Value, stop: Value) -> tuple[Value, Value]:
    """The code point that starts with a byte beyond ASCII, or -1 if there is none, and its size."""
    first, point = wide(text[at]), s.var(-1)
    size = (first >= 0xF0).choose(4, (first >= 0xE0).choose(3, 2))
    with s.if_((first >= 0xC2) & (first <= 0xF4) & (at + size <= stop)):
        bits, wrong, index = s.var(first & (s.constant(0x7F) >> size)), s.var(0), s.var(1)
        with s.while_(lambda: index < size):
            byte = wide(text[at + index]) ^ 0x80
            bits.set(bits << 6 | byte & 0x3F)
            wrong.set(wrong | byte & 0xC0)
            index.set(index + 1)
        shortest = bits >= size.eq(4).choose(0x10000, size.eq(3).choose(0x800, 0x80))
        point.set((wrong.eq(0) & shortest).choose(bits, -1))
    return point, size
