"""Opening input that may be compressed or in wide characters."""

import bz2
import gzip
import lzma
import os
import struct
import threading
import zlib

import pytest

from polyopt.apps.io.files import open_bytes, open_text, read_chunks
from polyopt.apps.io.packing import CHUNK_BYTES, unmarked
from polyopt.base.errors import InputError

TEXT = "café 𝄞\nBZh tea\n"
PLAIN = TEXT.encode()


def bgzf(data):
    """One block, as section 4.1 of the SAM specification has it."""
    body = zlib.compress(data, wbits=-15) + struct.pack("<II", zlib.crc32(data), len(data))
    return b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\6\0BC\2\0" + struct.pack("<H", len(body) + 17) + body


SAVED = {
    "plain": PLAIN,
    "marked": TEXT.encode("utf-8-sig"),
    "gzip": gzip.compress(PLAIN),
    "padded": gzip.compress(PLAIN) + bytes(20),
    "members": gzip.compress(PLAIN[:4]) + gzip.compress(b"") + gzip.compress(PLAIN[4:]),
    "bgzf": bgzf(PLAIN[:4]) + bgzf(PLAIN[4:]) + bgzf(b""),
    "bgzf then gzip": bgzf(PLAIN[:4]) + bgzf(b"") + gzip.compress(PLAIN[4:]),
    "gzipped utf-16": gzip.compress(TEXT.encode("utf-16")),
    **{x: f"\ufeff{TEXT}".encode(x) for x in ("utf-16le", "utf-16be", "utf-32le", "utf-32be")},
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_text_however_it_arrives(form, tmp_path):
    data = SAVED[form]
    (path := tmp_path / "in").write_bytes(data)
    with open_text(str(path)) as file:
        assert file.read() == TEXT
    assert b"".join(unmarked(data[i : i + 1] for i in range(len(data)))) == PLAIN


@pytest.mark.parametrize("size", [0, CHUNK_BYTES - 1, CHUNK_BYTES, 3 * CHUNK_BYTES + 1])
def test_dense_gzip_comes_in_bounded_chunks(size):
    chunks = list(unmarked(iter([gzip.compress(b"a" * size) * 2])))
    assert b"".join(chunks) == b"a" * 2 * size
    assert all(0 < len(chunk) <= CHUNK_BYTES for chunk in chunks)


@pytest.mark.parametrize(
    ("data", "before", "cause"),
    [
        (bgzf(PLAIN), PLAIN, "last block is missing"),
        (bgzf(PLAIN) + bgzf(b"") + bgzf(PLAIN), PLAIN * 2, "last block is missing"),
        (gzip.compress(PLAIN)[:-3], PLAIN, "cut short"),
        (gzip.compress(PLAIN) + b"more", PLAIN, "damaged gzip"),
        (TEXT.encode("utf-16") + b"a", PLAIN, "damaged UTF-16"),
        (bz2.compress(PLAIN), b"", "bzip2"),
        (lzma.compress(PLAIN), b"", "xz"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_named_after_what_could(data, before, cause, tmp_path):
    (path := tmp_path / "in").write_bytes(data)
    chunks = []
    with pytest.raises(InputError, match=f"in: .*{cause}"):
        chunks.extend(read_chunks(str(path)))
    assert b"".join(chunks) == before


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_line_is_delivered_while_its_pipe_is_open(pack):
    out, into = os.pipe()
    os.write(into, pack(b"a\n"))
    rescue = threading.Timer(20, os.close, [into])
    rescue.start()
    with open_bytes(f"/dev/fd/{out}") as file:
        assert file.readline() == b"a\n"
    assert rescue.is_alive()
    rescue.cancel()
    os.close(into), os.close(out)
