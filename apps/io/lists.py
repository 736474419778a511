"""Reads the files that have a pattern, a word or a glob on each line."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polyopt.apps.io.files import name_of, read_chunks
from polyopt.apps.io.packing import Unpack, unpacked, without_marks
from polyopt.base.errors import InputError

MOST_BYTES = 192 << 20  # the most words that can be matched, if each is one byte and CRLF


def read_list(path: str) -> list[bytes]:
    """Every line, blank or not, without its end or a byte-order mark. All other bytes stay."""
    return entries(contents(path))


def contents(path: str, unpack: Unpack = unpacked) -> bytes:
    data = bytearray()
    for chunk in read_chunks(path, unpack):
        data += chunk
        if len(data) > MOST_BYTES:
            raise InputError(f"{name_of(path)}: a list may have at most {MOST_BYTES:,} bytes")
    return bytes(data)


def entries(data: bytes, may_hold_cr: bool = False) -> list[bytes]:
    """If a line `may_hold_cr`, a CR alone ends lines only in a file of several that has no LF."""
    data = b"".join(without_marks([data]))
    if may_hold_cr and (b"\n" in data or b"\r" not in data.strip(b"\r")):
        return saved_lines(data.replace(b"\r\n", b"\n"))
    return data.splitlines()


def saved_lines(data: bytes) -> list[bytes]:
    return data.removesuffix(b"\n").split(b"\n") if data else []


def slips(
    path: str, lines: Sequence[bytes], blanks_match: bool = False, utf8: bool = True
) -> Iterator[str]:
    """The first of each kind of thing that an editor hides, but that changes what matches."""
    data, name = b"\n".join([*lines, b""]), name_of(path)
    if blanks_match and b"" in lines and any(lines):
        yield f"{name}:{lines.index(b'') + 1}: a blank line is a pattern that matches everywhere"
    stray = _first_stray_byte(data) if utf8 else -1
    places = {
        "the space at the end of this line must match too": (data.find(b" \n"), data.find(b"\t\n")),
        "the NUL byte in this line must match too; is the file UTF-16?": (data.find(0),),
        "this line is not UTF-8, so it matches only the same bytes": (stray,),
    }
    for note, found in places.items():
        if max(found) >= 0:
            number = data.count(b"\n", 0, min(at for at in found if at >= 0)) + 1
            yield f"{name}:{number}: {note}"


def _first_stray_byte(data: bytes) -> int:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return error.start
    return -1
