"""The carries of a block that a warp holds, a word in each thread (Lin, algorithms 1 to 3).

Each thread has a state of its own, in which cells are fields of just the bits that they need. So
hundreds of carries fit in registers. A bit that brings no mark is zero, so two warps that are to
carry the same have equal states. Only the rings of very long advances break that rule.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from polyopt.base.scalars import Scalar
from polyopt.codegen.gpu.script import KernelScript
from polyopt.codegen.low import WARP, BitOp
from polyopt.codegen.low.script import Array, Value, Variable
from polyopt.codegen.parabix import blocks
from polyopt.codegen.parabix.blocks import FULL, WORD
from polyopt.codegen.parabix.carries import Carries, Cell, Summary
from polyopt.runtime.gpu.bit_kernels import BLOCK_BITS

LONGEST_CHAIN = 16  # of cells that one advance passes through, before it takes a ring
_RESIDENT_WORDS = 24


class WarpCarries(Carries):
    script: KernelScript

    def __init__(self, script: KernelScript, state: Array) -> None:
        super().__init__(script, state, BLOCK_BITS, 1)
        self._is_first = script.lane.eq(0)
        self._unfilled: Cell | None = None  # the last field of the word that has room

    def any_mark(self, block: Value) -> Value:
        return self.script.ballot(block.ne(0)).ne(0)

    def poll(self) -> None:
        """A launch cannot be interrupted."""

    def advance(self, marks: Value, distance: int) -> Value:
        if distance > LONGEST_CHAIN * BLOCK_BITS:
            return self._delay(marks, distance)
        for step in _steps(distance, BLOCK_BITS):
            shift = self._short_shift if step < WORD else self._long_shift
            marks = self._through(self._field(min(step, WORD)), shift, marks, step)
        return marks

    def indexed_advance(self, marks: Value, index: Value, distance: int) -> Value:
        if distance > LONGEST_CHAIN * WORD:
            return super().indexed_advance(marks, index, distance)
        for step in _steps(distance, WORD):
            marks = super().indexed_advance(marks, index, step)
        return marks

    def _through(
        self,
        cell: Cell,
        shift: Callable[[Value, Value, int], tuple[Value, Value]],
        marks: Value,
        distance: int,
    ) -> Value:
        moved, carry = shift(self._read(cell), marks, distance)
        self._note(self._write(cell, carry))
        return moved

    def _short_shift(self, carry: Value, marks: Value, distance: int) -> tuple[Value, Value]:
        """By at most a word. The top bits go round the warp, so the first thread has the carry."""
        top = (marks >> (WORD - distance)).cast(Scalar.U32 if distance <= 32 else Scalar.U64)
        passed = self.script.exchange(top, self.script.lane - 1).cast(Scalar.U64)
        incoming = self._is_first.choose(carry, passed)
        return marks << distance | incoming, self._is_first.choose(passed, 0)

    def _long_shift(self, carry: Value, marks: Value, distance: int) -> tuple[Value, Value]:
        """The carry is the block's last so many positions, each in its own thread."""
        staying = (BLOCK_BITS - distance - self.script.lane * WORD).max(0).cast(Scalar.U64)
        return self._straddle(carry, marks, distance), marks & FULL << staying

    def _straddle(self, earlier: Value, later: Value, distance: int) -> Value:
        script = self.script

        def back(words: int) -> Value:
            if words in (0, WARP):
                return earlier if words else later
            offered = (script.lane < WARP - words).choose(later, earlier)
            return script.exchange(offered, script.lane - words)

        return blocks.moved_on(back, distance)

    def _long_sum(self, part: Value, whole: Value, carry: Value) -> tuple[Value, Value]:
        """As on a CPU, with ballots for the masks. The first thread has the carry."""
        script, sums = self.script, part + whole + carry
        overflowed = script.ballot((part | whole & ~sums).cast(Scalar.I64) < 0).cast(Scalar.U64)
        passing = script.ballot(sums.eq(FULL)).cast(Scalar.U64)
        rippled = overflowed * 2 + passing
        short = (rippled ^ passing) >> script.lane.cast(Scalar.U64) & 1
        return sums + short, self._is_first.choose(rippled >> WARP, 0)

    def _indexed_in_word(self, marks: Value, index: Value, distance: int) -> Value:
        """The cell has the marks at the last places of the index, the latest highest.

        Each of them is the carry of one of so many advances by a single place.
        """
        script, cell = self.script, self._field(distance)
        history, moved = script.var(self._read(cell)), script.var(marks)
        with script.if_(~self.any_mark(~index)):
            shifted, carry = self._short_shift(history, marks, distance)
            moved.set(shifted)
            history.set(carry)
        with (
            script.else_(),
            script.if_(self.any_mark(marks | history)),
            script.for_(0, script.var(distance)),
        ):
            total, carry = self._long_sum(moved, moved | ~index, history >> (distance - 1))
            moved.set(total & index)
            history.set((history << 1 | carry) & (1 << distance) - 1)
        self._note(self._write(cell, history))
        return moved

    def _packed_words(
        self, marks: Value, index: Value, moved: Variable
    ) -> Iterator[tuple[Value, Value, Variable]]:
        """Every thread takes every turn, on a ring of its own."""
        script = self.script
        packed, count = marks.bitwise(BitOp.EXTRACT, index), index.bitwise(BitOp.POPULATION)
        with script.for_(0, WARP) as at:
            result = script.var(blocks.zeros(script))
            yield script.exchange(packed, at), script.exchange(count, at), result
            moved.set(at.eq(script.lane).choose(result, moved))
        moved.set(moved.bitwise(BitOp.DEPOSIT, index))

    def _needed(self, condition: Value, pending: Value) -> Value:
        return self.any_mark(condition | pending)

    def _condense(self, summary: Summary) -> Value:
        word = blocks.zeros(self.script)
        for union in summary.unions.values():
            word |= union
        return word.ne(0).cast(Scalar.U64)

    def _cell(self) -> Cell:
        if len(self._resident) == _RESIDENT_WORDS:
            return Cell(self._reserve(1), 1, None)
        return self._in_register(self._reserve(1), 1)

    def _flag(self) -> Cell:
        return self._field(1)

    def _field(self, bits: int) -> Cell:
        if bits == WORD:
            return self._cell()
        last = self._unfilled
        if last is None or last.bits.stop + bits > WORD:
            last = replace(self._cell(), bits=range(0))
        self._unfilled = replace(last, bits=range(last.bits.stop, last.bits.stop + bits))
        return self._unfilled

    def _read(self, cell: Cell) -> Value:
        return (super()._read(cell) & _mask(cell)) >> cell.bits.start

    def _put(self, cell: Cell, value: Value) -> None:
        super()._put(cell, super()._read(cell) & (FULL ^ _mask(cell)) | value << cell.bits.start)


def _mask(cell: Cell) -> int:
    return (1 << cell.bits.stop) - (1 << cell.bits.start)


def _steps(distance: int, longest: int) -> list[int]:
    return [min(longest, distance - done) for done in range(0, distance, longest)]
