"""Reads many records at a time, joined into one text.

Regular FASTA and FASTQ are taken apart in bulk. From the first block that has anything else, the
general reader takes over, with its tolerance and its messages.
"""

from __future__ import annotations

import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, cast

from polyopt.apps.editd.letters import LETTERS, SEPARATOR
from polyopt.apps.io.files import is_pipe, name_of, open_text
from polyopt.apps.sequences import UNNAMED, Record, parse_records
from polyopt.base.errors import InputError

BLOCK_BYTES = 1 << 20

_HEADER = re.compile(rb"\n>([^\n]*)")
_QUALITIES = bytes(range(ord("!"), ord("~") + 1))
_CODEC = ("utf-8", "surrogateescape")

_Parts = tuple[bytes | bytearray, list[bytes]]


class Text(NamedTuple):
    letters: bytes | bytearray  # with `SEPARATOR` between the records
    headers: Sequence[bytes]
    place: str
    first: int = 0  # the number that hits give its first record

    def name(self, record: int) -> str:
        words = self.headers[record].decode(*_CODEC).split(maxsplit=1)
        return words[0] if words else UNNAMED


def read_texts(path: str) -> Iterator[Text | InputError]:
    """The records of `read_records`, in runs of about a block. A long record is never cut."""
    file = name_of(path)
    with open_text(path) as text:
        reader = _BulkReader(cast("Any", text).buffer, is_pipe(path))
        while not reader.at_end:
            failure = None
            try:
                reader.fill()
            except Exception as error:  # what came before it is searched first
                failure = error
            line = reader.line
            if (parts := reader.take()) is None:
                unread = io.TextIOWrapper(io.BytesIO(reader.unread(not failure)), *_CODEC)
                lines = itertools.chain(unread, _failing(failure) if failure else text)
                yield from _joined(parse_records(file, lines, first_line=line))
                return
            if parts[1]:
                yield Text(*parts, f"{file}:{line}")
            if failure:
                raise failure


class _BulkReader:
    def __init__(self, binary: Any, is_pipe: bool) -> None:
        self.at_end = False
        self.line = 1  # at which the pending bytes start
        self._binary = binary
        self._is_pipe = is_pipe
        self._pending = bytearray()  # from the start of a record
        # The first letters of a long FASTA record, and their line breaks, taken from the above.
        self._body, self._body_lines = bytearray(), 0

    def fill(self) -> None:
        pending = self._pending
        least = 1 if self._is_pipe else BLOCK_BYTES
        goal = len(pending) + (len(pending) if len(pending) > BLOCK_BYTES else least)
        while len(pending) < goal and not self.at_end:
            pending += (more := self._binary.read1(BLOCK_BYTES))
            self.at_end = not more

    def take(self) -> _Parts | None:
        """The letters and headers of the whole records so far, unless something is irregular."""
        if self._pending.startswith(b">"):
            return self._fasta()
        return self._fastq() if self._pending.startswith(b"@") else None

    def unread(self, finish_line: bool) -> bytearray:
        """What has not been taken, with every later line at its own number."""
        start = self._pending.find(b"\n") + 1
        self._pending[start:start] = self._body + b"\n" * self._body_lines
        self._pending += self._binary.readline() if finish_line else b""
        return self._pending

    def _fasta(self) -> _Parts | None:
        pending = self._pending
        cut = len(pending) if self.at_end else pending.rfind(b"\n>") + 1
        if not cut:
            return (b"", []) if len(pending) < BLOCK_BYTES or self._set_aside() else None
        block = b"\n" + pending[:cut]
        parts = _HEADER.split(block)
        letters, headers = _without_breaks(SEPARATOR.join(parts[2::2])), parts[1::2]
        if _has_lone_return(block) or _foreign(letters) != len(headers) - 1:
            return None
        self.line += self._body_lines + block.count(b"\n") - 1
        del pending[:cut]
        self._body += letters
        whole, self._body, self._body_lines = self._body, bytearray(), 0
        return whole, headers

    def _set_aside(self) -> bool:
        """Moves letters to the body while they are in the cache. A letter stays, as a landmark."""
        start, end = self._pending.find(b"\n") + 1, len(self._pending.rstrip(b"\r\n")) - 1
        if not 0 < start < end:
            return True
        stretch = bytes(self._pending[start : end + 1])
        letters = _without_breaks(stretch)
        if _has_lone_return(stretch) or _foreign(letters):
            return False
        self._body += memoryview(letters)[:-1]
        self._body_lines += stretch.count(b"\n")
        del self._pending[start:end]
        return True

    def _fastq(self) -> _Parts | None:
        """Records of four lines. One waits until the line after it is seen to be a header."""
        block = bytes(self._pending)
        block = block.replace(b"\r\n", b"\n") if b"\r" in block else block
        lines = (block.removesuffix(b"\n") if self.at_end else block).split(b"\n")
        count = len(lines) if self.at_end else max(0, len(lines) - 2) // 4 * 4
        if count % 4 or b"\r" in block[:-1]:
            return None
        if not count:
            return b"", []
        bases, signs, qualities = (lines[at:count:4] for at in (1, 2, 3))
        letters, titles = SEPARATOR.join(bases), b"\n" + b"\n".join(lines[: count + 1 : 4])
        if (
            titles.count(b"\n@") != titles.count(b"\n")
            or (b"\n" + b"\n".join(signs)).count(b"\n+") != len(signs)
            or list(map(len, bases)) != list(map(len, qualities))
            or b"".join(qualities).translate(None, _QUALITIES)
            or _foreign(letters) != len(bases) - 1
        ):
            return None
        self.line += count
        self._pending = bytearray(b"\n".join(lines[count:]))
        return letters, titles.split(b"\n@")[1 : 1 + len(bases)]


def _without_breaks(lines: bytes) -> bytes:
    return lines.replace(b"\n", b"").replace(b"\r", b"")


def _has_lone_return(block: bytes) -> bool:
    return b"\r" in block and block.count(b"\r") != block.count(b"\r\n")


def _foreign(letters: bytes) -> int:
    return len(letters.translate(None, LETTERS))


def _failing(error: Exception) -> Iterator[str]:
    yield from ()
    raise error


def _joined(records: Iterable[Record | InputError]) -> Iterator[Text | InputError]:
    run: list[Record] = []
    size = 0

    def flush() -> Iterator[Text]:
        nonlocal run, size
        if run:
            letters = SEPARATOR.join([record.sequence.encode() for record in run])
            yield Text(letters, [each.header.encode(*_CODEC) for each in run], run[0].place)
        run, size = [], 0

    try:
        for record in records:
            if isinstance(record, InputError):
                yield from flush()
                yield record
            else:
                run.append(record)
                size += len(record.sequence) + len(record.header) + 1
                if size >= BLOCK_BYTES:
                    yield from flush()
    except Exception:
        yield from flush()
        raise
    yield from flush()
