"""Reads a file of words, one on each line."""

from __future__ import annotations

import codecs

from polyopt.apps.words.automaton import MOST_BYTES
from polyopt.base.errors import InputError

_MOST_FILE_BYTES = 3 * MOST_BYTES  # words of one byte, with CRLF


def read_words(path: str) -> list[bytes]:
    """Every byte of a line counts, spaces included, but for its end and a byte-order mark."""
    name = "<stdin>" if path == "-" else path
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(_MOST_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    if len(data) > _MOST_FILE_BYTES:
        raise InputError(f"{name}: the words are longer than {MOST_BYTES:,} bytes in all")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        raise InputError(f"{name}: this is not UTF-8 text; save the file as UTF-8")
    return list(filter(None, data.removeprefix(codecs.BOM_UTF8).splitlines()))
