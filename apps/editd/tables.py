"""The layout of the tables that the native code reads. All their fields are int64."""

from __future__ import annotations

from polyopt.runtime.records import Record

# A chunk is scanned from this many positions before it, and its size is a multiple of them.
LEAD_IN = 1024
ANCHOR_BITS = 40  # a hit's key has its lane above them

# Verification looks each byte up as the number of a base, or as one of these.
NO_BASE, BETWEEN_RECORDS = 4, 5
CODES = 5


class Lane(Record):
    """One pattern on one strand.

    A hit's *anchor* is the side of it with the pattern's last letter: its end on the forward
    strand, and its start on the reverse one.
    """

    length: int
    limit: int
    is_reverse: int
    masks: int  # where its letters start, among the masks
    words: int  # where its bit vectors start
    scans: int  # where its first scan starts: a family's `Call`, and each output's offset
    scan_count: int  # with none, every anchor is verified
    shift: int  # with a mark's position and its output's offset, an anchor, give or take `limit`


class Task(Record):
    """A chunk of the text, and the lanes to search it for."""

    start: int
    first_lane: int
    end_lane: int
