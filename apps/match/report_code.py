"""The code that turns a scan's hits into rows of matches, and rows into lines of output."""

from __future__ import annotations

import numpy as np

from polyopt.apps.match.fillers_code import letter_start, skip, word_start
from polyopt.apps.match.records import NO_WORD, ROW, SLACK, Listing, Printing
from polyopt.apps.native.buffers import Bytes, Ints, Longs
from polyopt.apps.native.idioms_code import append, trailing_zeros

_ZEROS = int.from_bytes(b"0" * 8, "little")
_WIDEST_NUMBER = 16


def list_matches(
    record: Longs,
    hits: Longs,
    counts: Longs,
    rows: Longs,
    tasks: int,
    chunk: int,
    room: int,
    origin: int,
    text: Bytes,
    padded: bool,
    lengths: Ints,
    shorter: Ints,
    longest: bool,
) -> None:
    """Lists rows until there is no room, and goes on from there when it is called again.

    For the `longest` matches the scan ran backwards, so a hit is the longest word that starts at
    its place. Taking each that is clear of the one before then needs no second look at the text.
    """
    task, at, begun = record[Listing.task], record[Listing.hit], record[Listing.word]
    free, count = record[Listing.free], 0
    while task < tasks and count < room:
        if at >= counts[task]:
            task, at = task + 1, 0
            continue
        hit = hits[task * chunk + at]
        place, word = hit >> 32, hit & 0xFFFFFFFF if begun == NO_WORD else begun
        if not longest or origin + place >= free:
            first, last = _ends(text, place, lengths[word], padded, longest)
            rows[ROW * count], rows[ROW * count + 1] = origin + first, origin + last + 1
            rows[ROW * count + 2] = word
            count += 1
            if longest:
                free = origin + last + 1
            else:
                begun = shorter[word]
        at += begun == NO_WORD
    record[Listing.task], record[Listing.hit], record[Listing.word] = task, at, begun
    record[Listing.free], record[Listing.count] = free, count


def _ends(text: Bytes, place: int, length: int, padded: bool, starts: bool) -> tuple[int, int]:
    """The first and the last byte of a word that starts at the place, or else ends there."""
    if not padded:
        return (place, place + length - 1) if starts else (place - length + 1, place)
    if starts:
        return letter_start(text, place), skip(text, place, length - 1, 1)
    return word_start(text, place, length), place


def print_matches(
    record: Longs,
    rows: Longs,
    count: int,
    spellings: Bytes,
    starts: Ints,
    prefix: Bytes,
    prefix_size: int,
    out: Bytes,
    room: int,
) -> None:
    """Prints rows until the next might not fit. Each spelling has its line's end already."""
    row, used = record[Printing.row], 0
    while row < count:
        word = rows[ROW * row + 2]
        size = starts[word + 1] - starts[word]
        if used + prefix_size + 2 * (_WIDEST_NUMBER + 1) + size + SLACK > room:
            break
        used = append(out, used, prefix, 0, prefix_size, SLACK)
        used = _column(out, used, np.uint64(rows[ROW * row]))
        used = _column(out, used, np.uint64(rows[ROW * row + 1]))
        used = append(out, used, spellings, starts[word], size, SLACK)
        row += 1
    record[Printing.row], record[Printing.used] = row, used


def _column(out: Bytes, used: int, number: np.uint64) -> int:
    is_large = number >= 10**8
    leading = _digits(number // 10**8 if is_large else number)
    blank = trailing_zeros(leading | 1 << 56) & 56
    _store(out, used, (leading | _ZEROS) >> blank)
    used += 8 - (blank >> 3)
    if is_large:
        _store(out, used, _digits(number % 10**8) | _ZEROS)
        used += 8
    out[used] = ord("\t")
    return used + 1


def _store(out: Bytes, at: int, word: np.uint64) -> None:
    for byte in range(8):
        out[at + byte] = int(word >> 8 * byte & 0xFF)


def _digits(number: np.uint64) -> np.uint64:
    """Eight digits, a byte each and the first lowest. A product divides several fields."""
    fours = number // 10_000 | number % 10_000 << 32
    hundreds = fours * 10_486 >> 20 & 0x7F0000007F
    twos = fours - 100 * hundreds << 16 | hundreds
    tens = twos * 103 >> 10 & 0x000F000F000F000F
    return twos - 10 * tens << 8 | tens
