"""Joins records into texts that are long enough to hide the cost of starting a search."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from polyopt.apps.editd.pieces import Numbers
from polyopt.apps.io.alphabets import BASES, SEPARATOR, joined
from polyopt.apps.io.files import is_pipe
from polyopt.apps.io.gathering import gathered
from polyopt.apps.io.sequences import read_runs
from polyopt.base.errors import InputError

_TEXT_BYTES = 1 << 20


class Text(NamedTuple):
    letters: bytes | bytearray  # with `SEPARATOR` between the records
    headers: Sequence[str]
    place: str
    first: int = 0  # the number that hits give its first record

    def bounds(self) -> Numbers:
        """Where each record starts, and where one more would."""
        gaps = np.empty(0, np.int64)
        if len(self.headers) > 1:
            gaps = np.flatnonzero(np.frombuffer(self.letters, np.uint8) == ord(SEPARATOR))
        return np.concatenate([[0], gaps + 1, [len(self.letters) + 1]])


def read_texts(path: str) -> Iterator[Text | InputError]:
    """What a pipe has given does not wait for more."""
    most = 0 if is_pipe(path) else _TEXT_BYTES
    for runs in gathered(read_runs(path), lambda run: len(run.block.letters) + 1, most):
        if isinstance(runs, InputError):
            yield runs
        else:
            headers = list(itertools.chain.from_iterable(run.block.headers for run in runs))
            letters = joined([run.block.letters for run in runs])
            yield Text(letters, headers, f"{runs[0].file}:{runs[0].line}")


def numbered(records: Iterable[bytes]) -> Iterator[Text]:
    first = 0
    for run in gathered(records, lambda letters: len(letters) + 1, _TEXT_BYTES):
        if isinstance(run, InputError):
            raise run
        letters = joined(run)
        if len(run) > 1 and letters.count(SEPARATOR) >= len(run):
            raise foreign_letter(run, first)
        yield Text(letters, [""] * len(run), "", first)
        first += len(run)


def foreign_letter(records: Iterable[bytes | bytearray], first: int) -> InputError:
    complaints = (BASES.complaint(each.decode(errors="surrogateescape")) for each in records)
    return next(InputError(f"text {at}: {why}") for at, why in enumerate(complaints, first) if why)
