"""Reads the files that give `grep` a pattern or a glob on each line."""

from __future__ import annotations

import codecs
from collections.abc import Iterator, Sequence

from polyopt.base.errors import InputError


def contents(name: str) -> bytes:
    try:
        with open(0 if name == "-" else name, "rb", closefd=name != "-") as file:
            return file.read()
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None


def is_utf16(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def lines(data: bytes, as_saved: bool = False) -> list[bytes]:
    """Without what an editor on Windows adds. Other bytes stay, whether they are UTF-8 or not."""
    if not as_saved:
        if is_utf16(data):
            data = data.decode("utf-16", errors="replace").encode()
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return data.removesuffix(b"\n").split(b"\n") if data else []


def slips(name: str, patterns: Sequence[bytes], whole_lines: bool) -> Iterator[str]:
    """The first of each kind of thing that an editor hides, but that changes what matches."""
    if b"" in patterns and any(patterns) and not whole_lines:
        yield f"{name}:{patterns.index(b'') + 1}: a blank line is a pattern that matches everywhere"
    if spaced := next((at for at, x in enumerate(patterns, 1) if x.endswith((b" ", b"\t"))), 0):
        yield f"{name}:{spaced}: the space at the end of this line must match too"
    if len(patterns) == 1 and b"\r" in patterns[0]:
        yield f"{name}: a CR alone does not end a line, so this is one pattern"
