"""Opens the text that the applications read: a file, or standard input for `-`.

It may be gzipped, and UTF-8 or marked as UTF-16 or UTF-32. What is read is always UTF-8, with no
byte-order mark before a line, and is delivered as soon as a pipe has it. Whatever goes wrong is an
`InputError` that names the file, raised after the text that came before.
"""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Generator
from typing import Any

from polyopt.apps.io import descriptors, sources
from polyopt.apps.io.packing import Unpack, unmarked
from polyopt.base.errors import InputError

NOT_TEXT = re.compile("[\0\udc80-\udcff]")
NOT_UTF8 = "this is not UTF-8 text; save the file as UTF-8"


def name_of(path: str) -> str:
    return "<stdin>" if path == "-" else path


def is_pipe(path: str) -> bool:
    """Whether a read may have to wait for a writer."""
    return not os.path.isfile("/dev/stdin" if path == "-" else path)


def read_chunks(path: str, unpack: Unpack = unmarked) -> Generator[bytes, None, None]:
    """The text in chunks of any size but 0."""
    if path == "-" and sys.stdin is None:
        raise InputError("standard input is closed")
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", 0, closefd=path != "-") as raw:
            read = descriptors.reader(raw.fileno(), os.fstat(raw.fileno()))
            yield from unpack(sources.chunks_of(read))
    except InputError as error:
        raise InputError(f"{name_of(path)}: {error}") from None
    except OSError as error:
        raise InputError(f"{name_of(path)}: {error.strerror or error}") from None


def open_bytes(path: str) -> io.BufferedReader:
    """`read1` gives what is ready. The file is opened by the first read."""
    return io.BufferedReader(_Stream(read_chunks(path)))


def open_text(path: str) -> io.TextIOWrapper:
    """Bytes that are not UTF-8 become lone surrogates, so that they do no harm in a comment."""
    return io.TextIOWrapper(open_bytes(path), encoding="utf-8", errors="surrogateescape")


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Generator[bytes, None, None]) -> None:
        self._chunks = chunks
        self._read = sources.reader_of(chunks)

    def readable(self) -> bool:
        return True

    def readinto(self, room: Any) -> int:
        return self._read(room)

    def close(self) -> None:
        self._chunks.close()
        super().close()
