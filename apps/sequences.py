"""Reads nucleotide sequences from FASTA and FASTQ files, plain or gzipped."""

from __future__ import annotations

import contextlib
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from polyopt.base.errors import InputError

NUCLEOTIDES = "ACGTURYSWKMBDHVN"  # IUPAC's codes
UNNAMED = "unnamed"

_NOT_NUCLEOTIDE = re.compile(f"[^{NUCLEOTIDES}{NUCLEOTIDES.lower()}]")
_GZIP_FIRST_BYTE = b"\x1f"  # a pipe may not have delivered the second yet

_Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class Record:
    """A sequence in its own spelling, less white space, and the line where its record starts."""

    header: str
    sequence: str
    file: str
    line: int


def read_sequences(path: str) -> Iterator[Record]:
    """The records of a file, or of standard input for `-`. It is an error if there are none."""
    file = "<stdin>" if path == "-" else path
    try:
        with _open(path) as text:
            yield from _records(file, text)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{file}: damaged gzip data ({error})") from None
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None


def require_nucleotides(letters: str, place: str = "") -> str:
    found = _NOT_NUCLEOTIDE.search(letters)
    if found is None:
        return letters
    character = found[0]
    if character in "-.":
        cause = f"{character!r} is an alignment gap; remove the gaps first"
    elif character == "\0" or "\udc80" <= character <= "\udcff":
        cause = "this is not UTF-8 text; save the sequences as plain FASTA or FASTQ"
    else:
        cause = f"{character!r} is not a nucleotide code ({NUCLEOTIDES})"
    raise InputError(f"{place}: {cause}" if place else cause)


@contextlib.contextmanager
def _open(path: str) -> Iterator[IO[str]]:
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as raw:
        data: Any = gzip.GzipFile(fileobj=raw) if raw.peek(1)[:1] == _GZIP_FIRST_BYTE else raw
        with io.TextIOWrapper(data, encoding="utf-8", errors="surrogateescape") as text:
            yield text


def _records(file: str, text: Iterable[str]) -> Iterator[Record]:
    # Files that were joined with `cat` have a byte-order mark wherever one of them began.
    lines = enumerate((line.removeprefix("\ufeff").strip() for line in text), start=1)
    header, start = UNNAMED, 0
    parts: list[str] = []
    is_empty = True
    for number, line in lines:
        if not line or line.startswith(";"):
            continue
        is_first, is_empty = is_empty, False
        if line[0] not in ">@":
            if not (start or is_first):
                raise InputError(f"{file}:{number}: expected the '@' line of a FASTQ record")
            parts.append(_letters(file, number, line))
            start = start or number
            continue
        if start:
            yield Record(header, "".join(parts), file, start)
        header, start, parts = line[1:].strip(), number, []
        if line[0] == "@":
            yield Record(header, _fastq_sequence(file, start, lines), file, start)
            start = 0
    if start:
        yield Record(header, "".join(parts), file, start)
    if is_empty:
        raise InputError(f"{file}: there is no sequence in it")


def _fastq_sequence(file: str, start: int, lines: _Lines) -> str:
    """Read the rest of a record. Only its length tells a quality line from the next header."""
    parts = []
    for number, line in lines:
        if line.startswith("+"):
            break
        if line.startswith(("@", ">")):
            raise InputError(f"{file}:{start}: this FASTQ record has no '+' line")
        parts.append(_letters(file, number, line))
    else:
        raise InputError(f"{file}:{start}: this FASTQ record has no '+' line")
    sequence = "".join(parts)
    qualities = 0
    while qualities < len(sequence) and (following := next(lines, None)):
        qualities += len(following[1])
    if qualities != len(sequence):
        raise InputError(
            f"{file}:{start}: this FASTQ record has {len(sequence)} bases, "
            "but not as many quality values"
        )
    return sequence


def _letters(file: str, number: int, line: str) -> str:
    return require_nucleotides("".join(line.split()), f"{file}:{number}")
