"""The kernels between a nest's arrays and its bit streams.

Each is told where every block starts, so none has state. The arrays are reached through tracks:
for each, the element at position 0, the step, and the range of positions that lie in the array.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from polyopt.base.scalars import Scalar
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.script import Value
from polyopt.codegen.parabix import blocks
from polyopt.codegen.parabix.blocks import FULL, WORD
from polyopt.codegen.pipeline.kernels import KernelScript, Routine
from polyopt.dataflow.graph import Stream
from polyopt.runtime.pipeline.compiled import Rate

_PREFETCH = 2048  # positions; the hardware's own prefetching stops at the end of each page
_WIDEST_STEP = 32


class Shape(NamedTuple):
    """`combs` says whether the machine can store single bytes of a vector, and spread bits."""

    block_bits: int
    combs: bool


class _Track(NamedTuple):
    start: Value
    step: Value
    low: Value
    high: Value
    comb: Value  # if the step is small, the elements of a vector that are on the track
    teeth: Value  # and how many those are

    def is_near(self, first: Value) -> Value:
        """Whether vectors from each of a word's positions stay between elements of the track."""
        return (self.teeth > 0) & (self.low <= first) & (first + 2 * WORD <= self.high)

    def is_dense(self, first: Value, count: int) -> Value:
        return self.step.eq(1) & (self.low <= first) & (first + count <= self.high)

    def within(self, first: Value, count: int) -> tuple[Value, Value]:
        """Which of so many positions lie in the array."""
        return (self.low - first).max(0), (self.high - first).min(count)


def masks(clock: Stream, output: Stream, block_bits: int) -> Routine:
    """Stream k marks the positions from threshold k on."""
    script, lanes = KernelScript([clock], [output]), block_bits // WORD
    (starts,), (marks,), thresholds = (
        script.inputs,
        script.outputs,
        script.table("thresholds", Scalar.I64),
    )
    words = script.iota(Scalar.I64, lanes) * WORD
    with script.for_(0, output.count) as number:
        threshold = thresholds[number]
        with script.for_(0, starts.count) as block:
            at, ahead = (block * output.count + number) * lanes, threshold - starts.data[block]
            with script.if_(ahead <= 0):
                marks.data[at] = ~blocks.zeros(script, lanes)
            with script.else_():
                marks.data[at] = FULL << (ahead - words).max(0).cast(Scalar.U64)
    return script.routine([Rate(1)], [Rate(block_bits)])


def load_flags(
    name: str, scalar: Scalar, clock: Stream, output: Stream, shape: Shape, period: int = 0
) -> Routine:
    """Marks the elements that are not zero. With a period, the positions wrap round."""
    script, lanes = KernelScript([clock], [output]), shape.block_bits // WORD
    array, (marks,) = script.table(name, _stored(scalar)), script.outputs
    with _each_block(script, name, output.count, shape) as (track, number, block, first):
        at, first = (block * output.count + number) * lanes, first % period if period else first
        with script.if_(track.is_dense(first, shape.block_bits)):
            for word in range(lanes):
                place = track.start + first + word * WORD
                array.prefetch(place + _PREFETCH)
                marks.data[at + word] = array.load(place, WORD).ne(0).view(Scalar.U64)
        with script.else_(), script.for_(0, lanes) as other:
            bits, start = script.var(blocks.zeros(script)), first + other * WORD
            with script.if_(track.is_near(start)):
                if shape.combs:
                    with _each_comb(script, track, start) as (place, shift):
                        found = array.load(place, WORD).ne(0).view(Scalar.U64)
                        bits.set(bits | found.bitwise(BitOp.EXTRACT, track.comb) << shift)
            with script.else_(), script.for_(*track.within(start, WORD)) as bit:
                is_set = array[track.start + (start + bit) * track.step].ne(0)
                bits.set(bits | is_set.cast(Scalar.U64) << bit.cast(Scalar.U64))
            marks.data[at + other] = bits
    return script.routine([Rate(1)], [Rate(shape.block_bits)])


