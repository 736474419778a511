"""Reads sequences from FASTA and FASTQ files, plain or gzipped."""

from __future__ import annotations

import re
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from polyopt.api.variants import PolyoptWarning
from polyopt.apps.io.files import NOT_TEXT, name_of, open_text
from polyopt.base.errors import InputError

NUCLEOTIDES = "ACGTURYSWKMBDHVN"  # IUPAC's codes
UNNAMED = "unnamed"

_Line = tuple[int, str]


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
        if NOT_TEXT.match(character):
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

    It raises if the file has no records, or cannot be read.
    """
    with open_text(path) as text:
        yield from parse_records(name_of(path), text, alphabet)


def parse_records(
    file: str, lines: Iterable[str], alphabet: Alphabet = BASES, first_line: int = 1
) -> Iterator[Record | InputError]:
    """`read_records` of a file's lines, from the start of a record on."""
    return _records(file, _Lines(lines, first_line), alphabet)


def read_sequences(path: str) -> Iterator[Record]:
    """The nucleotide records of a file that must have no bad ones."""
    for record in read_records(path):
        if isinstance(record, InputError):
            raise record
        yield record


class _Lines(Iterator[_Line]):
    """Numbered and stripped lines, of which those in `ahead` come first."""

    def __init__(self, text: Iterable[str], first: int) -> None:
        # Files that were joined with `cat` have a byte-order mark wherever one of them began.
        self._rest = enumerate((line.removeprefix("\ufeff").strip() for line in text), first)
        self.ahead: deque[_Line] = deque()

    def __next__(self) -> _Line:
        return self.ahead.popleft() if self.ahead else next(self._rest)

    def at_fastq_record(self) -> bool:
        """Whether a header comes next, then letters, then the `+` line for that header."""
        seen = [next(self, (0, ""))]
        header = seen[0][1]
        if header.startswith("@"):
            for entry in self:
                seen.append(entry)
                if entry[1] and not entry[1].isalpha():
                    break
        self.ahead.extendleft(entry for entry in reversed(seen) if entry[0])
        return len(seen) > 1 and seen[-1][1] in ("+", f"+{header[1:]}")

    def at_letters(self) -> bool:
        following = next(self, None)
        if following:
            self.ahead.appendleft(following)
        return following is not None and following[1][:1].isalpha()

    def skip_to_fastq_record(self) -> None:
        while not self.at_fastq_record() and next(self, None):
            pass


def _records(file: str, lines: _Lines, alphabet: Alphabet) -> Iterator[Record | InputError]:
    def record(header: str, start: int, body: list[_Line]) -> Record | InputError:
        sequence = "".join([line for _, line in body])
        if alphabet.foreign.search(sequence):
            for number, line in body:
                if complaint := alphabet.complaint(without_spaces(line)):
                    return InputError(f"{file}:{number}: {complaint}")
            sequence = without_spaces(sequence)
        return Record(header, sequence, file, start)

    header, start = UNNAMED, 0
    body: list[_Line] = []
    is_empty = True
    for number, line in lines:
        if not line or line[0] == ";":
            continue
        is_first, is_empty = is_empty, False
        # What is left of a damaged FASTQ record may be qualities that start with >.
        is_stray = line[0] == ">" and not (start or is_first or lines.at_letters())
        if is_stray or line[0] not in ">@":
            if start or is_first:
                body.append((number, line))
                start = start or number
            else:
                yield InputError(f"{file}:{number}: expected the '@' line of a FASTQ record")
                lines.skip_to_fastq_record()
            continue
        if start:
            finished = record(header, start, body)
            if body and body[0][0] == start and isinstance(finished, Record):
                notice = "the text before the first header is read as a sequence"
                message = f"{finished.place}: {notice}; start a comment with ;"
                warnings.warn(message, PolyoptWarning, stacklevel=1)
            yield finished
        header, start, body = line[1:].strip(), number, []
        if line[0] == "@":
            if fault := _read_fastq_body(lines, body):
                yield InputError(f"{file}:{start}: this FASTQ record has {fault}")
            else:
                yield record(header, start, body)
            start = 0
    if start:
        yield record(header, start, body)
    if is_empty:
        raise InputError(f"{file}: there is no sequence in it")


def _read_fastq_body(lines: _Lines, body: list[_Line]) -> str | None:
    """Read up to the next record, and say what was wrong with this one, if anything."""
    for number, line in lines:
        if line.startswith("+"):
            break
        if line.startswith(("@", ">")):
            if line[0] == "@" or lines.at_letters():
                lines.ahead.appendleft((number, line))
            return "no '+' line"
        body.append((number, without_spaces(line)))
    else:
        return "no '+' line"
    # A line of qualities may start with @ too, so it is their number that ends them.
    bases, qualities = sum(len(line) for _, line in body), 0
    while qualities < bases and not lines.at_fastq_record() and (following := next(lines, None)):
        qualities += len(following[1])
    if qualities == bases:
        return None
    lines.skip_to_fastq_record()
    return f"{bases} bases, but not as many quality values"


def without_spaces(text: str) -> str:
    return "".join(text.split())
