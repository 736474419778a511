"""What Python and the native code of this package agree on."""

from __future__ import annotations

from typing import NamedTuple

from polyopt.runtime.records import Record

ROW = 3  # a match is its start, its end and the number of its word
BLOCK = 64  # positions in a word of marks
FILLER = ord("A")  # folded text has no capitals, so one can stand for no byte at all
NO_WORD = -1
SLACK = 32  # short copies move this many bytes, so their buffers have that much to spare


class Shape(NamedTuple):
    """All that the code of a scan depends on. The words are data."""

    state_bytes: int
    backwards: bool
    folded: bool
    lanes: int
    stride: int  # the bytes of a lane in a usual tile
    depth: int  # how many of a word's last bytes the sieve tests; with none there is no sieve
    pairs: bool  # whether it tests pairs of them, and not only ranges


class Listing(Record):
    task: int  # the chunk and the hit to go on with
    hit: int
    word: int  # the next of that hit's words, if it was begun
    free: int  # the offset in the input after the last longest match
    count: int  # the rows that this call has listed


class Printing(Record):
    row: int
    used: int
