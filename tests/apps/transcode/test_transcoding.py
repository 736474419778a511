"""The transcoders against Python's codecs and binascii, however the work is cut up and shared."""

import binascii
import io
import itertools
import pickle
import random
import re

import pytest

import polyopt
from polyopt.apps.batch.schedule import MODES, Schedule
from polyopt.apps.transcode.codecs import Base64Decoder, Base64Encoder, Utf16
from polyopt.apps.transcode.transcoder import Sizes, Transcoder
from polyopt.base.errors import InputError, ScheduleError, TranscodingError
from polyopt.runtime import host

TARGETS = [(None, None), (None, 64), ("haswell", None), ("x86-64", None), ("x86-64", 1024)]
LENGTHS = [*range(9), *(n + d for n in (48, 64, 128, 512, 1024, 4096) for d in (-1, 0, 1, 2)), 9000]
PLANES = [(0, 0x7F), (0x80, 0x7FF), (0x800, 0xD7FF), (0xE000, 0xFFFF), (0x10000, 0x10FFFF)]
EDGES = bytes.fromhex("00 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ec ed ee ef f0 f1 f3 f4 f5 f8 ff")
GROUPS = re.compile(rb"(?:[A-Za-z0-9+/]{2}(?:[A-Za-z0-9+/][A-Za-z0-9+/=]|==))*")
UNFINISHED = re.compile(rb"[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]|[A-Za-z0-9+/]{0,2}")


def utf16(data, big_endian=False):
    """The output and the offset of the error, as all the oracles give."""
    encoding = "utf-16-be" if big_endian else "utf-16-le"
    try:
        return data.decode().encode(encoding), None
    except UnicodeDecodeError as error:
        return data[: error.start].decode().encode(encoding), error.start


def encoded(data, columns):
    letters = binascii.b2a_base64(data, newline=False)
    if columns:
        starts = range(0, len(letters), columns)
        letters = b"".join(letters[at : at + columns] + b"\n" for at in starts)
    return letters, None


def decoded(text):
    places = [m.start() for m in re.finditer(rb"\r\n|.", text, re.DOTALL) if m[0][-1] != 10]
    letters = bytes(text[at] for at in places)
    whole = GROUPS.match(letters).end()
    data = b"".join(binascii.a2b_base64(letters[at : at + 4]) for at in range(0, whole, 4))
    if whole == len(letters):
        return data, None
    rest = UNFINISHED.match(letters, whole)
    if len(known := rest[0].rstrip(b"=")) > 1:
        data += binascii.a2b_base64(known.ljust(4, b"="))
    return data, [*places, len(text)][rest.end()]


class Trickle(io.RawIOBase):
    def __init__(self, data, rng):
        self.data, self.rng = io.BytesIO(data), rng

    def readinto(self, room):
        return self.data.readinto(room[: self.rng.choice([1, 2, 3, 100, 5000])])


