"""The code that runs an automaton over text, several overlapping stretches at a time.

A step waits for the load before it, so a thread takes a tile and steps through one stretch of it in
each of its lanes. A lane first reads the bytes before its stretch, as many as the longest word has
less one, which brings it to the true state. It then leaves its state at every position in a trail,
with no branch. A pass over the trail finds the accepting states: each once, and in order.

Where the sieve leaves few places in a tile, one lane visits just those.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from polyopt.apps.match.automaton_code import STATE_TYPES
from polyopt.apps.match.marks_code import each_mark, marks, wide
from polyopt.apps.match.records import BLOCK, FILLER, Shape
from polyopt.apps.match.sieve_code import Bounds, Sieve
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.parameters import Table
from polyopt.codegen.low.script import Array, Script, Value


class Walker:
    def __init__(self, s: Script, shape: Shape) -> None:
        self._script, self._shape = s, shape
        self._state_type = STATE_TYPES[shape.state_bytes]
        self._table = s.array("table", self._state_type)
        self._columns, self._sieve = s.array("columns", Scalar.U32), Sieve(s, shape)
        self._outputs, self._accepting = Table(s, "outputs"), s.scalar("accepting")
        self._reach, self._tile = s.scalar("reach"), s.scalar("tile")

    @contextmanager
    def blocks(
        self, text: Array, start: Value, stop: Value, within: Bounds, padded: Value
    ) -> Iterator[tuple[Value, Value]]:
        """Each block from `start` to `stop`, with its accepting positions as marks.

        The overlaps may read any of the text `within` bounds. If `padded`, it has fillers.
        """
        s, lanes, stride = self._script, self._shape.lanes, self._shape.stride
        self._text, self._within, self._low = text, within, s.var(start)
        with (
            s.scratch(self._state_type, self._tile + BLOCK) as self._trail,
            s.scratch(Scalar.I64, self._tile // BLOCK + 1) as candidates,
            s.while_(lambda: self._low < stop),
        ):
            count = self._tile.min(stop - self._low)
            sparse = s.var(s.constant(False, Scalar.BOOL))
            if self._shape.depth:
                with s.if_(~padded):
                    tile = self._low, count, within
                    sparse.set(self._sieve.sift(text, *tile, self._reach, candidates))
            with s.if_(~sparse):
                # With a constant stride, the lanes need no registers for their addresses.
                with s.if_(count.eq(lanes * stride)):
                    self._walk(0, lanes * stride, lanes, stride)
                with s.else_():
                    self._walk(0, count, lanes, count // lanes)
                self._trail.store(count, s.constant(0, self._state_type, BLOCK))
            with s.for_(0, count, BLOCK) as at:
                accepted = s.var(0)
                with s.if_(~sparse):
                    accepted.set(self._accepted(at))
                with s.else_(), s.if_((wanted := candidates[at // BLOCK]).ne(0)):
                    first = wanted.bitwise(BitOp.TRAILING_ZEROS)
                    span = BLOCK - wanted.bitwise(BitOp.LEADING_ZEROS) - first
                    self._trail.store(at, s.constant(0, self._state_type, BLOCK))
                    self._walk(at + first, span, 1, span)
                    accepted.set(self._accepted(at))
                yield self._low + at, accepted
            self._low.set(self._low + count)

    def word(self, at: Value) -> Value:
        """The longest word at an accepting position of the present block."""
        return self._outputs[wide(self._trail[at - self._low]) - self._accepting]

    def _accepted(self, at: Value) -> Value:
        return marks(self._trail.load(at, BLOCK) >= self._accepting.cast(self._state_type))

    def _walk(
        self, first: Value | int, count: Value | int, lanes: int, stride: Value | int
    ) -> None:
        """Fills so much of the trail. The last lane also takes what does not divide evenly."""
        s, low, backwards = self._script, self._low, self._shape.backwards
        states = [s.var(s.constant(0, Scalar.U32)) for _ in range(lanes)]
        floor, ceiling = self._within
        room = ceiling - (low + first + count) if backwards else low + first - floor

        def place(passed: Value) -> Value:
            return first + count - 1 - passed if backwards else first + passed

        def following(lane: int, passed: Value) -> Value:
            column = self._columns[self._text[low + place(passed)]]
            return self._table[column + states[lane]].cast(Scalar.U32)

        def step(lane: int, passed: Value) -> None:
            states[lane].set(following(lane, passed))
            self._trail[place(passed)] = states[lane].cast(self._state_type)

        overlap = (self._reach - 1).min(room + (lanes - 1) * stride)
        with s.for_(0 - overlap, 0) as at:
            for lane, state in enumerate(states):
                passed = at + lane * stride
                if lanes == 1:
                    state.set(following(lane, passed))
                else:
                    moved = following(lane, passed.max(0 - room))
                    state.set((passed + room < 0).choose(0, moved))
        with s.for_(0, stride) as at:
            if lanes > 1:  # they are too short for the processor to see where they are going
                self._text.prefetch(low + count + at * lanes)
            for lane in range(lanes):
                step(lane, at + lane * stride)
        with s.for_(lanes * stride, count) as at:
            step(lanes - 1, at)


def scan(shape: Shape) -> low.Function:
    """For each chunk, the positions where words end and how many words those are.

    A hit is a position above a word. A chunk's hits overwrite each other unless they are `kept`.
    """
    s = Script()
    walker = Walker(s, shape)
    text, size = s.array("text", Scalar.U8), s.scalar("size")
    start, stop, chunk, kept = map(s.scalar, ("start", "stop", "chunk", "kept"))
    padded = s.scalar("padded").ne(0)
    hits, hit_counts, word_counts = s.arrays(Scalar.I64, "hits", "counts", "sums")
    totals = Table(s, "totals")
    with s.parallel((stop - start + chunk - 1) // chunk, 2 * (stop - start)) as task:
        first, found, words = start + task * chunk, s.var(0), s.var(0)
        with (
            walker.blocks(text, first, stop.min(first + chunk), (0, size), padded) as (
                at,
                accepted,
            ),
            each_mark(s, accepted) as offset,
        ):
            place = at + offset
            # A filler leaves the state as it was, and must not report its words again.
            with s.if_(text[place].ne(FILLER) if shape.folded else s.constant(True, Scalar.BOOL)):
                word = walker.word(place)
                hits[task * chunk + found * kept] = place << 32 | word
                found.set(found + 1)
                words.set(words + totals[word])
        hit_counts[task], word_counts[task] = found, words
    return s.function("scan")
