"""The native routine that turns a piece's bitmaps into a table of selected and context lines."""

from __future__ import annotations

import numpy as np

from polyopt.apps.grep.records import AFTER_GAP, CONTEXT, FLAG_BITS, Listing
from polyopt.apps.native.buffers import Bytes, Longs, Words
from polyopt.apps.native.idioms_code import bit_length, ones, trailing_zeros

_FULL = ~np.uint64(0)


def list_lines(
    record: Longs, text: Bytes, selected: Words, ends: Words, bounds: Longs, labels: Longs
) -> None:
    start, stop, terminator = (
        record[Listing.start],
        record[Listing.stop],
        record[Listing.terminator],
    )
    cursor, number, listed = record[Listing.cursor], record[Listing.number], record[Listing.listed]
    left, owed, pending = record[Listing.left], record[Listing.owed], record[Listing.pending]
    before, after, room = record[Listing.before], record[Listing.after], record[Listing.room]
    selected_end, count, end, chosen = record[Listing.selected_end], 0, 0, False
    while count < room and cursor < stop:
        if not owed | pending:
            if not left:
                break
            first, last, passed = _next_selected(selected, ends, cursor - start, stop - start)
            cursor, end, number = start + first, start + last, number + passed
            if end >= stop:
                break
            if before > 0:
                cursor, owed = _back_up(text, cursor, max(listed, 0), before, terminator)
                number -= owed
            chosen = True
        elif not owed:
            last = _line_end(ends, cursor - start)
            end, chosen = start + last, (left > 0) & bool(selected[last >> 6] >> (last & 63) & 1)
        if owed > 0:  # these lines may lie before the piece, where there are no bitmaps
            end, owed, chosen = cursor, owed - 1, False
            while text[end] != terminator:
                end += 1
        flags = (0 if chosen else CONTEXT) | (0 if cursor == listed else AFTER_GAP)
        bounds[2 * count], bounds[2 * count + 1] = cursor, end
        labels[count] = number << FLAG_BITS | flags
        count, number, left = count + 1, number + 1, left - chosen
        cursor = listed = end + 1
        selected_end = end + 1 if chosen else selected_end
        pending = after if chosen else max(pending - 1, 0)
    record[Listing.cursor], record[Listing.number], record[Listing.listed] = cursor, number, listed
    record[Listing.left], record[Listing.owed], record[Listing.pending] = left, owed, pending
    record[Listing.selected_end], record[Listing.count] = selected_end, count


def _next_selected(selected: Words, ends: Words, bit: int, size: int) -> tuple[int, int, int]:
    """Its start, its end, which is `size` or more if there is none, and the lines before it."""
    word, unseen, passed = bit >> 6, _FULL << (bit & 63), 0
    marks, breaks = selected[word] & unseen, ends[word] & unseen
    while not marks and word < size - 1 >> 6:
        passed += ones(breaks)
        word += 1
        marks, breaks = selected[word], ends[word]
    end = (word << 6) + trailing_zeros(marks)
    breaks &= marks - 1 & ~marks
    passed += ones(breaks)
    while not breaks and word > bit >> 6:
        word -= 1
        breaks = ends[word]
    return max(bit, (word << 6) + bit_length(breaks)), end, passed


def _line_end(ends: Words, bit: int) -> int:
    word = bit >> 6
    breaks = ends[word] & _FULL << (bit & 63)
    while not breaks:
        word += 1
        breaks = ends[word]
    return (word << 6) + trailing_zeros(breaks)


def _back_up(text: Bytes, cursor: int, floor: int, most: int, terminator: int) -> tuple[int, int]:
    """Where the leading context starts, and its lines."""
    lines = 0
    while lines < most and cursor > floor:
        cursor -= 1
        if cursor == floor or text[cursor - 1] == terminator:
            lines += 1
    return cursor, lines
