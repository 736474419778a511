"""The native routine that turns a piece's bitmaps into a table of selected and context lines."""

from __future__ import annotations

from polyopt.apps.grep.records import AFTER_GAP, CONTEXT, FLAG_BITS, Listing
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.parameters import Registers
from polyopt.codegen.low.script import Script, Value


def list_lines() -> low.Function:
    return _Lister().write()


class _Lister(Script):
    def __init__(self) -> None:
        super().__init__()
        self.text = self.array("text", Scalar.U8)
        self.selected, self.ends = self.arrays(Scalar.I64, "selected", "ends")
        self.bounds, self.labels = self.arrays(Scalar.I64, "bounds", "labels")
        self.now = Registers(self, Listing)

    def write(self) -> low.Function:
        now, end, chosen = self.now, self.var(), self.var()
        now.count.set(0)
        with self.while_(lambda: (now.count < now.room) & (now.cursor < now.stop)):
            with self.if_((now.owed | now.pending).eq(0)):
                self.break_if(now.left.eq(0))
                end.set(self._skip_to_selected())
                self.break_if(end >= now.stop)
                with self.if_(now.before > 0):
                    self._back_up()
                chosen.set(1)
            with self.else_(), self.if_(now.owed.eq(0)):
                end.set(self._line_end())
                bit = end - now.start
                chosen.set(now.left.min(1) & (self.selected[bit >> 6] >> (bit & 63)))
            with self.if_(now.owed > 0):
                # These lines may lie before the piece, where there are no bitmaps.
                end.set(now.cursor)
                with self.while_(lambda: ~self._is_terminator(end)):
                    end.set(end + 1)
                now.owed.set(now.owed - 1)
                chosen.set(0)
            self._add(end, chosen.ne(0))
        now.save()
        return self.function("list_lines")

    def _add(self, end: Value, chosen: Value) -> None:
        now = self.now
        flags = chosen.choose(0, CONTEXT) | now.cursor.eq(now.listed).choose(0, AFTER_GAP)
        self.bounds[2 * now.count] = now.cursor
        self.bounds[2 * now.count + 1] = end
        self.labels[now.count] = now.number << FLAG_BITS | flags
        now.count.set(now.count + 1)
        now.number.set(now.number + 1)
        now.cursor.set(end + 1)
        now.listed.set(end + 1)
        now.selected_end.set(chosen.choose(end + 1, now.selected_end))
        now.left.set(now.left - chosen.cast(Scalar.I64))
        now.pending.set(chosen.choose(now.after, (now.pending - 1).max(0)))

    def _skip_to_selected(self) -> Value:
        """Moves to the next selected line and gives its end, which is `stop` or more if none."""
        now = self.now
        bit, last = now.cursor - now.start, (now.stop - now.start - 1) >> 6
        word, unseen = self.var(bit >> 6), -1 << (bit & 63)
        marks, ends = self.var(self.selected[word] & unseen), self.var(self.ends[word] & unseen)
        with self.while_(lambda: marks.eq(0) & (word < last)):
            now.number.set(now.number + ends.bitwise(BitOp.POPULATION))
            word.set(word + 1)
            marks.set(self.selected[word])
            ends.set(self.ends[word])
        end = now.start + (word << 6) + marks.bitwise(BitOp.TRAILING_ZEROS)
        ends.set(ends & (marks - 1) & ~marks)
        now.number.set(now.number + ends.bitwise(BitOp.POPULATION))
        with self.while_(lambda: ends.eq(0) & (word > bit >> 6)):
            word.set(word - 1)
            ends.set(self.ends[word])
        after_previous = now.start + (word << 6) + 64 - ends.bitwise(BitOp.LEADING_ZEROS)
        now.cursor.set(now.cursor.max(after_previous))
        return end

    def _line_end(self) -> Value:
        bit = self.now.cursor - self.now.start
        word = self.var(bit >> 6)
        ends = self.var(self.ends[word] & (-1 << (bit & 63)))
        with self.while_(lambda: ends.eq(0)):
            word.set(word + 1)
            ends.set(self.ends[word])
        return self.now.start + (word << 6) + ends.bitwise(BitOp.TRAILING_ZEROS)

    def _back_up(self) -> None:
        """Moves back over the lines of leading context, which are then owed."""
        now = self.now
        floor = now.listed.max(0)
        with self.while_(lambda: (now.owed < now.before) & (now.cursor > floor)):
            with self.loop():
                now.cursor.set(now.cursor - 1)
                self.break_if(now.cursor.eq(floor))
                self.break_if(self._is_terminator(now.cursor - 1))
            now.owed.set(now.owed + 1)
        now.number.set(now.number - now.owed)

    def _is_terminator(self, at: Value) -> Value:
        return self.text[at].cast(Scalar.I64).eq(self.now.terminator)
