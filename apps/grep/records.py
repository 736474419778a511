"""The records through which Python and the native routines talk."""

from __future__ import annotations

from typing import Literal, NamedTuple

from polyopt.runtime.records import Record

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

Delimiting = Literal["none", "words", "lines"]


class Marks(NamedTuple):
    """What a scanner found in a piece. A search that only counts gives only the first."""

    selected: int = 0
    nuls: int = 0
    lines: int = 0
    selected_bitmap: int = 0  # addresses
    ends_bitmap: int = 0


class Job(Record):
    """A piece for the word automaton, and the counts that it finds."""

    start: int
    size: int
    bitmaps: int  # the word at which its two start
    selected: int
    nuls: int
    lines: int


class Register(Record):
    """What lasts from one call of the routine that locates matches to the next."""

    line: int  # the first line that is not done
    found: int  # the matches in the lines before it
    wanted: int  # room for this many matches would have let that line finish
    stamp: int
    top: int


class Listing(Record):
    """Positions are indices into a piece's text."""

    before: int  # these four are the same throughout
    after: int
    terminator: int
    room: int
    start: int  # of the piece
    stop: int
    cursor: int  # the first line not yet looked at
    number: int
    listed: int  # the end of the last line listed
    selected_end: int
    left: int  # how many more lines may be selected
    owed: int  # context lines still to come before a selected line
    pending: int  # and after one
    count: int  # the lines that this call has listed


class Printing(Record):
    numbers: int
    offsets: int
    only_matching: int
    invert: int
    terminator: int
    width: int  # of a number, at least
    overhead: int  # of all but the text in one step, at most
    name_size: int
    origin: int
    text_size: int
    lines: int
    spans: int
    room: int
    line: int  # where to go on
    span: int
    done: int  # so many bytes of the line are out, or -1 and no head
    used: int  # of the output
    needed: int  # the room that the next step needs, or 0 at the end
