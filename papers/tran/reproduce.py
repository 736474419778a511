"""Repeats the experiments of Tran et al.'s multi-stream Aho-Corasick, on the CPU and not on a GPU.

python papers/tran/reproduce.py TEXT [--megabytes 100]

As in the paper, the patterns are drawn from the text, and building the table is not timed. The
sieve is off, so that every byte goes through the automaton.
"""

from __future__ import annotations

import argparse
import random
import re
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from polyopt.apps.words.automaton import LANES, Automaton
from polyopt.apps.words.search import Search, Sizes
from polyopt.runtime import host

PATTERN_COUNTS = (100, 1_000, 5_000, 20_000)
INPUT_SIZES = (50_000, 500_000, 5_000_000, 50_000_000, 500_000_000)
LANE_COUNTS = (1, 2, 4, 8, 16)

_SAMPLED_BYTES = 8 << 20


def patterns(text: bytes, count: int) -> list[bytes]:
    """Distinct words of the text, of six bytes or more."""
    words = sorted(set(re.findall(rb"[A-Za-z\x80-\xff]{6,30}", text[:_SAMPLED_BYTES])))
    return random.Random(0).sample(words, min(count, len(words)))


def searcher(words: Sequence[bytes], lanes: int, threads: int) -> Search:
    automaton = Automaton(words, ignore_case=False, backwards=False, threads=threads)
    automaton.shape = automaton.shape._replace(lanes=lanes, depth=0, pairs=False)
    return Search(automaton, threads, Sizes())


def count(search: Search, text: bytes | memoryview) -> int:
    return search.count(search.windows.of(text))


def count_naively(words: Sequence[bytes], text: bytes) -> int:
    wanted, sizes = set(words), set(map(len, words))
    return sum(text[at : at + n] in wanted for n in sizes for at in range(len(text) - n + 1))


def count_in_parts(words: Sequence[bytes], text: bytes, part: int, overlap: int) -> int:
    """The paper's partition, done naively: each part reports whatever it finds."""
    search = searcher(words, LANES, 1)
    return sum(count(search, text[at : at + part + overlap]) for at in range(0, len(text), part))


def gigabits(searches: Sequence[Search], text: bytes | memoryview) -> list[str]:
    """The best rate of each, after checking that they agree."""
    if len({count(search, text) for search in searches}) != 1:
        raise SystemExit("the counts differ")
    best = [float("inf")] * len(searches)
    for _ in range(3 if len(text) > 10**6 else 30):
        for at, search in enumerate(searches):
            start = time.perf_counter()
            count(search, text)
            best[at] = min(best[at], time.perf_counter() - start)
    return [f"{8 * len(text) / each / 1e9:.1f}" for each in best]


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"{title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description="Multi-stream Aho-Corasick on the CPU.")
    parser.add_argument("text", type=Path)
    parser.add_argument("--megabytes", type=float, default=100, help="the most of it to use")
    args = parser.parse_args()
    with args.text.open("rb") as file:
        text = file.read(int(args.megabytes * 1e6))
    threads, sample = host.default_threads(), memoryview(text)[:20_000_000]
    print("All rates are in Gbit/s, on the CPU.\n")
    lists = [patterns(text, number) for number in PATTERN_COUNTS]
    table(
        f"Patterns against interleaved streams, on one thread and {len(sample):,} bytes",
        ["Patterns", *map(str, LANE_COUNTS)],
        (
            [f"{len(words):,}", *gigabits([searcher(words, n, 1) for n in LANE_COUNTS], sample)]
            for words in lists
        ),
    )
    settings = (1, 1), (LANES, 1), (LANES, threads)
    searches = [searcher(lists[-1], *setting) for setting in settings]
    sizes = sorted({min(size, len(text)) for size in INPUT_SIZES})
    table(
        f"Input size against streams x threads, with {len(lists[-1]):,} patterns",
        ["Bytes", *(f"{lanes} x {threads}" for lanes, threads in settings)],
        ([f"{size:,}", *gigabits(searches, memoryview(text)[:size])] for size in sizes),
    )
    words, head = lists[-1], text[:200_000]
    overlap = max(map(len, words)) - 1
    table(
        f"Matches in {len(head):,} bytes cut into parts of 1,000",
        ["Uncut", "No overlap", "Overlap, every match reported", "polyopt's lanes"],
        [
            [
                f"{count_naively(words, head):,}",
                f"{count_in_parts(words, head, 1000, 0):,}",
                f"{count_in_parts(words, head, 1000, overlap):,}",
                f"{count(searches[-1], head):,}",
            ]
        ],
    )


if __name__ == "__main__":
    main()
