"""`fold` against a recursion written another way, and against ViennaRNA's published counts."""

import functools
import itertools
import random
import re
from pathlib import Path

import numpy as np
import pytest

import polyopt
from polyopt.apps.batch import memory
from polyopt.apps.fold import folding
from polyopt.apps.io.sequences import read_rows
from polyopt.apps.specs import edit_distance

WATSON_CRICK = {"AU", "UA", "CG", "GC"}
WITH_WOBBLE = WATSON_CRICK | {"GU", "UG"}


def most_pairs(rna, allowed, min_loop):
    @functools.cache
    def best(start, stop):
        """The first base is unpaired, or pairs with some k."""
        if start >= stop:
            return 0
        mates = (k for k in range(start + min_loop + 1, stop) if rna[start] + rna[k] in allowed)
        paired = (1 + best(start + 1, k) + best(k + 1, stop) for k in mates)
        return max([best(start + 1, stop), *paired])

    return best(0, len(rna))


def count_valid_pairs(rna, structure, allowed=WITH_WOBBLE, min_loop=3):
    assert len(structure) == len(rna)
    rna, opened = rna.replace("T", "U"), []
    for j, mark in enumerate(structure):
        if mark == "(":
            opened.append(j)
        elif mark == ")":
            i = opened.pop()
            assert rna[i] + rna[j] in allowed and j - i > min_loop
    assert not opened
    return structure.count("(")


@pytest.mark.parametrize(
    ("rna", "structure"),
    [("GAAAC", "(...)"), ("GAAC", "...."), ("GAAAU", "(...)"), ("gaaat", "(...)"), ("", "")],
)
def test_hairpins(rna, structure):
    assert polyopt.fold(rna) == (structure, structure.count("("))


@pytest.mark.parametrize("wobble", [True, False])
@pytest.mark.parametrize("min_loop", [0, 3, 10**15])
def test_random_sequences(min_loop, wobble):
    allowed = WITH_WOBBLE if wobble else WATSON_CRICK
    for n in (1, 2, 5, 17, 31, 32, 33, 64, 65, 130):
        rna = "".join(random.Random(n).choices("ACGUACGUN", k=n))
        structure, pairs = polyopt.fold(rna, min_loop, wobble)
        assert pairs == most_pairs(rna, allowed, min_loop)
        assert pairs == count_valid_pairs(rna, structure, allowed, min_loop)


def test_ribosomal_rna():
    runs = read_rows(str(Path(__file__).parents[3] / "examples/ecoli-rrna.fa"))
    for (_, gene, *_), expected in zip(itertools.chain(*runs), (599, 1118), strict=True):
        structure, pairs = polyopt.fold(gene)
        assert pairs == count_valid_pairs(gene, structure) == expected


def test_the_wide_table_gives_the_same_answer(monkeypatch):
    rna = "".join(random.Random(0).choices("ACGU", k=100))
    narrow = polyopt.fold(rna)
    monkeypatch.setattr(folding, "_LONGEST_FOR_INT16", 0)
    assert polyopt.fold(rna) == narrow


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("GAXAC",), "'X' is not a nucleotide code"),
        ((b"GAAAC",), "must be a str, not bytes"),
        (("GAAAC", -1), "the minimum loop must be an integer, 0 or more, not -1"),
        (("A" * 3_000_000,), "folding 3,000,000 bases needs at least [0-9,.]+ GB of memory"),
    ],
    ids=range(4),
)
def test_bad_input(arguments, message):
    with pytest.raises(polyopt.InputError, match=message):
        polyopt.fold(*arguments)


def test_scratch_memory_is_counted(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2 * 3000**2)
    with pytest.raises(polyopt.InputError, match="fold a shorter stretch"):
        polyopt.fold("A" * 3000)


def test_the_built_in_edit_distance():
    assert polyopt.kernel(edit_distance)(b"kitten", b"sitting") == 3


@pytest.mark.parametrize(("min_loop", "wobble"), [(0, True), (3, True), (3, False)])
def test_many_sequences_abreast_and_alone(min_loop, wobble):
    allowed = WITH_WOBBLE if wobble else WATSON_CRICK
    rng = random.Random(min_loop)
    rnas = ["".join(rng.choices("ACGUACGUN", k=rng.randrange(45))) for _ in range(200)]
    rnas.insert(70, "".join(rng.choices("ACGU", k=120)))
    foldings = polyopt.fold_many(iter(rnas), min_loop, wobble, threads=2)
    for rna, (structure, pairs) in zip(rnas, foldings, strict=True):
        assert pairs == most_pairs(rna, allowed, min_loop)
        assert pairs == count_valid_pairs(rna, structure, allowed, min_loop)
        assert (structure, pairs) == polyopt.fold(rna, min_loop, wobble)


@pytest.mark.parametrize("target", ["cpu", "cuda-sim"])
def test_one_long_sequence_gets_tiles(target):
    args = np.empty((1, 2000, 2000), np.int16), *np.zeros((2, 1, 2000), np.uint8), 2000, 3
    assert "layout      blocked" in str(folding._NUSSINOV.options(target=target).explain(*args))


def test_the_compiler_gives_the_lanes_to_the_loop_over_sequences():
    args = np.zeros((64, 76, 76), np.uint8), *np.zeros((2, 64, 76), np.uint8), 76, 3
    report = folding._ABREAST.options(cpu="haswell").explain(*args)
    assert re.search(r"for s in range\(.*\): +# vector", str(report))


@pytest.mark.parametrize("half", [127, 128, 129])
def test_the_most_pairs_that_a_lane_can_hold(half):
    foldings = polyopt.fold_many(["G" * half + "C" * half] * 64, min_loop=0)
    assert set(foldings) == {("(" * half + ")" * half, half)}


def test_a_bad_sequence_among_many():
    rnas = ["GAAAC", "GAXAC", "GAAC"]
    good, bad, last = polyopt.fold_many(rnas, return_errors=True)
    assert (good.pairs, type(bad), last.pairs) == (1, polyopt.InputError, 0)
    with pytest.raises(polyopt.InputError, match="sequence 1: 'X' is not a nucleotide"):
        list(polyopt.fold_many(rnas))
    with pytest.raises(polyopt.InputError, match="for one, use fold"):
        polyopt.fold_many("GAAAC")
