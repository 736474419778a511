"""`polyopt.editd` against sassy and edlib, on both strands of a text in memory.

Neither peer is a dependency: pip install sassy-rs edlib
"""

import argparse
import functools
import random
import statistics
from pathlib import Path

import edlib
import sassy

import polyopt
from benchmarks.records import records
from benchmarks.timing import THREADS, milliseconds, print_table, race, seconds
from polyopt.apps.editd.letters import COMPLEMENT

CASES = [(23, 3), (100, 5), (100, 15), (1000, 150)]
COPIES = 10


def sequences(path):
    return [sequence.encode() for _, sequence in records(path)]


def sampled(genome, length, edits, rng):
    """A stretch of the genome with so many random edits, cut to the length."""
    start = rng.randrange(len(genome) - 2 * length)
    letters = [bytes([base]) for base in genome[start : start + 2 * length]]
    for at in rng.sample(range(length), edits):
        base = bytes([rng.choice(b"ACGT")])
        letters[at] = rng.choice([b"", base, letters[at] + base])
    return b"".join(letters)[:length]


def with_sassy(patterns, text, k):
    """Where each hit's pattern ends. Sassy may break ties for the other end differently."""
    searcher = sassy.Searcher("iupac" if b"N" in b"".join(patterns) else "dna", rc=True)
    return {
        (number, hit.strand, hit.text_end if hit.strand == "+" else hit.text_start, hit.cost)
        for number, pattern in enumerate(patterns)
        for hit in searcher.search(pattern, text, k=k)
    }


def with_edlib(patterns, text, k):
    """The least cost of each pattern that has a hit: edlib finds only the best places."""
    best = {}
    for number, pattern in enumerate(patterns):
        for word in (pattern, pattern[::-1].translate(COMPLEMENT)):
            found = edlib.align(word, text, "HW", "path", k, [("N", base) for base in "ACGT"])
            if found["editDistance"] >= 0:
                best[number] = min(best.get(number, k), found["editDistance"])
    return best


def compare(patterns, text, k, rounds):
    """The number of hits, on which all must agree, and the seconds by name."""
    hits = polyopt.editd(patterns, text, k)
    ends = {(h.pattern, h.strand, h.end if h.strand == "+" else h.start, h.cost) for h in hits}
    best = {hit.pattern: hit.cost for hit in sorted(hits, key=lambda hit: -hit.cost)}

    def check(name, peer, expected):
        if peer(patterns, text, k) != expected:
            raise SystemExit(f"{name} disagrees")

    times = {"edlib": seconds(check, "edlib", with_edlib, best)}
    check("sassy", with_sassy, ends)
    contenders = {
        "one": functools.partial(polyopt.editd, threads=1),
        "two": functools.partial(polyopt.editd, threads=THREADS),
        "sassy": with_sassy,
    }
    return len(hits), times | race(contenders, lambda: (patterns, text, k), rounds, tolerance=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data/dna"))
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if not args.data.is_dir():
        raise SystemExit(f"skipped: there is no folder {args.data}")

    (genome,), rng = sequences(args.data / "ecoli-k12.fa.gz"), random.Random(0)
    text = genome * COPIES
    work = {
        f"{length} letters, k = {k}": ([sampled(genome, length, k // 2, rng)], text, k)
        for length, k in CASES
    }
    reads, (phage,) = (sequences(args.data / name) for name in ("lambda-reads.fq.gz", "lambda.fa"))
    work[f"{len(reads):,} reads in lambda, k = 5"] = reads, phage, 5

    rows, ratios = [], []
    for name, case in work.items():
        hits, t = compare(*case, args.rounds)
        ratios.append((t["sassy"] / t["one"], t["edlib"] / t["one"], t["one"] / t["two"]))
        times = (milliseconds(t[each]) for each in ("one", "two", "sassy", "edlib"))
        rows.append([name, hits, *times, *(f"{ratio:.1f}" for ratio in ratios[-1])])
    header = ["Search", "Hits", "1 thread", f"{THREADS} threads", "sassy", "edlib"]
    print_table([*header, "Over sassy", "Over edlib", "Threads' gain"], rows)
    means = map(statistics.geometric_mean, zip(*ratios[: len(CASES)], strict=True))
    print("Geometric means on E. coli:", ", ".join(f"{mean:.2f}" for mean in means))


if __name__ == "__main__":
    main()
