"""Pairs the records of two files: one with each, each with each, or by their places."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from polyopt.apps.batch.jobs import Several
from polyopt.apps.io.alphabets import Alphabet
from polyopt.apps.io.files import name_of
from polyopt.apps.io.sequences import Gap, Row, read_rows
from polyopt.base.errors import InputError

_Read = Iterator[list[Row] | InputError]
_Pairs = Iterator[Several[tuple[Row, Row]] | InputError]


def pairs(a: str, b: str, alphabet: Alphabet, all_pairs: bool) -> _Pairs:
    """The pairs of good records, and an error for each bad record."""
    is_one_left, left = _has_one(read_rows(a, alphabet))
    is_one_right, right = _has_one(read_rows(b, alphabet))
    if not (all_pairs or is_one_left or is_one_right):
        yield from _by_place(left, right, name_of(a), name_of(b))
        return
    held: list[Row] = []
    for records in left if is_one_left else right:
        if isinstance(records, InputError):
            yield records
        else:
            held += records
    for records in right if is_one_left else left:
        if isinstance(records, InputError):
            yield records
        else:
            yield Several(itertools.product(*((held, records) if is_one_left else (records, held))))


def _has_one(read: _Read) -> tuple[bool, _Read]:
    seen, count = [], 0
    while count < 2 and (records := next(read, None)):
        seen.append(records)
        count += 1 if isinstance(records, InputError) else len(records)
    return count == 1, itertools.chain(seen, read)


def _by_place(left: _Read, right: _Read, a: str, b: str) -> _Pairs:
    firsts = seconds = None
    count = 0
    while True:
        firsts, seconds = firsts or next(left, None), seconds or next(right, None)
        errors = [each for each in (firsts, seconds) if isinstance(each, InputError)]
        yield from errors
        if any(isinstance(each, Gap) for each in errors):
            raise InputError(f"stopped after {count} records: later ones might be wrongly paired")
        if firsts is None and seconds is None:
            return
        if firsts is None or seconds is None:
            shorter, longer = (a, b) if firsts is None else (b, a)
            raise InputError(
                f"{shorter} ends after {count} records and {longer} has more; give files with as "
                "many records, or one with a single record, or use --all-pairs"
            )
        step = 1
        if isinstance(firsts, list) and isinstance(seconds, list):
            step = min(len(firsts), len(seconds))
            yield Several(zip(firsts, seconds, strict=False))
        firsts, seconds = (x[step:] if isinstance(x, list) else None for x in (firsts, seconds))
        count += step
