"""`fold` against ViennaRNA, and `distance` against a two-row loop in Numba and against edlib."""

import argparse
import random
import statistics
import subprocess
import sys
from pathlib import Path

import edlib
import numba
import numpy as np
import RNA

import polyopt
from benchmarks.records import records
from benchmarks.timing import THREADS, milliseconds, print_table, seconds

BASES = 50_000
# getrusage would count the memory of this process too, which the child has until it execs.
PEAK = f"""
import sys, polyopt
polyopt.distance(*sys.argv[1:], threads={THREADS})
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


@numba.njit("int32(uint8[::1], uint8[::1])")
def two_rows(a, b):
    above = np.arange(len(b) + 1).astype(np.int32)
    row = np.empty_like(above)
    for i in range(len(a)):
        row[0] = i + 1
        for j in range(len(b)):
            row[j + 1] = min(above[j] + (a[i] != b[j]), above[j + 1] + 1, row[j] + 1)
        above, row = row, above
    return above[-1]


def compare(work, ours, rivals, rounds):
    """Rows of median times. Every rival's answer must be ours, in every round."""
    expected = ours()
    contenders = {"polyopt": ours, **rivals}
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            answers = []
            times[name].append(seconds(lambda run=run, keep=answers.append: keep(run())))
            if answers != [expected]:
                raise SystemExit(f"{work}: {name} disagrees with polyopt")
    own = statistics.median(times.pop("polyopt"))
    for name, each in times.items():
        theirs = statistics.median(each)
        yield work, milliseconds(own), name, milliseconds(theirs), f"{theirs / own:.3g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    _, (_, gene) = records(Path(__file__).parents[1] / "examples/ecoli-rrna.fa")
    rna = gene.replace("T", "U")
    a, b = ("".join(random.Random(seed).choices("ACGT", k=BASES)) for seed in (1, 2))
    arrays = [np.frombuffer(each.encode(), np.uint8).copy() for each in (a, b)]
    rows = [
        *compare(
            "fold, 23S rRNA",
            lambda: polyopt.fold(rna, threads=THREADS).pairs,
            {"ViennaRNA": lambda: RNA.maximum_matching(rna)},
            rounds,
        ),
        *compare(
            f"distance, {BASES:,} bases",
            lambda: polyopt.distance(a, b, threads=THREADS),
            {
                "Numba": lambda: two_rows(*arrays),
                "edlib": lambda: edlib.align(a, b)["editDistance"],
            },
            rounds,
        ),
    ]
    print_table(("Work", "polyopt", "Rival", "Its time", "Ratio"), rows)
    kibibytes = int(subprocess.check_output([sys.executable, "-c", PEAK, a, b]))
    print(f"Peak memory of a process that runs distance: {kibibytes * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
