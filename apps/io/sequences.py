"""Reads sequences: FASTA, FASTQ, or one on each line.

A block of regular records is taken apart at once. Any other is read line by line, with all the
tolerance and all the messages, and then the next block has its chance.
"""

from __future__ import annotations

import contextlib
import itertools
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from polyopt.api.variants import PolyoptWarning
from polyopt.apps.io import sequence_blocks
from polyopt.apps.io.alphabets import BASES, SEPARATOR, Alphabet, joined, without_spaces
from polyopt.apps.io.files import name_of, read_chunks
from polyopt.apps.io.gathering import gathered
from polyopt.apps.io.lines import Line, Lines
from polyopt.apps.io.sequence_blocks import Block
from polyopt.base.errors import InputError

UNNAMED = "unnamed"
BLOCK_BYTES = 120 << 10  # it stays in the cache, and the allocator keeps its memory for the next

_STRUCTURE = re.compile(r"([.()\[\]{}<>]*)\s*(\(\s*-?\d[\d.]*\))?")  # as fold and RNAfold print it
_MARKED_LINE = re.compile(rb"\n[ \t]*[>@+]")
_USUAL_WIDTHS = (60, 70, 80)


class Gap(InputError):
    """Damage that may hide any number of records, so that later ones have lost their places."""


# A header with any space that is around it, a sequence in its own spelling, a file, and the line
# where the record starts. To make a named tuple of a short read takes as long as to parse it.
Row = tuple[str, str, str, int]


class Run(NamedTuple):
    """Good records that follow one another, from this line on."""

    file: str
    line: int
    block: Block
    has_headers: bool

    def rows(self) -> list[Row]:
        headers, letters, heights, _, sequences = self.block
        fields = zip(
            headers,
            sequences or letters.decode().split(SEPARATOR.decode()),
            itertools.repeat(self.file),
            itertools.accumulate(heights, initial=self.line),
        )
        return list(fields)


def name_in(header: str) -> str:
    """Its first word."""
    return (header.split(maxsplit=1) or [UNNAMED])[0]


def place_of(row: Row) -> str:
    _, _, file, line = row
    return f"{file}:{line}"


def read_runs(path: str, alphabet: Alphabet = BASES) -> Iterator[Run | InputError]:
    """The records of a file, or of standard input for `-`, with an error for each bad one.

    A line without a header is named by its number, or `UNNAMED` if it is the file's only one.
    It raises if the file has no records, or cannot be read any further.
    """
    with contextlib.closing(read_chunks(path)) as chunks:
        yield from _Reader(name_of(path), Lines(chunks, BLOCK_BYTES), alphabet).runs()


def read_rows(path: str, alphabet: Alphabet = BASES) -> Iterator[list[Row] | InputError]:
    """`read_runs`, with each run as a list."""
    for run in read_runs(path, alphabet):
        yield run if isinstance(run, InputError) else run.rows()


class _Whole(NamedTuple):
    """A record that was read line by line."""

    header: str
    letters: bytes | bytearray
    line: int


class _Fastq(NamedTuple):
    """The lines of a FASTQ record that has all its parts."""

    body: list[Line]
    sign: Line
    last: Line
    is_certain: bool  # that these are not the wrapped qualities of another


