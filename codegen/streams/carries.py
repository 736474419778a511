"""All that one block of a bit program hands to the next.

Each carry is a cell of the kernel's state, which a block reads once and writes once. The first few
cells stay in registers during a call. Within a loop the writes wait until the outermost loop ends,
so that all iterations read the same. An `if` has one more cell, its summary, which is zero only if
no cell in its body would bring a mark. A body that is skipped leaves its cells as they are.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import BitOp
from polyopt.codegen.script import Value, Variable
from polyopt.codegen.streams import blocks
from polyopt.codegen.streams.blocks import WORD
from polyopt.codegen.streams.kernels import KernelScript

# A short advance is quickest if it keeps its whole block. Past this much, it keeps only a word.
_ROOMY_STATE_BYTES = 16 << 10


@dataclass(frozen=True)
class _Cell:
    at: int
    lanes: int
    register: Variable | None


@dataclass
class _Summary:
    """The unions of what an `if` has carried out so far.

    Of a value with a reach, only that many positions at its end matter. Of others, all do.
    """

    unions: dict[tuple[bool, int], Value] = field(default_factory=dict)  # by having one, and lanes
    reach: int = 0  # the longest


_Outgoing = list[tuple[Value, int]]  # what a loop has carried out, and the reach of each


class Carries:
    def __init__(self, script: KernelScript, machine: Machine, block_bits: int, count: int) -> None:
        """`count` is how many carrying operations there will be."""
        self.words = 0
        self._script = script
        self._machine = machine
        self._block_bits = block_bits
        self._lanes = block_bits // WORD
        self._compact = count * block_bits // 8 > _ROOMY_STATE_BYTES
        vectors_each = max(1, block_bits // (8 * machine.vector_bytes))
        self._spare = {self._lanes: machine.vector_registers // 3 // vectors_each, 1: 5}
        self._resident: list[_Cell] = []
        self._free_words: list[int] = []
        self._open: list[_Summary | _Outgoing] = []
        self._loops = 0
        self._waiting: list[tuple[_Cell, Variable]] = []

    @contextmanager
    def call(self) -> Iterator[None]:
        """Goes around the loop over blocks."""
        script = self._script
        with script.code.block() as loop:
            yield
        for cell in self._resident:
            assert cell.register is not None
            cell.register.set(script.state.load(cell.at, cell.lanes))
        script.code.add(*loop)
        for cell in self._resident:
            assert cell.register is not None
            script.state[cell.at] = cell.register

    @contextmanager
    def skippable(self, condition: Value, carrying: bool) -> Iterator[None]:
        """Goes around the body of an `if`."""
        script = self._script
        if not carrying:
            with self._seldom(blocks.any_mark(condition)):
                yield
            return
        cell, first = self._cell(), len(self._waiting)
        pending = script.var(self._read(cell))
        if self._machine.cheap_masks:
            needed = (blocks.mask_word(condition.ne(0)) | pending).ne(0)
        else:
            needed = blocks.any_mark(condition) | pending.ne(0)
        with self._seldom(needed):
            self._open.append(summary := _Summary())
            yield
            self._open.pop()
            pending.set(self._condense(summary))
            self._write(cell, pending)
        if self._loops:  # an earlier iteration may have run the body
            with script.else_():
                for inner, value in self._waiting[first:]:
                    value.set(self._read(inner))
        self._note(pending)

    @contextmanager
    def repeated(self) -> Iterator[None]:
        """Goes around the body of a `while`, which is to leave with `break_if`."""
        outgoing: _Outgoing = []
        self._open.append(outgoing)
        self._loops += 1
        with self._script.loop():
            yield
        self._loops -= 1
        self._open.pop()
        for value, reach in outgoing:
            self._note(value, reach)
        if not self._loops:
            waiting, self._waiting = self._waiting, []
            for cell, value in waiting:
                self._write(cell, value)

    def advance(self, marks: Value, distance: int) -> Value:
        if distance > self._block_bits:
            return self._delay(marks, distance)
        narrow = self._compact and distance <= WORD
        cell = self._cell(1 if narrow else self._lanes)
        moved = blocks.straddle(self._read(cell).widen(self._lanes), marks, distance)
        kept = self._write(cell, blocks.last_word(marks) if narrow else marks)
        self._note(kept, distance if distance <= WORD else 0)
        return moved

    def match_star(self, marks: Value, run: Value) -> Value:
        return self._sum(marks & run, run) ^ run | marks

    def scan_thru(self, marks: Value, run: Value) -> Value:
        return (self._sum(marks & run, run) | marks) & ~run

    def indexed_advance(self, marks: Value, index: Value, distance: int) -> Value:
        if distance == 1:  # a mark starts a carry, which runs on to the next place in the index
            return self._sum(marks & index, marks | ~index) & index
        if distance <= WORD:
            return self._indexed_in_word(marks & index, index, distance)
        return self._indexed_in_ring(marks & index, index, distance)

    def _seldom(self, condition: Value) -> AbstractContextManager[None]:
        return self._script.code.inside(lambda body: low.If(condition.expr, body, seldom=True))

    def _sum(self, part: Value, whole: Value) -> Value:
        cell = self._cell()
        total, carry = blocks.long_sum(part, whole, self._read(cell), self._machine)
        self._note(self._write(cell, carry))
        return total

    def _delay(self, marks: Value, distance: int) -> Value:
        """An advance through a ring of blocks. The slot that it writes is one that none reads."""
        state, lanes = self._script.state, self._lanes
        whole, rest = divmod(distance, self._block_bits)
        size = (whole + 2) * lanes
        ring, cursor = self._reserve(size), self._cell()

        def after(slot: Value) -> Value:
            return slot.eq(size - lanes).choose(0, slot + lanes)

        newest = self._read(cursor)
        oldest = after(newest)
        earlier, later = (state.load(ring + slot, lanes) for slot in (oldest, after(oldest)))
        state[ring + newest] = marks
        self._write(cursor, oldest)
        self._count_down(marks, whole + 1, 1)
        return blocks.straddle(earlier, later, rest)

    def _indexed_in_word(self, marks: Value, index: Value, distance: int) -> Value:
        """The cell has the marks at the last 64 places of the index, the latest highest."""
        script, cell = self._script, self._cell()
        history, moved = script.var(self._read(cell)), script.var(blocks.zeros(script, self._lanes))
        with script.if_(~blocks.any_mark(~index)):
            moved.set(blocks.straddle(history.widen(self._lanes), marks, distance))
            history.set(blocks.last_word(marks))
        with script.else_(), script.if_(blocks.any_mark(marks) | history.ne(0)):
            for packed, count, result in self._packed_words(marks, index, moved):
                result.set(packed << distance | history >> (WORD - distance))
                history.set(history >> count | packed << (WORD - count))
        self._note(self._write(cell, history), distance)
        return moved

    def _indexed_in_ring(self, marks: Value, index: Value, distance: int) -> Value:
        """The ring has a bit for each place of the index. From the cursor on it means nothing."""
        script, state = self._script, self._script.state
        size = 1 << ((distance + self._block_bits) // WORD + 3).bit_length()
        ring, cell = self._reserve(size), self._cell()

        def words_at(position: Value) -> tuple[Value, Value, Value]:
            first = position >> 6
            return ring + (first & size - 1), ring + (first + 1 & size - 1), position & WORD - 1

        start = self._read(cell)
        cursor, moved = script.var(start), script.var(blocks.zeros(script, self._lanes))
        for packed, count, result in self._packed_words(marks, index, moved):
            lower, upper, offset = words_at(cursor)
            state[lower] = state[lower] & (1 << offset) - 1 | packed << offset
            state[upper] = packed >> (WORD - offset)
            lower, upper, offset = words_at(cursor - distance)
            result.set(state[lower] >> offset | state[upper] << (WORD - offset))
            cursor.set(cursor + count)
        self._count_down(marks, distance, cursor - start)
        self._write(cell, cursor)
        return moved

    def _packed_words(
        self, marks: Value, index: Value, moved: Variable
    ) -> Iterator[tuple[Value, Value, Variable]]:
        """Writes a loop over words, with the caller's one turn as its body.

        That gets the marks at the places of the index and the number of places, and sets the marks
        that `moved` is to have at them.
        """
        script, lanes = self._script, self._lanes
        with script.scratch(Scalar.U64, 2 * lanes) as words:
            words[0], words[lanes] = marks, index
            with script.for_(0, script.var(lanes)) as at:
                places, result = words[lanes + at], script.var(blocks.zeros(script))
                packed = words[at].bitwise(BitOp.EXTRACT, places)
                yield packed, places.bitwise(BitOp.POPULATION), result
                words[at] = result.bitwise(BitOp.DEPOSIT, places)
            moved.set(words.load(0, lanes))

    def _count_down(self, marks: Value, stay: int, elapsed: Value | int) -> None:
        """Keeps the enclosing `if` running for as long as a mark may `stay` in a ring."""
        if any(isinstance(each, _Summary) for each in self._open):
            cell = self._cell()
            left = self._read(cell).max(elapsed) - elapsed
            self._note(self._write(cell, blocks.any_mark(marks).choose(stay, left)))

    def _reserve(self, words: int) -> int:
        """Whole blocks of the state, so that each lies aligned."""
        at = self.words
        self.words += -(-words // self._lanes) * self._lanes
        return at

    def _cell(self, lanes: int = 1) -> _Cell:
        if lanes == 1 and not self._free_words:
            self._free_words += range(self._reserve(1), self.words)
        at = self._free_words.pop() if lanes == 1 else self._reserve(lanes)
        if self._open or not self._spare[lanes]:
            return _Cell(at, lanes, None)
        self._spare[lanes] -= 1
        register = self._script.code.register(blocks.zeros(self._script, lanes).type, "carry")
        self._resident.append(_Cell(at, lanes, Variable(self._script, register)))
        return self._resident[-1]

    def _read(self, cell: _Cell) -> Value:
        if cell.register is None:
            return self._script.state.load(cell.at, cell.lanes)
        return self._script.var(cell.register)

    def _write(self, cell: _Cell, value: Value) -> Value:
        """Gives the value back in a form that outlasts the loops around it."""
        if self._loops:
            self._waiting.append((cell, value := self._script.var(value)))
        elif cell.register is None:
            self._script.state[cell.at] = value
        else:
            cell.register.set(value)
        return value

    def _note(self, value: Value, reach: int = 0) -> None:
        """Tells the enclosing `if` of something that is carried out."""
        if not self._open:
            return
        if isinstance(inner := self._open[-1], list):
            inner.append((value, reach))
        else:
            key, inner.reach = (reach > 0, value.type.lanes), max(inner.reach, reach)
            inner.unions[key] = inner.unions[key] | value if key in inner.unions else value

    def _condense(self, summary: _Summary) -> Value:
        word = blocks.zeros(self._script)
        for (has_reach, _), union in summary.unions.items():
            if has_reach:
                word |= blocks.last_word(union) >> (WORD - summary.reach)
            else:
                word |= union.fold(Op.OR)
        return word
