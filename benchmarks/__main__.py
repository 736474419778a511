"""Checks each result, times it beside its peers, and rewrites the figures in the docs."""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time

from benchmarks import page
from benchmarks.parts import PARTS, measure, missing
from benchmarks.timing import THREADS, machine

# Peers' threads stop spinning soon, so that they take nothing from the next contender.
ENVIRONMENT = {
    "OMP_NUM_THREADS": str(THREADS),
    "OPENBLAS_NUM_THREADS": str(THREADS),
    "OPENBLAS_THREAD_TIMEOUT": "24",
    "KMP_BLOCKTIME": "10",
    "LC_ALL": "C.UTF-8",
}


def start_page(here: str) -> None:
    """Figures from another machine go, so that the page never mixes two."""
    if page.sections()["machine"] != here:
        for name in PARTS:
            page.rewrite(name, "")
        page.rewrite("headline", "", page.README)
        page.rewrite("machine", here)


def succeeds(name: str, small: bool, here: str) -> bool:
    """Each part has a process, a cache and a scratch folder of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(ENVIRONMENT, TMPDIR=scratch, POLYOPT_CACHE_DIR=f"{scratch}/cache")
        spawn = multiprocessing.get_context("spawn")
        process = spawn.Process(target=measure, args=(name, small, here))
        process.start()
        process.join()
    return process.exitcode == 0


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--small", action="store_true", help="run small sizes, and write nothing")
    args = parser.parse_args(arguments)
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)!r}")
    names = args.parts or list(PARTS)
    if lines := missing(names):
        sys.exit("\n  ".join(["Nothing was run, for these are missing:", *lines]))
    print(here := machine(), end="\n\n")
    if not args.small:
        start_page(here)
    failed = []
    for name in names:
        print(f"## {name}\n", flush=True)
        start = time.perf_counter()
        if not succeeds(name, args.small, here):
            failed.append(name)
        print(f"{name} took {time.perf_counter() - start:.0f} s.\n", flush=True)
    if failed:
        sys.exit(f"These parts failed, and were not rewritten: {' '.join(failed)}")


if __name__ == "__main__":
    main()
