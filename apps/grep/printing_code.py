"""The native routine that prints a table of lines, and the matches in them, into a buffer."""

from __future__ import annotations

from polyopt.apps.grep.records import AFTER_GAP, CONTEXT, FLAG_BITS, SLACK, STRINGS, Printing
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low.parameters import Registers
from polyopt.codegen.low.script import Array, Script, Value


def print_lines() -> low.Function:
    return _Printer().write()


class _Printer(Script):
    """A step prints up to the end of the next match, or else of the line, if all of that fits."""

    def __init__(self) -> None:
        super().__init__()
        self.text, self.name, self.out = self.arrays(Scalar.U8, "text", "name", "out")
        self.bounds, self.labels, self.spans = self.arrays(Scalar.I64, "bounds", "labels", "spans")
        self.strings = self.array("strings", Scalar.U8)
        self.string_starts = self.array("string_starts", Scalar.I64)
        self.now = Registers(self, Printing)
        self.context = self.var()

    def write(self) -> low.Function:
        now = self.now
        now.used.set(0)
        now.needed.set(0)
        only = now.only_matching.ne(0)
        with self.while_(lambda: now.line < now.lines):
            start, end = self.bounds[2 * now.line], self.bounds[2 * now.line + 1]
            label = self.labels[now.line]
            self.context.set(label & CONTEXT)
            first, last = self._next_match(end)
            found, fresh, rest = first < end, now.done < 0, start + now.done.max(0)
            needed = now.overhead + last - only.choose(first, rest)
            with self.if_(needed > now.room - now.used):
                now.needed.set(needed)
            self.break_if(now.needed > 0)
            with self.if_(fresh & (label & AFTER_GAP).ne(0)):
                self._string("gap")
            with self.if_(only.choose(found, fresh)):
                self._head(label >> FLAG_BITS, only.choose(first, start), end > start)
            with self.if_(~only):
                self._plain(rest, first, found)
            with self.if_(found):
                self._string("match_on")
                self._text(first, last)
                self._string("match_off")
            with self.if_(only.eq(found)):
                self._byte(now.terminator)
            now.span.set(now.span + found.cast(Scalar.I64))
            now.line.set(now.line + (~found).cast(Scalar.I64))
            now.done.set(found.choose(last - start, -1))
        now.save()
        return self.function("print_lines")

    def _next_match(self, end: Value) -> tuple[Value, Value]:
        """The next match to show in the line, or else its end twice."""
        now, first, last = self.now, self.var(end), self.var(end)
        with self.while_(lambda: now.span < now.spans):
            self.break_if(self.spans[2 * now.span] >= end)
            # A context line can match once the limit is reached, and its matches are not shown.
            shown = self.context.eq(now.invert)
            with self.if_(shown):
                first.set(self.spans[2 * now.span])
                last.set(self.spans[2 * now.span + 1])
            self.break_if(shown)
            now.span.set(now.span + 1)
        return first, last

    def _head(self, number: Value, at: Value, has_text: Value) -> None:
        with self.if_(self.now.name_size > 0):
            self._append(
                self.name, self.constant(0), self.now.name_size, self.now.name_size <= SLACK
            )
        self._string("head")
        with self.if_(self.now.numbers.ne(0)):
            self._decimal(number)
            self._string("after_number")
        with self.if_(self.now.offsets.ne(0)):
            self._decimal(self.now.origin + at)
            self._string("after_offset")
        with self.if_(has_text):
            self._string("tab")

    def _plain(self, start: Value, stop: Value, before_match: Value) -> None:
        """Text between matches. The line's colour ends before a last carriage return."""
        coloured, cut = self._extent("line_on")[1] > 0, self.var(stop)
        with self.if_(coloured):
            with self.if_(~before_match & (stop > start)):
                cut.set(stop - self.text[stop - 1].eq(ord("\r")).cast(Scalar.I64))
            with self.if_(before_match | (cut > start)):
                self._string("line_on")
        self._text(start, cut)
        with self.if_(coloured & ~before_match):
            with self.if_(cut > start):
                self._string("line_off")
            with self.if_(cut < stop):
                self._byte(self.constant(ord("\r")))

    def _decimal(self, number: Value) -> None:
        now, rest = self.now, self.var(number.cast(Scalar.U64))
        digits, power = self.var(1), self.var(self.constant(10, Scalar.U64))
        with self.while_(lambda: power <= rest):
            digits.set(digits + 1)
            power.set(power * 10)
        self.out.store(now.used, self.constant(ord(" "), Scalar.U8, 32))
        now.used.set(now.used + digits.max(now.width))
        at = self.var(now.used)
        with self.loop():
            at.set(at - 1)
            self.out[at] = (rest % 10 + ord("0")).cast(Scalar.U8)
            rest.set(rest // 10)
            self.break_if(rest.eq(0))

    def _extent(self, name: str) -> tuple[Value, Value]:
        at = self.context * len(STRINGS) + STRINGS.index(name)
        start = self.string_starts[at]
        return start, self.string_starts[at + 1] - start

    def _string(self, name: str) -> None:
        start, count = self._extent(name)
        with self.if_(count > 0):
            self._append(self.strings, start, count, count <= SLACK)

    def _text(self, start: Value, stop: Value) -> None:
        short = (stop - start <= SLACK) & (start + SLACK <= self.now.text_size)
        self._append(self.text, start, stop - start, short)

    def _append(self, source: Array, start: Value, count: Value, short: Value) -> None:
        with self.if_(short):
            self.out.store(self.now.used, source.load(start, SLACK))
        with self.else_():
            self.out.copy(self.now.used, source, start, count)
        self.now.used.set(self.now.used + count)

    def _byte(self, value: Value) -> None:
        self.out[self.now.used] = value.cast(Scalar.U8)
        self.now.used.set(self.now.used + 1)
