"""The one routine that locates matches, whatever the pattern, in time linear in the line.

It reads a line backwards and leaves a trail, with an int32 for each byte. A negative one marks the
start of a match. A pass forwards then takes each match that starts after the one before has ended.

Usually the steps are remembered ones, and the trail names their records. If the memo fills up, or
the pattern has many lookarounds, the line is read with live threads instead, and the trail has
the negated length of each match. Each lookaround of more than one character is an earlier pass.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polyopt.apps.grep import extents_memo as memos
from polyopt.apps.grep.extents_memo import BORN, Memo
from polyopt.apps.grep.extents_threads import Place, Reader, Threads, read, step, swap, symbol_of
from polyopt.apps.grep.records import Register
from polyopt.apps.native.buffers import Ints, Longs
from polyopt.apps.native.idioms_code import trailing_zeros
from polyopt.frontend.regex.automaton import PASS_FIELDS
from polyopt.frontend.regex.automaton_symbols import EDGE

_LANES = 16


class Search(NamedTuple):
    reader: Reader
    threads: Threads
    steps: Memo
    passes: Ints
    looks: int
    trail: Ints


def find_matches(
    search: Search, lines: Longs, count: int, size: int, longest: int, found: Longs, room: int
) -> None:
    """It stops before a line that it has no room for, or that is not within the text."""
    registers, edge = search.threads.registers, symbol_of(search.reader, EDGE)
    line, matches = registers[Register.line], registers[Register.found]
    while line < count:
        begin, end = lines[2 * line], lines[2 * line + 1]
        if not 0 <= begin <= end <= size or end - begin > longest:
            break
        memos.prepare(search.steps, search.threads, edge, search.looks + 1)
        remembering, number = search.steps.capacity > 0, 0
        while number <= search.looks:
            if not _read_line(search, number, begin, end, edge, remembering):
                registers[Register.top], remembering = 0, False
                continue
            if number < search.looks:
                _keep_verdicts(search, number, end - begin)
            number += 1
        wanted = _pick(search, begin, end - begin, remembering, found, matches, room)
        registers[Register.wanted] = wanted
        if wanted > room:
            break
        line, matches = line + 1, wanted
    registers[Register.line], registers[Register.found] = line, matches


def _read_line(
    search: Search, number: int, begin: int, end: int, passed: int, remembering: bool
) -> bool:
    """One pass. It is not finished if the memo fills up."""
    threads, steps, trail, own = search.threads, search.steps, search.trail, PASS_FIELDS * number
    accept, start, direction = search.passes[own], search.passes[own + 1], search.passes[own + 2]
    forwards, length, is_last = direction != 0, end - begin, number == search.looks
    at, state, old, count = 0 if forwards else length, memos.first_state(steps, number), 0, 0
    while True:
        row = 0
        if remembering and not search.looks:
            at, state = _skim(search, state, at, 0, -1, begin - 1, 0)
            row = state
        elif remembering:
            stop, earlier = length if forwards else 0, (1 << number) - 1
            at, state = _skim(
                search, state, at, stop, 2 * direction - 1, begin + direction - 1, earlier
            )
            row = state + _verdicts(search, at, earlier)
        symbol, width = read(search.reader, begin + at, begin, end, forwards)
        slot = row + 2 * symbol
        if not (remembering and steps.memo[slot]):
            if remembering:
                count, passed = memos.recall(steps, threads, old, state)
            before = count
            best, count = step(threads, old, before, accept, start, Place(at, passed, symbol))
            counts = best >= 0 and (best < before or not is_last)  # a lookaround may be empty
            if not remembering:
                trail[at] = (at - threads.ends[old + best] if is_last else -1) if counts else 0
                old, passed = swap(threads, old, count), symbol
            elif memos.has_room(steps, threads, count):
                record, new = (
                    memos.note_origins(steps, threads, before, count, best),
                    threads.states,
                )
                steps.memo[slot + 1] = -record if counts else record
                steps.memo[slot] = memos.intern(steps, threads, new, count, number, symbol)
            else:
                return False
        if remembering:
            state, trail[at] = steps.memo[slot], steps.memo[slot + 1]
        if not width:
            return True
        if width > 1 and not forwards:
            for inside in 1, 2, 3:
                trail[at - min(width - 1, inside)] = 0
        at += width if forwards else -width


def _verdicts(search: Search, at: int, earlier: int) -> int:
    """Where the pairs are in a row, for what the passes in the mask `earlier` have found here."""
    return (search.threads.flags[at] & earlier) * search.steps.pairs if earlier else 0


def _skim(
    search: Search, state: int, at: int, stop: int, stride: int, origin: int, earlier: int
) -> tuple[int, int]:
    """Takes remembered steps over single bytes. Nearly all of the time goes here."""
    steps = search.steps
    while at != stop:
        slot = (
            steps.columns[search.reader.text[origin + at]] + _verdicts(search, at, earlier) + state
        )
        following = steps.memo[slot]
        if not following:
            break
        search.trail[at] = steps.memo[slot + 1]
        state, at = following, at + stride
    return at, state


def _keep_verdicts(search: Search, number: int, length: int) -> None:
    """Turns the trail of a lookaround into one bit for each place."""
    flags, bit = search.threads.flags, 1 << (number & 7)
    for at in range(length + 1):
        index = at * search.threads.flag_bytes + (number >> 3)
        flags[index] = flags[index] & ~bit | (bit if search.trail[at] < 0 else 0)


def _pick(
    search: Search, begin: int, length: int, remembered: bool, found: Longs, count: int, room: int
) -> int:
    """Stores the matches that there is room for, and returns the count with all of them."""
    at = 0
    while at < length:
        starts = np.uint32(0)
        for lane in range(_LANES):
            starts |= np.uint32(search.trail[at + lane] < 0) << np.uint32(lane)
        at += trailing_zeros(np.uint64(starts | 1 << _LANES))
        if starts and at < length:
            start, at = at, _trace(search, at) if remembered else at - search.trail[at]
            if count < room:
                found[2 * count], found[2 * count + 1] = begin + start, begin + at
            count += 1
    return count


def _trace(search: Search, at: int) -> int:
    """The end of the match that starts here, found by following its thread to where it began."""
    words = search.steps.memo
    thread = words[-search.trail[at]]
    while thread != BORN:
        at += 1
        record = search.trail[at]
        if record:  # zero is inside a character
            thread = words[abs(record) + 1 + thread]
    return at
