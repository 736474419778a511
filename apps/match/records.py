"""The records in which the listing and printing routines keep their places."""

from __future__ import annotations

from polyopt.runtime.records import Record

ROW = 3  # a match is its start, its end and the number of its word


class Listing(Record):
    task: int  # the chunk and the hit to go on with
    hit: int
    word: int  # the next of that hit's words, if it was begun
    free: int  # the offset in the input after the last longest match
    count: int  # the rows that this call has listed


class Printing(Record):
    row: int
    used: int
