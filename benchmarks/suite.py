"""The textbook C kernels against gcc, and against clang with Polly on the same threads."""

import argparse
import os
import statistics
import tempfile
import time

import numpy as np

import polyopt
from benchmarks.kernels import KERNELS
from benchmarks.timing import THREADS, milliseconds, print_table, race

FAST = ["-O3", "-march=native", "-ffast-math"]
POLLY = [*FAST, "-mllvm", "-polly", "-mllvm", "-polly-parallel", "-lgomp", "-Qunused-arguments"]


def timed(action):
    start = time.perf_counter()
    return action(), time.perf_counter() - start


def measure(benchmark, peers, rounds):
    contenders = {"gcc": benchmark.build("gcc", FAST)}
    polly_compile = None
    if peers:
        contenders["Polly"], polly_compile = timed(lambda: benchmark.build("clang-19", POLLY))
    contenders["polyopt"] = ours = polyopt.load(benchmark.path).options(threads=THREADS)
    _, our_compile = timed(lambda: ours(*benchmark.arguments(benchmark.small)))
    given = benchmark.arguments(benchmark.large)

    def copies():
        return [each.copy() if isinstance(each, np.ndarray) else each for each in given]

    return (
        race(contenders, copies, rounds, 1e-4, may_be_wrong=["Polly"]),
        our_compile,
        polly_compile,
    )


def rows(names, peers, rounds):
    ratios = {"gcc": [], "Polly": []}
    missing = "wrong result" if peers else ""
    for name in names:
        times, ours, polly = measure(KERNELS[name], peers, rounds)
        for peer in times.keys() & ratios.keys():
            ratios[peer].append(times[peer] / times["polyopt"])
        yield (
            name,
            milliseconds(times["polyopt"]),
            *(f"{each[-1]:.2f}" if peer in times else missing for peer, each in ratios.items()),
            f"{ours:.1f} s",
            f"{ours / polly:.2g}" if polly else "",
        )
    means = (f"{statistics.geometric_mean(each):.2f}" if each else "" for each in ratios.values())
    yield "Geometric mean", "", *means, "", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(KERNELS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-polly", action="store_true")
    given = parser.parse_args()
    header = ("Kernel", "polyopt", "Over gcc", "Over Polly", "Compiling", "Times Polly's")
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(OMP_NUM_THREADS=str(THREADS), POLYOPT_CACHE_DIR=cache)
        # The first compilation also imports the compiler, which is not what is compared here.
        polyopt.load(KERNELS["gemm"].path).options(layout="source")(
            *KERNELS["gemm"].arguments((1, 1, 1))
        )
        print_table(header, rows(given.names, not given.no_polly, given.rounds))


if __name__ == "__main__":
    main()
