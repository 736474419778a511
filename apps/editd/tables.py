"""The layout of the tables that the native code reads. All their fields are int64."""

from __future__ import annotations

from enum import IntEnum

# A chunk is scanned from this many positions before it, and its size is a multiple of them.
LEAD_IN = 1024
ANCHOR_BITS = 40  # a hit's key has its lane above them

# Verification looks each byte up as the number of a base, or as one of these.
NO_BASE, BETWEEN_RECORDS = 4, 5
CODES = 5


class Lane(IntEnum):
    """One pattern on one strand.

    A hit's *anchor* is the side of it with the pattern's last letter: its end on the forward
    strand, and its start on the reverse one.
    """

    LENGTH = 0
    LIMIT = 1
    IS_REVERSE = 2
    MASKS = 3  # where its letters start, among the masks
    WORDS = 4  # where its bit vectors start
    SCANS = 5  # where its first scan starts
    SCAN_COUNT = 6  # with none, every anchor is verified
    SHIFT = 7  # with a mark's position and its output's offset, gives an anchor, give or take LIMIT


class Scan(IntEnum):
    """A call of a kernel. The class for each input follows, and then the offset of each output."""

    KERNEL = 0
    STATE_WORDS = 1
    INPUTS = 2
    OUTPUTS = 3
