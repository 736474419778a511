"""A block of a bit stream as a vector of uint64 words, the earliest position lowest."""

from __future__ import annotations

from collections.abc import Callable

from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.script import Script, Value

WORD = 64
FULL = (1 << WORD) - 1


def firings(items: Value, block_bits: int) -> Value:
    """The blocks that hold so many positions."""
    return (items + (block_bits - 1)) // block_bits


def zeros(script: Script, lanes: int = 1) -> Value:
    return script.constant(0, Scalar.U64, lanes)


def last_word(block: Value) -> Value:
    return block.shuffle([block.type.lanes - 1])


def any_mark(block: Value) -> Value:
    return block.ne(0).fold(Op.OR)


def shift_in(high: Value, low: Value, count: int) -> Value:
    """Each word of `high` shifted up by less than a word, with the top of `low` coming in."""
    counts = high.script.constant(count, Scalar.U64, high.type.lanes)
    return high.bitwise(BitOp.FUNNEL, low, counts)


def straddle(earlier: Value, later: Value, distance: int) -> Value:
    """The block that starts `distance` positions before `later`, which is at most a block."""
    lanes = later.type.lanes

    def back(words: int) -> Value:
        return earlier.shuffle(range(lanes - words, 2 * lanes - words), later) if words else later

    return moved_on(back, distance)


def moved_on(back: Callable[[int], Value], distance: int) -> Value:
    """A block moved on by positions, given how to move it on by whole words."""
    words, bits = divmod(distance, WORD)
    return shift_in(back(words), back(words + 1), bits) if bits else back(words)


def long_sum(part: Value, whole: Value, carry: Value, machine: Machine) -> tuple[Value, Value]:
    """`part + whole + carry` across all words, and its carry. `whole` has every bit of `part`.

    The words are added apart. Which of them then need one more is itself a sum, of one mask of the
    words that overflowed and another of the words that would pass a carry on.
    """
    script, lanes = part.script, part.type.lanes
    sums = part + whole
    if machine.cheap_masks or lanes == 1:
        overflowed = sums < whole
    else:  # there is no unsigned comparison, but signs are cheap to gather
        overflowed = (part | whole & ~sums).view(Scalar.I64, lanes) < 0
    passing = mask_word(sums.eq(FULL))
    rippled = mask_word(overflowed) * 2 + carry + passing
    short = rippled ^ passing
    if machine.cheap_masks and lanes >= 8:
        flags = short.cast(_HOLDERS[lanes]).view(Scalar.BOOL, lanes)
        return flags.choose(sums + 1, sums), rippled >> lanes
    return sums + (short >> script.iota(Scalar.U64, lanes) & 1), rippled >> lanes


_HOLDERS = {8: Scalar.U8, 16: Scalar.U16}


def mask_word(flags: Value) -> Value:
    """A word with a bit for each lane."""
    lanes = flags.type.lanes
    if lanes == 1:
        return flags.cast(Scalar.U64)
    if lanes < 8:
        unset = flags.script.constant(False, Scalar.BOOL, lanes)
        flags = flags.shuffle([min(at, lanes) for at in range(8)], unset)
    return flags.view(_HOLDERS[flags.type.lanes]).cast(Scalar.U64)
