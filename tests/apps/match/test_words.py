"""The Aho-Corasick matcher against naive search."""

import ctypes
import io
import mmap
import os
import pickle
import random
import threading
from array import array
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polyopt
from polyopt.apps.match import automaton, sieve
from polyopt.apps.match.automaton import Automaton
from polyopt.apps.match.search import Printer, Search, Sizes
from polyopt.runtime import memory
from tests.apps.match.word_oracles import CASES, Dribble, naive, naive_ignoring_case

TILE = automaton.LANES * automaton.STRIDE


def check(rng, words, text, expected, **options):
    threads = rng.choice([1, 2, 3])
    built = Automaton(words, options.get("ignore_case", False), options["longest"], threads)
    window = rng.choice([61, 1000, TILE + 1, 3 * TILE, 1 << 20])
    search = Search(built, threads, Sizes(window, rng.choice([5, 2 * TILE]), rng.choice([3, 999])))
    for source in text, Dribble(text, rng):
        flat = [x for rows in search.rows(search.windows.of(source)) for x in rows]
        assert list(zip(flat[::3], flat[1::3], flat[2::3], strict=True)) == expected
    assert search.count(search.windows.of(text)) == len(expected)


def sparse_text(rng, words, size):
    """Stretches that the sieve skips, between words, pieces of words and dense runs."""
    parts = []
    while sum(map(len, parts)) < size:
        word = rng.choice(words)
        parts += word, word[1:], word[:-1] * rng.choice([0, 1]), word * rng.choice([0] * 20 + [99])
        parts.append((" " if isinstance(word, str) else b" ") * rng.randrange(1500))
    return parts


