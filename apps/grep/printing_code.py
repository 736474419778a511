"""The native routine that prints a table of lines, and the matches in them, into a buffer.

A helper that prints takes the bytes that are `used` so far, and gives their new number.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polyopt.apps.grep.records import AFTER_GAP, CONTEXT, FLAG_BITS, SLACK, STRINGS, Printing
from polyopt.apps.native.buffers import Bytes, Longs
from polyopt.apps.native.idioms_code import append, copy, copy_vector

_GAP, _HEAD, _TAB = map(STRINGS.index, ("gap", "head", "tab"))
_AFTER_NUMBER, _AFTER_OFFSET = map(STRINGS.index, ("after_number", "after_offset"))
_LINE_ON, _LINE_OFF = map(STRINGS.index, ("line_on", "line_off"))
_MATCH_ON, _MATCH_OFF = map(STRINGS.index, ("match_on", "match_off"))
_SET = len(STRINGS)
_BLANKS = 32  # more than any number is wide


class Job(NamedTuple):
    record: Longs
    text: Bytes
    name: Bytes
    strings: Bytes
    string_starts: Longs
    out: Bytes


def print_lines(job: Job, bounds: Longs, labels: Longs, spans: Longs) -> None:
    """A step prints up to the end of the next match, or else of the line, if all of that fits."""
    record = job.record
    line, span, done = record[Printing.line], record[Printing.span], record[Printing.done]
    only, used, needed = record[Printing.only_matching] != 0, 0, 0
    while line < record[Printing.lines]:
        start, end, label = bounds[2 * line], bounds[2 * line + 1], labels[line]
        style = (label & CONTEXT) * _SET
        span, first, last = _next_match(record, spans, span, end, label & CONTEXT)
        found, fresh, rest = first < end, done < 0, start + max(done, 0)
        wanted = record[Printing.overhead] + last - (first if only else rest)
        if wanted > record[Printing.room] - used:
            needed = wanted
            break
        if fresh and label & AFTER_GAP:
            used = _string(job, used, style + _GAP)
        if found if only else fresh:
            used = _head(job, used, style, label >> FLAG_BITS, first if only else start)
            if end > start:
                used = _string(job, used, style + _TAB)
        if not only:
            used = _plain(job, used, style, rest, first, found)
        if found:
            used = _text(job, _string(job, used, style + _MATCH_ON), first, last)
            used = _string(job, used, style + _MATCH_OFF)
        if only == found:
            used = _byte(job, used, record[Printing.terminator])
        span, line, done = span + found, line + (not found), last - start if found else -1
    record[Printing.line], record[Printing.span], record[Printing.done] = line, span, done
    record[Printing.used], record[Printing.needed] = used, needed


def _next_match(
    record: Longs, spans: Longs, span: int, end: int, context: int
) -> tuple[int, int, int]:
    """The number and the ends of the next match to show in the line, or else its end twice."""
    while span < record[Printing.spans] and spans[2 * span] < end:
        # A context line can match once the limit is reached, and its matches are not shown.
        if context == record[Printing.invert]:
            return span, spans[2 * span], spans[2 * span + 1]
        span += 1
    return span, end, end


def _head(job: Job, used: int, style: int, number: int, at: int) -> int:
    record = job.record
    if record[Printing.name_size] > 0:
        used = append(job.out, used, job.name, 0, record[Printing.name_size], SLACK)
    used = _string(job, used, style + _HEAD)
    if record[Printing.numbers]:
        used = _string(job, _decimal(job, used, number), style + _AFTER_NUMBER)
    if record[Printing.offsets]:
        used = _decimal(job, used, record[Printing.origin] + at)
        used = _string(job, used, style + _AFTER_OFFSET)
    return used


def _plain(job: Job, used: int, style: int, start: int, stop: int, before_match: bool) -> int:
    """Text between matches. The line's colour ends before a last carriage return."""
    coloured, cut = _length(job, style + _LINE_ON) > 0, stop
    if coloured:
        if not before_match and stop > start:
            cut -= job.text[stop - 1] == ord("\r")
        if before_match or cut > start:
            used = _string(job, used, style + _LINE_ON)
    used = _text(job, used, start, cut)
    if coloured and not before_match:
        if cut > start:
            used = _string(job, used, style + _LINE_OFF)
        if cut < stop:
            used = _byte(job, used, ord("\r"))
    return used


def _decimal(job: Job, used: int, number: int) -> int:
    rest, power, digits = np.uint64(number), np.uint64(10), 1
    while power <= rest:
        power, digits = power * 10, digits + 1
    for at in range(_BLANKS):
        job.out[used + at] = ord(" ")
    at = used = used + max(digits, job.record[Printing.width])
    while True:
        at -= 1
        job.out[at] = int(rest % 10) + ord("0")
        rest //= 10
        if not rest:
            return used


def _length(job: Job, string: int) -> int:
    return job.string_starts[string + 1] - job.string_starts[string]


def _string(job: Job, used: int, string: int) -> int:
    if _length(job, string) <= 0:
        return used
    return append(
        job.out, used, job.strings, job.string_starts[string], _length(job, string), SLACK
    )


def _text(job: Job, used: int, start: int, stop: int) -> int:
    if (stop - start <= SLACK) & (start + SLACK <= job.record[Printing.text_size]):
        copy_vector(job.out, used, job.text, start, SLACK)
    else:
        copy(job.out, used, job.text, start, stop - start)
    return used + stop - start


def _byte(job: Job, used: int, value: int) -> int:
    job.out[used] = value
    return used + 1
