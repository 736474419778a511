"""The records of int64 fields through which Python and the native routines talk."""

from __future__ import annotations

import ctypes
from typing import Literal, NamedTuple

# A listed line's flags, which lie under its number.
CONTEXT = 1
AFTER_GAP = 2
FLAG_BITS = 2

SLACK = 64  # short copies move this many bytes, so tables and output have that much to spare

# What is printed around the parts of a line. Selected and context lines each have a set of these.
STRINGS = (
    "gap",
    "head",
    "after_number",
    "after_offset",
    "tab",
    "line_on",
    "line_off",
    "match_on",
    "match_off",
)

# A piece for the word automaton: its start, its size and where its two bitmaps go, and then the
# counts of its selected lines, its NUL bytes and all its lines.
JOB = 6
Delimiting = Literal["none", "words", "lines"]


class Marks(NamedTuple):
    """What a scanner found in a piece. A search that only counts gives only the first."""

    selected: int = 0
    nuls: int = 0
    lines: int = 0
    selected_bitmap: int = 0  # addresses
    ends_bitmap: int = 0


def _fields(names: str) -> list[tuple[str, type[ctypes.c_int64]]]:
    return [(name, ctypes.c_int64) for name in names.split()]


class Listing(ctypes.Structure):
    """Positions are indices into a piece's text."""

    _fields_ = _fields(
        "before after terminator room "  # the same throughout
        "start stop "  # the piece
        "cursor number "  # the first line not yet looked at
        "listed selected_end "  # the ends of the last line listed, and of the last one selected
        "left "  # how many more lines may be selected
        "owed pending "  # context lines still to come before a selected line, and after one
        "count"  # the lines that this call has listed
    )


class Printing(ctypes.Structure):
    _fields_ = _fields(
        "numbers offsets only_matching invert terminator "
        "width overhead "  # of a number at least, and of all but the text in one step at most
        "name_size origin text_size lines spans room "
        "line span done "  # where to go on: `done` bytes of the line are out, or -1 and no head
        "used needed"  # of the output; the room that the next step needs, or 0 at the end
    )