@pytest.mark.sample(12)
@pytest.mark.parametrize("longest", [False, True])
@pytest.mark.parametrize("seed", range(24))
def test_random_bytes(seed, longest, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(sieve, "MOST_FOR_PAIRS", sieve.MOST_FOR_PAIRS * (seed % 3 > 0))
    letters = rng.choice([b"ab", b"abA\n", b"\0\xff\x80a", bytes(range(256))])
    least, most = rng.choice([(1, 3), (1, 9), (6, 12), (6, 700)])
    count = rng.choice([1, 5, 60])
    words = [bytes(rng.choices(letters, k=rng.randint(least, most))) for _ in range(count)]
    if seed % 2:
        text = b"".join(sparse_text(rng, words, 5 * TILE))
    else:
        text = b"".join(rng.choices([*words, *map(bytes, zip(letters, strict=True))], k=9999))
        text = text[: rng.randrange(4 * TILE)]
    check(rng, words, text, naive(words, text, longest), longest=longest)


@pytest.mark.sample(8)
@pytest.mark.parametrize("longest", [False, True])
@pytest.mark.parametrize("seed", range(16))
def test_random_cases(seed, longest):
    rng = random.Random(seed)
    groups, least = rng.sample(CASES, rng.choice([2, 3, 6])), rng.choice([1, 6])
    letters = "".join(groups)
    words = ["".join(rng.choices(letters, k=rng.randint(least, least + 3))) for _ in range(8)]
    strays = ["\udcd0 ", "\udce2\udc84 ", "\udce0\udc81\udc8b", "Z", "\n"]
    parts = sparse_text(rng, words, 2 * TILE) if seed % 2 else rng.choices(words + strays, k=900)
    cases = {case: group for group in CASES for case in group}
    text = "".join(rng.choice(cases.get(letter, letter)) for letter in "".join(parts))
    expected = naive_ignoring_case(words, text, longest)
    assert expected
    encoded = [word.encode() for word in words], text.encode(errors="surrogateescape")
    check(rng, *encoded, expected, longest=longest, ignore_case=True)


@pytest.mark.sample(2)
@pytest.mark.parametrize("longest", [False, True])
@pytest.mark.parametrize("background", [b" ", b"needl"], ids=["sieved", "interleaved"])
def test_a_word_slid_across_every_edge(background, longest):
    word = b"needle!"
    built = Automaton([word, b"leneed?", b"dlenee."], False, longest, 2)
    search = Search(built, 2, Sizes(2 * TILE + 100, TILE))
    blank = (background * 3 * TILE)[: 2 * TILE + 300]
    for at in range(len(blank) - len(word) + 1):
        text = blank[:at] + word + blank[at + len(word) :]
        assert [x for rows in search.rows(search.windows.of(text)) for x in rows] == [at, at + 7, 0]


@pytest.mark.parametrize("longest", [False, True])
@pytest.mark.parametrize("ignore_case", [False, True])
def test_nothing_outside_the_text_is_read(ignore_case, longest):
    page = mmap.PAGESIZE
    pages = memory.zeros(6 * page)
    pages[page : 5 * page] = (b"needle" + b" " * (page - 13) + b"\xe2needle") * 4
    for fence in 0, 5 * page:
        place = ctypes.c_void_p(memory.address(pages) + fence)
        assert ctypes.CDLL(None).mprotect(place, ctypes.c_size_t(page), 0) == 0
    matcher = polyopt.Matcher([b"needle"], ignore_case=ignore_case, longest=longest)
    for size in [*range(140), TILE - 1, TILE, TILE + 1, 4 * page]:
        for text in pages[page : page + size], pages[5 * page - size : 5 * page]:
            assert len(matcher.array(text)) == bytes(text).count(b"needle")


@pytest.mark.sample(1)
@pytest.mark.parametrize("longest", [False, True])
def test_over_100_000_words_and_the_cache(longest, monkeypatch):
    rng = random.Random(1)
    words = list({bytes(rng.choices(b"abcdefgh", k=rng.randint(6, 10))) for _ in range(130_000)})
    numbers = {word: number for number, word in enumerate(words)}
    text = bytes(rng.choices(b"abcdefgh", k=3 * TILE))
    present = list({text[a : a + n] for a in range(len(text)) for n in range(6, 11)} & {*words})
    expected = [[a, b, numbers[present[word]]] for a, b, word in naive(present, text, longest)]
    assert len(words) > 100_000
    assert polyopt.Matcher(words, longest=longest).array(text).tolist() == expected
    monkeypatch.delattr(automaton, "_link")
    assert polyopt.Matcher(words, longest=longest).array(text).tolist() == expected


def test_offsets_past_32_bits():
    edge = 1 << 32
    text = memory.zeros(edge + 100)
    text.obj.madvise(getattr(mmap, "MADV_HUGEPAGE", mmap.MADV_NORMAL))
    text[edge - 2 : edge + 5] = b"his she"
    found = list(polyopt.match(["his", "she"], text))
    assert found == [(edge - 2, edge + 1, "his"), (edge + 2, edge + 5, "she")]


def test_longest_loses_no_word():
    assert list(polyopt.match(["rain", "trains"], b"train", longest=True)) == [(1, 5, "rain")]


def test_nested_words_take_linear_time_to_count_or_choose():
    words, text = [b"a" * n for n in range(1, 2001)], b"a" * 1_000_000
    assert polyopt.Matcher(words).count(text) == sum(len(text) - len(w) + 1 for w in words)
    assert polyopt.Matcher(words, longest=True).count(text) == 500


def test_a_duplicate_is_reported_once_as_first_spelt():
    found = polyopt.match(["Été", b"x", "éTÉ", "x"], "x ÉTÉ".encode(), ignore_case=True)
    assert list(found) == [(0, 1, b"x"), (2, 7, "Été")]


def test_stray_bytes_in_words():
    found = polyopt.match([b"caf\xe9"], b"CAF\xe9 CAF\xc9 caf\xc3\xa9", ignore_case=True)
    assert list(found) == [(0, 4, b"caf\xe9")]


def test_sources(tmp_path):
    text = b"the cat" + b"." * (2 << 20) + b"the"
    (path := tmp_path / "text").write_bytes(text)
    matcher = pickle.loads(pickle.dumps(polyopt.Matcher(["he", "cat"], threads=2)))
    with path.open("rb") as file, ThreadPoolExecutor(3) as pool:
        sources = text, bytearray(text), path, str(path), file, io.BytesIO(text)
        assert list(pool.map(matcher.count, sources)) == [3] * 6
    assert matcher.array(b"").shape == (0, 3)
    assert polyopt.Matcher([]).count(text) == 0
    for wrong in 7, io.StringIO("he"):
        with pytest.raises(polyopt.InputError):
            matcher.count(wrong)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("word", "in a list"),
        (["a", ""], "index 1 is empty"),
        ([1], "str or bytes"),
        (["a" * (automaton.LONGEST_WORD + 1)], "the limit is 65,536"),
        ([b"a" * 60_000] * 1200, "bytes in all"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused_words(words, message):
    with pytest.raises(polyopt.PatternError, match=message):
        polyopt.Matcher(words)


def test_too_large_a_table_is_refused(monkeypatch):
    monkeypatch.setattr(automaton, "MOST_TABLE_BYTES", 100)
    with pytest.raises(polyopt.PatternError, match="would take"):
        polyopt.Matcher(["word"])


def test_printing_numbers_of_every_width():
    rng = random.Random(0)
    words = [b"w", b"x" * 32, b"y" * automaton.LONGEST_WORD]
    numbers = [n for k in range(16) for n in (10**k - 1, 10**k, rng.randrange(10 ** (k + 1)))]
    rows = [(n, n + 1, at % 3) for at, n in enumerate(numbers)]
    table = memoryview(array("q", [x for row in rows for x in row]))
    for prefix in b"", b"name" * 20:
        printed = b"".join(map(bytes, Printer(words).lines(table, prefix)))
        assert printed == b"".join(b"%b%d\t%d\t%b\n" % (prefix, a, b, words[w]) for a, b, w in rows)


@pytest.mark.parametrize("dtype", [object, str])
def test_an_array_of_strings_is_not_taken_for_its_memory(dtype):
    with pytest.raises(polyopt.InputError, match="not an array of strings or objects"):
        polyopt.Matcher(["he"]).count(np.array(["he", "she"], dtype))


@pytest.mark.parametrize("buffering", [0, -1])
def test_a_non_blocking_file_is_waited_for(buffering):
    matcher, (reading, writing) = polyopt.Matcher(["he"]), os.pipe()
    assert matcher.count(b"ushers\n") == 1  # it is compiled before the wait starts
    os.set_blocking(reading, False)
    late = threading.Timer(0.05, lambda: (os.write(writing, b"ushers\n"), os.close(writing)))
    with open(reading, "rb", buffering) as file:
        late.start()
        assert matcher.count(file) == 1
