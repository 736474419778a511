"""The Boolean nests in examples/ as bit streams, against the same functions in Numba."""

import argparse
import runpy
import statistics
from pathlib import Path

import numba
import numpy as np

from benchmarks.timing import THREADS, milliseconds, print_table, seconds

EXAMPLES = Path(__file__).parents[1] / "examples"


def cases(size):
    random = np.random.default_rng(0)

    def drawn(tokens):
        picks = random.integers(len(tokens), size=min(size, 1 << 20))
        return np.resize(np.frombuffer(b"".join(tokens[at] for at in picks), np.uint8), size)

    cyk, edits, regex = (
        runpy.run_path(str(EXAMPLES / f"{name}.py"))
        for name in ("bounded_cyk", "approximate", "automaton")
    )
    brackets = (drawn([b"(", b")"]), *cyk["balanced_brackets"](), 10)
    yield "CYK, 4 rules, spans to 10", cyk["bounded_cyk"], brackets
    bases = drawn([b"A", b"C", b"G", b"T"])
    yield "16 bases, 2 edits", edits["approximate"], (bases, bases[1000:1016], 2)
    words = b"the of stream parallel bit in @ . com org mail example".split()
    yield (
        "Regex, 11 states",
        regex["automaton"],
        (drawn([*words, *[b" "] * 6]), *regex["addresses"]()),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    rows = []
    for name, kernel, arguments in cases(args.size):
        runs = [numba.njit(kernel.py_func), *(kernel.options(threads=n) for n in (1, THREADS))]
        expected, *others = (run(*arguments) for run in runs)
        if not expected.any() or not all(np.array_equal(expected, each) for each in others):
            raise SystemExit(f"{name}: the results differ, or have no marks")
        rounds = [[seconds(run, *arguments) for run in runs] for _ in range(args.rounds)]
        theirs, *ours = map(statistics.median, zip(*rounds, strict=True))
        ratios = (f"{milliseconds(each)} ({theirs / each:.0f}x)" for each in ours)
        rows.append((name, milliseconds(theirs), *ratios))
    print_table(("Nest", "Numba", "1 thread", f"{THREADS} threads"), rows)


if __name__ == "__main__":
    main()
