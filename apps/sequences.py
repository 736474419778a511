"""Reads sequences from FASTA and FASTQ files, plain or gzipped."""

from __future__ import annotations

import contextlib
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

from polyopt.base.errors import InputError

NUCLEOTIDES = "ACGTURYSWKMBDHVN"  # IUPAC's codes
UNNAMED = "unnamed"

_GZIP_FIRST_BYTE = b"\x1f"  # a pipe may not have delivered the second yet

_Lines = Iterator[tuple[int, str]]


class Alphabet(NamedTuple):
    foreign: re.Pattern[str]
    member: str  # completes "'?' is not ..."

    def complaint(self, letters: str) -> str | None:
        found = self.foreign.search(letters)
        if found is None:
            return None
        character = found[0]
        if character in "-.":
            return f"{character!r} is an alignment gap; remove the gaps first"
        if character == "\0" or "\udc80" <= character <= "\udcff":
            return "this is not UTF-8 text; save the sequences as plain FASTA or FASTQ"
        return f"{character!r} is not {self.member}"


BASES = Alphabet(
    re.compile(f"[^{NUCLEOTIDES}{NUCLEOTIDES.lower()}]"), f"a nucleotide code ({NUCLEOTIDES})"
)
RESIDUES = Alphabet(re.compile("[^A-Za-z*]"), "a nucleotide or amino acid code")


class Record(NamedTuple):
    """A sequence in its own spelling, less white space, and the line where its record starts."""

    header: str
    sequence: str
    file: str
    line: int

    @property
    def name(self) -> str:
        """The first word of the header."""
        return self.header.split(maxsplit=1)[0] if self.header else UNNAMED

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


def read_records(path: str, alphabet: Alphabet = BASES) -> Iterator[Record | InputError]:
    """The records of a file, or of standard input for `-`, with an error for each bad one.

    It raises if the file has no records, or cannot be followed any further.
    """
    file = "<stdin>" if path == "-" else path
    try:
        with _open(path) as text:
            yield from _records(file, text, alphabet)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{file}: damaged gzip data ({error})") from None
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None


def read_sequences(path: str) -> Iterator[Record]:
    """The nucleotide records of a file that must have no bad ones."""
    for record in read_records(path):
        if isinstance(record, InputError):
            raise record
        yield record


@contextlib.contextmanager
def _open(path: str) -> Iterator[IO[str]]:
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as raw:
        data: Any = gzip.GzipFile(fileobj=raw) if raw.peek(1)[:1] == _GZIP_FIRST_BYTE else raw
        with io.TextIOWrapper(data, encoding="utf-8", errors="surrogateescape") as text:
            yield text


def _records(file: str, text: Iterable[str], alphabet: Alphabet) -> Iterator[Record | InputError]:
    def record(header: str, start: int, body: list[tuple[int, str]]) -> Record | InputError:
        sequence = "".join([line for _, line in body])
        if alphabet.foreign.search(sequence):
            for number, line in body:
                if complaint := alphabet.complaint(without_spaces(line)):
                    return InputError(f"{file}:{number}: {complaint}")
            sequence = without_spaces(sequence)
        return Record(header, sequence, file, start)

    # Files that were joined with `cat` have a byte-order mark wherever one of them began.
    lines = enumerate((line.removeprefix("\ufeff").strip() for line in text), start=1)
    header, start = UNNAMED, 0
    body: list[tuple[int, str]] = []
    is_empty = True
    for number, line in lines:
        if not line or line[0] == ";":
            continue
        is_first, is_empty = is_empty, False
        if line[0] not in ">@":
            if not (start or is_first):
                raise InputError(f"{file}:{number}: expected the '@' line of a FASTQ record")
            body.append((number, line))
            start = start or number
            continue
        if start:
            yield record(header, start, body)
        header, start, body = line[1:].strip(), number, []
        if line[0] == "@":
            yield record(header, start, _fastq_body(f"{file}:{start}", lines))
            start = 0
    if start:
        yield record(header, start, body)
    if is_empty:
        raise InputError(f"{file}: there is no sequence in it")


def _fastq_body(place: str, lines: _Lines) -> list[tuple[int, str]]:
    """Read the rest of a record. Only its length tells a quality line from the next header."""
    body = []
    for number, line in lines:
        if line.startswith("+"):
            break
        if line.startswith(("@", ">")):
            raise InputError(f"{place}: this FASTQ record has no '+' line")
        body.append((number, without_spaces(line)))
    else:
        raise InputError(f"{place}: this FASTQ record has no '+' line")
    bases, qualities = sum(len(line) for _, line in body), 0
    while qualities < bases and (following := next(lines, None)):
        qualities += len(following[1])
    if qualities != bases:
        raise InputError(
            f"{place}: this FASTQ record has {bases} bases, but not as many quality values"
        )
    return body


def without_spaces(text: str) -> str:
    return "".join(text.split())
