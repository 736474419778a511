"""Two maps of one file are the same memory, though their addresses differ."""

import mmap
import sys

import numpy as np
import pytest

import polyopt
from polyopt.api import mapped
from polyopt.api.arguments import describe, may_overlap
from polyopt.api.tools.copies import copy_arguments

PAGE = mmap.ALLOCATIONGRANULARITY
COUNT = PAGE  # of int64, so eight pages
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="others do not name a map's file")


@polyopt.kernel
def add(x, y):
    for i in range(min(len(x), len(y))):
        y[i] += x[i]


@pytest.fixture
def file(tmp_path):
    np.ones(COUNT, np.int64).tofile(path := tmp_path / "ones")
    return path


def memmap(path, start, mode="r+"):
    return np.memmap(path, np.int64, mode, offset=8 * start)


def raw(path, start):
    skipped, rest = divmod(8 * start, PAGE)
    with path.open("r+b") as opened:
        return memoryview(mmap.mmap(opened.fileno(), 0, offset=skipped * PAGE))[rest:].cast("q")


WAYS = {
    "memmap": memmap,
    "plain view": lambda path, start: np.asarray(memmap(path, 0))[start:],
    "strided": lambda path, start: np.lib.stride_tricks.as_strided(memmap(path, start)),
    "buffer": raw,
    "array of a buffer": lambda path, start: np.frombuffer(raw(path, start), np.int64),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("start", [0, PAGE // 8 - 1])
def test_overlapping_maps_give_pythons_result(file, way, start):
    add(np.zeros(9, np.int64)[1:], np.zeros(9, np.int64)[1:])  # leaves a shortcut for plain views
    expected = np.ones(COUNT, np.int64)
    add.py_func(expected[start:], expected[start + 1 :])
    add(WAYS[way](file, start), WAYS[way](file, start + 1))
    assert (np.fromfile(file, np.int64) == expected).all()


@pytest.mark.parametrize("mode", ["r", "c"])
def test_a_map_that_is_only_read_sees_the_writes(file, mode):
    add(memmap(file, 0, mode), memmap(file, 1))
    assert np.fromfile(file, np.int64)[-1] == COUNT


def test_where_the_system_does_not_say(file, monkeypatch):
    monkeypatch.setattr(mapped, "_MAPS", file.with_name("missing"))
    add(memmap(file, 0), memmap(file, 1))
    assert np.fromfile(file, np.int64)[-1] == COUNT


@on_linux
def test_maps_that_share_nothing_stay_fast(file):
    np.ones(COUNT, np.int64).tofile(other := file.with_name("other"))
    assert not may_overlap(memmap(file, 0), memmap(other, 0))
    assert not may_overlap(memmap(file, 0)[:600], memmap(file, 600))
    assert may_overlap(memmap(file, 0)[:601], memmap(file, 600))
    assert not may_overlap(memmap(file, 0)[::2], memmap(file, 1)[::2])
    assert not may_overlap(memmap(file, 0, "c"), memmap(file, 0, "c"))


@on_linux
def test_the_copies_that_check_runs_on_overlap_too(file):
    maps = memmap(file, 0), memmap(file, 600)
    x, y = copy_arguments([describe("a", each) for each in maps])
    y[0] = 7
    assert (x[600], x.sum(), maps[0][600]) == (7, COUNT + 6, 1)
    add.check(*maps)
