"""Sources and sinks."""

import io
import itertools
import os
import tracemalloc

import numpy as np
import pytest

import polyopt
from polyopt import stream
from tests.stream.kernels import by_sign, difference, scale

ITEMS = np.random.default_rng(0).normal(size=5000).astype(np.float32)


def test_every_kind_of_source_gives_the_same(tmp_path):
    ITEMS.tofile(tmp_path / "raw")
    np.save(tmp_path / "saved.npy", ITEMS.astype(">f4"))
    raw, spaced = ITEMS.tobytes(), np.repeat(ITEMS, 2)[::2]
    cut = (raw[at : at + 999] for at in range(0, len(raw), 999))
    files = [tmp_path / "raw", str(tmp_path / "saved.npy"), io.BytesIO(raw)]
    for source in [*files, raw, cut, spaced, ITEMS.tolist(), np.split(ITEMS, [0, 1, 7])]:
        assert np.array_equal(difference.run(source, dtype=np.float32), np.diff(ITEMS))


def test_an_iterator_may_fill_one_array_again_and_again():
    def chunks(held=np.empty(10, np.float32)):  # noqa: B008
        for held[:] in ITEMS.reshape(-1, 10):
            yield held

    assert np.array_equal(difference.run(chunks()), np.diff(ITEMS))


def test_sinks(tmp_path):
    kept, file = [], io.BytesIO()
    assert by_sign.run(ITEMS, out=(kept.append, file)) == (sum(ITEMS < 0), sum(ITEMS >= 0))
    assert np.array_equal(np.concatenate(kept), ITEMS[ITEMS < 0])
    assert file.getvalue() == ITEMS[ITEMS >= 0].tobytes()
    ITEMS.tofile(path := tmp_path / "in place")
    assert scale.run(path, dtype="f4", out=path) == len(ITEMS)
    assert path.read_bytes() == (2 * ITEMS).tobytes()


def test_a_run_that_fails_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(polyopt.InputError, match="ends 1 bytes into an item of int16"):
        scale.run(io.BytesIO(b"odd"), dtype=np.int16, out=path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_an_endless_source_runs_in_bounded_memory():
    graph = stream.pipeline(difference, difference)
    chunks = graph.chunks(itertools.repeat(np.ones(1 << 16)), threads=2)
    next(chunks)
    tracemalloc.start()
    try:
        assert sum(map(len, itertools.islice(chunks, 200))) == 200 << 16
        assert tracemalloc.get_traced_memory()[1] < 32 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("no such file", "cannot read no such file"),
        (np.ones((2, 2)), "one dimension"),
        (np.ones(2, complex), "complex"),
        (io.StringIO("12"), "open for text"),
        (iter([1, 2]), "not single items"),
        (iter([np.ones(2), np.arange(2)]), "a chunk of int64 follows one of float64"),
        (np.ma.masked_less([1.0, -1.0], 0), "a stream has no mask"),
        (None, "cannot read a NoneType"),
    ],
)
def test_sources_that_are_refused(source, message):
    with pytest.raises(polyopt.InputError, match=message):
        scale.run(source)


def test_a_raw_file_that_takes_little_at_a_time_gets_everything():
    class Slow(io.RawIOBase):
        taken = b""

        def write(self, data):
            self.taken += bytes(data[:5])
            return len(data[:5])

    assert stream.identity.run(bytes(range(99)), out=(file := Slow())) == 99
    assert file.taken == bytes(range(99))


def test_a_pause_in_a_non_blocking_source_is_not_its_end():
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    with open(reader, "rb") as source, open(writer, "wb", 0) as sink:
        sink.write(b"abc")
        with pytest.raises(polyopt.InputError, match="non-blocking"):
            stream.identity.run(source)


def test_each_source_may_have_its_own_type():
    pair = stream.parallel(stream.identity, stream.identity)
    assert [*map(list, pair.run([1.5], [1.5], dtype=(np.int32, np.float32)))] == [[1], [1.5]]
    assert stream.identity.run(iter([np.zeros(0, np.int32)])).dtype == np.int32


@pytest.mark.parametrize(
    ("items", "dtype"),
    [
        ([1, 300], np.uint8),
        ([1, -1], np.uint64),
        (np.uint64([1, 2**63]), np.int64),
        ([1.0, 128.0], np.int8),
        ([1.0, np.nan], np.int32),
        ([1.0, 2.0**63], np.int64),
        ([np.inf, 1e300], np.float32),
        ([1, 1j], np.float64),
    ],
)
def test_an_item_that_does_not_fit_the_type_is_refused(items, dtype):
    array = np.array(items)
    for source in array, iter([array[:1], array[1:]]), list(array):
        with pytest.raises(polyopt.InputError, match=r"fit in|out of bounds|complex|convert|large"):
            stream.identity.run(source, dtype=dtype)


def test_items_that_fit_a_narrower_type_are_converted():
    assert stream.identity.run(np.array([-128.5, 127.5]), dtype=np.int8).tolist() == [-128, 127]
    assert stream.identity.run([2**64 - 1, 1], dtype=np.uint64).tolist() == [2**64 - 1, 1]
    rounded = stream.identity.run(np.array([0.1, -np.inf]), dtype=np.float32)
    assert rounded.tolist() == [np.float32(0.1), -np.inf]


def test_no_output_is_replaced_if_another_cannot_be_written(tmp_path):
    (path := tmp_path / "out.raw").write_bytes(b"old")
    both = stream.splitjoin(stream.identity, stream.identity, join=None)
    for out in (path, "/dev/full"), ("/dev/full", path):
        with pytest.raises(OSError, match="No space"):
            both.run(b"x", out=out)
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize("count", [0, 5, 600_000])
def test_an_npy_file_is_its_array(tmp_path, count):
    with open(path := tmp_path / "ITEMS.NPY", "wb") as file:
        np.save(file, items := np.arange(count, dtype=">f8"))
    assert np.array_equal(found := stream.identity.run(path), items) and found.dtype == np.float64


def test_an_npy_file_that_shrinks_is_an_error(tmp_path):
    np.save(path := tmp_path / "items.npy", np.zeros(2_000_000))
    with pytest.raises(polyopt.InputError, match=r"items\.npy shrank"):
        stream.identity.run(path, out=lambda _: os.truncate(path, 0))


def test_an_output_file_keeps_its_mode_and_is_named_once(tmp_path):
    (path := tmp_path / "out.raw").touch(0o600)
    stream.identity.run(b"abc", out=path)
    with pytest.raises(polyopt.InputError, match="twice"):
        stream.splitjoin(stream.identity, stream.identity, join=None).run(b"x", out=(path, path))
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"abc", 0o600)