class _Reader:
    def __init__(self, file: str, lines: Lines, alphabet: Alphabet) -> None:
        self._file, self._lines, self._alphabet = file, lines, alphabet
        self._is_list = self._is_lone = self._is_fastq = self._is_wrapped_fastq = False
        self._widths: set[int] = set()  # of a list's sequences, but for the last
        self._last_width = self._listed = 0

    def runs(self) -> Iterator[Run | InputError]:
        lines = self._lines
        self._recognise()
        while lines.fill():
            start, data = lines.number, lines.head(self._whole_records())
            if data and (block := self._regular(data)):
                lines.take(len(data), block.breaks)
                yield Run(self._file, start, block, not self._is_list)
            else:
                yield from self._joined(self._one_by_one(start + data.count(b"\n")))
        if self._looks_wrapped():
            notice = "each line is read as a sequence of its own; if they are one, add a '>' line"
            warnings.warn(f"{self._file}: {notice}", PolyoptWarning, stacklevel=1)

    def _recognise(self) -> None:
        """Neither a file that has lost its first header nor any other text may pass for a list."""
        filled = (line for line in self._lines.ahead() if not _is_blank(line))
        if (first := next(filled, None)) is None:
            raise InputError(f"{self._file}: there is no sequence in it")
        if first.text[0] in ">@":
            return
        filled = (line for line in filled if not _is_structure(line, len(first.text)))
        second = next(filled, None)
        self._is_lone = second is None
        self._is_list = not _MARKED_LINE.search(self._lines.arrived())
        if self._is_list and second:
            start = map(self._alone, itertools.chain([first, second], filled))
            faults = itertools.takewhile(lambda each: isinstance(each, InputError), start)
            if len(found := list(itertools.islice(faults, 3))) == 3:
                raise InputError(f"{found[0]!s}; the next lines are no sequences either")

    def _whole_records(self) -> int:
        """The size of those in the next block, if they are regular."""
        data = self._lines.data
        if self._is_list:
            return 0 if self._is_lone else data.rfind(b"\n") + 1
        end = data.rfind(b"\n" + data[:1])
        if end > 0 and data[:1] == b"@" and data.startswith(b"+", data.rfind(b"\n", 0, end) + 1):
            end = data.rfind(b"\n@", 0, end)  # those were qualities
        return end + 1

    def _regular(self, data: bytes) -> Block | None:
        if 0 in data:
            return None
        if self._is_list:
            if block := sequence_blocks.listed(data, self._alphabet, self._lines.number):
                self._measure(list(map(len, block.letters.split(SEPARATOR))))
            return block
        if data.startswith(b"@") and not self._is_wrapped_fastq:
            self._is_fastq = True
            return sequence_blocks.fastq(data, self._alphabet)
        if data.startswith(b">") and not self._is_fastq:
            return sequence_blocks.fasta(data, self._alphabet)
        return None

    def _one_by_one(self, end: int) -> Iterator[_Whole | InputError]:
        """The records that start before that line, and at least one line."""
        while line := self._lines.peek():
            is_blank = not line.text if self._is_fastq else _is_blank(line)  # qualities may be ;
            if is_blank or (self._is_list and _is_structure(line, self._last_width)):
                self._lines.take_through(line)
            elif self._is_list:
                yield self._listed_record(line)
            elif line.text[0] == "@":
                yield self._fastq_record(line)
            elif line.text[0] == ">":
                yield self._fasta_record(line)
            elif self._is_fastq:
                yield self._skip(line.number, "expected the '@' line of a FASTQ record")
            else:
                yield self._skip(line.number, "expected a header; start a comment with ;")
            if self._lines.number >= end:
                break

    def _joined(self, outcomes: Iterable[_Whole | InputError]) -> Iterator[Run | InputError]:
        for good in gathered(outcomes):
            if isinstance(good, InputError):
                yield good
                continue
            headers, parts, starts = zip(*good, strict=True)
            heights = [after - start for start, after in itertools.pairwise(starts)]
            block = Block(headers, joined(parts), heights, sum(heights))
            yield Run(self._file, starts[0], block, not self._is_list)

    def _listed_record(self, line: Line) -> _Whole | InputError:
        if line.text[0] in ">@":
            why = "a header follows sequences that have none; give each a header, or none"
            raise InputError(f"{self._file}:{line.number}: {why}")
        self._lines.take_through(line)
        self._measure([len(without_spaces(line.text))])
        name = UNNAMED if self._is_lone else str(line.number)
        letters = self._alone(line)
        return letters if isinstance(letters, InputError) else _Whole(name, letters, line.number)

    def _alone(self, line: Line) -> bytes | InputError:
        if "\t" in line.text:  # a name in a column before the sequence may well be all letters
            why = "this line has columns; give the sequence alone, or use FASTA"
            return InputError(f"{self._file}:{line.number}: {why}")
        return self._letters(line)

    def _measure(self, widths: list[int]) -> None:
        self._widths.update([self._last_width] * bool(self._listed), widths[:-1])
        self._last_width, self._listed = widths[-1], self._listed + len(widths)

    def _looks_wrapped(self) -> bool:
        if len(self._widths) != 1:
            return False
        (width,) = self._widths
        if width in _USUAL_WIDTHS:
            return self._last_width <= width
        return self._last_width < width and (self._listed > 2 or width >= 50)

    def _fasta_record(self, header: Line) -> _Whole | InputError:
        lines = self._lines
        lines.take_through(header)
        letters, is_inside_line = self._plain_letters()
        fault: InputError | None = self._zeroed(header)
        is_closed = meets_fastq = False
        while line := lines.peek():
            meets_fastq = self._at_fastq_record(line)
            if not is_inside_line and (meets_fastq or line.text[:1] == ">"):
                break
            if line.text[:1] in ("@", "+") and not is_inside_line:
                self._is_fastq = True
                return self._skip(header.number, "this record is neither FASTA nor FASTQ")
            lines.take_through(line)
            if not line.text or (_is_blank(line) and not is_inside_line):
                pass
            elif fault:  # a header that lost its > looks just like this
                fault = Gap(str(fault))
            elif is_closed:
                fault = Gap(f"{self._file}:{line.number}: expected a header after the structure")
            elif not is_inside_line and _is_structure(line, len(letters)):
                is_closed = True
            elif isinstance(more := self._letters(line), bytes):
                letters += more
            elif ">" in line.text:
                why = "a header starts inside this line; were files joined without a last newline?"
                fault = Gap(f"{self._file}:{line.number}: {why}")
            else:
                fault = more if line.number == header.number + 1 else Gap(str(more))
            is_inside_line = False
        if not (letters or fault) and (meets_fastq or self._is_fastq):  # qualities may start with >
            return Gap(f"{self._file}:{header.number}: expected the '@' line of a FASTQ record")
        if fault:
            return fault
        self._is_fastq = False
        return _Whole(header.text[1:], letters, header.number)

    def _plain_letters(self) -> tuple[bytearray, bool]:
        """Takes blocks of nothing but letters, and says whether it stopped inside a line."""
        lines, letters, is_inside_line = self._lines, bytearray(), False
        while lines.fill():
            header = lines.data.find(b">")
            data = lines.head(len(lines.data) if header < 0 else header)
            more = data.replace(b"\n", b"")
            if not (data and self._alphabet.admits(more)):
                break
            letters += more
            lines.take(len(data), len(data) - len(more))
            is_inside_line = not data.endswith(b"\n")
        return letters, is_inside_line

    def _fastq_record(self, header: Line) -> _Whole | InputError:
        self._is_fastq = True
        if isinstance(found := self._fastq_ahead(), str):
            return self._skip(header.number, f"this FASTQ record has {found}")
        self._lines.take_through(found.last)
        if gap := self._zeroed(header) or self._zeroed(found.sign):
            return gap
        self._is_wrapped_fastq |= len(found.body) > 1
        letters = bytearray()
        for line in found.body:
            if isinstance(more := self._letters(line), InputError):
                return more
            letters += more
        return _Whole(header.text[1:], letters, header.number)

    def _fastq_ahead(self) -> _Fastq | str:
        """The record that starts at the next line, or what is wrong with it."""
        ahead, body = self._lines.ahead(), []
        header = last = next(ahead)
        for last in ahead:
            if last.text.startswith(("+", "@", ">")):
                break
            if last.text:
                body.append(last)
        if not (sign := last).text.startswith("+"):
            return "no '+' line"
        if last.number == header.number + 1:
            return "no line of bases"
        # A line of qualities may start with @ too, so it is their number that ends them.
        bases, qualities = sum(len(without_spaces(line.text)) for line in body), 0
        filled = (line for line in ahead if line.text)
        for last in itertools.islice(filled if body else ahead, max(len(body), 1)):
            if (qualities := qualities + len(last.text)) >= bases:
                break
        is_whole = qualities == bases
        if is_whole and (len(body) > 1 or self._is_wrapped_fastq):
            # Lines that are lost or repeated may cancel out, but then no record comes next.
            marks = "".join(line.text[0] for line in itertools.islice(filled, 2))
            is_whole = bool(re.fullmatch("|@[^@]", marks))
        if not is_whole:
            return f"{bases} bases, but not as many quality values"
        return _Fastq(body, sign, last, sign.text[1:] in ("", header.text[1:]))

    def _at_fastq_record(self, line: Line) -> bool:
        found = line.text.startswith("@") and self._fastq_ahead()
        return isinstance(found, _Fastq) and found.is_certain

    def _skip(self, start: int, why: str) -> Gap:
        """Passes over the next line, and on to one that is certain to start a record."""
        lines, last = self._lines, 0
        bases = qualities = 0  # lines of the first that were seen, and of the second that are due
        while line := lines.peek():
            mark = line.text[:1]
            is_fasta = mark == ">" and not self._is_fastq
            if last and (is_fasta or (not qualities and self._at_fastq_record(line))):
                break
            lines.take_through(line)
            if not mark:
                continue
            last = line.number
            self._is_fastq |= mark in "@+"
            if qualities:
                qualities -= 1
            elif mark == "+":
                bases, qualities = 0, max(bases * self._is_wrapped_fastq, 1)
            else:
                bases = 0 if mark == "@" else bases + 1
        skipped = f" (lines {start} to {last} are skipped)" if last > start else ""
        return Gap(f"{self._file}:{start}: {why}{skipped}")

    def _letters(self, line: Line) -> bytes | InputError:
        text = without_spaces(line.text)
        if text.isascii() and self._alphabet.admits(letters := text.encode()):
            return letters
        why = self._alphabet.complaint(text)
        return self._zeroed(line) or InputError(f"{self._file}:{line.number}: {why}")

    def _zeroed(self, line: Line) -> Gap | None:
        """A crash or an unfinished download leaves zeros in the place of many records."""
        why = "this is not UTF-8 text, or is damaged: it has a NUL byte"
        return Gap(f"{self._file}:{line.number}: {why}") if "\0" in line.text else None


def _is_blank(line: Line) -> bool:
    return line.text[:1] in ("", ";")


def _is_structure(line: Line, bases: int) -> bool:
    found = _STRUCTURE.fullmatch(line.text)
    return found is not None and len(found[1]) == bases
