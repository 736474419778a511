"""Sequences for the benchmarks: read from a file, or edited at random."""

import random
from collections.abc import Iterator
from pathlib import Path

from polyopt import InputError
from polyopt.apps.io.sequences import read_rows


def records(path: Path | str) -> Iterator[tuple[str, str]]:
    """Each header and its sequence, from a file that must have no bad record."""
    for rows in read_rows(str(path)):
        if isinstance(rows, InputError):
            raise rows
        yield from ((header.strip(), sequence) for header, sequence, *_ in rows)


def sequences(path: Path) -> list[str]:
    return [sequence for _, sequence in records(path)]


def edited(sequence: str, edits: int, rng: random.Random) -> str:
    letters = list(sequence)
    for at in rng.sample(range(len(letters)), edits):
        base = rng.choice("ACGT")
        letters[at] = rng.choice(["", base, letters[at] + base])
    return "".join(letters)
