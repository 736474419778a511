"""Products in the cache, and the records that native code shares with Python."""

import struct

import pytest

from polyopt.runtime.products import remembered
from polyopt.runtime.records import Record, words


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("product", [[], 0, "code"])
def test_a_product_is_built_once(empty_cache, product):
    assert remembered("what", lambda: product) == product
    assert remembered("what", lambda: "again") == product
    assert remembered("other", lambda: "again") == "again"


def test_a_stale_product_is_replaced(empty_cache):
    remembered("what", lambda: 1)
    assert remembered("what", lambda: 2, lambda found: found == 2) == 2
    assert remembered("what", lambda: 3) == 2


def test_a_field_is_the_word_that_its_class_names():
    class Pair(Record):
        first: int
        words: int

    pair = Pair(words=-7)
    assert (Pair.first, Pair.words, words(Pair)) == (0, 1, 2)
    assert bytes(pair) == struct.pack("2q", 0, -7)
    assert [*pair] == [pair.first, pair.words] == [0, -7]
