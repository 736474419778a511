"""`distance` against a search over whole gaps, which shares no table with the nests."""

import functools
import random
import re
import tracemalloc

import numpy as np
import pytest

from polyopt import InputError, Kernel, distance, distance_many
from polyopt.apps.batch import memory
from polyopt.apps.distance import costs


def cheapest(a, b, change=lambda x, y: int(x != y), delete=1, insert=1, start=0):
    @functools.cache
    def rest(i, j):
        longest = len(a) + len(b) if start else 1
        ways = [change(a[i], b[j]) + rest(i + 1, j + 1)] if i < len(a) and j < len(b) else []
        for k in range(1, longest + 1):
            if i + k <= len(a):
                ways.append(start + k * delete + rest(i + k, j))
            if j + k <= len(b):
                ways.append(start + k * insert + rest(i, j + k))
        return min(ways, default=0)

    return rest(0, 0)


def random_pairs(letters, lengths):
    rng = random.Random(0)
    words = [["".join(rng.choices(letters, k=n)) for n in lengths] for _ in range(2)]
    return [(a, b) for a in words[0] for b in words[1]]


@pytest.mark.parametrize("letters", ["ACGT", "aAé\u0161\U0001f600\U0002f600\udce9"])
def test_unit_costs(letters):
    pairs = random_pairs(letters, (0, 1, 2, 15, 31, 32, 33, 70))
    assert list(distance_many(pairs)) == [cheapest(*pair) for pair in pairs]


def test_kinds_of_sequence():
    assert distance(b"kitten", bytearray(b"sitting")) == 3
    assert distance(["the", "cat", "sat"], ("the", "bat", "sat", "down")) == 2
    assert distance(np.array([2**40, -1, 3]), np.array([0, 255, 3], np.uint8)) == 2
    assert type(distance("a", "b")) is int


@pytest.mark.parametrize("n", [65_534, 65_535, 65_536, 70_000])
def test_a_distance_near_the_limit_of_narrow_cells(n):
    assert distance("A" * n, "CC") == distance("CC", "A" * n) == n


def test_long_sequences_take_little_memory(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**6)
    a = "".join(random.Random(0).choices("ACGT", k=20_000))
    b = "".join("N" if at % 100 == 0 else letter for at, letter in enumerate(a)) + "NN"
    assert distance(a, b, threads=2) == 202  # each N takes an edit
    assert distance(a[:5000], b[:5000], 3, 2, 1, threads=2) == 150
    with pytest.raises(InputError, match="comparing 20,000 with 20,002 letters needs at least"):
        distance(a, b, layout="source")


@pytest.mark.parametrize("scale", [1, 0.25, 2**40])
@pytest.mark.parametrize("start", [0, 3])
def test_tables_and_gaps(scale, start):
    matrix = np.random.default_rng(0).integers(-3, 9, (128, 128)) * scale
    table = {(x, y): matrix[ord(x), ord(y)].item() for x in "ACG" for y in "ACG"}
    gaps = (2 * scale, 5 * scale)
    for a, b in random_pairs("ACG", (0, 1, 7, 17, 33)):
        expected = cheapest(a, b, lambda x, y: table[x, y], *gaps, start * scale)
        for substitution in (table, matrix):
            got = distance(a, b, substitution, gaps, start * scale)
            assert (got, type(got)) == (expected, type(scale))


def test_what_a_mapping_leaves_out():
    assert distance("AGCé", "GATé", {("A", "G"): 0.25}) == 1.5
    assert distance("kitten", "sitting", substitution=2) == 5


@pytest.mark.parametrize("key", [("A", "G"), (b"A", b"G"), (65, 71)])
def test_a_mapping_applies_to_bytes(key):
    assert distance(b"AGC", bytearray(b"GAT"), {key: 0.25}) == 1.5


@pytest.mark.sample(1)
@pytest.mark.parametrize("scale", [1, 0.25])
def test_packed_tables(monkeypatch, scale):
    monkeypatch.setattr(costs, "_LARGEST_FULL_TABLE", 0)
    rng = random.Random(0)
    for a, b in random_pairs("abcdefgh", (0, 1, 7, 33)):
        keys = [tuple(rng.choices("abcdefghi", k=2)) for _ in range(rng.choice([1, 9, 60]))]
        table = {key: rng.randint(-2, 6) * scale for key in keys}

        def change(x, y, table=table):
            return table.get((x, y), table.get((y, x), x != y))

        assert distance(a, b, table, 2, 1) == cheapest(a, b, change, 2, 2, 1)


def test_a_large_alphabet_takes_little_memory():
    n = 4000
    a, b = list(range(n)), [*range(10), *range(n + 10, 2 * n)]
    synonyms = {(x, x + n): 0.25 for x in range(n)}
    distance(a[:1100], b[:1100], synonyms)  # compiles
    tracemalloc.start()
    try:
        assert distance(a, b, synonyms) == (n - 10) / 4
        assert distance(a, b, 1.5) == (n - 10) * 1.5
        assert tracemalloc.get_traced_memory()[1] < n * n
    finally:
        tracemalloc.stop()


def test_options_make_a_kernel_only_once(monkeypatch):
    assert distance("ab", "b", threads=1) == 1
    monkeypatch.delattr(Kernel, "options")
    assert distance("abc", "b", threads=1) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((b"a", b"b", {("é", "a"): 2}), "substitution's letter 'é' is not one byte"),
        (("a", "b", {(b"a", b"b"): 2}), "keys have no letter of the type of 'a'"),
        ((np.array([65]), [71], {("A", "G"): 2}), "keys have no letter of the type of 65"),
        (("a", b"a"), "one sequence is a str and the other is bytes"),
        (("a", 1), "a sequence must be a str, bytes, a list or a 1-D array, not int"),
        (([[1]], [2]), "letters must be hashable"),
        (("a", "b", float("nan")), "substitution must be a finite number, not nan"),
        (("a", "b", {"ab": 1}), "substitution's keys must be pairs"),
        (("a", "b", [[1], [1, 2]]), "a substitution array must be 2-D"),
        (("a", "b", np.ones((4, 4))), "no entry for the letter 'a'"),
        (([-1], [0], np.ones((4, 4))), "no entry for the letter -1"),
        (("a", "b", 1, "1"), "gap must be a finite number"),
        (("a", "b", 1, 1, -1), "gap_open must be 0 or more"),
        (("aaa", "", 1, 2**62), "could overflow 64 bits over 3 letters"),
        (("aaa", "", 1, 1e308), "could overflow 64 bits"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        distance(*arguments)


def test_a_bad_pair_among_many():
    pairs = [("a", "b"), "ab", ("a", "a")]
    assert list(distance_many(pairs, return_errors=True))[::2] == [1, 0]
    with pytest.raises(InputError, match="pair 1: expected a pair of sequences"):
        list(distance_many(pairs))
