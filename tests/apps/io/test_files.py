"""Opening input that may be compressed or in wide characters."""

import bz2
import gzip
import lzma
import os
import random
import struct
import threading
import zlib

import pytest
from isal import isal_zlib

from polyopt.apps.io import packing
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
        (gzip.compress(PLAIN) + b"more", PLAIN, "something else follows"),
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


@pytest.mark.parametrize("held", [3 * CHUNK_BYTES, CHUNK_BYTES])
def test_text_that_fails_its_checksum_is_withheld_or_disowned(held, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "HELD_BYTES", held)
    data = bytearray(gzip.compress(random.Random(0).randbytes(3 * CHUNK_BYTES), 0))
    data[1000] ^= 1
    (path := tmp_path / "in").write_bytes(gzip.compress(PLAIN) + data)
    chunks = []
    with pytest.raises(InputError, match="damaged gzip") as caught:
        chunks.extend(read_chunks(str(path)))
    is_withheld = b"".join(chunks) == PLAIN
    assert is_withheld == (held > CHUNK_BYTES) == ("may be wrong" not in str(caught.value))


def test_tiny_members_cost_the_same_however_many_follow(monkeypatch):
    fed, make = [], isal_zlib.decompressobj

    class Member:
        def __init__(self, bits):
            self.member = make(bits)

        def __getattr__(self, name):
            return getattr(self.member, name)

        def decompress(self, data, most):
            fed.append(len(data))
            return self.member.decompress(data, most)

    monkeypatch.setattr(isal_zlib, "decompressobj", Member)
    assert b"".join(unmarked(iter([gzip.compress(b"a\n") * 5000]))) == b"a\n" * 5000
    assert len(fed) == 5000
    assert max(fed) < 5000


def test_members_of_any_size_in_chunks_of_any_size(monkeypatch):
    rng = random.Random(0)
    for _ in range(300):
        monkeypatch.setattr(packing, "CHUNK_BYTES", rng.choice([7, 1000, 1 << 20]))
        monkeypatch.setattr(packing, "_FIRST_FEED", rng.choice([1, 30, 4096]))
        texts = [bytes(rng.choices(b"aaab", k=rng.choice([0, 7, 1000, 3000]))) for _ in range(4)]
        data = b"".join(gzip.compress(text) + bytes(rng.choice([0, 0, 9])) for text in texts)
        step = rng.choice([1, 13, 500, len(data)])
        chunks = (data[at : at + step] for at in range(0, len(data), step))
        assert b"".join(unmarked(chunks)) == b"".join(texts)


@pytest.mark.parametrize("step", [1, 2, 3, 4, 5, 100])
def test_marks_go_only_where_lines_start(step):
    data = "\ufeffa\ufeff\n\ufeff\ufeffb\r\ufeffc\n\ufefb\n".encode() + b"\xef\xbb"
    chunks = (data[at : at + step] for at in range(0, len(data), step))
    assert b"".join(unmarked(chunks)) == "a\ufeff\nb\rc\n\ufefb\n".encode() + b"\xef\xbb"


def test_an_unfinished_member_does_not_wait_for_its_pipe():
    def pipe():
        packer = zlib.compressobj(wbits=31)
        yield packer.compress(PLAIN) + packer.flush(zlib.Z_SYNC_FLUSH)
        pytest.fail("it waited")

    assert next(unmarked(pipe())) == PLAIN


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
