"""Reads a file of words, one on each line, plain or gzipped."""

from __future__ import annotations

import codecs
from typing import Any, cast

from polyopt.apps.io.files import NOT_UTF8, name_of, open_text
from polyopt.apps.words.automaton import MOST_BYTES
from polyopt.base.errors import InputError

_MOST_FILE_BYTES = 3 * MOST_BYTES  # words of one byte, with CRLF


def read_words(path: str) -> list[bytes]:
    """Every byte of a line counts, spaces included, but for its end and a byte-order mark."""
    name = name_of(path)
    with open_text(path) as text:
        data: bytes = cast("Any", text).buffer.read(_MOST_FILE_BYTES + 1)
    if len(data) > _MOST_FILE_BYTES:
        raise InputError(f"{name}: the words are longer than {MOST_BYTES:,} bytes in all")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        raise InputError(f"{name}: {NOT_UTF8}")
    data = data.replace(b"\n" + codecs.BOM_UTF8, b"\n")  # where lists were joined
    return list(filter(None, data.removeprefix(codecs.BOM_UTF8).splitlines()))
