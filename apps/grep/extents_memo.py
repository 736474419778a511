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
from typing import NamedTuple

from polyopt.apps.grep.extents_threads import Threads
from polyopt.apps.grep.records import Register
from polyopt.apps.native.buffers import Ints
from polyopt.apps.native.idioms_code import copy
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


class Memo(NamedTuple):
    """The register `top` says how much of it is used, and is zero when all is to be forgotten."""

    memo: Ints
    columns: Ints
    buckets: Ints
    contexts: Ints
    row: int
    pairs: int
    capacity: int


def prepare(memo: Memo, threads: Threads, edge: int, passes: int) -> None:
    if threads.registers[Register.top] == 0 and memo.capacity > 0:
        for bucket in range(BUCKETS):
            memo.buckets[bucket] = 0
        for number in range(passes):
            _add(memo, threads, 0, 0, edge << _PASS_BITS | number)


def first_state(memo: Memo, number: int) -> int:
    """Of this pass. It has no threads, and the edge of the line has just been passed."""
    return number * (_HEADER + memo.row) + _HEADER


def recall(memo: Memo, threads: Threads, old: int, state: int) -> tuple[int, int]:
    """Makes the state's threads the old ones. Gives their number, and the symbol just passed."""
    count = memo.memo[state + _COUNT]
    copy(threads.live, old, memo.memo, state - _HEADER - count, count)
    return count, memo.memo[state + _CONTEXT] >> _PASS_BITS


def has_room(memo: Memo, threads: Threads, count: int) -> bool:
    return threads.registers[Register.top] + 2 * count + memo.row + _HEADER + 1 <= memo.capacity


def note_origins(memo: Memo, threads: Threads, before: int, count: int, best: int) -> int:
    """The record of the step that a pass has just taken, from `before` threads to `count`."""
    record = threads.registers[Register.top]
    threads.registers[Register.top] = record + 1 + count
    memo.memo[record] = best
    for thread in range(count):
        origin = threads.origins[thread]
        memo.memo[record + 1 + thread] = BORN if origin == before else origin
    return record


def intern(memo: Memo, threads: Threads, new: int, count: int, number: int, symbol: int) -> int:
    """The state of the new threads, which that pass has led over that symbol."""
    digest = context = memo.contexts[symbol] << _PASS_BITS | number
    for thread in range(count):
        digest = digest * 1_000_003 + threads.live[new + thread] & 0x7FFFFFFF
    bucket = digest * 0x9E3779B1 >> 16 & BUCKETS - 1
    state = memo.buckets[bucket]
    while state:
        if memo.memo[state + _COUNT] == count and memo.memo[state + _CONTEXT] == context:
            for thread in range(count):
                if memo.memo[state - _HEADER - count + thread] != threads.live[new + thread]:
                    break
            else:
                return state
        state = memo.memo[state + _CHAIN]
    state = _add(memo, threads, new, count, context)
    memo.memo[state + _CHAIN], memo.buckets[bucket] = memo.buckets[bucket], state
    return state


def _add(memo: Memo, threads: Threads, new: int, count: int, context: int) -> int:
    top = threads.registers[Register.top]
    copy(memo.memo, top, threads.live, new, count)
    state = top + count + _HEADER
    memo.memo[state + _COUNT], memo.memo[state + _CONTEXT] = count, context
    for word in range(state, state + memo.row):
        memo.memo[word] = 0
    threads.registers[Register.top] = state + memo.row
    return state
