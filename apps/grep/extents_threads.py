"""The code that runs an automaton over a line, one character at a time.

A thread is a state from which the text already passed leads to a match, with where that match ends.
Threads are listed from the farthest end to the nearest, so the first to reach a state is the best.
"""

from __future__ import annotations

from typing import NamedTuple

from polyopt.apps.grep.records import Register
from polyopt.apps.native.buffers import Bytes, Ints, Longs
from polyopt.apps.native.utf8_code import decode, lead_before
from polyopt.frontend.regex.automaton import EDGE_FIELDS, Kind
from polyopt.frontend.regex.automaton_symbols import EDGE, STRAY

NO_MATCH = -2  # in place of the index of a thread


class Reader(NamedTuple):
    """Turns the characters of a line into symbols."""

    text: Bytes
    bounds: Ints
    symbols: Ints
    intervals: int
    utf8: bool
    known: Ints  # for each code point met so far, its symbol plus one


def read(reader: Reader, at: int, begin: int, end: int, forwards: bool) -> tuple[int, int]:
    """The symbol next to `at` and its length in bytes, which is zero at the line's edge."""
    point, width = EDGE, 0
    if at != (end if forwards else begin):
        point, width = reader.text[at if forwards else at - 1], 1
        if point >= 0x80 and reader.utf8:
            point += STRAY
            lead = at if forwards else lead_before(reader.text, at, begin)
            decoded, size = decode(reader.text, lead, end if forwards else at)
            if decoded >= 0 and (forwards or lead + size == at):
                point, width = decoded, size
    return symbol_of(reader, point), width


def symbol_of(reader: Reader, point: int) -> int:
    if not reader.known[point]:
        low, high = 0, reader.intervals
        while high - low > 1:
            middle = low + high >> 1
            low, high = (middle, high) if reader.bounds[middle] <= point else (low, middle)
        reader.known[point] = reader.symbols[low] + 1
    return reader.known[point] - 1


class Threads(NamedTuple):
    """`live` and `ends` have two halves, of `states` each: the threads before a step, and after.

    The first of those starts at `old`, which is 0 or `states`.
    """

    registers: Longs
    states: int
    first_edge: Ints
    edges: Ints
    members: Ints
    by_priority: bool
    live: Ints
    ends: Ints
    origins: Ints  # for each new thread, the index of the old one
    flags: Bytes
    flag_bytes: int
    seen: Longs
    stack: Ints
    via: Ints  # for each state seen, the one it was reached from, or minus one minus a thread
    ranks: Ints


class Place(NamedTuple):
    """Between two symbols."""

    at: int
    passed: int
    coming: int


def step(
    threads: Threads, old: int, count: int, accept: int, start: int, place: Place
) -> tuple[int, int]:
    """Adds a thread that ends here, follows the free edges, and then consumes the coming symbol.

    It gives the old thread that makes the match which starts here, or `NO_MATCH`, and the number
    of new threads.
    """
    threads.registers[Register.stamp] = stamp = threads.registers[Register.stamp] + 1
    threads.live[old + count], threads.ends[old + count] = accept, place.at
    made = depth = 0
    for thread in range(count + 1):
        state = threads.live[old + thread]
        threads.seen[state], threads.via[state] = stamp, -1 - thread
        while True:
            made, depth = _follow(threads, threads.states - old, stamp, state, place, made, depth)
            if not depth:
                break
            depth -= 1
            state = threads.stack[depth]
    for thread in range(made):
        threads.origins[thread] = _origin(threads.via, threads.origins[thread])
    return (_origin(threads.via, start) if threads.seen[start] == stamp else NO_MATCH), made


def swap(threads: Threads, old: int, count: int) -> int:
    """Gives the new threads their ends, and says where they start."""
    new = threads.states - old
    for thread in range(count):
        threads.ends[new + thread] = threads.ends[old + threads.origins[thread]]
    return new


def _follow(
    threads: Threads, new: int, stamp: int, state: int, place: Place, made: int, depth: int
) -> tuple[int, int]:
    for edge in range(threads.first_edge[state], threads.first_edge[state + 1], EDGE_FIELDS):
        if not _is_open(threads, edge, place):
            continue
        kind, rank, source = threads.edges[edge], threads.edges[edge + 1], threads.edges[edge + 4]
        if kind == Kind.CONSUME:
            threads.live[new + made], threads.origins[made] = source, state
            made += 1
            continue
        fresh = threads.seen[source] != stamp
        if fresh | threads.by_priority & (rank < threads.ranks[source]):
            threads.via[source], threads.ranks[source] = state, rank
        if fresh:
            threads.seen[source], threads.stack[depth] = stamp, source
            depth += 1
    return made, depth


def _is_open(threads: Threads, edge: int, place: Place) -> bool:
    kind, first, second = threads.edges[edge], threads.edges[edge + 1], threads.edges[edge + 2]
    if kind <= Kind.PASSED:
        symbol = place.passed if kind == Kind.PASSED else place.coming
        inside = first <= symbol <= second
        member = threads.members[threads.edges[edge + 3] + (symbol if inside else first)]
        return inside & (member != 0)
    if kind == Kind.LOOK:
        flags = threads.flags[place.at * threads.flag_bytes + (first >> 3)]
        return flags >> (first & 7) & 1 == second
    return True


def _origin(via: Ints, state: int) -> int:
    """The thread that a state was reached from. The way there is cut short for next time."""
    root = state
    while root >= 0:
        root = via[root]
    while state >= 0:
        via[state], state = root, via[state]
    return -1 - root
