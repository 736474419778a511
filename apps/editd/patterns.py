"""Patterns with their limits on edits: checking them, and reading them from a file."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from polyopt.apps.batch import attempt
from polyopt.apps.editd.letters import COMPLEMENT, PATTERN_MASKS
from polyopt.apps.io.files import name_of, open_text
from polyopt.apps.sequences import BASES, Record, parse_records, without_spaces
from polyopt.base.errors import InputError

LONGEST_PATTERN = 100_000
MOST_EDITS = 15_000  # to align a hit of cost c takes 4 c^2 bytes


class Pattern(NamedTuple):
    letters: bytes
    limit: int  # of edits

    def masks(self, is_reverse: bool) -> bytes:
        """What each letter matches in the forward text, in the pattern's own order."""
        letters = self.letters.translate(COMPLEMENT) if is_reverse else self.letters
        return letters.translate(PATTERN_MASKS)


class Tolerance:
    """A number of edits, or a share of each pattern's length."""

    def __init__(self, k: int | None, error_rate: float | None) -> None:
        if (k is None) == (error_rate is None):
            raise InputError("give either k or an error rate")
        if k is not None and not _is_within(k, numbers.Integral, math.inf):
            raise InputError(f"k must be a whole number of edits, 0 or more, not {k!r}")
        if k is None and not _is_within(error_rate, numbers.Real, 1):
            raise InputError(f"the error rate must be at least 0 and below 1, not {error_rate!r}")
        self._edits = int(k or 0)
        self._rate = Fraction(str(error_rate or 0))  # as written: 0.29 * 100 is below 29

    def pattern(self, sequence: str) -> Pattern:
        letters = without_spaces(sequence)
        if complaint := BASES.complaint(letters):
            raise InputError(complaint)
        length = len(letters)
        limit = self._edits + length * self._rate.numerator // self._rate.denominator
        if not letters:
            raise InputError("the pattern is empty")
        if length > LONGEST_PATTERN:
            raise InputError(f"a pattern may have {LONGEST_PATTERN:,} letters, not {length:,}")
        if limit >= length:
            raise InputError(
                f"k = {limit} lets a pattern of length {length} match everywhere; "
                f"the most is {length - 1}"
            )
        if limit > MOST_EDITS:
            raise InputError(f"at most {MOST_EDITS:,} edits can be allowed, not {limit:,}")
        return Pattern(letters.encode(), limit)


def _is_within(number: Any, kind: type, end: float) -> bool:
    is_number = isinstance(number, kind) and not isinstance(number, bool)
    return is_number and bool(0 <= number < end)


def read_patterns(
    path: str, tolerance: Tolerance, prefix: str = ""
) -> Iterator[tuple[str, Pattern] | InputError]:
    """Each pattern with its name. Without headers, each line is one: `prefix` and its number."""
    with open_text(path) as text:
        lines = [line.removeprefix("\ufeff").strip() for line in text]
    file = name_of(path)
    filled = [(at, line) for at, line in enumerate(lines, 1) if line and line[0] != ";"]
    if filled and not any(line[0] in ">@" for _, line in filled):
        records: Iterator[Record | InputError]
        records = (_headless(f"{prefix}{at}", line, file, at) for at, line in filled)
    else:
        records = parse_records(file, lines)
    for record in records:
        if isinstance(record, InputError):
            yield record
        elif isinstance(pattern := attempt(tolerance.pattern, record.sequence), InputError):
            yield InputError(f"{record.place}: {pattern}")
        else:
            yield record.name, pattern


def _headless(name: str, line: str, file: str, at: int) -> Record | InputError:
    """A name in a column before the pattern may well be all nucleotide codes."""
    if "\t" in line:
        return InputError(
            f"{file}:{at}: this line has columns; give the pattern alone, or use FASTA"
        )
    return Record(name, line, file, at)
