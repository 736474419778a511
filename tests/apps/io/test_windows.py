"""Cutting sources into windows, and what the functions on text make of files as they come."""

import gzip
import io
import lzma
import os
import random

import pytest

import polyopt
from polyopt.apps.io import descriptors, sources
from polyopt.apps.io.windows import Rules, Windows
from polyopt.base.errors import InputError

LOG = b"an error here\n"


def trickle(data, rng):
    cuts = sorted(rng.sample(range(1, len(data)), len(data) // 5))
    parts = zip([0, *cuts], [*cuts, None], strict=True)
    return sources.reader_of(data[start:stop] for start, stop in parts)


@pytest.mark.parametrize("seed", range(40))
def test_windows_cover_the_input_and_keep_to_their_rules(seed):
    rng = random.Random(seed)
    data = bytes(rng.choices(b"ab\n", [10, 10, rng.choice([0.1, 5])], k=rng.randint(1, 600)))
    size, behind, ahead = rng.randint(1, 40), rng.randint(0, 50), rng.randint(0, 50)
    rules = Rules(
        lambda text, _, low, high: bytes(text).rfind(b"\n", low, max(high, 0)) + 1,
        lambda _, start: max(start - behind, 0),
        ahead,
    )
    windows = Windows(rules, size, first_size=rng.randint(0, 9))
    for source in memoryview(data), io.BytesIO(data).readinto, trickle(data, rng):
        reached = 0
        for text, start, stop, origin in windows.cut(source):
            assert text == data[origin : origin + len(text)]
            assert origin + start == reached < origin + stop
            assert origin <= max(reached - behind, 0)
            reached = origin + stop
            assert origin + len(text) >= min(reached + ahead, len(data))
            assert reached == len(data) or text[stop - 1] == ord("\n")
            assert stop - start <= size or b"\n" not in bytes(text[start : start + size])
        assert (reached, windows.head) == (len(data), data[:10])


@pytest.mark.parametrize("size", [3 << 20, (3 << 20) - 1, (5 << 20) + 1])
def test_threads_read_what_one_would(size, tmp_path):
    data = random.Random(size).randbytes(size)
    (tmp_path / "in").write_bytes(data)
    with open(tmp_path / "in", "rb", buffering=0) as file:
        file.seek(7)
        read = descriptors.reader(file.fileno(), os.fstat(file.fileno()), threads=3)
        room, parts = memoryview(bytearray((2 << 20) + 5)), []
        while count := read(room):
            parts.append(bytes(room[:count]))
        assert (b"".join(parts) == data[7:], file.tell()) == (True, size)


@pytest.mark.parametrize("left", [0, 20_000_003])
@pytest.mark.parametrize(
    "search",
    [
        lambda path: (line.text for line in polyopt.grep("error", path, threads=2)),
        lambda path: (each.word for each in polyopt.match([b"error here"], path, threads=2)),
    ],
    ids=["grep", "match"],
)
def test_a_file_that_shrinks_is_an_error_after_true_results(search, left, tmp_path):
    (path := tmp_path / "log").write_bytes((b"all is well\n" * 999 + LOG) * 2500)
    found = search(path)
    results = [next(found)]
    os.truncate(path, left)
    with pytest.raises(OSError, match="shrank"):
        results.extend(found)
    assert set(results) == {results[0]}
    assert len(results) >= left // (12 * 999 + len(LOG))


@pytest.mark.parametrize(
    "data", [gzip.compress(LOG * 2), (LOG * 2).decode().encode("utf-16")], ids=["gzip", "utf-16"]
)
def test_packed_text_is_read_or_named(data, tmp_path):
    (path := tmp_path / "log").write_bytes(data)
    cause = "gzip|UTF-16"
    matcher = polyopt.Matcher(["error"])
    assert matcher.array(path).tolist() == [[3, 8, 0], [17, 22, 0]]
    with pytest.warns(polyopt.PolyoptWarning, match=cause):
        assert matcher.count(data) == 0
    with pytest.warns(polyopt.PolyoptWarning, match=cause):
        assert not list(matcher.matches(io.BytesIO(data)))
    with pytest.warns(polyopt.PolyoptWarning, match=cause):
        assert not list(polyopt.grep("error", path))
    with pytest.raises(polyopt.TranscodingError, match=cause):
        polyopt.u8u16(path)
    with pytest.raises(polyopt.TranscodingError, match=cause):
        polyopt.base64(path, decode=True)
    assert polyopt.base64(polyopt.base64(path), decode=True) == data


def test_another_compression_is_named(tmp_path):
    (path := tmp_path / "log").write_bytes(lzma.compress(LOG))
    with pytest.raises(InputError, match="xz"):
        polyopt.Matcher(["error"]).count(path)