def load_bytes(name: str, scalar: Scalar, clock: Stream, output: Stream, shape: Shape) -> Routine:
    """The low byte of each element, and zeros outside the array."""
    script, block_bits = KernelScript([clock], [output]), shape.block_bits
    array, (text,) = script.table(name, scalar), script.outputs
    with _each_block(script, name, 1, shape) as (track, _, block, first):
        at = block * block_bits
        with script.if_(track.is_dense(first, block_bits)):
            for word in range(0, block_bits, WORD):
                array.prefetch((place := track.start + first + word) + _PREFETCH)
                text.data[at + word] = array.load(place, WORD).cast(Scalar.U8)
        with script.else_():
            for word in range(0, block_bits, WORD):
                text.data[at + word] = script.constant(0, Scalar.U8, WORD)
            with script.for_(*track.within(first, block_bits)) as k:
                text.data[at + k] = array[track.start + (first + k) * track.step].cast(Scalar.U8)
    return script.routine([Rate(1)], [Rate(block_bits)])


def store(
    name: str, scalar: Scalar, clock: Stream, rows: Stream, done: Stream, shape: Shape
) -> Routine:
    """`rows` has two streams for each track: its values, and where to store them."""
    script, lanes = KernelScript([clock, rows], [done]), shape.block_bits // WORD
    array, marks = script.table(name, stored := _stored(scalar)), script.inputs[1].data
    with (
        _each_block(script, name, rows.count // 2, shape) as (track, number, block, first),
        script.for_(0, lanes) as word,
    ):
        at, start = (block * rows.count + 2 * number) * lanes + word, first + word * WORD
        bits, wanted = marks[at], marks[at + lanes]
        with script.if_(wanted.eq(FULL) & track.is_dense(start, WORD)):
            array.prefetch(track.start + start + _PREFETCH)
            array[track.start + start] = bits.view(Scalar.BOOL, WORD).cast(stored)
        with script.else_(), script.if_(wanted.ne(0)):
            with script.if_(track.is_near(start)):
                if shape.combs:
                    with _each_comb(script, track, start) as (place, shift):
                        spread, mask = (
                            (x >> shift).bitwise(BitOp.DEPOSIT, track.comb).view(Scalar.BOOL, WORD)
                            for x in (bits, wanted)
                        )
                        array.store(place, spread.cast(stored), mask)
            with script.else_(), script.for_(*track.within(start, WORD)) as k:
                bit = k.cast(Scalar.U64)
                with script.if_((wanted >> bit & 1).ne(0)):
                    array[track.start + (start + k) * track.step] = (bits >> bit & 1).cast(stored)
    return script.routine([Rate(1), Rate(shape.block_bits)], [Rate(1)])


@contextmanager
def _each_block(
    script: KernelScript, name: str, tracks: int, shape: Shape
) -> Iterator[tuple[_Track, Value, Value, Value]]:
    """A track and its number, then a block's number and its first position."""
    table, starts = script.table(f"{name} tracks", Scalar.I64), script.inputs[0]
    with script.for_(0, tracks) as number:
        start, step, low, high = (table[4 * number + k] for k in range(4))
        comb, teeth = script.var(blocks.zeros(script)), script.var(0)
        if shape.combs:
            with (
                script.if_((step > 0) & (step <= _WIDEST_STEP)),
                script.while_(lambda: teeth * step < WORD),
            ):
                comb.set(comb | 1 << (teeth * step).cast(Scalar.U64))
                teeth.set(teeth + 1)
        with script.for_(0, starts.count) as block:
            yield _Track(start, step, low, high, comb, teeth), number, block, starts.data[block]


@contextmanager
def _each_comb(script: KernelScript, track: _Track, start: Value) -> Iterator[tuple[Value, Value]]:
    """The vectors that hold a word's positions: where each lies, and the first bit that it has."""
    bit = script.var(0)
    with script.while_(lambda: bit < WORD):
        yield track.start + (start + bit) * track.step, bit.cast(Scalar.U64)
        bit.set(bit + track.teeth)


def _stored(scalar: Scalar) -> Scalar:
    return Scalar.U8 if scalar is Scalar.BOOL else scalar
