"""Recognises text that is compressed or in wide characters, and unpacks it as it arrives."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Callable, Iterator

from polyopt.base.errors import InputError

CHUNK_BYTES = 1 << 20

MARK = codecs.BOM_UTF8

Unpack = Callable[[Iterator[bytes]], Iterator[bytes]]

_GZIP = "compressed with gzip"
_SIGNATURES = {  # each before any that it starts with
    b"\x1f\x8b": _GZIP,
    **{b"BZh%d1AY&SY" % level: "compressed with bzip2" for level in range(1, 10)},
    b"\xfd7zXZ\0": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\x04\x22\x4d\x18": "compressed with lz4",
    b"PK\3\4": "a zip archive",
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}
_STARTS = tuple(_SIGNATURES)
_UNMARKED = rb"\0?([\t-~]\0){4}"
HEAD_BYTES = max(map(len, _STARTS))


def packing(head: bytes) -> str | None:
    """What a file that starts so is, to complete "this is ...", unless it may be plain text."""
    if not head.startswith(_STARTS):
        return None
    return next(kind for start, kind in _SIGNATURES.items() if head.startswith(start))


def may_be_packed(head: bytes) -> bool:
    return bool(packing(head)) or _is_unfinished(head)


def why_unmatched(head: bytes) -> str | None:
    """For an input that starts so, if it was searched as it is and nothing was found."""
    kind = packing(head) or (0 in head and re.match(_UNMARKED, head) and "UTF-16")
    return f"this is {kind}, and was searched as the bytes that it has" if kind else None


def unpacked(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The text in UTF-8. No chunk is empty."""
    head, chunks = _peek(chunks)
    if packing(head) == _GZIP:
        head, chunks = _peek(_inflated(chunks))
    kind = packing(head)
    if kind in ("UTF-16", "UTF-32"):
        chunks = _decoded(chunks, kind)
    elif kind:
        raise InputError(f"this is {kind}; unpack it first")
    yield from filter(None, chunks)


def unmarked(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """`unpacked`, and without a byte-order mark."""
    chunks = unpacked(chunks)
    yield from filter(None, itertools.chain([next(chunks, b"").removeprefix(MARK)], chunks))


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The start, and all the chunks. It waits for a pipe only while a signature is unfinished."""
    head = b""
    for chunk in chunks:
        head += chunk
        if not _is_unfinished(head):
            break
    return head, itertools.chain([head], chunks)


def _is_unfinished(head: bytes) -> bool:
    return len(head) < HEAD_BYTES and any(start.startswith(head) for start in (*_STARTS, MARK))


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """`gzip.open` would wait for a full buffer, and cannot tell which member was the last."""
    from isal import isal_zlib as zlib  # twice as fast

    member = None
    header, size = b"", 0
    for data in chunks:
        is_full = False
        while data or is_full:
            if member is None:
                if not (data := data.lstrip(b"\0")):  # tapes and archives pad their files
                    break
                member, header, size = zlib.decompressobj(16 + zlib.MAX_WBITS), b"", 0
            header += data[: 14 - len(header)]
            try:
                text = member.decompress(data, CHUNK_BYTES)
            except zlib.error as error:  # type: ignore[misc]  # its stub has it as an instance
                raise InputError(f"damaged gzip data ({error})") from None
            size += len(text)
            yield text
            data, is_full = member.unconsumed_tail, len(text) == CHUNK_BYTES
            if member.eof:
                data, is_full, member = member.unused_data, False, None
    if member is not None:
        raise InputError("damaged gzip data (the file is cut short)")
    if size and header[3] & 4 and header[12:] == b"BC":  # BGZF ends with an empty member
        raise InputError("damaged gzip data (the file is cut short: BGZF's last block is missing)")


def _decoded(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode()
    except UnicodeError as error:
        raise InputError(f"damaged {encoding} ({getattr(error, 'reason', error)})") from None
