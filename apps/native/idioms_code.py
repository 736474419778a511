"""What plain routines share, each in the form that LLVM turns into an instruction or a call."""

from __future__ import annotations

import numpy as np

from polyopt.apps.native.buffers import Bytes


def ones(word: np.uint64) -> int:
    pairs = word - (word >> 1 & 0x5555555555555555)
    nibbles = (pairs & 0x3333333333333333) + (pairs >> 2 & 0x3333333333333333)
    return int((nibbles + (nibbles >> 4) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56)


def trailing_zeros(word: np.uint64) -> int:
    """Of zero, 64."""
    return ones(word - 1 & ~word)


def bit_length(word: np.uint64) -> int:
    length = 0
    while word:
        word >>= 1
        length += 1
    return length


def copy(target: memoryview, at: int, source: memoryview, start: int, count: int) -> None:
    """Between two arrays."""
    for offset in range(count):
        target[at + offset] = source[start + offset]


def copy_vector(target: Bytes, at: int, source: Bytes, start: int, count: int) -> None:
    """The same for a small constant count."""
    for lane in range(count):
        target[at + lane] = source[start + lane]


def append(out: Bytes, used: int, source: Bytes, start: int, count: int, spare: int) -> int:
    """Gives the new length. If both sides have `spare` bytes, a constant, it may move as many."""
    if count <= spare:
        copy_vector(out, used, source, start, spare)
    else:
        copy(out, used, source, start, count)
    return used + count
