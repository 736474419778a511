"""`match` against ahocorasick_rs and Hyperscan, on text in memory.

python -m benchmarks.match TEXT WORDS [--counts 100,2000,20000] [--megabytes 100]

All three must first report the same occurrences. Building the automata is timed apart.
"""

import argparse
import random
import time
from pathlib import Path

import ahocorasick_rs
import hyperscan
import numpy as np

import polyopt
from benchmarks.timing import THREADS, milliseconds, print_table, seconds

SHORTEST = 6


def timed(build):
    start = time.perf_counter()
    return build(), time.perf_counter() - start


def hyperscan_database(words):
    database = hyperscan.Database()
    database.compile(expressions=words, ids=list(range(len(words))), literal=True)
    return database


def compare(words, text, rounds):
    dfa = ahocorasick_rs.Implementation.DFA
    polyopt.Matcher(words[1:], threads=THREADS).array(b" ")  # the code is compiled once
    ours, our_build = timed(lambda: polyopt.Matcher(words, threads=THREADS))
    alone = polyopt.Matcher(words, threads=1)
    rust, rust_build = timed(lambda: ahocorasick_rs.BytesAhoCorasick(words, implementation=dfa))
    database, database_build = timed(lambda: hyperscan_database(words))

    found, events = ours.array(text), []
    rows, rust_seconds = timed(lambda: rust.find_matches_as_indexes(text, overlapping=True))
    database.scan(text, match_event_handler=lambda word, _, end, *__: events.append((end, word)))
    if not np.array_equal(found, np.array(rows).reshape(-1, 3)[:, [1, 2, 0]]):
        raise SystemExit("ahocorasick_rs disagrees")
    if sorted(events) != sorted(map(tuple, found[:, 1:].tolist())):
        raise SystemExit("Hyperscan disagrees")

    # Hyperscan gets no handler, so that it is not charged for calling Python.
    contenders = ours.array, alone.array, database.scan
    times = [[seconds(run, text) for run in contenders] for _ in range(rounds)]
    rust_seconds = min(rust_seconds, seconds(rust.find_matches_as_indexes, text, True))
    both, one, hyper = np.min(times, axis=0)
    rates = (f"{len(text) / each / 1e9:.2f}" for each in (both, one, rust_seconds, hyper))
    builds = " / ".join(map(milliseconds, (our_build, rust_build, database_build)))
    ratios = f"{rust_seconds / both:.1f}", f"{hyper / both:.1f}"
    return f"{len(words):,}", f"{len(found):,}", *rates, *ratios, builds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", type=Path)
    parser.add_argument("words", type=Path)
    parser.add_argument("--counts", default="100,2000,20000")
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with args.text.open("rb") as file:
        text = file.read(args.megabytes * 10**6)
    words = [word for word in args.words.read_bytes().split() if len(word) >= SHORTEST]
    samples = (random.Random(0).sample(words, int(count)) for count in args.counts.split(","))
    print("Best rates in GB/s, and the times that the three take to build.\n")
    header = ["Words", "Matches", f"{THREADS} threads", "1 thread", "ahocorasick_rs", "Hyperscan"]
    header += ["Over ahocorasick_rs", "Over Hyperscan", "Building"]
    print_table(header, (compare(sample, text, args.rounds) for sample in samples))


if __name__ == "__main__":
    main()
