"""Base64 decoding: letters to numbers, deletion of the line ends, and four numbers to three bytes.

Between groups of four the decoder's state is 0. Otherwise it is the position in the group, four
more once padding has begun, and from bit 3 up the number before.
"""

from __future__ import annotations

from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.low.script import Array, Value, Variable
from polyopt.codegen.parabix.blocks import WORD
from polyopt.codegen.pipeline.kernels import KernelScript, Routine
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.graph import Graph, Stream
from polyopt.runtime.pipeline.compiled import Rate

_PAD, _INVALID = -2, -1
_RANGES = (("A", 0, 26), ("a", 26, 26), ("0", 52, 10), ("+", 62, 1), ("/", 63, 1), ("=", _PAD, 1))
_PADDING = 4
_PREFETCH_BYTES = 2048
_HOLDERS = {16: Scalar.U16, 32: Scalar.U32, 64: Scalar.U64}


def decoding_graph(machine: Machine, block_bits: int) -> Graph:
    """It starts in the argument `state`. The sinks are the bytes, and one item with the verdict.

    That is the last state, or after an error the complement of the number of letters before it.
    """
    assembly, width = Assembly(), machine.vector_bytes
    text, numbers = assembly.source("text"), Stream("sextets", Scalar.I8)
    keep = Stream("keep", Scalar.BOOL)
    alphabet = _alphabet(KernelScript([text], [numbers, keep]), width, block_bits)
    assembly.kernel("alphabet", alphabet, [text], [numbers, keep])
    joined = assembly.filter(numbers, keep)
    sinks = Stream("bytes", Scalar.U8), Stream("verdict", Scalar.I64)
    assembly.kernel("pack", _pack(KernelScript([joined], sinks), width), [joined], sinks)
    return assembly.graph(*sinks)


def _alphabet(script: KernelScript, width: int, block_bits: int) -> Routine:
    (text,), (sextets, keep) = script.inputs, script.outputs
    words = (text.count + (block_bits - 1)) // block_bits * (block_bits // WORD)
    with script.for_(0, words) as word:
        text.data.prefetch(word * WORD + _PREFETCH_BYTES)
        skipped = script.constant(0, Scalar.U64)
        for first in range(0, WORD, width):
            at = word * WORD + first
            x = text.data.load(at, width)
            value = script.constant(_INVALID, Scalar.I8, width)
            for letter, number, count in _RANGES:
                place = x - ord(letter)
                value = (place < count).choose(place.view(Scalar.I8, width) + number, value)
            sextets.data[at] = value
            ends = x.eq(ord("\n")) | x.eq(ord("\r")) & text.data.load(at + 1, width).eq(ord("\n"))
            skipped |= ends.view(_HOLDERS[width]).cast(Scalar.U64) << first
        keep.data[word] = ~skipped
    with script.for_(text.count // WORD, words) as word:
        inside = (text.count - word * WORD).max(0).cast(Scalar.U64)
        keep.data[word] = keep.data[word] & (1 << inside) - 1
    return script.routine([Rate(block_bits, ahead=1)], [Rate(block_bits), Rate(block_bits)])


def _pack(script: KernelScript, width: int) -> Routine:
    """Takes a vector at a time where it can, and else one number at a time."""
    (sextets,), (data, verdict) = script.inputs, script.outputs
    start, before = script.number("state"), script.state[1].cast(Scalar.I64)
    state = script.var(script.state[0].cast(Scalar.I64) ^ start)
    taken, given = script.var(0), script.var(0)
    picks = [first + byte for first in range(0, width, 4) for byte in (2, 1, 0)]

    def left() -> Value:
        return (sextets.count - taken).min(data.count - given)

    with script.loop():
        with script.if_(state.eq(0)), script.while_(lambda: left() >= width):
            numbers = sextets.data.load(taken, width)
            script.break_if((numbers < 0).fold(Op.OR))
            x = numbers.view(Scalar.U32, width // 4)
            pairs = (x & 0x003F003F) << 6 | x >> 8 & 0x003F003F
            groups = (pairs << 12 | pairs >> 16).view(Scalar.U8, width)
            data.data[given] = groups.shuffle(picks + [0] * (width // 4))
            taken.set(taken + width)
            given.set(given + len(picks))
        script.break_if(left() <= 0)
        with script.if_(~_step(sextets.data[taken].cast(Scalar.I64), state, data.data, given)):
            state.set(~(before + taken))
        script.break_if(state < 0)
        taken.set(taken + 1)
    script.state[0] = (state ^ start).cast(Scalar.U64)
    script.state[1] = (before + taken).cast(Scalar.U64)
    done = (state < 0) | script.last & taken.eq(sextets.count)
    verdict.data[0] = state
    verdict.used(done.cast(Scalar.I64))
    sextets.used(taken)
    data.used(given)
    script.finish(done)
    one = Rate(1, exact=False)
    return script.routine([one], [one, one], state_words=2)


def _step(number: Value, state: Variable, data: Array, given: Variable) -> Value:
    """Whether the number may come here. As GNU's does, it gives each byte once it is known."""
    position, is_letter = state & 3, number >= 0
    allowed = is_letter & (state & _PADDING).eq(0) | number.eq(_PAD) & (position >= 2)
    data[given] = ((state >> 3 << 6 | number) >> (6 - 2 * position)).cast(Scalar.U8)
    given.set(given + (allowed & is_letter & (position > 0)).cast(Scalar.I64))
    state.set(position.eq(3).choose(0, position + 1 | is_letter.choose(number << 3, _PADDING)))
    return allowed
