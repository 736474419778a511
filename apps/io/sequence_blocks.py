"""Takes apart a block of whole, regular records at once, or gives None if anything is irregular."""

from __future__ import annotations

import functools
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from polyopt.apps.io.alphabets import SEPARATOR, Alphabet
from polyopt.apps.io.lines import CODEC

_HEADER = re.compile(rb"\n>([^\n]*)")
_WORTH_DNAIO = 64 << 10  # it is slow to import


class Block(NamedTuple):
    headers: Sequence[str]
    letters: bytes | bytearray  # with `SEPARATOR` between the sequences
    heights: Iterable[int]  # how many lines each record has. It may be read only once
    breaks: int  # their sum
    sequences: Sequence[str] | None = None  # if they are at hand anyway


def fasta(data: bytes, alphabet: Alphabet) -> Block | None:
    """dnaio's reader of FASTA goes line by line in Python, and takes three times as long."""
    parts = _HEADER.split(b"\n" + data)
    headers, bodies = parts[1::2], parts[2::2]
    wrapped = SEPARATOR.join(bodies)
    letters = wrapped.replace(b"\n", b"")
    if not alphabet.admits(letters, len(headers) - 1):
        return None
    heights = (body.count(b"\n") + 1 for body in bodies)
    breaks = len(wrapped) - len(letters) + len(headers) - 1
    return Block(b"\n".join(headers).decode(*CODEC).split("\n"), letters, heights, breaks)


def fastq(data: bytes, alphabet: Alphabet) -> Block | None:
    if not (columns := _by_dnaio(data) or _by_lines(data)):
        return None
    headers, sequences = columns
    letters = SEPARATOR.decode().join(sequences).encode(*CODEC)
    if not alphabet.admits(letters, len(headers) - 1):
        return None
    return Block(headers, letters, itertools.repeat(4), 4 * len(headers), sequences)


def listed(data: bytes, alphabet: Alphabet, first_line: int) -> Block | None:
    """One sequence on each line, named by the line's number."""
    lines = data.splitlines()
    letters = SEPARATOR.join(lines)
    if not (all(lines) and alphabet.admits(letters, len(lines) - 1)):
        return None
    names = list(map(str, range(first_line, first_line + len(lines))))
    return Block(names, letters, itertools.repeat(1), len(lines))


@functools.cache
def _dnaio() -> Any:
    try:
        import dnaio
    except ImportError:  # it is not required where it has no wheels, as on Linux for AArch64
        return None
    return dnaio


def _by_dnaio(data: bytes) -> tuple[list[str], list[str]] | None:
    """It is stricter than we are: it takes only ASCII, and no other name after a `+`."""
    if len(data) < _WORTH_DNAIO or not (dnaio := _dnaio()):
        return None
    try:
        reads = list(dnaio.FastqReader(io.BytesIO(data), buffer_size=len(data) + 1))
    except dnaio.FileFormatError:
        return None
    return [read.name for read in reads], [read.sequence for read in reads]


def _by_lines(data: bytes) -> tuple[list[str], list[str]] | None:
    """For what dnaio refuses, and where it is missing. Record by record is 20 times slower."""
    lines = data.decode(*CODEC).split("\n")[:-1]
    titles, sequences, signs, qualities = (lines[at::4] for at in range(4))
    headers = ("\n" + "\n".join(titles)).split("\n@")[1:]
    is_regular = len(headers) == ("\n" + "\n".join(signs)).count("\n+") == len(titles)
    if is_regular and list(map(len, sequences)) == list(map(len, qualities)):
        return headers, sequences
    return None
