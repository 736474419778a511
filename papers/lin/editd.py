"""Repeats section 6.3 of Lin's thesis: the base and extended algorithms, and prefix grouping.

python papers/lin/editd.py GENOME                    # FASTA; the reads are cut from it
python papers/lin/editd.py GENOME --lengths 10000    # takes minutes to compile
"""

from __future__ import annotations

import argparse
import itertools
import time
from collections.abc import Iterable, Sequence

import numpy as np

from polyopt.apps.editd import running
from polyopt.apps.editd.lanes import Lanes
from polyopt.apps.editd.methods import Filter
from polyopt.apps.editd.patterns import Pattern
from polyopt.apps.editd.pieces import Grouping, Spelled, grouped
from polyopt.apps.io.sequences import read_rows

ERROR_PERCENT = 15
PIECE_EDITS = 2  # the thesis's d'
MYERS = Filter("unfiltered")
EXTENDED = Filter("segments", PIECE_EDITS)


def apart(pieces: Sequence[Spelled], _: int) -> Iterable[list[Spelled]]:
    return [[piece] for piece in pieces]


def by_prefix(length: int) -> Grouping:
    def group(pieces: Sequence[Spelled], _: int) -> Iterable[list[Spelled]]:
        alike = itertools.groupby(sorted(pieces), lambda piece: piece[0][:length])
        return [list(each) for _, each in alike]

    return group


def race(
    pattern: Pattern, text: bytes, ways: dict[str, tuple[Filter, Grouping]], rounds: int
) -> dict[str, tuple[float, int]]:
    """For each way, which must find what the first does, its least milliseconds and its scans."""
    results, expected = {}, None
    for name, (chosen, grouping) in ways.items():
        lanes, times = Lanes([pattern], [chosen], 1, None, grouping), []
        for _ in range(rounds):
            started = time.perf_counter()
            anchors, _ = running.find(lanes, text, threads=1)
            times.append(time.perf_counter() - started)
        expected = expected or anchors
        if not len(anchors.costs) or not np.array_equal(anchors, expected):
            raise SystemExit(f"{name} disagrees")
        results[name] = 1e3 * min(times), len(lanes.kernels)
    return results


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genome")
    parser.add_argument("--edits", type=int, nargs="+", default=[1, 3, 6, 9, 12, 15, 24])
    parser.add_argument("--lengths", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args(argv)
    if isinstance(rows := next(read_rows(args.genome)), Exception):
        raise rows
    text = rows[0][1].encode()

    def read(length: int) -> bytes:
        return text[len(text) // 3 :][:length]

    rows = []
    for edits in args.edits:
        ways = {"Myers": (MYERS, apart), "base": (Filter("base", edits), apart)}
        results = race(Pattern(read(100), edits), text, dict(ways), args.rounds)
        rows.append([edits, *(f"{ms:.1f} ms" for ms, _ in results.values())])
    print("Figure 6.13: a read of 100 bases\n")
    print_table(["Edits", "Myers", "Base"], rows)

    for length in args.lengths:
        limit = length * ERROR_PERCENT // 100
        contenders: dict[str, tuple[Filter, Grouping]] = {"Myers": (MYERS, apart)}
        if length <= 100:
            contenders["Base"] = Filter("base", limit), apart
        contenders["Extended"] = EXTENDED, apart
        contenders |= {f"Extended, prefix {n}": (EXTENDED, by_prefix(n)) for n in (1, 2, 3)}
        contenders["Extended, polyopt's groups"] = EXTENDED, grouped
        contenders["Extended, pattern as data"] = Filter("data", PIECE_EDITS), apart
        results = race(Pattern(read(length), limit), text, contenders, args.rounds)
        print(f"Tables 6.11 and 6.12, figures 6.14 and 6.16: {length} bases, {limit} edits\n")
        print_table(
            ["Algorithm", "Kernels", "Time"],
            [[name, kernels, f"{ms:.1f} ms"] for name, (ms, kernels) in results.items()],
        )


if __name__ == "__main__":
    main()
