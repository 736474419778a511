"""The one routine that locates matches, whatever the pattern, in time linear in the line.

It reads a line backwards and leaves a trail, with an int32 for each byte. A negative one marks the
start of a match. A pass forwards then takes each match that starts after the one before has ended.

Usually the steps are remembered ones, and the trail names their records. If the memo fills up, or
the pattern has many lookarounds, the line is read with live threads instead, and the trail has
the negated length of each match. Each lookaround of more than one character is an earlier pass.
"""

from __future__ import annotations

from collections.abc import Callable

from polyopt.apps.grep.extents_memo import BORN, Memo
from polyopt.apps.grep.extents_threads import Reader, Threads
from polyopt.apps.grep.records import Register
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low.parameters import Table
from polyopt.codegen.low.script import Script, Value, Variable
from polyopt.frontend.regex.automaton import PASS_FIELDS

_LANES = 16


def function() -> low.Function:
    script = Script()
    _Routine(script).write()
    return script.function("extents")


class _Routine:
    def __init__(self, script: Script) -> None:
        s = self._script = script
        self._registers = s.array("registers", Scalar.I64)
        self._reader = Reader(s)
        self._threads = Threads(s, self._registers[Register.stamp])
        self._memo = Memo(s, self._threads, self._registers[Register.top])
        self._passes, self._looks = Table(s, "passes"), s.scalar("looks")
        self._trail = Table(s, "trail")
        self._found, self._room = s.array("found", Scalar.I64), s.scalar("room")
        self._edge = self._reader.edge()

    def write(self) -> None:
        """It stops before a line that it has no room for, or that is not within the text."""
        s, registers = self._script, self._registers
        lines, count = s.array("lines", Scalar.I64), s.scalar("count")
        size, longest = s.scalar("size"), s.scalar("longest")
        line, found = s.var(registers[Register.line]), s.var(registers[Register.found])
        with s.while_(lambda: line < count):
            s.poll()
            begin, end = lines[2 * line], lines[2 * line + 1]
            s.break_if((begin < 0) | (begin > end) | (end > size) | (end - begin > longest))
            self._memo.prepare(self._edge, self._looks + 1)
            remembering = s.var(self._memo.capacity > 0)
            number = s.var(0)
            with s.while_(lambda: number <= self._looks):
                tried = s.var(remembering)
                self._read_line(number, begin, end, remembering)
                with s.if_(tried.eq(remembering)):
                    with s.if_(number < self._looks):
                        self._keep_verdicts(number, end - begin)
                    number.set(number + 1)
            wanted = self._pick(begin, end - begin, remembering, found)
            registers[Register.wanted] = wanted
            s.break_if(wanted > self._room)
            found.set(wanted)
            line.set(line + 1)
        registers[Register.line], registers[Register.found] = line, found
        registers[Register.stamp], registers[Register.top] = self._threads.stamp, self._memo.top

    def _read_line(self, number: Value, begin: Value, end: Value, remembering: Variable) -> None:
        """One pass. If the memo fills up, it stops remembering and returns unfinished."""
        s, threads, memo = self._script, self._threads, self._memo
        accept, start, direction = (self._passes[PASS_FIELDS * number + k] for k in range(3))
        forwards, length, last = direction.ne(0), end - begin, number.eq(self._looks)
        at = s.var(forwards.choose(0, length))
        state, passed = s.var(memo.first_state(number)), s.var(self._edge)
        threads.count.set(0)

        def verdicts() -> Value:
            """Where the pairs are in a row, for what the earlier passes have found here."""
            return (threads.flags[at] & (1 << number) - 1) * memo.pairs

        with s.loop():
            row, known = s.var(0), s.var(0)
            with s.if_(remembering):
                with s.if_(self._looks.eq(0)):
                    self._skim(state, at, 0, -1, begin - 1, lambda: 0)
                    row.set(state)
                with s.else_():
                    stop, origin = length - forwards.choose(0, length), begin + direction - 1
                    self._skim(state, at, stop, 2 * direction - 1, origin, verdicts)
                    row.set(state + verdicts())
            symbol, width = self._reader.read(begin + at, begin, end, forwards)
            slot = row + 2 * symbol
            with s.if_(remembering):
                known.set(memo.words[slot])
            with s.if_(known.eq(0)):
                s.poll()
                with s.if_(remembering):
                    passed.set(memo.recall(state))
                before = s.var(threads.count)
                best = threads.step(accept, start, at, passed, symbol)
                report = (best >= 0) & ((best < before) | ~last)  # a lookaround may be empty
                with s.if_(remembering):
                    remembering.set(memo.has_room())
                    with s.if_(~remembering):
                        memo.top.set(0)
                    s.break_if(~remembering)
                    memo.remember(slot, number, symbol, before, best, report)
                with s.else_():
                    match_end = threads.ends[threads.old + best.max(0)]
                    self._trail[at] = report.choose(last.choose(at - match_end, -1), 0)
                    threads.swap()
                    passed.set(symbol)
            with s.if_(remembering):
                self._trail[at] = memo.words[slot + 1]
                state.set(memo.words[slot])
            s.break_if(width.eq(0))
            with s.if_((width > 1) & ~forwards):
                for inside in (1, 2, 3):
                    self._trail[at - (width - 1).min(inside)] = 0
            at.set(forwards.choose(at + width, at - width))

    def _skim(
        self,
        state: Variable,
        at: Variable,
        stop: Value | int,
        step: Value | int,
        origin: Value,
        verdicts: Callable[[], Value | int],
    ) -> None:
        """Takes remembered steps over single bytes. Nearly all of the time goes here."""
        s, memo = self._script, self._memo
        with s.while_(lambda: at.ne(stop)):
            slot = memo.columns[self._reader.text[origin + at]] + verdicts() + state
            following = memo.words[slot]
            s.break_if(following.eq(0))
            self._trail[at] = memo.words[slot + 1]
            state.set(following)
            at.set(at + step)

    def _keep_verdicts(self, number: Value, length: Value) -> None:
        """Turns the trail of a lookaround into one bit for each place."""
        s, threads = self._script, self._threads
        bit = 1 << (number & 7)
        with s.for_(0, length + 1) as at:
            index = at * threads.flag_bytes + (number >> 3)
            threads.flags[index] = threads.flags[index] & ~bit | (self._trail[at] < 0).choose(
                bit, 0
            )

    def _pick(self, begin: Value, length: Value, remembered: Value, before: Value) -> Value:
        """Stores the matches that there is room for, and returns the count with all of them."""
        s = self._script
        at, found = s.var(0), s.var(before)
        with s.while_(lambda: at < length):
            starts = (self._trail.array.load(at, _LANES) < 0).view(Scalar.U16)
            at.set(at + starts.bitwise(low.BitOp.TRAILING_ZEROS).cast(Scalar.I64))
            with s.if_(starts.ne(0) & (at < length)):
                start = s.var(at)
                with s.if_(remembered):
                    self._trace(at)
                with s.else_():
                    at.set(at - self._trail[at])
                with s.if_(found < self._room):
                    self._found[2 * found] = begin + start
                    self._found[2 * found + 1] = begin + at
                found.set(found + 1)
        return found

    def _trace(self, at: Variable) -> None:
        """Moves from the start of a match to its end, by following its thread to where it began."""
        s, words = self._script, self._memo.words
        thread = s.var(words[0 - self._trail[at]])
        with s.while_(lambda: thread.ne(BORN)):
            at.set(at + 1)
            record = self._trail[at]
            with s.if_(record.ne(0)):  # zero is inside a character
                thread.set(words[record.max(0 - record) + 1 + thread])
