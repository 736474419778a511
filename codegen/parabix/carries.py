"""All that one block of a bit program hands to the next.

Each carry is a cell of the kernel's state, which a block reads once and writes once. The first few
cells stay in registers during a call. Within a loop the writes wait until the outermost loop ends,
so that all iterations read the same. An `if` has one more cell, its summary, which is zero only if
no cell in its body would bring a mark. A body that is skipped leaves its cells as they are.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from polyopt.codegen import low
from polyopt.codegen.low.script import Array, Script, Value, Variable
from polyopt.codegen.parabix import blocks
from polyopt.codegen.parabix.blocks import WORD


@dataclass(frozen=True)
class Cell:
    at: int
    lanes: int
    register: Variable | None
    bits: range = range(WORD)  # those of a word that are its own


@dataclass
class Summary:
    """The unions of what an `if` has carried out so far.

    Of a value with a reach, only that many positions at its end matter. Of others, all do.
    """

    unions: dict[tuple[bool, int], Value] = field(default_factory=dict)  # by having one, and lanes
    reach: int = 0  # the longest


_Outgoing = list[tuple[Value, int]]  # what a loop has carried out, and the reach of each


class Carries(ABC):
    """A subclass says how a block is held, and so how marks pass between its words."""

    def __init__(self, script: Script, state: Array, block_bits: int, lanes: int) -> None:
        """A value has so many `lanes` of the block's words."""
        self.words = 0
        self.script = script
        self.lanes = lanes
        self._state = state
        self._block_bits = block_bits
        self._resident: list[Cell] = []
        self._open: list[Summary | _Outgoing] = []
        self._loops = 0
        self._waiting: list[tuple[Cell, Variable]] = []

    @abstractmethod
    def any_mark(self, block: Value) -> Value: ...

    @abstractmethod
    def advance(self, marks: Value, distance: int) -> Value: ...

    @abstractmethod
    def poll(self) -> None:
        """Lets an interrupt end the call here, if the machine has that."""

    @abstractmethod
    def _cell(self) -> Cell:
        """A new one for a word."""

    @abstractmethod
    def _flag(self) -> Cell:
        """A new one for the carry of a sum, or for a summary."""

    @abstractmethod
    def _needed(self, condition: Value, pending: Value) -> Value:
        """Whether the block has a mark or the summary is not zero."""

    @abstractmethod
    def _condense(self, summary: Summary) -> Value: ...

    @abstractmethod
    def _long_sum(self, part: Value, whole: Value, carry: Value) -> tuple[Value, Value]:
        """`part + whole + carry`, and its carry. `whole` has every bit of `part`."""

    @abstractmethod
    def _straddle(self, earlier: Value, later: Value, distance: int) -> Value:
        """The block that starts `distance` positions before `later`, which is at most a block."""

    @abstractmethod
    def _indexed_in_word(self, marks: Value, index: Value, distance: int) -> Value:
        """An indexed advance by at most a word, of marks that all lie on the index."""

    @abstractmethod
    def _packed_words(
        self, marks: Value, index: Value, moved: Variable
    ) -> Iterator[tuple[Value, Value, Variable]]:
        """Writes a loop over words, with the caller's one turn as its body.

        That gets the marks at the places of the index and the number of places, and sets the marks
        that `moved` is to have at them.
        """

    @contextmanager
    def call(self) -> Iterator[None]:
        """Goes around the loop over blocks."""
        script = self.script
        with script.code.block() as loop:
            yield
        for cell in self._resident:
            assert cell.register is not None
            cell.register.set(self._state.load(cell.at, cell.lanes))
        script.code.add(*loop)
        for cell in self._resident:
            assert cell.register is not None
            self._state[cell.at] = cell.register

    @contextmanager
    def skippable(self, condition: Value, carrying: bool) -> Iterator[None]:
        """Goes around the body of an `if`."""
        script = self.script
        if not carrying:
            with self._seldom(self.any_mark(condition)):
                yield
            return
        cell, first = self._flag(), len(self._waiting)
        pending = script.var(self._read(cell))
        with self._seldom(self._needed(condition, pending)):
            self._open.append(summary := Summary())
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
        with self.script.loop():
            yield
        self._loops -= 1
        self._open.pop()
        for value, reach in outgoing:
            self._note(value, reach)
        if not self._loops:
            waiting, self._waiting = self._waiting, []
            for cell, value in waiting:
                self._write(cell, value)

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
        return self.script.code.inside(lambda body: low.If(condition.expr, body, seldom=True))

    def _sum(self, part: Value, whole: Value) -> Value:
        cell = self._flag()
        total, carry = self._long_sum(part, whole, self._read(cell))
        self._note(self._write(cell, carry))
        return total

    def _delay(self, marks: Value, distance: int) -> Value:
        """An advance through a ring of blocks. The slot that it writes is one that none reads."""
        state, lanes = self._state, self.lanes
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
        return self._straddle(earlier, later, rest)

    def _indexed_in_ring(self, marks: Value, index: Value, distance: int) -> Value:
        """The ring has a bit for each place of the index. From the cursor on it means nothing."""
        script, state = self.script, self._state
        size = 1 << ((distance + self._block_bits) // WORD + 3).bit_length()
        ring, cell = self._reserve(size), self._cell()

        def words_at(position: Value) -> tuple[Value, Value, Value]:
            first = position >> 6
            return ring + (first & size - 1), ring + (first + 1 & size - 1), position & WORD - 1

        start = self._read(cell)
        cursor, moved = script.var(start), script.var(blocks.zeros(script, self.lanes))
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

    def _count_down(self, marks: Value, stay: int, elapsed: Value | int) -> None:
        """Keeps the enclosing `if` running for as long as a mark may `stay` in a ring."""
        if any(isinstance(each, Summary) for each in self._open):
            cell = self._cell()
            left = self._read(cell).max(elapsed) - elapsed
            self._note(self._write(cell, self.any_mark(marks).choose(stay, left)))

    def _reserve(self, words: int) -> int:
        """Whole blocks of the state, so that each lies aligned."""
        at = self.words
        self.words += -(-words // self.lanes) * self.lanes
        return at

    def _in_register(self, at: int, lanes: int) -> Cell:
        register = self.script.code.register(blocks.zeros(self.script, lanes).type, "carry")
        self._resident.append(Cell(at, lanes, Variable(self.script, register)))
        return self._resident[-1]

    def _read(self, cell: Cell) -> Value:
        if cell.register is None:
            return self._state.load(cell.at, cell.lanes)
        return self.script.var(cell.register)

    def _write(self, cell: Cell, value: Value) -> Value:
        """Gives the value back in a form that outlasts the loops around it."""
        if self._loops:
            self._waiting.append((cell, value := self.script.var(value)))
        else:
            self._put(cell, value)
        return value

    def _put(self, cell: Cell, value: Value) -> None:
        if cell.register is None:
            self._state[cell.at] = value
        else:
            cell.register.set(value)

    def _note(self, value: Value, reach: int = 0) -> None:
        """Tells the enclosing `if` of something that is carried out."""
        if not self._open:
            return
        if isinstance(inner := self._open[-1], list):
            inner.append((value, reach))
        else:
            key, inner.reach = (reach > 0, value.type.lanes), max(inner.reach, reach)
            inner.unions[key] = inner.unions[key] | value if key in inner.unions else value
