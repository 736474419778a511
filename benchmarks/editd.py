"""`polyopt.editd` against sassy, on both strands of texts in memory."""

import functools
import random

import sassy

import polyopt
from benchmarks.dna import edited, sequences
from benchmarks.figures import Figures
from benchmarks.needs import data
from benchmarks.timing import OURS, THREADS, Tool, compare, ours

CASES = [(23, 3), (100, 5), (100, 15), (100, 33), (1000, 150)]


def our_ends(hits):
    """Where each hit's pattern ends. Sassy may break ties for the other end differently."""
    return {
        (h.pattern, h.text, h.strand, h.end if h.strand == "+" else h.start, h.cost) for h in hits
    }


def sassy_ends(hits):
    return {
        (
            h.pattern_idx,
            h.text_idx,
            h.strand,
            h.text_end if h.strand == "+" else h.text_start,
            h.cost,
        )
        for h in hits
    }


def row(patterns, texts, k, mode="single"):
    patterns, texts = ([each.encode() for each in words] for words in (patterns, texts))
    plain = mode == "single" and b"N" not in b"".join(patterns)
    searcher = sassy.Searcher("dna" if plain else "iupac", rc=True)
    peers = {
        Tool("sassy", n): functools.partial(searcher.search_many, threads=n, mode=mode)
        for n in (1, THREADS)
    }
    answers = dict.fromkeys(OURS, our_ends) | dict.fromkeys(peers, sassy_ends)
    return compare(ours(polyopt.editd) | peers, lambda: (patterns, texts, k), answers=answers)


def run(small):
    (genome,), rng = sequences(data("dna/ecoli-k12.fa.gz")), random.Random(0)
    copies = 2 if small else 10

    def sampled(length, edits):
        start = rng.randrange(len(genome) - length)
        return edited(genome[start : start + length], edits, rng).ljust(length, "A")[:length]

    rows = {
        f"{length:,} letters, k = {k}": row([sampled(length, k // 2)], [genome] * copies, k)
        for length, k in CASES
    }
    guides = [sampled(23, 1) for _ in range(64)]
    rows["64 of 23 letters, k = 3, in two copies"] = row(guides, [genome] * 2, 3, "batch_patterns")
    reads = sequences(data("dna/lambda-reads.fq.gz"))
    rows[f"{len(reads):,} reads, k = 5, in lambda"] = row(
        reads, sequences(data("dna/lambda.fa")), 5
    )
    yield Figures(f"Patterns, in {copies} copies of *E. coli*", rows, "`editd`")
