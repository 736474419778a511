"""Tries generated programs, and prints each failure, shrunk: python -m tests.programs 0:1000"""

import argparse
import functools
import multiprocessing
import os
import sys
import tempfile
import time
from collections import Counter

from tests.programs.campaign import collect_seldom, report
from tests.programs.compiled import check_compiled
from tests.programs.everywhere import check_everywhere
from tests.programs.explained import check_explained
from tests.programs.forms import check_forms
from tests.programs.stages import check_stages

CHECKS = {
    "stages": check_stages,
    "compiled": check_compiled,
    "everywhere": check_everywhere,
    "explained": check_explained,
    "forms": check_forms,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.programs", description=__doc__)
    parser.add_argument("seeds", help="FIRST:STOP")
    parser.add_argument(
        "--check",
        choices=CHECKS,
        default="stages",
        help="each stage as Python; machine code; both, in every layout, target and language; "
        "or the report",
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--failures", type=int, default=10, help="stop after this many")
    given = parser.parse_args()
    seeds = range(*map(int, given.seeds.split(":")))
    job = functools.partial(report, CHECKS[given.check])
    counts, failures, start = Counter(), 0, time.monotonic()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["POLYOPT_CACHE_DIR"] = cache
        # A fresh process now and then lets go of the code that has been loaded.
        with multiprocessing.Pool(given.jobs, collect_seldom, maxtasksperchild=200) as pool:
            for said, failure in pool.imap(job, seeds, chunksize=10):
                counts[said] += 1
                if failure:
                    print(failure, flush=True)
                    if (failures := failures + 1) == given.failures:
                        break
                if counts.total() % 1000 == 0:
                    print(f"{counts.total()} tried, {failures} failed", file=sys.stderr)
    for said, count in counts.most_common():
        print(f"{count:8} {said}")
    print(f"{counts.total():8} in {time.monotonic() - start:.0f} s")
    unfit = sum(count for said, count in counts.items() if said.startswith("unfit"))
    return bool(failures) or unfit > counts.total() / 2


if __name__ == "__main__":
    sys.exit(main())
