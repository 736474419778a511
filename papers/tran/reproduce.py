"""Repeats the experiments of Tran et al.'s multi-stream Aho-Corasick, on the CPU or on a GPU.

python papers/tran/reproduce.py TEXT [--megabytes 100] [--target cpu|cuda|cuda-sim]

As in the paper, the patterns are drawn from the text, and building the table is not timed. The
sieve is off, so that every byte goes through the automaton. A simulated GPU is not timed.
"""

from __future__ import annotations

import argparse
import random
import re
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from polyopt.apps.match.automaton import LANES, Automaton
from polyopt.apps.match.gpu_search import GpuSearch
from polyopt.apps.match.gpu_tables import Tables
from polyopt.apps.match.search import Search, Searcher, Sizes
from polyopt.base.errors import DeviceError
from polyopt.base.options import DEVICE_TARGETS
from polyopt.runtime import host

PATTERN_COUNTS = (100, 1_000, 5_000, 20_000)
INPUT_SIZES = (50_000, 500_000, 5_000_000, 50_000_000, 500_000_000)
LANE_COUNTS = (1, 2, 4, 8, 16)
STREAM_COUNTS = (1, 2, 4, 8)

_SAMPLED_BYTES = 8 << 20


def patterns(text: bytes, count: int) -> list[bytes]:
    """Distinct words of the text, of six bytes or more."""
    words = sorted(set(re.findall(rb"[A-Za-z\x80-\xff]{6,30}", text[:_SAMPLED_BYTES])))
    return random.Random(0).sample(words, min(count, len(words)))


def searcher(words: Sequence[bytes], lanes: int, threads: int) -> Search:
    automaton = Automaton(words, ignore_case=False, backwards=False, threads=threads)
    automaton.shape = automaton.shape._replace(lanes=lanes, depth=0, pairs=False)
    return Search(automaton, threads, Sizes())


def gpu_searchers(words: Sequence[bytes], target: str, sizes: Sizes) -> list[GpuSearch]:
    """One for each number of streams."""
    threads = host.default_threads()
    tables = Tables(Automaton(words, ignore_case=False, backwards=False, threads=threads), target)
    return [GpuSearch(tables, threads, streams, sizes) for streams in STREAM_COUNTS]


def count(search: Searcher[Any], text: bytes | memoryview) -> int:
    return search.count(search.windows.of(text))


def count_naively(words: Sequence[bytes], text: bytes) -> int:
    wanted, sizes = set(words), set(map(len, words))
    return sum(text[at : at + n] in wanted for n in sizes for at in range(len(text) - n + 1))


def count_in_parts(words: Sequence[bytes], text: bytes, part: int, overlap: int) -> int:
    """The paper's partition, done naively: each part reports whatever it finds."""
    search = searcher(words, LANES, 1)
    return sum(count(search, text[at : at + part + overlap]) for at in range(0, len(text), part))


def gigabits(searches: Sequence[Searcher[Any]], text: bytes | memoryview) -> list[str]:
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


def by_size(
    title: str, header: Iterable[str], searches: Sequence[Searcher[Any]], text: bytes
) -> None:
    sizes = sorted({min(size, len(text)) for size in INPUT_SIZES})
    rows = ([f"{size:,}", *gigabits(searches, memoryview(text)[:size])] for size in sizes)
    table(title, ["Bytes", *header], rows)


def time_lanes(lists: Sequence[Sequence[bytes]], text: bytes) -> None:
    threads, sample = host.default_threads(), memoryview(text)[:20_000_000]
    print("All rates are in Gbit/s, on the CPU.\n")
    table(
        f"Patterns against interleaved streams, on one thread and {len(sample):,} bytes",
        ["Patterns", *map(str, LANE_COUNTS)],
        (
            [f"{len(words):,}", *gigabits([searcher(words, n, 1) for n in LANE_COUNTS], sample)]
            for words in lists
        ),
    )
    settings = (1, 1), (LANES, 1), (LANES, threads)
    by_size(
        f"Input size against streams x threads, with {len(lists[-1]):,} patterns",
        (f"{lanes} x {threads}" for lanes, threads in settings),
        [searcher(lists[-1], *setting) for setting in settings],
        text,
    )


def time_streams(words: Sequence[bytes], text: bytes) -> None:
    searches = gpu_searchers(words, "cuda", Sizes())
    print("All rates are in Gbit/s, on the GPU, with the copies from the host included.\n")
    title = f"Input size against CUDA streams, with {len(words):,} patterns"
    by_size(title, map(str, STREAM_COUNTS), searches, text)


def compare_partitions(words: Sequence[bytes], text: bytes, target: str) -> None:
    overlap = max(map(len, words)) - 1
    counts = {
        "Uncut": count_naively(words, text),
        "No overlap": count_in_parts(words, text, 1000, 0),
        "Overlap, every match reported": count_in_parts(words, text, 1000, overlap),
        "polyopt's lanes": count(searcher(words, LANES, host.default_threads()), text),
    }
    if target != "cpu":
        search = gpu_searchers(words, target, Sizes(window=1000))[-1]
        counts[f"{STREAM_COUNTS[-1]} streams on {target}"] = count(search, text)
    title = f"Matches in {len(text):,} bytes cut into parts of 1,000"
    table(title, list(counts), [[f"{each:,}" for each in counts.values()]])


def main() -> None:
    parser = argparse.ArgumentParser(description="Multi-stream Aho-Corasick.")
    parser.add_argument("text", type=Path)
    parser.add_argument("--megabytes", type=float, default=100, help="the most of it to use")
    parser.add_argument("--target", choices=DEVICE_TARGETS, default="cpu")
    args = parser.parse_args()
    with args.text.open("rb") as file:
        text = file.read(int(args.megabytes * 1e6))
    lists = [patterns(text, number) for number in PATTERN_COUNTS]
    if args.target == "cpu":
        time_lanes(lists, text)
    elif args.target == "cuda":
        time_streams(lists[-1], text)
    compare_partitions(lists[-1], text[:200_000], args.target)


if __name__ == "__main__":
    try:
        main()
    except DeviceError as error:
        raise SystemExit(str(error)) from None
