"""The code that remembers steps, which makes a deterministic automaton as the text is read.

A state is a list of threads without their ends. It lies in `memo` as

    threads..., how many, context, next state in its bucket | a row of (next state, record) pairs

and is named by where its row starts. The context is the pass and the symbol just passed. A row has
a pair for each symbol, repeated for each combination of the verdicts of lookarounds.

A record lets the ends be traced afterwards. It has the old thread that makes the match starting
here, and then the old thread behind each new one. Its index is negated if that match counts.
"""

from __future__ import annotations

from array import array
from bisect import bisect_right

from polyopt.apps.grep.extents_threads import Threads
from polyopt.codegen.low.parameters import Table
from polyopt.codegen.low.script import Script, Value
from polyopt.frontend.regex.automaton import Automaton

BUCKETS = 1 << 16
MOST_LOOKS = 4  # each doubles the length of a row
BORN = -1  # in a record, the thread that ends at this very place
_COUNT, _CONTEXT, _CHAIN = -3, -2, -1
_HEADER = 3
_PASS_BITS = MOST_LOOKS.bit_length()


def pair_words(symbols: int) -> int:
    """The part of a row that is for one combination of verdicts."""
    return 2 * (symbols + 1)


def columns(tables: Automaton, utf8: bool) -> array[int]:
    """Where each byte is in a row. Those that need decoding have the last pair, always empty."""
    whole = 0x80 if utf8 else 0x100
    symbols = [tables.symbols[bisect_right(tables.bounds, byte) - 1] for byte in range(whole)]
    return array("i", (2 * each for each in symbols + [len(tables.contexts)] * (0x100 - whole)))


class Memo:
    def __init__(self, script: Script, threads: Threads, top: Value) -> None:
        s = self._script = script
        self._threads = threads
        self.words, self.columns = Table(s, "memo"), Table(s, "columns")
        self._buckets, self._contexts = Table(s, "buckets"), Table(s, "contexts")
        self._row, self.pairs = s.scalar("row"), s.scalar("pairs")
        self.capacity = s.scalar("capacity")
        self.top = s.var(top)  # zero when everything is to be forgotten

    def prepare(self, edge: Value, passes: Value) -> None:
        s = self._script
        with s.if_(self.top.eq(0) & (self.capacity > 0)):
            with s.for_(0, BUCKETS) as bucket:
                self._buckets[bucket] = 0
            with s.for_(0, passes) as number:
                self._add(s.constant(0), edge << _PASS_BITS | number)

    def first_state(self, number: Value) -> Value:
        """Of this pass. It has no threads, and the edge of the line has just been passed."""
        return number * (_HEADER + self._row) + _HEADER

    def recall(self, state: Value) -> Value:
        """Makes the state's threads the old ones, and returns the symbol that was passed."""
        threads = self._threads
        threads.count.set(self.words[state + _COUNT])
        first = state - _HEADER - threads.count
        threads.live.array.copy(threads.old, self.words.array, first, threads.count)
        return self.words[state + _CONTEXT] >> _PASS_BITS

    def has_room(self) -> Value:
        return self.top + 2 * self._threads.count + self._row + _HEADER + 1 <= self.capacity

    def remember(
        self, slot: Value, number: Value, symbol: Value, before: Value, best: Value, report: Value
    ) -> None:
        """Stores the step that a pass has just taken from `before` threads."""
        s, threads = self._script, self._threads
        record = s.var(self.top)
        self.top.set(record + 1 + threads.count)
        self.words[record] = best
        with s.for_(0, threads.count) as thread:
            origin = threads.origins[thread]
            self.words[record + 1 + thread] = origin.eq(before).choose(BORN, origin)
        self.words[slot + 1] = report.choose(0 - record, record)
        self.words[slot] = self._intern(self._contexts[symbol] << _PASS_BITS | number)

    def _intern(self, context: Value) -> Value:
        s, threads, words = self._script, self._threads, self.words
        count = threads.count
        digest = s.var(context)
        with s.for_(0, count) as thread:
            digest.set((digest * 1_000_003 + threads.live[threads.new + thread]) & 0x7FFFFFFF)
        bucket = (digest * 0x9E3779B1 >> 16) & (BUCKETS - 1)
        state = s.var(self._buckets[bucket])
        with s.while_(lambda: state.ne(0)):
            with s.if_(words[state + _COUNT].eq(count) & words[state + _CONTEXT].eq(context)):
                same, first = s.var(0), state - _HEADER - count
                with s.while_(lambda: same < count):
                    s.break_if(words[first + same].ne(threads.live[threads.new + same]))
                    same.set(same + 1)
                s.break_if(same.eq(count))
            state.set(words[state + _CHAIN])
        with s.if_(state.eq(0)):
            state.set(self._add(count, context))
            words[state + _CHAIN] = self._buckets[bucket]
            self._buckets[bucket] = state
        return state

    def _add(self, count: Value, context: Value) -> Value:
        s, threads = self._script, self._threads
        self.words.array.copy(self.top, threads.live.array, threads.new, count)
        state = self.top + count + _HEADER
        self.words[state + _COUNT] = count
        self.words[state + _CONTEXT] = context
        self.top.set(state + self._row)
        with s.for_(state, self.top) as word:
            self.words[word] = 0
        return state