@pytest.fixture(params=TARGETS, ids=str)
def transcode(request):
    cpu, block_bits = request.param
    try:
        host.require_runnable(machine := host.machine(cpu))
    except ScheduleError as error:
        pytest.skip(error.message)
    rng = random.Random(0)

    def run(codec, data):
        schedule = Schedule(rng.choice(MODES), rng.randint(1, 3), rng.choice([None, 1, 200, 1024]))
        least = max(4, len(data) // 20)
        sizes = Sizes(rng.choice([least, 3 * least + 1, 1 << 20]), rng.randint(least, 2 * least))
        source = Trickle(data, rng) if rng.random() < 0.2 else data
        output = bytearray()
        try:
            transcoder = Transcoder(codec, schedule, sizes, machine, block_bits)
            for part in transcoder.run(transcoder.windows.of(source)):
                output += part
        except TranscodingError as error:
            return output, error.offset
        return output, None

    return run


def text_of(size, rng):
    planes, text = rng.sample(PLANES, rng.randint(1, 5)), bytearray()
    while len(text) < size:
        low, high = rng.choice(planes)
        text += chr(rng.choice([low, high, rng.randint(low, high)])).encode()
    return bytes(text)


def damaged(data, size, rng, bytes_):
    at = rng.choice([rng.randint(0, len(data)), max(size - rng.randint(0, 4), 0)])
    extra = bytes(rng.choices(bytes_, k=rng.randint(0, 2)))
    return data[:at] + extra + rng.choice([b"", data[at:], data[at + 1 :]])


@pytest.mark.sample(2)
@pytest.mark.parametrize("big_endian", [False, True])
def test_utf16(transcode, big_endian):
    rng = random.Random(big_endian)
    for size in LENGTHS:
        valid = text_of(size, rng) + text_of(rng.choice([0, 70]), rng)
        for data in (valid, *(damaged(valid, size, rng, EDGES) for _ in range(3))):
            assert transcode(Utf16(big_endian), data) == utf16(data, big_endian)


@pytest.mark.sample(2)
def test_every_code_point(transcode):
    text = "".join(chr(each) for low, high in PLANES for each in range(low, high + 1))
    assert transcode(Utf16(), text.encode()) == (text.encode("utf-16-le"), None)


def test_every_first_byte_before_every_kind_of_second():
    transcoder = Transcoder(Utf16(), Schedule("sequential"))
    tails = [b"", b"\x80", b"\xbf\xbf", b"a\x80", b"\x80a", b"\x80\x80\x80"]
    for first, second, tail in itertools.product(range(0x7F, 0x100), EDGES, tails):
        data, output, offset = b"x" * 62 + bytes([first, second]) + tail, bytearray(), None
        try:
            for part in transcoder.run(transcoder.windows.of(data)):
                output += part
        except TranscodingError as error:
            offset = error.offset
        assert (output, offset) == utf16(data)


def test_encoding(transcode):
    rng = random.Random(2)
    for size, columns in itertools.product(LENGTHS, [0, 1, 3, 64, 76, 77, 1000, 1 << 70]):
        data = rng.randbytes(size)
        assert transcode(Base64Encoder(columns), data) == encoded(data, columns)


@pytest.mark.sample(2)
def test_decoding(transcode):
    rng = random.Random(3)
    for size, columns in itertools.product(LENGTHS, [0, 1, 7, 76]):
        parts = [rng.randbytes(n) for n in (size * 3 // 4, rng.choice([0, 1, 200]))]
        valid = b"".join(encoded(each, columns)[0] for each in parts)
        valid = valid.replace(b"\n", rng.choice([b"\n", b"\r\n", b"\n\n"]))
        assert transcode(Base64Decoder(), valid) == (b"".join(parts), None)
        for bytes_ in (b"=\r\nA", range(256)):
            text = damaged(valid, size, rng, bytes_)
            assert transcode(Base64Decoder(), text) == decoded(text)


@pytest.mark.sample(2)
def test_every_byte_as_a_letter(transcode):
    for byte in range(256):
        text = b"A" * 70 + bytes([byte]) + b"A" * 129
        assert transcode(Base64Decoder(), text) == decoded(text)


def test_a_group_may_span_any_number_of_line_ends(transcode):
    text = (b"\r\n" * 5000).join([b"Q", b"U", b"I", b"=", b"!"])
    assert transcode(Base64Decoder(), text) == (b"AB", len(text) - 1)


@pytest.mark.parametrize("mode", MODES)
def test_the_functions_on_several_batches(mode):
    data = text_of(50_000, random.Random(4)) * 100
    assert polyopt.u8u16(data, mode=mode, threads=2) == utf16(data)[0]
    for columns in (0, 75, 76):
        text = polyopt.base64(data, wrap=columns, mode=mode, threads=2)
        assert text == encoded(data, columns)[0]
        assert polyopt.base64(text, decode=True, mode=mode, threads=2) == data


def test_kinds_of_source(tmp_path):
    (path := tmp_path / "text").write_bytes(data := "añ€😀".encode())
    with path.open("rb") as file:
        for source in (path, str(path), file, io.BytesIO(data), bytearray(data)):
            assert polyopt.u8u16(source, big_endian=True) == "añ€😀".encode("utf-16-be")
    assert polyopt.base64(memoryview(b"a-b-c-")[::2]) == b"YWJj\n"
    for source in (3, io.StringIO("a")):
        with pytest.raises(InputError):
            polyopt.u8u16(source)
    with pytest.raises(InputError, match="width"):
        polyopt.base64(b"", wrap=-1)
    with pytest.raises(ScheduleError, match="mode"):
        polyopt.base64(b"", mode="fast")


def test_the_error_carries_the_offset_and_the_prefix():
    with pytest.raises(polyopt.TranscodingError) as caught:
        polyopt.u8u16(b"ab\xed\xa0\x80")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.offset, error.prefix) == (2, b"a\0b\0")
    assert str(error) == "invalid UTF-8 at offset 2 (byte 0xed)"
