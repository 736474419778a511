"""Reads many records at a time, joined into one text.

Regular FASTA and FASTQ are taken apart in bulk. From the first block that has anything else, the
general reader takes over, with its tolerance and its messages.
"""

from __future__ import annotations

import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from polyopt.apps.editd.letters import LETTERS, SEPARATOR
from polyopt.apps.sequences import UNNAMED, Record, parse_records
from polyopt.apps.text_files import name_of, open_text
from polyopt.base.errors import InputError

BLOCK_BYTES = 1 << 20

_HEADER = re.compile(rb"\n>([^\n]*)")
_QUALITIES = bytes(range(ord("!"), ord("~") + 1))
_ENCODING = {"encoding": "utf-8", "errors": "surrogateescape"}


class Text(NamedTuple):
    letters: bytes  # with `SEPARATOR` between the records
    headers: Sequence[bytes]
    place: str
    first: int = 0  # the number that hits give its first record

    def name(self, record: int) -> str:
        words = self.headers[record].decode(**_ENCODING).split(maxsplit=1)
        return words[0] if words else UNNAMED


def read_texts(path: str) -> Iterator[Text | InputError]:
    """The records of `read_records`, in runs of about a block. A long record is never cut."""
    file, line = name_of(path), 1
    with open_text(path) as text:
        source: Any = text
        binary, is_pipe = source.buffer, not _is_seekable(source.buffer)
        pending, searched, at_end = bytearray(), 0, False
        while not at_end:
            failure = None
            try:
                at_end = _fill(pending, binary, 1 if is_pipe else BLOCK_BYTES)
            except Exception as error:  # what came before it is searched first
                failure = error
            if pending.startswith(b">"):
                cut = len(pending) if at_end else pending.rfind(b"\n>", searched) + 1
                parts = _fasta(pending, cut)
            elif pending.startswith(b"@"):
                cut, parts = _fastq(pending, at_end)
            else:
                cut, parts = 0, None
            if parts is None:
                rest = _failing(failure) if failure else text
                pending += b"" if failure else binary.readline()
                lines = itertools.chain(io.TextIOWrapper(io.BytesIO(pending), **_ENCODING), rest)
                yield from _joined(parse_records(file, lines, first_line=line))
                return
            if cut:
                yield Text(*parts, f"{file}:{line}")
                line += pending.count(b"\n", 0, cut)
                del pending[:cut]
            searched = max(0, len(pending) - 1)
            if failure:
                raise failure


def _is_seekable(binary: Any) -> bool:
    return bool(getattr(binary, "fileobj", binary).seekable())


def _fill(pending: bytearray, binary: Any, least: int) -> bool:
    """Reads so many bytes more, and says whether the input ended first."""
    goal = len(pending) + least
    while len(pending) < goal:
        if not (more := binary.read1(BLOCK_BYTES)):
            return True
        pending += more
    return False


def _failing(error: Exception) -> Iterator[str]:
    yield from ()
    raise error


_Parts = tuple[bytes, list[bytes]]


def _fasta(pending: bytearray, cut: int) -> _Parts | None:
    if not cut:
        return b"", []
    block = b"\n" + memoryview(pending)[:cut]
    if _has_lone_return(block):
        return None
    parts = _HEADER.split(block)
    del block
    letters = SEPARATOR.join(parts[2::2]).replace(b"\n", b"").replace(b"\r", b"")
    return _checked(letters, parts[1::2])


def _fastq(pending: bytearray, at_end: bool) -> tuple[int, _Parts | None]:
    """Records of four lines. Until the end one is held back, so that a header starts the rest."""
    block = bytes(pending)
    lines = (block.removesuffix(b"\n") if at_end else block).split(b"\n")
    count = len(lines) if at_end else max(0, len(lines) - 2) // 4 * 4
    if not count:
        return 0, (b"", [])
    if count % 4 or _has_lone_return(block.removesuffix(b"\r")):
        return 0, None
    headers, bases, signs, qualities = (lines[at:count:4] for at in range(4))
    letters = SEPARATOR.join(bases)
    titles = b"\n" + b"\n".join(lines[: count + 1 : 4])
    if (
        titles.count(b"\n@") != titles.count(b"\n")
        or (b"\n" + b"\n".join(signs)).count(b"\n+") != len(signs)
        or list(map(len, bases)) != list(map(len, qualities))
        or len(b"".join(qualities).translate(None, _QUALITIES)) != letters.count(b"\r")
    ):
        return 0, None
    cut = len(block) - len(b"\n".join(lines[count:]))
    names = titles.split(b"\n@")[1 : 1 + len(headers)]
    return cut, _checked(letters.replace(b"\r", b""), names)


def _has_lone_return(block: bytes) -> bool:
    return b"\r" in block and block.count(b"\r") != block.count(b"\r\n")


def _checked(letters: bytes, headers: list[bytes]) -> _Parts | None:
    is_clean = len(letters.translate(None, LETTERS)) == len(headers) - 1
    return (letters, headers) if is_clean else None


def _joined(records: Iterable[Record | InputError]) -> Iterator[Text | InputError]:
    run: list[Record] = []
    size = 0

    def flush() -> Iterator[Text]:
        nonlocal run, size
        if run:
            letters = SEPARATOR.join([record.sequence.encode() for record in run])
            yield Text(letters, [each.header.encode(**_ENCODING) for each in run], run[0].place)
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
