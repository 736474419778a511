"""What a kernel costs besides its running time: the first call, memory, and a long fold."""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.timing import THREADS, milliseconds, print_table


def in_new_process(*job):
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "benchmarks.costs", "--job", *job]
        environment = os.environ | {"POLYOPT_CACHE_DIR": cache, "POLYOPT_NUM_THREADS": str(THREADS)}
        return json.loads(subprocess.check_output(command, env=environment))


def first_call(compiler, name):
    """From decoration to the end of the call. Our compiler's own imports fall within that."""
    from tests.programs.intervals import CASES

    function, make = CASES[name]
    arguments = make(10)
    decorate = __import__("numba").njit if compiler == "numba" else __import__("polyopt").kernel
    start = time.perf_counter()
    decorate(function)(*arguments)
    return time.perf_counter() - start


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def extra_memory(name, n):
    """How much the call raises the peak resident size, over the size of the tables."""
    import numpy as np

    import polyopt
    from benchmarks.intervals import touched
    from tests.programs.intervals import CASES

    function, make = CASES[name]
    kernel = polyopt.kernel(function, layout="blocked")
    kernel(*make(10))
    untouched = make(int(n))  # kept, so that freeing it does not hide the call's own pages
    arguments = touched(untouched)
    before = peak_bytes()
    kernel(*arguments)
    tables = sum(
        each.nbytes for each in arguments if isinstance(each, np.ndarray) and each.ndim == 2
    )
    return (peak_bytes() - before) / tables


def long_fold(path):
    import polyopt

    with open(path) as lines:
        sequence = "".join(line.strip() for line in lines if not line.startswith(">"))
    polyopt.fold(sequence[:100])
    start = time.perf_counter()
    pairs = polyopt.fold(sequence).pairs
    return len(sequence), pairs, time.perf_counter() - start, peak_bytes()


def first_calls():
    for name in ("sum_product", "nussinov", "matrix_chain", "partition_function"):
        rounds = [
            [in_new_process("first_call", c, name) for c in ("numba", "polyopt")] for _ in range(3)
        ]
        numba, ours = map(statistics.median, zip(*rounds, strict=True))
        memory = in_new_process("extra_memory", name, "3000")
        yield name, milliseconds(numba), milliseconds(ours), f"{ours / numba:.1f}", f"{memory:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fasta", help="a file with one long RNA sequence to fold")
    parser.add_argument("--job", nargs="+", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.job:
        print(json.dumps(globals()[given.job[0]](*given.job[1:])))
        return
    header = ("Program", "Numba's first call", "polyopt's", "Ratio", "Extra memory over its tables")
    print_table(header, first_calls())
    if given.fasta:
        n, pairs, seconds, memory = in_new_process("long_fold", given.fasta)
        rate = f"{n**3 / 6 / seconds / 1e9:.0f}"
        row = n, pairs, milliseconds(seconds), rate, f"{memory / 1e9:.2f} GB"
        print_table(("Bases", "Pairs", "Time", "10⁹ updates/s", "Peak memory"), [row])


if __name__ == "__main__":
    main()
