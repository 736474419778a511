"""Patterns with their limits on edits: checking them, and reading them from a file."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from polyopt.apps.batch.jobs import attempt
from polyopt.apps.editd.letters import COMPLEMENT, PATTERN_MASKS
from polyopt.apps.io.alphabets import BASES, without_spaces
from polyopt.apps.io.sequences import name_in, read_runs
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
    for run in read_runs(path):
        if isinstance(run, InputError):
            yield run
            continue
        for header, sequence, file, line in run.rows():
            if isinstance(pattern := attempt(tolerance.pattern, sequence), InputError):
                yield InputError(f"{file}:{line}: {pattern}")
            else:
                yield name_in(header) if run.has_headers else f"{prefix}{line}", pattern
