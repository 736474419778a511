"""Recognises text that is compressed or in wide characters, and unpacks it as it arrives."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Callable, Iterable, Iterator

from polyopt.base.errors import InputError

CHUNK_BYTES = 1 << 20
HELD_BYTES = 16 << 20
_FIRST_FEED = 4 << 10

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
_MARK = codecs.BOM_UTF8
_MARKED_LINE = re.compile(rb"([\r\n])(?:%s)+" % _MARK)
_PADDING_END = re.compile(rb"[^\0]|\Z")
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
    return without_marks(unpacked(chunks))


def without_marks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Drops a byte-order mark before any line, as `cat` leaves one for each file."""
    last, held = b"\n", b""
    for chunk in chunks:
        if held or _MARK[0] in chunk:
            text = _MARKED_LINE.sub(rb"\1", last + held + chunk)[1:]
            chunk = text.removesuffix(_MARK[:2]).removesuffix(_MARK[:1])
            held = text[len(chunk) :]
        if chunk:
            last = chunk[-1:]
            yield chunk
    if held:
        yield held


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The start, and all the chunks. It waits for a pipe only while a signature is unfinished."""
    head = b""
    for chunk in chunks:
        head += chunk
        if not _is_unfinished(head):
            break
    return head, itertools.chain([head], chunks)


def _is_unfinished(head: bytes) -> bool:
    return len(head) < HEAD_BYTES and any(start.startswith(head) for start in _STARTS)


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """`gzip.open` would wait for a full buffer, and cannot tell which member was the last.

    A member's checksum comes last, so its text is held back, unless it is long or a pipe is slow.
    """
    from isal import isal_zlib as zlib  # twice as fast

    member = None
    header, size = b"", 0
    held: list[bytes] = []
    for chunk in chunks:
        at, is_full, may_wait = 0, False, len(chunk) < CHUNK_BYTES
        while at < len(chunk) or is_full:
            if member is None:
                at = next(_PADDING_END.finditer(chunk, at)).start()  # as on tapes and in archives
                if at == len(chunk):
                    break
                member, header, size = zlib.decompressobj(16 + zlib.MAX_WBITS), b"", 0
            # What follows the member is copied, so it must be in proportion to the member.
            data = chunk[at : at + _FIRST_FEED + size]
            header += data[: 14 - len(header)]
            if packing(header) != _GZIP and header != b"\x1f":
                raise InputError("damaged gzip data (something else follows it)")
            try:
                held.append(member.decompress(data, CHUNK_BYTES))
            except zlib.error as error:  # type: ignore[misc]  # its stub has it as an instance
                doubt = "; the results before this may be wrong" * (size > sum(map(len, held)))
                raise InputError(f"damaged gzip data ({error}){doubt}") from None
            size += len(held[-1])
            at += len(data) - len(member.unused_data if member.eof else member.unconsumed_tail)
            is_full = len(held[-1]) == CHUNK_BYTES and not member.eof
            if member.eof:
                member = None
            if not member or size > HELD_BYTES or (may_wait and at == len(chunk) and not is_full):
                yield from held
                held.clear()
    yield from held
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
