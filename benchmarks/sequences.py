"""`fold` against ViennaRNA's maximum matching, and `distance` against edlib and RapidFuzz."""

import functools
import random

import edlib
import RNA
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

import polyopt
from benchmarks.dna import edited, sequences
from benchmarks.figures import Figures
from benchmarks.needs import data
from benchmarks.page import ROOT
from benchmarks.timing import THREADS, Tool, compare, ours


def fold_each(rnas, threads):
    return [polyopt.fold(each, threads=threads) for each in rnas]


def fold(rnas, function=fold_each):
    rnas = [each.replace("T", "U") for each in rnas]
    contenders = ours(lambda threads: [each.pairs for each in function(rnas, threads=threads)])
    contenders[Tool("ViennaRNA")] = lambda: list(map(RNA.maximum_matching, rnas))
    return compare(contenders)


def with_edlib(pairs):
    return [edlib.align(a, b)["editDistance"] for a, b in pairs]


def one_by_one(pairs, **hint):
    """The hint lets RapidFuzz start with a narrow band, as edlib does unasked."""
    contenders = ours(lambda threads: [polyopt.distance(*x, threads=threads) for x in pairs])
    contenders[Tool("edlib")] = functools.partial(with_edlib, pairs)
    contenders[Tool("RapidFuzz")] = lambda: [Levenshtein.distance(*x, **hint) for x in pairs]
    return compare(contenders)


def batch(pairs):
    left, right = zip(*pairs, strict=True)
    contenders = ours(lambda threads: list(polyopt.distance_many(pairs, threads=threads)))
    contenders[Tool("edlib")] = functools.partial(with_edlib, pairs)
    for n in 1, THREADS:
        contenders[Tool("RapidFuzz", n)] = functools.partial(
            process.cpdist, left, right, scorer=Levenshtein.distance, workers=n
        )
    return compare(contenders)


def run(small):
    scale, rng = 20 if small else 1, random.Random(0)
    rrnas = [each[: len(each) // scale] for each in sequences(ROOT / "examples/ecoli-rrna.fa")]
    trnas = [each for each in sequences(data("rna/trna.fa"))[::scale] if set(each) <= set("ACGTU")]
    rows = {f"An rRNA of {len(each):,} bases": fold([each]) for each in rrnas}
    rows[f"{len(trnas)} calls on tRNAs"] = fold(trnas)
    rows["A batch of the same"] = fold(trnas, polyopt.fold_many)
    yield Figures("`fold`", rows, "`fold`")

    def bases(length):
        return "".join(rng.choices("ACGT", k=length))

    def similar(count, length, share):
        originals = (bases(length) for _ in range(count))
        return [(each, edited(each, int(length * share), rng)) for each in originals]

    n, calls, count = 50_000 // scale, 2000 // scale, 20_000 // scale
    rows = {f"{n:,} bases, unrelated": one_by_one([(bases(n), bases(n))])}
    for share in 0.1, 0.01:
        rows[f"{n:,} bases, {share:.0%} edited"] = one_by_one(similar(1, n, share), score_hint=64)
    rows[f"{calls:,} calls on 100 bases"] = one_by_one(similar(calls, 100, 0.1))
    rows[f"A batch of {count:,} pairs of 150"] = batch(similar(count, 150, 0.1))
    rows[f"A batch of {calls:,} pairs of 1,000"] = batch(similar(calls, 1000, 0.1))
    yield Figures("`distance`", rows, "`distance`")
