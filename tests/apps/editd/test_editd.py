"""Approximate search against plain dynamic programming."""

import itertools
import random
import re

import numpy as np
import pytest

from polyopt import InputError, PolyoptError, editd
from polyopt.apps.editd import band, methods, programs, running, searcher
from polyopt.apps.editd.patterns import Pattern
from polyopt.runtime import host

CLASSES = {
    "A": "A",
    "C": "C",
    "G": "G",
    "T": "T",
    "U": "T",
    "R": "AG",
    "Y": "CT",
    "S": "CG",
    "W": "AT",
    "K": "GT",
    "M": "AC",
}
CLASSES |= {"B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "ACGT"}
COMPLEMENTS = str.maketrans("ACGTURYSWKMBDHVNacgturyswkmbdhvn", "TGCAAYRSWMKVHDBNtgcaayrswmkvhdbn")


def reverse_complement(text):
    return text[::-1].translate(COMPLEMENTS)


def matches(letter, base):
    return base.upper().replace("U", "T") in CLASSES[letter.upper()]


def last_row(pattern, text, may_start_anywhere=True):
    """The cost of the whole pattern for each end in the text."""
    steps = np.arange(len(text) + 1)
    row = steps * (not may_start_anywhere)
    differs = {x: np.array([not matches(x, base) for base in text], int) for x in set(pattern)}
    for letter in pattern:
        row = np.append(row[0] + 1, np.minimum(row[:-1] + differs[letter], row[1:] + 1))
        row = np.minimum.accumulate(row - steps) + steps
    return row.tolist()


def expected(pattern, text, k, all_ends):
    """The cost, strand, start and end of each hit."""
    for strand, read in (("+", text), ("-", reverse_complement(text))):
        costs, fell = [*last_row(pattern, read), 1 << 30], False
        for end in range(1, len(read) + 1):
            fell = costs[end] < costs[end - 1] or (fell and costs[end] == costs[end - 1])
            if costs[end] <= k and (all_ends or (fell and costs[end + 1] > costs[end])):
                back = last_row(pattern[::-1], read[:end][::-1][: len(pattern) + k], False)
                spans = [span for span, cost in enumerate(back) if cost == costs[end]]
                start = end - min(spans, key=lambda span: abs(span - len(pattern)))
                place = (start, end) if strand == "+" else (len(text) - end, len(text) - start)
                yield costs[end], strand, *place


def replay(pattern, hit):
    assert re.fullmatch(r"([1-9]\d*([=XID])(?!\d+\2))+", hit.cigar)
    edits = "".join(op * int(count) for count, op in re.findall(r"(\d+)(\D)", hit.cigar))
    letters, bases = iter(pattern), iter(hit.region)
    for op in edits:
        letter, base = op != "D" and next(letters), op != "I" and next(bases)
        assert op in "ID" or matches(letter, base) == (op == "=")
    assert not [*letters, *bases]
    assert len(edits) - edits.count("=") == hit.cost


def check(patterns, texts, k, all_ends, **options):
    hits = editd(patterns, texts, k, all_ends=all_ends, **options)
    wanted = [
        (t, p, *hit)
        for t, text in enumerate(texts)
        for p, pattern in enumerate(patterns)
        for hit in sorted(expected(pattern, text, k, all_ends), key=lambda h: (h[2], h[3], h[1]))
    ]
    assert [(h.text, h.pattern, h.cost, h.strand, h.start, h.end) for h in hits] == wanted
    for hit in hits:
        stretch = texts[hit.text][hit.start : hit.end]
        assert hit.region == (stretch if hit.strand == "+" else reverse_complement(stretch))
        replay(patterns[hit.pattern], hit)
    return hits


def dna(rng, length, letters="ACGT"):
    return "".join(rng.choices(letters, k=length))


def copy_with_edits(rng, pattern, edits):
    """The edits are spread evenly, or bunched at one end, or anywhere, and often of one kind."""
    copy = [rng.choice(CLASSES[letter.upper()]) for letter in pattern]
    spread = [(2 * at + 1) * len(copy) // (2 * edits) for at in range(edits)]
    anywhere = rng.sample(range(len(copy)), edits)
    kinds = rng.choice(["X", "I", "D", "XID", "XID"])
    for at in rng.choice([spread, spread, anywhere, range(edits), range(-edits, 0)]):
        other = rng.choice("ACGT".replace(copy[at], ""))
        copy[at] = {"X": other, "I": "", "D": copy[at] + other}[rng.choice(kinds)]
    return rng.choice([str, reverse_complement])("".join(copy))


def planted(rng, pattern, k, copies, gap, letters="ACGT"):
    """It starts and ends with a copy."""
    parts = [copy_with_edits(rng, pattern, rng.choice([k, k, k // 2])) for _ in range(copies)]
    return "".join(part + dna(rng, rng.randrange(gap), letters) for part in parts[1:]) + parts[0]


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(running, "_LONGEST_CHUNK", 2048)
    monkeypatch.setattr(running, "_MOST_JOBS", 5)
    monkeypatch.setattr(running, "_LANES_PER_TASK", 3)


@pytest.mark.sample(10)
@pytest.mark.parametrize("method", ["base", "segments", "data", "unfiltered"])
@pytest.mark.parametrize(
    ("length", "k"), [(1, 0), (4, 3), (23, 3), (40, 0), (64, 6), (65, 2), (130, 9)]
)
def test_each_method_agrees_with_the_table(small_chunks, method, length, k):
    rng = random.Random(length)
    pattern = dna(rng, length)
    texts = [planted(rng, pattern, k, 12, 10 * length) for _ in range(2)]
    for all_ends in (False, True):
        assert check([pattern], texts, k, all_ends, method=method, threads=2)


@pytest.mark.sample(3)
@pytest.mark.parametrize("method", ["base", "segments", "data"])
@pytest.mark.parametrize("edits", [0, 1, 2])
def test_no_filter_loses_a_hit_at_any_edge(small_chunks, monkeypatch, method, edits):
    """Copies at the limit lie at every offset in a chunk, with random text before each."""
    k = edits if method == "base" else 5
    monkeypatch.setattr(methods, "choose", lambda *_: [methods.Filter(method, edits)])
    rng = random.Random(edits)
    pattern = dna(rng, 48)
    text = "".join(
        dna(rng, 1025 - len(c)) + c for c in (copy_with_edits(rng, pattern, k) for _ in range(2048))
    )
    hits = editd(pattern, text, k, all_ends=True)
    monkeypatch.undo()
    assert hits == editd(pattern, text, k, all_ends=True, method="unfiltered")
    assert len({round(hit.end / 1025) for hit in hits}) == 2048


@pytest.mark.sample(4)
@pytest.mark.parametrize("seed", range(12))
def test_codes_repeats_and_many_records(small_chunks, seed):
    rng = random.Random(seed)
    letters = rng.choice(["ACGT", "AT", "AAAAAAC", "ACGTacgtuUNnR"])
    codes = rng.choice([letters, "ACGT" * 4 + "".join(CLASSES), "NNNNA"])
    patterns = [dna(rng, rng.choice([8, 15, 30, 70]), codes) for _ in range(3)]
    k = rng.randrange(5)
    whole = "".join(planted(rng, pattern, k, 4, 100, letters) for pattern in patterns)
    cuts = sorted([0, 0, len(whole), *rng.choices(range(len(whole)), k=12)])
    texts = [whole[start:end] for start, end in itertools.pairwise(cuts)]
    assert check(patterns, texts, k, seed % 2, method="data", threads=2)


@pytest.mark.parametrize("pattern", ["AC" * 30, "N" * 14 + "GATTRCA" * 4, "A" * 50 + "CGT"])
def test_pieces_that_are_alike_share_a_kernel(small_chunks, monkeypatch, pattern):
    monkeypatch.setattr(methods, "choose", lambda *_: [methods.Filter("segments", 0)])
    assert check([pattern], [planted(random.Random(0), pattern, 9, 8, 300)], 9, False)


@pytest.mark.parametrize(("length", "k"), [(128, 64), (200, 130), (300, 63), (1500, 220)])
def test_long_patterns_with_many_edits(small_chunks, length, k):
    rng = random.Random(length)
    pattern = dna(rng, length)
    assert check([pattern], [planted(rng, pattern, k, 3, length)], k, False)


@pytest.mark.sample(1)
@pytest.mark.parametrize("cpu", ["x86-64", "haswell"])
def test_narrower_vectors(small_chunks, cpu):
    try:
        host.require_runnable(host.machine(cpu))
    except PolyoptError as error:
        pytest.skip(str(error))
    rng = random.Random(1)
    pattern = dna(rng, 70)
    assert check([pattern], [planted(rng, pattern, 6, 20, 500)], 6, True, method="data", cpu=cpu)


def test_a_plateau_across_chunks_is_one_hit(small_chunks, monkeypatch):
    monkeypatch.setattr(running, "_FIRST_ROOM", 10)
    hits = editd("AAAA", "C" + "A" * 9000 + "C" + "T" * 5000, 1, threads=2)
    assert [hit[2:6] for hit in hits] == [(0, "+", 8997, 9001), (0, "-", 9002, 9006)]


@pytest.mark.parametrize("seed", range(8))
def test_crowded_texts_are_searched_in_parts(monkeypatch, seed):
    """Runs of equal costs, some of them minima, are far longer than a part and its margins."""
    rng = random.Random(seed)
    limit = rng.choice(["_MOST_ANCHORS", "_MOST_EDITS"])
    monkeypatch.setattr(searcher, limit, 20)
    monkeypatch.setattr(searcher, "_MOST_HELD", rng.choice([0, 100]))
    patterns = ["AACAA", dna(rng, 6, "AT"), dna(rng, 9)][: rng.randint(1, 3)]
    stretches = ["A" * 150, "T" * 150, "AT" * 20, "AACAA", "TTGTT", "C", "G", dna(rng, 40)]
    texts = ["".join(rng.choices(stretches, k=count)) for count in (14, 0, 3)]
    assert check(patterns, texts[: rng.choice([1, 3])], 2, seed % 4 == 0, method="unfiltered")


def test_texts_keep_their_numbers_across_blocks():
    hits = editd("GATTACA", ["C" * 600_000, "GATTACA"] * 3, 0, threads=2)
    assert [(hit.text, hit.start) for hit in hits] == [(1, 0), (3, 0), (5, 0)]


@pytest.mark.parametrize(
    ("pattern", "text", "k", "all_ends", "wanted"),
    [
        ("GATTC", "GATTCAAAAGACTC", 1, False, [(0, 5, 0), (9, 14, 1)]),
        ("AAA", "CAAAAAC", 0, True, [(1, 4, 0), (2, 5, 0), (3, 6, 0)]),
        ("CCG", "", 1, False, []),
        ("GAUUACA", "ccgattacacc", 0, False, [(2, 9, 0)]),
        ("GATTACA", "N" * 40, 2, False, []),
        ("NNN", "NNNN", 0, False, []),
        ("GRN", "GCAGAT", 0, False, [(3, 6, 0)]),
        ("GTTG", ["ACGT", "TGCA"], 1, False, []),
    ],
)
def test_known_answers(pattern, text, k, all_ends, wanted):
    hits = editd(pattern, text, k, all_ends=all_ends, rc=False)
    assert [(hit.start, hit.end, hit.cost) for hit in hits] == wanted


def test_an_error_rate_is_taken_as_written():
    assert editd("A" * 100, "A" * 71, error_rate=0.29)[0].cost == 29
    assert editd("A" * 100, "A" * 70, error_rate=0.299) == []


def test_reads_of_many_lengths_share_few_programs():
    rng = random.Random(0)
    genome = dna(rng, 20_000)
    reads = [genome[at : at + rng.randrange(40, 300)] for at in range(0, 19_000, 19)]
    programs.scan.cache_clear()
    hits = editd(reads, genome, error_rate=0.05, method="data")
    assert [(hit.pattern, hit.start) for hit in hits] == [(n, 19 * n) for n in range(1000)]
    assert programs.scan.cache_info().misses <= 2


def test_only_much_text_repays_compiling_a_pattern():
    def method(positions):
        pattern = Pattern(dna(random.Random(0), 23).encode(), 3)
        return methods.choose([pattern], "auto", positions, 512)[0].method

    assert (method(100), method(10**7)) == ("unfiltered", "data")
    assert method(10**13) in ("base", "segments")


def test_a_scan_forgets_within_the_lead_in():
    assert band.depth(band.MOST_COLUMNS) + band.MOST_COLUMNS < running.LEAD_IN


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("ACG", "ACGT", 3), {}, "pattern 0: k = 3 lets a pattern of length 3 match everywhere"),
        ((["A", ""], "ACGT", 0), {}, "pattern 1: the pattern is empty"),
        (("AXG", "ACGT", 0), {}, "'X' is not a nucleotide"),
        (("ACG", "AC\nGT", 0), {}, r"text 0: '\\n' is not a nucleotide"),
        (("ACG", "AC>GT", 0), {}, "text 0: '>' is not"),
        (("ACG", ["A", "AC>GT", "C"], 0), {}, "text 1: '>' is not"),
        (("ACG", ["A", b"A" * 99_999 + b"\0"], 0), {}, "text 1: this is not UTF-8"),
        (("ACG", 5, 0), {}, "a text must be str or bytes, not int"),
        (("ACG", "ACGT"), {}, "either k or an error rate"),
        (("ACG", "ACGT", -1), {}, "k must be"),
        (("ACG", "ACGT", 1.5), {}, "k must be"),
        (("ACG", "ACGT"), {"error_rate": float("nan")}, "the error rate must be"),
        (("ACG", "ACGT", 1), {"method": "fast"}, "unknown method"),
        (("A" * 200, "ACGT", 101), {"method": "base"}, "100 edits at most"),
        (("A" * 100_001, "ACGT", 1), {}, "100,000 letters"),
        (("A" * 20_000, "ACGT", 15_001), {}, "15,000 edits"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(InputError, match=message):
        editd(*arguments, **options)
