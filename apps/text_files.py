"""Opens the text that the applications read: a file or standard input, plain or gzipped."""

from __future__ import annotations

import contextlib
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from typing import IO, Any

from polyopt.base.errors import InputError

NOT_TEXT = re.compile("[\0\udc80-\udcff]")
NOT_UTF8 = "this is not UTF-8 text; save the file as UTF-8"

_GZIP_FIRST_BYTE = b"\x1f"  # a pipe may not have delivered the second yet


def name_of(path: str) -> str:
    return "<stdin>" if path == "-" else path


@contextlib.contextmanager
def open_text(path: str) -> Iterator[IO[str]]:
    """Bytes that are not UTF-8 become lone surrogates, so that they do no harm in a comment."""
    if path == "-" and sys.stdin is None:
        raise InputError("standard input is closed")
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as raw:
            data: Any = gzip.GzipFile(fileobj=raw) if raw.peek(1)[:1] == _GZIP_FIRST_BYTE else raw
            with io.TextIOWrapper(data, encoding="utf-8", errors="surrogateescape") as text:
                yield text
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name_of(path)}: damaged gzip data ({error})") from None
    except OSError as error:
        raise InputError(f"{name_of(path)}: {error.strerror}") from None
