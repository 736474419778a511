"""What the routines share: blocks of bytes, and the marks in a word of bits."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from polyopt.apps.match.records import BLOCK
from polyopt.base.scalars import Scalar
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.script import Array, Script, Value

_BITS = {16: Scalar.U16, BLOCK: Scalar.I64}


def wide(value: Value) -> Value:
    return value.cast(Scalar.I64)


def marks(lanes: Value) -> Value:
    return wide(lanes.view(_BITS[lanes.type.lanes]))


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
