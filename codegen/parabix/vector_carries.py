"""The carries of a block that is one vector of words, as on a CPU."""

from __future__ import annotations

from collections.abc import Iterator

from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.script import Value, Variable
from polyopt.codegen.parabix import blocks
from polyopt.codegen.parabix.blocks import WORD
from polyopt.codegen.parabix.carries import Carries, Cell, Summary
from polyopt.codegen.pipeline.kernels import KernelScript

# A short advance is quickest if it keeps its whole block. Past this much, it keeps only a word.
_ROOMY_STATE_BYTES = 16 << 10


class VectorCarries(Carries):
    def __init__(self, script: KernelScript, machine: Machine, block_bits: int, count: int) -> None:
        """`count` is how many carrying operations there will be."""
        super().__init__(script, script.state, block_bits, block_bits // WORD)
        self._machine = machine
        self._compact = count * block_bits // 8 > _ROOMY_STATE_BYTES
        vectors_each = max(1, block_bits // (8 * machine.vector_bytes))
        self._spare = {self.lanes: machine.vector_registers // 3 // vectors_each, 1: 5}
        self._free_words: list[int] = []

    def any_mark(self, block: Value) -> Value:
        return blocks.any_mark(block)

    def poll(self) -> None:
        self.script.poll()

    def advance(self, marks: Value, distance: int) -> Value:
        if distance > self._block_bits:
            return self._delay(marks, distance)
        narrow = self._compact and distance <= WORD
        cell = self._cell(1 if narrow else self.lanes)
        moved = blocks.straddle(self._read(cell).widen(self.lanes), marks, distance)
        kept = self._write(cell, blocks.last_word(marks) if narrow else marks)
        self._note(kept, distance if distance <= WORD else 0)
        return moved

    def _cell(self, lanes: int = 1) -> Cell:
        if lanes == 1 and not self._free_words:
            self._free_words += range(self._reserve(1), self.words)
        at = self._free_words.pop() if lanes == 1 else self._reserve(lanes)
        if self._open or not self._spare[lanes]:
            return Cell(at, lanes, None)
        self._spare[lanes] -= 1
        return self._in_register(at, lanes)

    def _flag(self) -> Cell:
        return self._cell()

    def _needed(self, condition: Value, pending: Value) -> Value:
        if self._machine.cheap_masks:
            return (blocks.mask_word(condition.ne(0)) | pending).ne(0)
        return blocks.any_mark(condition) | pending.ne(0)

    def _condense(self, summary: Summary) -> Value:
        word = blocks.zeros(self.script)
        for (has_reach, _), union in summary.unions.items():
            if has_reach:
                word |= blocks.last_word(union) >> (WORD - summary.reach)
            else:
                word |= union.fold(Op.OR)
        return word

    def _long_sum(self, part: Value, whole: Value, carry: Value) -> tuple[Value, Value]:
        return blocks.long_sum(part, whole, carry, self._machine)

    def _straddle(self, earlier: Value, later: Value, distance: int) -> Value:
        return blocks.straddle(earlier, later, distance)

    def _indexed_in_word(self, marks: Value, index: Value, distance: int) -> Value:
        """The cell has the marks at the last 64 places of the index, the latest highest."""
        script, cell = self.script, self._cell()
        history, moved = script.var(self._read(cell)), script.var(blocks.zeros(script, self.lanes))
        with script.if_(~blocks.any_mark(~index)):
            moved.set(blocks.straddle(history.widen(self.lanes), marks, distance))
            history.set(blocks.last_word(marks))
        with script.else_(), script.if_(blocks.any_mark(marks) | history.ne(0)):
            for packed, count, result in self._packed_words(marks, index, moved):
                result.set(packed << distance | history >> (WORD - distance))
                history.set(history >> count | packed << (WORD - count))
        self._note(self._write(cell, history), distance)
        return moved

    def _packed_words(
        self, marks: Value, index: Value, moved: Variable
    ) -> Iterator[tuple[Value, Value, Variable]]:
        script, lanes = self.script, self.lanes
        with script.scratch(Scalar.U64, 2 * lanes) as words:
            words[0], words[lanes] = marks, index
            with script.for_(0, script.var(lanes)) as at:
                places, result = words[lanes + at], script.var(blocks.zeros(script))
                packed = words[at].bitwise(BitOp.EXTRACT, places)
                yield packed, places.bitwise(BitOp.POPULATION), result
                words[at] = result.bitwise(BitOp.DEPOSIT, places)
            moved.set(words.load(0, lanes))
