"""The disk cache gives back what was stored, or nothing."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from polyopt.runtime import cache
from polyopt.runtime.identity import identity


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("key", ["k", "", "../up/a", "é\udcff", "x" * 10_000], ids=range(5))
def test_round_trip(key, folder):
    assert cache.load(key) is None
    cache.store(key, b"old")
    cache.store(key, b"new")
    assert cache.load(key) == b"new"
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-1], lambda b: b + b"!", lambda b: b[:-1] + b"?"]
)
def test_damage_is_a_miss(damage, folder):
    cache.store("k", b"some code")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.load("k") is None


def test_an_entry_under_the_wrong_name_is_a_miss(folder):
    cache.store("a", b"1")
    cache.store("b", b"2")
    first, second = folder.iterdir()
    first.replace(second)
    assert cache.load("a") is cache.load("b") is None


def test_an_unusable_folder_is_a_miss(folder):
    folder.write_text("a file is in the way")
    cache.store("k", b"data")
    assert cache.load("k") is None


def test_eviction_spares_what_was_just_used_and_what_is_not_ours(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    cache.store("used", bytes(1000))
    cache.store("idle", bytes(1000))
    (folder / "thesis.tex").write_bytes(bytes(5000))
    for entry in folder.iterdir():
        os.utime(entry, (0, 0))
    cache.load("used")
    cache.store("new", bytes(1000))
    assert [key for key in ("used", "idle", "new") if cache.load(key)] == ["used", "new"]
    assert (folder / "thesis.tex").exists()


def test_the_folder_is_seldom_looked_through_and_stays_near_its_limit(folder, monkeypatch):
    sweeps, evict = [], cache._evict
    monkeypatch.setattr(cache, "MOST_BYTES", 500_000)
    monkeypatch.setattr(cache, "_evict", lambda directory: sweeps.append(evict(directory)))
    for key in range(600):
        cache.store(str(key), bytes(1000))
    assert 0 < len(sweeps) < 150
    assert sum(entry.stat().st_size for entry in folder.iterdir()) < 550_000


def test_keys_change_with_the_package_that_has_the_unicode_tables(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "regex", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    (package := tmp_path / "regex.py").touch()
    before = identity.__wrapped__()
    os.utime(package, (0, 0))
    assert identity.__wrapped__() != before


def test_a_reader_never_sees_half_a_write():
    versions = [bytes([byte]) * 100_000 for byte in range(4)]

    def write_and_read(turn):
        cache.store("k", versions[turn % 4])
        return cache.load("k") in versions

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_read, range(60)))
